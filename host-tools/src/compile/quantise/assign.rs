//! Gives the int8 nodes their scales and weights, and puts conversions in between.

use std::collections::{HashMap, HashSet};

use tazzina::op::Op;
use tazzina::tensor::Quantisation;

use super::calibration::Observations;
use super::histogram::Range;
use super::precision::{Constraints, Precision, choose};
use super::{Recipe, state, weights};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::regions::Groups;
use crate::ir::{Encoding, Graph, Int8Rule, Node, ValueId, Weights};

/// The int8 form of `float`. Every node's output keeps its [`ValueId`].
pub fn int8(
    float: &Graph,
    seen: &Observations,
    constraints: &Constraints,
    recipe: Recipe,
) -> Result<Graph> {
    let chosen = choose(float, constraints);
    let scales = Scales::new(float, &chosen, seen, recipe);
    let mut graph = float.clone();
    let nodes = std::mem::take(&mut graph.nodes);
    let mut pass = Pass { graph, copies: HashMap::new() };
    for (index, state) in float.state.iter().enumerate() {
        if state::is_quantised(float, &chosen, state) {
            pass.quantise_state(index, Encoding::int8(scales.of(state.before)))?;
        }
    }
    for (mut node, precision) in nodes.into_iter().zip(chosen) {
        let is_int8 = precision != Precision::Unchanged;
        let (operands, is_shared) =
            (node.operands().len(), Int8Rule::of(&node.op) == Int8Rule::Shared);
        let original = node.inputs[0];
        for (index, input) in node.inputs.iter_mut().enumerate() {
            let found = pass.graph[*input].encoding;
            let wanted = match is_int8 && index < operands {
                true if found != Encoding::FLOAT && !is_shared => found,
                true => Encoding::int8(scales.of(*input)),
                // A conversion takes whatever it finds.
                false if node.op == Op::Convert => found,
                false => float[*input].encoding,
            };
            *input = pass.copy(&node.name, *input, wanted)?;
        }
        if precision == Precision::Int8 {
            pass.graph[node.output()].encoding = Encoding::int8(match Int8Rule::of(&node.op) {
                Int8Rule::Fixed(fixed) => fixed,
                _ => scales.of(node.output()),
            });
        }
        if is_int8 {
            let means = seen.values.get(&original).filter(|_| recipe.correct_bias);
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
    ranges: HashMap<ValueId, Range>,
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
        for state in graph.state.iter().filter(|it| state::is_quantised(graph, chosen, it)) {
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
            (Some(tensor), _) => Range::of(tensor.values().unwrap_or_default()),
            (_, Some(seen)) if !recipe.clip_ranges => seen.histogram.whole_range(),
            (_, Some(seen)) if scores.contains(&groups.leader(value)) => {
                seen.histogram.usual_range()
            }
            (_, seen) => seen.map_or(Range::ZERO, |seen| seen.histogram.best_range()),
        };
        let values: HashSet<_> =
            int8_nodes().flat_map(|node| node.operands().iter().chain(&node.outputs)).collect();
        let mut ranges = HashMap::new();
        for &value in values {
            let shared = ranges.entry(groups.leader(value)).or_insert(Range::ZERO);
            *shared = shared.union(range(value));
        }

        // A fixed quantisation serves its whole set if it covers it. Otherwise it is converted.
        let mut fixed = HashMap::new();
        for node in int8_nodes() {
            let leader = groups.leader(node.output());
            if let Int8Rule::Fixed(own) = Int8Rule::of(&node.op)
                && own.dequantise(-128) <= ranges[&leader].min
                && ranges[&leader].max <= own.dequantise(128)
            {
                fixed.insert(leader, own);
            }
        }
        Self { groups, ranges, fixed }
    }

    fn of(&self, value: ValueId) -> Quantisation {
        let leader = self.groups.leader(value);
        self.fixed.get(&leader).copied().unwrap_or_else(|| self.ranges[&leader].int8())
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
                let narrow = |&real| encoding.affine().quantise(real).clamp(-128, 127) as i8;
                let integers: Vec<_> = tensor.values::<f32>()?.iter().map(narrow).collect();
                let copy = self.graph.constant(Tensor::new(tensor.shape(), &integers)?);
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

    /// The node's weights for its int8 input. `means` has the mean of each input channel.
    fn weights(&self, node: &Node, means: Option<&[f32]>) -> Option<Weights> {
        let Some(Weights::Float { values, bias }) = &node.weights else { return None };
        let channel = self.graph.channel_of_weight(node);
        // Each output of a deconvolution meets only some of the taps.
        let means = means.filter(|_| !matches!(node.op, Op::Deconvolution(_)));
        let mean_input = |row, tap| means.map_or(0.0, |means| means[channel(row, tap)]);
        let input_scale = self.graph[node.inputs[0]].encoding.affine().scale;
        Some(weights::quantise(values, bias, input_scale, mean_input))
    }
}
