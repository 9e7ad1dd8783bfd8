//! Gives the quantised nodes their scales and weights, and puts conversions in between.

use std::collections::{HashMap, HashSet};

use tazzina::op::Op;
use tazzina::tensor::{DType, Quantisation};

use super::histogram::Range;
use super::observations::Observations;
use super::precision::{Constraints, Precision, choose, is_state_quantised};
use super::{Activations, Recipe, recurrent, weights, width};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::regions::Groups;
use crate::ir::{Encoding, Graph, Int8Rule, Node, Rounding, ValueId, Weights};

/// The quantised form of `float`. Every node's output keeps its [`ValueId`].
pub fn quantised(
    float: &Graph,
    seen: &Observations,
    constraints: &Constraints,
    recipe: Recipe,
) -> Result<Graph> {
    let chosen = choose(float, constraints);
    let widths = width::choose(float, &chosen, constraints);
    let scales = Scales::new(float, &chosen, seen, recipe);
    let mut graph = float.clone();
    let nodes = std::mem::take(&mut graph.nodes);
    let mut pass = Pass { graph, copies: HashMap::new() };
    for (index, state) in float.state.iter().enumerate() {
        if is_state_quantised(float, &chosen, state) {
            let writer = float.nodes.iter().position(|node| node.output() == state.after);
            let width = writer.map_or(constraints.activations, |writer| widths[writer]);
            pass.quantise_state(index, scales.of(state.before, width))?;
        }
    }
    for ((mut node, precision), width) in nodes.into_iter().zip(chosen).zip(widths) {
        let is_quantised = precision != Precision::Unchanged;
        let (operands, is_shared) =
            (node.operands().len(), Int8Rule::of(&node.op) == Int8Rule::Shared);
        let original = node.inputs[0];
        let cell = match node.op {
            Op::Recurrent(op) if is_quantised => {
                Some((op, recurrent::cell_encoding(float, &node, &op, seen)))
            }
            _ => None,
        };
        for (index, input) in node.inputs.iter_mut().enumerate() {
            let found = pass.graph[*input].encoding;
            let wanted = match is_quantised && index < operands {
                true if found.dtype == width.dtype() && !is_shared => found,
                true => scales.of(*input, width),
                // A conversion takes whatever it finds, and a cell's state is converted below.
                false if node.op == Op::Convert || cell.is_some() => found,
                false => float[*input].encoding,
            };
            *input = pass.copy(&node.name, *input, wanted)?;
        }
        if precision == Precision::Quantised {
            let own = scales.of(node.output(), width);
            pass.graph[node.output()].encoding = match Int8Rule::of(&node.op).in_type(own.dtype) {
                Int8Rule::Fixed(fixed) => Encoding { quantisation: Some(fixed), ..own },
                _ => own,
            };
        }
        if let Some((op, cell)) = cell {
            let hidden = pass.graph[node.output()].encoding;
            node.inputs[1] = pass.copy(&node.name, node.inputs[1], cell)?;
            node.inputs[2] = pass.copy(&node.name, node.inputs[2], hidden)?;
            pass.graph[node.outputs[1]].encoding = cell;
            recurrent::quantise_weights(&mut pass.graph, &mut node, &op)?;
        }
        if is_quantised {
            // The recipe was chosen in int8, where rounded inputs can hide what rounded weights do.
            let corrects_bias = recipe.correct_bias || width != constraints.activations;
            let means = seen.values.get(&original).filter(|_| corrects_bias);
            if width == Activations::Int16 && node.weights.is_some() {
                node.rounding = Rounding::Wide;
            }
            node.weights = pass.weights(&node, means.map(|seen| &seen.means[..]));
        }
        pass.graph.nodes.push(node);
    }
    for (index, port) in float.outputs.iter().enumerate() {
        pass.graph.outputs[index].value =
            pass.copy(&port.name, port.value, float[port.value].encoding)?;
    }
    for (index, state) in float.state.iter().enumerate() {
        let encoding = pass.graph[state.before].encoding;
        pass.graph.state[index].after = pass.copy(&state.name, state.after, encoding)?;
    }
    pass.graph.verify_after("quantise")?;
    Ok(pass.graph)
}

/// The quantisation of each set of values that must share one.
struct Scales {
    groups: Groups,
    /// For int8, and for int16.
    ranges: HashMap<ValueId, [Range; 2]>,
    fixed: HashMap<ValueId, Quantisation>,
}

impl Scales {
    fn new(graph: &Graph, chosen: &[Precision], seen: &Observations, recipe: Recipe) -> Self {
        let int8_nodes = || {
            let nodes = graph.nodes.iter().zip(chosen);
            nodes.filter(|(_, chosen)| **chosen != Precision::Unchanged).map(|(node, _)| node)
        };
        let mut groups = Groups::default();
        for node in int8_nodes().filter(|node| Int8Rule::of(&node.op) == Int8Rule::Shared) {
            node.operands().iter().for_each(|&input| groups.join(input, node.output()));
        }
        for state in graph.state.iter().filter(|it| is_state_quantised(graph, chosen, it)) {
            groups.join(state.before, state.after);
        }
        // The greatest scores decide the class, so they must not saturate.
        let softmaxes = graph
            .nodes
            .iter()
            .filter(|node| matches!(node.op, Op::Softmax(_) | Op::ArgMax(_) | Op::TopK(_)));
        let scores =
            softmaxes.map(|node| node.inputs[0]).chain(graph.outputs.iter().map(|port| port.value));
        let scores: HashSet<_> = scores.map(|value| groups.leader(value)).collect();

        let range = |value: ValueId| match (&graph[value].constant, seen.values.get(&value)) {
            (Some(tensor), _) => [Range::of(tensor.values().unwrap_or_default()); 2],
            (_, Some(seen)) if !recipe.clip_ranges => [seen.histogram.whole_range(); 2],
            (_, Some(seen)) if scores.contains(&groups.leader(value)) => {
                [seen.histogram.usual_range(); 2]
            }
            (_, Some(seen)) => [seen.histogram.best_range(), seen.histogram.usual_range()],
            (_, None) => [Range::ZERO; 2],
        };
        let values: HashSet<_> =
            int8_nodes().flat_map(|node| node.operands().iter().chain(&node.outputs)).collect();
        let mut ranges = HashMap::new();
        for &value in values {
            let shared = ranges.entry(groups.leader(value)).or_insert([Range::ZERO; 2]);
            shared.iter_mut().zip(range(value)).for_each(|(all, own)| *all = all.union(own));
        }

        // A fixed quantisation serves its whole set if it covers it. Otherwise it is converted.
        let mut fixed = HashMap::new();
        for node in int8_nodes() {
            let leader = groups.leader(node.output());
            if let Int8Rule::Fixed(own) = Int8Rule::of(&node.op)
                && own.dequantise(-128) <= ranges[&leader][0].min
                && ranges[&leader][0].max <= own.dequantise(128)
            {
                fixed.insert(leader, own);
            }
        }
        Self { groups, ranges, fixed }
    }

    fn of(&self, value: ValueId, width: Activations) -> Encoding {
        let (leader, dtype) = (self.groups.leader(value), width.dtype());
        let rule = self.fixed.get(&leader).map(|&fixed| Int8Rule::Fixed(fixed).in_type(dtype));
        let quantisation = match (rule, width) {
            (Some(Int8Rule::Fixed(fixed)), _) => fixed,
            (_, Activations::Int8) => self.ranges[&leader][0].int8(),
            (_, Activations::Int16) => self.ranges[&leader][1].int16(),
        };
        Encoding { dtype, quantisation: Some(quantisation) }
    }
}

struct Pass {
    graph: Graph,
    /// For each value, its copies in other encodings.
    copies: HashMap<ValueId, Vec<ValueId>>,
}

impl Pass {
    /// `value` in `encoding`, converted at most once.
    fn copy(&mut self, reader: &str, value: ValueId, encoding: Encoding) -> Result<ValueId> {
        let copies = self.copies.entry(value).or_insert_with(|| vec![value]);
        if let Some(&copy) = copies.iter().find(|&&copy| self.graph[copy].encoding == encoding) {
            return Ok(copy);
        }
        let copy = match &self.graph[value].constant {
            Some(tensor) => {
                let steps = tensor.values::<f32>()?.iter().map(|&x| encoding.affine().quantise(x));
                let integers = if encoding.dtype == DType::I16 {
                    let words: Vec<_> = steps.map(|x| x.clamp(-32768, 32767) as i16).collect();
                    Tensor::new(tensor.shape(), &words)?
                } else {
                    let bytes: Vec<_> = steps.map(|x| x.clamp(-128, 127) as i8).collect();
                    Tensor::new(tensor.shape(), &bytes)?
                };
                let copy = self.graph.constant(integers);
                self.graph[copy].encoding = encoding;
                copy
            }
            None => self.graph.convert(reader, value, encoding)?,
        };
        copies.push(copy);
        Ok(copy)
    }

    fn quantise_state(&mut self, index: usize, encoding: Encoding) -> Result<()> {
        let state = self.graph.state[index].clone();
        self.graph[state.before].encoding = encoding;
        if let Some(initial) = state.initial {
            let reals = self.graph.constant(initial);
            let integers = self.copy(&state.name, reals, encoding)?;
            self.graph.state[index].initial = self.graph[integers].constant.clone();
        }
        Ok(())
    }

    /// The node's weights for its quantised input. `means` has the mean of each input channel.
    fn weights(&self, node: &Node, means: Option<&[f32]>) -> Option<Weights> {
        let Some(Weights::Float { values, bias }) = &node.weights else { return None };
        let channel = self.graph.channel_of_weight(node);
        // Each output of a deconvolution meets only some of the taps.
        let means = means.filter(|_| !matches!(node.op, Op::Deconvolution(_)));
        let mean_input = |row, tap| means.map_or(0.0, |means| means[channel(row, tap)]);
        Some(weights::quantise(values, bias, self.graph[node.inputs[0]].encoding, mean_input))
    }
}
