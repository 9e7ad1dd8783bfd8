//! Runs on the host whatever a loop computes from constants alone: its counters, its indices, and
//! enough of its condition to tell when it must have ended.

use std::collections::{HashMap, HashSet};

use tazzina::op::{Binary, Clamp, Op};
use tazzina::tensor::DType;

use super::{Body, Variable};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::import::common::fold::{self, evaluate, numbers, tensor_of, tensor_of_bits};
use crate::import::common::{Builder, needed};
use crate::ir::{Bounds, Node, ValueId};

/// What the record of a loop can count.
const MAX_TURNS: usize = u16::MAX as usize;

/// Larger tensors are data, and no counters or indices.
const MOST_ELEMENTS: usize = 16;

pub const GIVE_A_BOUND: &str =
    "give tf.while_loop a constant maximum_iterations, or an ONNX Loop a constant trip count";

/// How a loop will run.
pub struct Course {
    /// At most.
    pub turns: usize,
    /// Whether it may end sooner.
    pub is_guarded: bool,
    /// For each variable that does not depend on data, its value before each turn and after the last.
    pub counters: Vec<Option<Vec<Tensor>>>,
}

/// Reads the condition and the small variables on trial, and runs them until the condition is false
/// whatever the data.
pub fn foresee(body: &mut impl Body, variables: &[Variable]) -> Result<Course> {
    let (mark, first_node, layer) = (body.graph.mark(), body.graph.nodes.len(), body.layer.clone());
    let (own, mut values) = (body.open_loop(1), Vec::new());
    for &Variable { initial, is_invariant } in variables {
        let bounds = Bounds::of_type(body.dtype(initial));
        values.push(if is_invariant { initial } else { body.carry(own, initial, bounds)? });
    }
    let condition = body.condition(&values)?;
    let (mut steps, mut known) = (Vec::new(), HashMap::new());
    for (index, variable) in variables.iter().enumerate() {
        let (carried, dtype) = (body[values[index]].clone(), body.dtype(values[index]));
        let is_small = carried.shape.elements() <= if dtype.is_float() { 1 } else { MOST_ELEMENTS };
        if variable.is_invariant || !is_small || carried.encoding.quantisation.is_some() {
            continue;
        }
        // What cannot be read without the counters' values is no counter itself.
        if let Ok(next) = body.results(&values, &[index])
            && body[next[0]].shape == carried.shape
        {
            steps.push((index, body.held_as(next[0], carried.encoding)?));
            let initial = body.held_as(variable.initial, carried.encoding)?;
            known.extend(body[initial].constant.clone().map(|tensor| (values[index], tensor)));
        }
    }
    let wanted: Vec<_> = steps.iter().map(|&(_, next)| next).chain([condition]).collect();
    let program = Program::new(body, first_node, &wanted);
    body.loops.open.pop();
    body.graph.rewind(mark);
    body.layer = layer;

    let mut counters = vec![Some(Vec::new()); variables.len()];
    let mut is_guarded = false;
    for turns in 0..=MAX_TURNS {
        for (counter, value) in counters.iter_mut().zip(&values) {
            match (counter.as_mut(), known.get(value)) {
                (Some(history), Some(tensor)) => history.push(tensor.clone()),
                _ => *counter = None,
            }
        }
        if body.reserve(program.nodes.len() + variables.len()).is_err() {
            break;
        }
        program.run(body, &mut known);
        match lookup(body, &known, condition).and_then(|flag| numbers(flag).next()) {
            Some(0.0) => return Ok(Course { turns, is_guarded, counters }),
            flag => is_guarded |= flag.is_none(),
        }
        let next = |&(index, next): &(usize, _)| {
            Some((values[index], lookup(body, &known, next)?.clone()))
        };
        known = steps.iter().filter_map(next).collect();
    }
    refuse!("nothing bounds it to {MAX_TURNS} turns or fewer";
        "{GIVE_A_BOUND}")
}

fn lookup<'a>(
    builder: &'a Builder,
    known: &'a HashMap<ValueId, Tensor>,
    value: ValueId,
) -> Option<&'a Tensor> {
    known.get(&value).or(builder[value].constant.as_ref())
}

/// The nodes of a loop that some small values depend on.
struct Program {
    nodes: Vec<Node>,
    /// What the integers that they compare can be.
    bounds: HashMap<ValueId, Bounds>,
}

impl Program {
    fn new(builder: &Builder, first_node: usize, wanted: &[ValueId]) -> Self {
        let is_small = |node: &&Node| {
            let output = &builder[node.output()];
            output.shape.elements() <= MOST_ELEMENTS
                && output.encoding.quantisation.is_none()
                && node.weights.is_none()
                && node.clamp == Clamp::NONE
        };
        let small: Vec<_> = builder.graph.nodes[first_node..].iter().filter(is_small).collect();
        let nodes = needed(&small, wanted, |node| (&node.inputs, &node.outputs));
        let nodes: Vec<_> = nodes.into_iter().map(|&node| node.clone()).collect();
        let compares =
            |node: &&Node| matches!(node.op, Op::Binary(Binary::Greater | Binary::GreaterOrEqual));
        let compared: HashSet<_> =
            nodes.iter().filter(compares).flat_map(|it| &it.inputs).collect();
        let bounded = |&value: &ValueId| Some((value, builder.bounds_before_widening(value)?));
        Self { bounds: compared.into_iter().filter_map(bounded).collect(), nodes }
    }

    /// Adds all that follows from the values that are `known`.
    fn run(&self, builder: &Builder, known: &mut HashMap<ValueId, Tensor>) {
        for node in &self.nodes {
            let inputs: Vec<_> = node.inputs.iter().map(|&it| lookup(builder, known, it)).collect();
            let output = &builder[node.output()];
            let (dtype, shape) = (output.encoding.dtype, output.shape);
            let result = match (node.op, inputs.iter().copied().collect::<Option<Vec<_>>>()) {
                _ if builder[node.inputs[0]].encoding.quantisation.is_some() => None,
                (Op::Convert, Some(all)) if all.len() == 1 => converted(all[0], dtype).ok(),
                (op, Some(all)) => evaluate(&op, &all, dtype, shape).ok().flatten(),
                _ if self.is_false(builder, node, &inputs) => tensor_of(dtype, shape, []).ok(),
                _ => None,
            };
            known.extend(result.map(|tensor| (node.output(), tensor)));
        }
    }

    /// Whether a node gives false whatever its unknown inputs are.
    fn is_false(&self, builder: &Builder, node: &Node, inputs: &[Option<&Tensor>]) -> bool {
        let span = |position: usize| match inputs[position] {
            Some(tensor) if tensor.shape().elements() == 1 => {
                numbers(tensor).next().map(|x| (x, x))
            }
            Some(_) => None,
            None => {
                let bounds = self.bounds.get(&node.inputs[position])?;
                Some((bounds.least as f64, bounds.greatest as f64))
            }
        };
        let gap = || Some(span(1)?.0 - span(0)?.1);
        match node.op {
            Op::Binary(Binary::Min | Binary::Mul)
                if builder.dtype(node.output()) == DType::Bool =>
            {
                [span(0), span(1)].contains(&Some((0.0, 0.0)))
            }
            Op::Binary(Binary::Greater) => gap().is_some_and(|gap| gap >= 0.0),
            Op::Binary(Binary::GreaterOrEqual) => gap().is_some_and(|gap| gap > 0.0),
            _ => false,
        }
    }
}

pub fn converted(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    if tensor.dtype().is_float() || dtype.is_float() {
        return tensor_of(dtype, *tensor.shape(), numbers(tensor));
    }
    tensor_of_bits(dtype, *tensor.shape(), fold::integers(tensor).map(|integer| integer as u64))
}

impl Builder {
    /// The integers that `value` holds in each turn of the innermost loop, if no data affects them.
    pub fn integers_by_turn(&mut self, value: ValueId) -> Option<Vec<Vec<i64>>> {
        let open = self.loops.open.last().filter(|open| !open.counters.is_empty())?;
        let (program, turns) = (Program::new(self, open.first_node, &[value]), open.own.turns);
        let of_turn = |turn: usize| {
            self.reserve(program.nodes.len()).ok()?;
            let counters = self.loops.open.last()?.counters.iter();
            let mut known = counters.map(|(&value, all)| (value, all[turn].clone())).collect();
            program.run(self, &mut known);
            fold::integers(lookup(self, &known, value)?).map(|x| x.try_into().ok()).collect()
        };
        (0..turns).map(of_turn).collect()
    }

    /// The bounds of the integer that `value` is a copy of. Operands are widened without theirs.
    fn bounds_before_widening(&self, value: ValueId) -> Option<Bounds> {
        let source = |&value: &ValueId| {
            let node = self.graph.producer(value)?;
            matches!(node.op, Op::Convert | Op::Reshape(_)).then_some(node.inputs[0])
        };
        let integers = std::iter::successors(Some(value), source).filter(|&it| self.is_integer(it));
        integers.map(|it| self.bounds(it)).find(|&bounds| bounds != Bounds::of_type(DType::I64))
    }
}
