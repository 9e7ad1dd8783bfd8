//! If, Loop and Scan.

use std::ops::{Deref, DerefMut};

use tazzina::op::Binary;
use tazzina::tensor::{DType, Shape};

use super::step::{self, Step};
use super::{proto, quantised_values};
use crate::Result;
use crate::import::common::loops::{self, Body, Variable};
use crate::import::common::{Builder, Comparison, axis_among, count};
use crate::ir::ValueId;

pub fn branch(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let condition = step.input(0)?;
    let (then, otherwise) =
        (step.attributes.graph("then_branch")?, step.attributes.graph("else_branch")?);
    let is_known = step.is_constant(condition);
    loops::branch(step, condition, |step, holds| {
        let side = if holds { then } else { otherwise };
        let results = call(step, side, &[], 0..side.outputs.len())?;
        if is_known { Ok(results) } else { plain(step, results) }
    })
}

/// Adds the nodes that some outputs of a subgraph need, and gives those outputs.
fn call<'m>(
    step: &mut Step<'_, 'm>,
    graph: &'m proto::Graph,
    inputs: &[ValueId],
    wanted: impl IntoIterator<Item = usize>,
) -> Result<Vec<ValueId>> {
    // A subgraph may be read many times, so the file's size is no limit on the work.
    const ELEMENTS_PER_NODE: usize = 16;
    step.reserve(ELEMENTS_PER_NODE * (graph.nodes.len() + 1))?;
    let outputs: Vec<_> = wanted.into_iter().map(|index| &graph.outputs[index].name).collect();
    let planner = step.planner;
    let steps = planner(&graph.nodes, &outputs, &step.reader.unsupported)?;
    step.reader.within(graph, inputs, |reader| {
        step::run(reader, graph, &steps, planner)?;
        outputs.into_iter().map(|name| reader.value(name)).collect()
    })
}

/// A scale belongs to a value in the graph and not to a tensor in ONNX, so it cannot be handed on.
fn plain(builder: &mut Builder, values: Vec<ValueId>) -> Result<Vec<ValueId>> {
    values.into_iter().map(|value| quantised_values::as_plain_integers(builder, value)).collect()
}

/// A Loop or a Scan. Its first variable counts the turns, and its others are those of the body's
/// first outputs.
struct Repetition<'s, 'r, 'm> {
    step: &'s mut Step<'r, 'm>,
    body: &'m proto::Graph,
    turns: Option<ValueId>,
    kind: Kind,
}

enum Kind {
    /// The body takes the counter, and the second variable is the condition.
    Loop,
    /// The body takes a row of each of these, after the variables.
    Scan(Vec<ValueId>),
}

impl Repetition<'_, '_, '_> {
    /// Gives the last values of `initial`, and then the stacks of the body's other outputs.
    fn run(mut self, initial: Vec<ValueId>) -> Result<Vec<ValueId>> {
        let (body, first_input) = (self.body, usize::from(matches!(self.kind, Kind::Loop)));
        if body.outputs.len() < initial.len() {
            refuse!("its body must give at least {} tensors", initial.len());
        }
        let mut variables = vec![Variable { initial: self.integer(0)?, is_invariant: false }];
        let ends = body.given_inputs().skip(first_input).zip(&body.outputs);
        for (initial, (input, output)) in initial.into_iter().zip(ends) {
            let is_invariant = origin(body, &output.name) == input.name;
            variables.push(Variable { initial, is_invariant });
        }
        // A Loop has no output for its counter or its condition, and a Scan none for its counter.
        let (outputs, hidden) = (&self.step.node.outputs, 1 + first_input);
        let is_read = |index: &usize| {
            outputs
                .get(index - hidden)
                .is_some_and(|it| !it.is_empty() && self.step.reader.readers(it) > 0)
        };
        let all_stacks = variables.len()..=body.outputs.len();
        let stacked: Vec<_> = all_stacks.clone().filter(is_read).collect();
        let mut results = loops::repeat(&mut self, &variables, &stacked)?;
        for unread in all_stacks.filter(|index| !stacked.contains(index)) {
            results.insert(unread, self.vector(&[0.0])?);
        }
        Ok(results.split_off(hidden))
    }
}

/// The tensor that `name` is a copy of.
fn origin<'m>(graph: &'m proto::Graph, name: &'m str) -> &'m str {
    let copies = graph.nodes.iter().rev().filter(|node| node.full_operator() == "Identity");
    copies.fold(name, |name, node| match (&node.inputs[..], &node.outputs[..]) {
        ([source], [copy]) if copy == name => source,
        _ => name,
    })
}

impl Body for Repetition<'_, '_, '_> {
    fn condition(&mut self, variables: &[ValueId]) -> Result<ValueId> {
        let mut terms = Vec::new();
        if let Some(turns) = self.turns {
            terms.push(self.compare(Comparison::Less, variables[0], turns)?);
        }
        terms.extend(matches!(self.kind, Kind::Loop).then(|| variables[1]));
        self.combine(Binary::Min, &terms)
    }

    fn results(&mut self, variables: &[ValueId], wanted: &[usize]) -> Result<Vec<ValueId>> {
        let Self { step, body, kind, .. } = self;
        let mut inputs = variables.to_vec();
        match kind {
            // Some exporters give the counter and the condition an axis.
            Kind::Loop => {
                for (input, port) in inputs.iter_mut().zip(body.given_inputs()).take(2) {
                    *input = step.raise_rank(*input, port.axes().map_or(0, <[_]>::len))?;
                }
            }
            Kind::Scan(sequences) => {
                let counter = inputs.remove(0);
                for &sequence in sequences.iter() {
                    inputs.push(step.gather(sequence, 0, counter)?);
                }
            }
        }
        let outputs = wanted.iter().filter_map(|index| index.checked_sub(1));
        let results = call(step, body, &inputs, outputs)?;
        let mut results = plain(step, results)?;
        for (place, &index) in wanted.iter().enumerate() {
            if index == 0 {
                let one = step.integer(1)?;
                results.insert(place, step.binary(Binary::Add, variables[0], one)?);
            } else if index == 1 && matches!(kind, Kind::Loop) {
                results[place] = step.reshape(results[place], &[])?;
            }
        }
        Ok(results)
    }
}

impl Deref for Repetition<'_, '_, '_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.step
    }
}

impl DerefMut for Repetition<'_, '_, '_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.step
    }
}

pub fn repeat(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let body = step.attributes.graph("body")?;
    let inputs = body.given_inputs().count();
    if inputs < 2 {
        refuse!("its body must take a counter and a condition");
    }
    // The greatest count stands for none.
    let turns = step.optional(0)?.filter(|&it| step.bounds(it).least < i32::MAX.into());
    let turns = turns.map(|turns| step.reshape(turns, &[])).transpose()?;
    let mut initial = vec![match step.optional(1)? {
        Some(condition) => step.reshape(condition, &[])?,
        None => step.constant(DType::Bool, Shape::SCALAR, [1.0])?,
    }];
    for position in 2..inputs {
        initial.push(step.input(position)?);
    }
    Repetition { step, body, turns, kind: Kind::Loop }.run(initial)
}

pub fn scan(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    if step.reader.opset < 9 {
        refuse!("it is read from opset 9 on"; "raise the model's opset with onnx.version_converter");
    }
    let body = step.attributes.graph("body")?;
    let scanned = count(step.attributes.required_integer("num_scan_inputs")?)?;
    let mut initial: Vec<_> = (0..body.given_inputs().count())
        .map(|position| step.input(position))
        .collect::<Result<_>>()?;
    let Some(states) = initial.len().checked_sub(scanned).filter(|_| scanned > 0) else {
        refuse!("it must scan from 1 to {} inputs", initial.len());
    };
    let mut sequences = initial.split_off(states);
    let setting = |list: &[i64], index: usize| list.get(index).copied().unwrap_or(0);
    let axes = step.attributes.integers("scan_input_axes")?;
    let directions = step.attributes.integers("scan_input_directions")?;
    for (index, sequence) in sequences.iter_mut().enumerate() {
        let axis = step.axis(*sequence, setting(axes, index))?;
        *sequence = step.move_axis(*sequence, axis, 0)?;
        if setting(directions, index) != 0 {
            *sequence = step.reverse(*sequence, 0)?;
        }
    }
    let turns = step[sequences[0]].shape[0];
    if sequences.iter().any(|&sequence| step[sequence].shape[0] != turns) {
        refuse!("the inputs that it scans must have one length");
    }
    let turns = Some(step.integer(turns as i64)?);
    let mut results = Repetition { step, body, turns, kind: Kind::Scan(sequences) }.run(initial)?;

    let axes = step.attributes.integers("scan_output_axes")?;
    let directions = step.attributes.integers("scan_output_directions")?;
    let names = step.node.outputs.iter();
    for (index, (stack, name)) in results.iter_mut().zip(names).skip(states).enumerate() {
        if setting(directions, index) != 0 {
            *stack = step.reverse(*stack, 0)?;
        }
        if !name.is_empty() && step.reader.readers(name) > 0 {
            let axis = axis_among(step[*stack].shape.rank(), setting(axes, index))?;
            *stack = step.move_axis(*stack, 0, axis)?;
        }
    }
    Ok(results)
}
