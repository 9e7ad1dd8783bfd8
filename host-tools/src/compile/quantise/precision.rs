//! Decides which nodes are quantised, and which of those give floats.

use std::collections::{HashMap, HashSet};

use tazzina::op::{Edge, Op};

use super::{Activations, recurrent};
use crate::ir::{Encoding, Graph, Int8Rule, Node, State, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// As in the float model.
    Unchanged,
    Quantised,
    /// It computes in integers, and gives floats from its accumulators.
    Dequantising,
}

/// What must not be rounded to int8.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Layers that stay in float.
    pub kept: HashSet<String>,
    /// Layers that stay in float, and whose inputs do too where that is cheap.
    pub widened: HashSet<String>,
    /// Of the quantised layers, apart from those in `int16`.
    pub activations: Activations,
    /// Layers that have int16 activations if they are quantised.
    pub int16: HashSet<String>,
    /// Whether the image's outputs will be floats, which have no range to saturate at.
    pub has_float_outputs: bool,
}

/// What a value's readers need of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    #[default]
    Approximate,
    /// It is an output, or on the way from the last layer with weights to one.
    Unsaturated,
    /// It is a label, an index or a count, or on the way to one.
    Exact,
}

/// The precision of each node.
///
/// Layers with real work become int8. The others follow their neighbours, so that a model's own
/// normalisation comes before its input is rounded, and its last steps after the accumulators.
pub fn choose(graph: &Graph, constraints: &Constraints) -> Vec<Precision> {
    // All state starts as int8. What cannot be so goes back to float, and may take more with it.
    let mut float_state = HashSet::new();
    loop {
        let chosen = choose_with(graph, constraints, &float_state);
        let known = float_state.len();
        let is_float = |it: &&State| !is_state_quantised(graph, &chosen, it);
        float_state.extend(graph.state.iter().filter(is_float).map(|state| state.after));
        if float_state.len() == known {
            return chosen;
        }
    }
}

/// `float_state` has the new values of the state that stays in float.
fn choose_with(
    graph: &Graph,
    constraints: &Constraints,
    float_state: &HashSet<ValueId>,
) -> Vec<Precision> {
    let ceilings = narrowest_allowed(graph, constraints, float_state);
    let mut chosen = vec![Precision::Unchanged; graph.nodes.len()];
    let int8_state = graph.state.iter().filter(|state| !float_state.contains(&state.after));
    let mut written_as_int8: HashSet<_> = int8_state.map(|state| state.before).collect();
    for ((node, chosen), &allowed) in graph.nodes.iter().zip(&mut chosen).zip(&ceilings) {
        let mut inputs = variable_operands(graph, node);
        let follows = match Int8Rule::of(&node.op) {
            Int8Rule::Shared => inputs.all(|input| written_as_int8.contains(&input)),
            _ => inputs.any(|input| written_as_int8.contains(&input)),
        };
        if follows || has_filters(node) {
            *chosen = allowed;
        }
        if *chosen == Precision::Quantised {
            written_as_int8.insert(node.output());
        }
    }

    // Moving and pooling bytes is cheaper than floats, where only int8 layers take the result.
    let mut read_as_float: HashSet<_> = graph.outputs.iter().map(|port| port.value).collect();
    read_as_float.extend(float_state);
    for ((node, chosen), allowed) in graph.nodes.iter().zip(&mut chosen).zip(ceilings).rev() {
        if Int8Rule::of(&node.op) == Int8Rule::Shared && !read_as_float.contains(&node.output()) {
            *chosen = allowed;
        }
        let quantised = if *chosen == Precision::Unchanged { 0 } else { node.operands().len() };
        read_as_float.extend(&node.inputs[quantised..]);
    }
    chosen
}

/// Whether int8 starts at this node, whatever comes before it: it has weights or a table.
pub fn starts_int8(graph: &Graph, node: &Node) -> bool {
    has_filters(node) || variable_operands(graph, node).next().is_none()
}

pub fn variable_operands(graph: &Graph, node: &Node) -> impl Iterator<Item = ValueId> {
    node.operands().iter().copied().filter(|&input| graph[input].constant.is_none())
}

/// A gain for each channel is no filter.
pub fn has_filters(node: &Node) -> bool {
    node.weights.as_ref().is_some_and(|weights| weights.depth() > 1)
        || matches!(node.op, Op::Recurrent(_))
}

/// For each node, the narrowest precision that its readers allow. Needs pass from the outputs
/// towards the inputs, until they meet accumulators.
fn narrowest_allowed(
    graph: &Graph,
    constraints: &Constraints,
    float_state: &HashSet<ValueId>,
) -> Vec<Precision> {
    let is_root = |value: &ValueId| {
        let encoding = graph[*value].encoding;
        encoding.quantisation.is_none()
            && (constraints.has_float_outputs || !encoding.dtype.is_float())
    };
    let outputs = graph.outputs.iter().map(|port| port.value).filter(is_root);
    let roots: HashSet<_> = outputs.chain(float_state.iter().copied()).collect();
    let mut needs: HashMap<_, _> = roots.iter().map(|&root| (root, Need::Unsaturated)).collect();
    let (mut read_as_int8, largest) = (HashSet::<ValueId>::new(), largest_tensor_bytes(graph));

    let mut allowed = vec![Precision::Unchanged; graph.nodes.len()];
    for (node, allowed) in graph.nodes.iter().zip(&mut allowed).rev() {
        let need = match node
            .outputs
            .iter()
            .filter_map(|output| needs.get(output))
            .max()
            .copied()
            .unwrap_or_default()
        {
            // A skip connection would otherwise make a whole residual network float.
            Need::Unsaturated
                if read_as_int8.contains(&node.output()) && !roots.contains(&node.output()) =>
            {
                Need::Approximate
            }
            need => need,
        };
        let (rule, is_widened) = (Int8Rule::of(&node.op), constraints.widened.contains(&node.name));
        let may_be_int8 = rule != Int8Rule::Never
            && graph[node.output()].encoding == Encoding::FLOAT
            && !constraints.kept.contains(&node.name)
            && !recurrent::has_computed_weights(graph, node)
            && !is_widened;
        // Floats in front of a node that shrinks a large map could set the peak of RAM.
        let spares_ram = need == Need::Unsaturated
            && variable_operands(graph, node).any(|input| graph[input].bytes() > largest);
        *allowed = match need {
            _ if !may_be_int8 => Precision::Unchanged,
            Need::Approximate => Precision::Quantised,
            // It feeds its output back, so that is rounded whoever else reads it.
            _ if matches!(node.op, Op::Recurrent(_)) => Precision::Quantised,
            _ if has_filters(node) => Precision::Dequantising,
            // It has its input's range, so it saturates no further.
            _ if spares_ram && rule == Int8Rule::Shared => Precision::Quantised,
            _ if spares_ram && matches!(node.op, Op::Reduce(_)) => Precision::Dequantising,
            _ => Precision::Unchanged,
        };

        let passed_on = match node.op {
            _ if is_widened => Need::Unsaturated,
            _ if *allowed != Precision::Unchanged || has_filters(node) => Need::Approximate,
            Op::ArgMax(_) | Op::TopK(_) => need.min(Need::Unsaturated),
            Op::Loop(_, Edge::Next) => Need::Exact,
            Op::Convert if graph[node.output()].encoding.is_integer() => Need::Exact,
            _ => need,
        };
        for (position, &input) in node.inputs.iter().enumerate() {
            let need = if position < node.operands().len() { passed_on } else { Need::Exact };
            needs.entry(input).and_modify(|known| *known = need.max(*known)).or_insert(need);
        }
        if *allowed != Precision::Unchanged {
            read_as_int8.extend(node.operands());
        }
    }
    allowed
}

/// The size of the int8 model's largest tensor, if its inputs and outputs stay as they are.
fn largest_tensor_bytes(graph: &Graph) -> usize {
    let ends = graph.inputs.iter().chain(&graph.outputs).map(|port| graph[port.value].bytes());
    let inner = graph.nodes.iter().map(|node| graph[node.output()].shape.elements());
    ends.chain(inner).max().unwrap_or(0)
}

/// State is quantised if its writer and all its readers are. `chosen` has each node's precision.
pub fn is_state_quantised(graph: &Graph, chosen: &[Precision], state: &State) -> bool {
    let nodes = || graph.nodes.iter().zip(chosen);
    let mut writers = nodes().filter(|(node, _)| node.output() == state.after);
    let mut readers = nodes().filter(|(node, _)| node.inputs.contains(&state.before));
    writers.any(|(_, &precision)| precision == Precision::Quantised)
        && readers.all(|(node, &precision)| {
            precision != Precision::Unchanged && !node.indices().contains(&state.before)
        })
        && graph.exits().all(|exit| exit != state.before)
}
