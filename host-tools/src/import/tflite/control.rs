//! WHILE and IF.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use tazzina::tensor::DType;

use super::fields::concatenation;
use super::fields::control_flow::{FIRST_SUBGRAPH, SECOND_SUBGRAPH};
use super::flatbuffer::Field;
use super::schema::{Model, Operation};
use super::step::Step;
use crate::Result;
use crate::import::common::Builder;
use crate::import::common::loops::{self, Body, Variable};
use crate::ir::ValueId;

struct While<'s, 'a> {
    step: &'s mut Step<'a>,
    condition: Model<'a>,
    body: Model<'a>,
}

pub fn repeat(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (condition, body) = (subgraph(step, FIRST_SUBGRAPH)?, subgraph(step, SECOND_SUBGRAPH)?);
    let initial = step.inputs()?;
    if [body.inputs.len(), body.outputs.len(), condition.outputs.len()]
        != [initial.len(), initial.len(), 1]
    {
        refuse!(
            "its body must take and give {} tensors, and its condition give one",
            initial.len()
        );
    }
    let variable = |(index, initial): (usize, ValueId)| Variable {
        initial,
        is_invariant: body.inputs[index] == body.outputs[index],
    };
    let variables: Vec<_> = initial.into_iter().enumerate().map(variable).collect();
    loops::repeat(&mut While { step, condition, body }, &variables, &[])
}

pub fn branch(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (condition, inputs) = (step.input(0)?, step.inputs()?);
    loops::branch(step, condition, |step, holds| {
        let side = subgraph(step, if holds { FIRST_SUBGRAPH } else { SECOND_SUBGRAPH })?;
        step.call_for(&side, &inputs[1..], &side.outputs)
    })
}

fn subgraph<'a>(step: &Step<'a>, field: Field) -> Result<Model<'a>> {
    let mut subgraph = step.subgraph(step.option(field)?)?;
    let is_variable = |&tensor: &i64| subgraph.tensor(tensor).is_ok_and(|it| it.is_variable);
    let keeps_state =
        |it: &Operation<'_>| it.operator == "VAR_HANDLE" || it.inputs.iter().any(is_variable);
    if let Some(operation) = subgraph.operations.iter().find(|it| keeps_state(it)) {
        refuse!("{} {:?} keeps state inside it", operation.operator, subgraph.name_of(operation)?;
            "read and assign variables outside loops and branches");
    }
    join_list_updates(&mut subgraph);
    Ok(subgraph)
}

impl Body for While<'_, '_> {
    fn condition(&mut self, variables: &[ValueId]) -> Result<ValueId> {
        let flag = self.step.call_for(&self.condition, variables, &self.condition.outputs)?[0];
        self.reshape(flag, &[])
    }

    fn results(&mut self, variables: &[ValueId], wanted: &[usize]) -> Result<Vec<ValueId>> {
        let tensors: Vec<_> = wanted.iter().map(|&index| self.body.outputs[index]).collect();
        self.step.call_for(&self.body, variables, &tensors)
    }
}

impl Deref for While<'_, '_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.step
    }
}

impl DerefMut for While<'_, '_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.step
    }
}

/// The converter writes `list[i] = item` as `concat(list[:i], item, list[i + 1:])`, whose parts have
/// no fixed shape. This makes each such concatenation a DYNAMIC_UPDATE_SLICE, with a start only
/// for the one axis that needs it.
fn join_list_updates(model: &mut Model<'_>) {
    let producers = model.operations.iter().filter_map(|it| Some((*it.outputs.first()?, it)));
    let pattern = Pattern { model, producers: producers.collect() };
    let updates: Vec<_> = model.operations.iter().map(|it| pattern.update(it)).collect();
    for (operation, inputs) in model.operations.iter_mut().zip(updates) {
        if let Some(inputs) = inputs {
            (operation.operator, operation.inputs) = ("DYNAMIC_UPDATE_SLICE".into(), inputs.into());
        }
    }
}

struct Pattern<'m, 'a> {
    model: &'m Model<'a>,
    producers: HashMap<i64, &'m Operation<'a>>,
}

impl Pattern<'_, '_> {
    /// The list, the item and `[i]`.
    fn update(&self, joined: &Operation<'_>) -> Option<[i64; 3]> {
        let [head, item, tail] = self.inputs_of(*joined.outputs.first()?, "CONCATENATION")?;
        let [list, head_starts, head_sizes] = self.inputs_of(head, "SLICE")?;
        let [same_list, tail_starts, tail_sizes] = self.inputs_of(tail, "SLICE")?;
        let (start, end) = (self.first_entry(head_sizes, -1)?, self.first_entry(tail_starts, 0)?);
        let ([index, _], [next, _]) =
            (self.inputs_of(start, "RESHAPE")?, self.inputs_of(end, "RESHAPE")?);
        let [same_index, one] = self.inputs_of(next, "ADD")?;
        let is_plain = joined.options.number::<i32>(concatenation::AXIS).ok()? == 0
            && joined.options.number::<u8>(concatenation::FUSED_ACTIVATION_FUNCTION).ok()? == 0;
        let is_update = (list, index) == (same_list, same_index)
            && self.is_all(head_starts, 0)
            && self.is_all(tail_sizes, -1)
            && self.is_all(one, 1)
            && self.model.tensor(item).ok()?.shape.first() == Some(&1);
        (is_plain && is_update).then_some([list, item, start])
    }

    fn inputs_of<const N: usize>(&self, tensor: i64, operator: &str) -> Option<[i64; N]> {
        let producer = self.producers.get(&tensor).filter(|it| it.operator == operator)?;
        producer.inputs[..].try_into().ok()
    }

    /// The first entry of a vector whose other ones are all `rest`.
    fn first_entry(&self, vector: i64, rest: i32) -> Option<i64> {
        match self.inputs_of(vector, "CONCATENATION") {
            Some([first, others]) => self.is_all(others, rest).then_some(first),
            None => Some(vector),
        }
    }

    fn is_all(&self, tensor: i64, number: i32) -> bool {
        self.model.tensor(tensor).is_ok_and(|it| {
            let mut elements = it.data.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes));
            it.dtype == DType::I32 && !it.data.is_empty() && elements.all(|x| x == number)
        })
    }
}
