//! Reads the operations of a subgraph, and of those that it calls.

use std::collections::{HashMap, HashSet};

use super::schema::{Model, Operation};
use super::step::{Reading, Step};
use super::typing;
use super::variables::Variable;
use crate::Result;
use crate::base::error::Context;
use crate::import::common::{self, Builder};
use crate::ir::ValueId;

/// Subgraphs may call each other any number of times, so the file's size is no limit.
const MOST_OPERATIONS: usize = 1 << 20;
const DEEPEST_CALL: usize = 8;

impl<'a> Step<'a> {
    pub fn subgraph(&self, index: i64) -> Result<Model<'a>> {
        self.model.subgraph(index)
    }

    /// Adds the nodes of another subgraph, and gives its outputs.
    pub fn call(&mut self, index: i64, inputs: &[ValueId]) -> Result<Vec<ValueId>> {
        let called = self.subgraph(index)?;
        self.call_for(&called, inputs, &called.outputs)
    }

    /// Adds the nodes that some tensors of a subgraph need, and gives those.
    pub fn call_for(
        &mut self,
        called: &Model<'_>,
        inputs: &[ValueId],
        wanted: &[i64],
    ) -> Result<Vec<ValueId>> {
        let layer = self.layer.clone();
        if called.inputs.len() != inputs.len() {
            refuse!("its subgraph takes {} inputs, not {}", called.inputs.len(), inputs.len());
        }
        let mut values = called.inputs.iter().copied().zip(inputs.iter().copied()).collect();
        self.reading.depth += 1;
        let outcome = read(self.builder, self.reading, called, &mut values, wanted);
        self.reading.depth -= 1;
        self.layer = layer;
        outcome?;
        // An output may be a constant, so each is read as an operation's input is.
        let outputs = Operation { inputs: wanted.to_vec(), ..self.operation.clone() };
        Step::new(self.builder, self.reading, called, &outputs, &values).inputs()
    }
}

/// Adds the nodes that the tensors `wanted` depend on. `values` has the subgraph's inputs, and
/// gains all that is computed.
pub fn read(
    builder: &mut Builder,
    reading: &mut Reading,
    model: &Model<'_>,
    values: &mut HashMap<i64, ValueId>,
    wanted: &[i64],
) -> Result<()> {
    reading.operations += model.operations.len() + 1;
    if reading.operations > MOST_OPERATIONS || reading.depth > DEEPEST_CALL {
        refuse!(
            "its subgraphs call each other more than {DEEPEST_CALL} deep, or for more than {MOST_OPERATIONS} operators"
        );
    }
    for operation in needed(model, wanted)? {
        let name = model.name_of(operation)?;
        let Some(operator) = reading.operator(operation) else {
            return common::refuse_unsupported([(operation.operator.clone(), name)]);
        };
        // The converter joins the names of all that it has fused, and the first is enough.
        name.split(';').next().unwrap_or_default().clone_into(&mut builder.layer);
        let results = typing::check(model, operation).and_then(|()| {
            Step::new(builder, reading, model, operation, values).read(&operator.read)
        });
        let results = results.at(|| format!("{} {name:?}", operator.name))?;
        values.extend(operation.outputs.iter().copied().zip(results));
    }
    Ok(())
}

/// Each operation that `wanted` needs and that has no reader, in any subgraph: its operator and
/// its name.
pub fn unsupported(
    reading: &Reading,
    model: &Model<'_>,
    wanted: &[i64],
) -> Result<Vec<(String, String)>> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), Vec::new());
    let mut list = |model: &Model<'_>, wanted: &[i64], pending: &mut Vec<i64>| {
        for operation in needed(model, wanted)? {
            match reading.operator(operation) {
                Some(_) => pending.extend(operation.subgraphs()?),
                None => found.push((with_way_out(&operation.operator), model.name_of(operation)?)),
            }
        }
        Ok::<_, crate::Error>(())
    };
    list(model, wanted, &mut pending)?;
    let mut operations = 0;
    while let Some(index) = pending.pop().filter(|_| operations <= MOST_OPERATIONS) {
        if seen.insert(index) {
            let called = model.subgraph(index)?;
            operations += called.operations.len() + 1;
            list(&called, &called.outputs, &mut pending)?;
        }
    }
    Ok(found)
}

/// An unsupported operator's name, with advice if the converter has put it there.
fn with_way_out(name: &str) -> String {
    match name.starts_with("FlexTensorList") {
        true => {
            format!("{name} (give keras.Input a batch_size, and convert without SELECT_TF_OPS)")
        }
        false => name.to_owned(),
    }
}

/// The operations that `wanted` depends on, in this run or through a variable in a later one.
///
/// A called subgraph keeps all its assignments, since its caller may read them.
fn needed<'m, 'a>(model: &'m Model<'a>, wanted: &[i64]) -> Result<Vec<&'m Operation<'a>>> {
    #[derive(Clone, PartialEq, Eq, Hash)]
    enum Thing {
        Tensor(i64),
        Variable(Variable),
    }
    let (mut writers, mut pending) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (index, operation) in model.operations.iter().enumerate() {
        let assigned = model.variable_assigned_by(operation)?;
        if operation.operator == "CALL_ONCE" || (assigned.is_some() && !model.is_main()) {
            pending.push(index);
        }
        let tensors = operation.outputs.iter().map(|&tensor| Thing::Tensor(tensor));
        for thing in tensors.chain(assigned.map(Thing::Variable)) {
            writers.entry(thing).or_default().push(index);
        }
    }
    let mut take = |thing| writers.remove(&thing).unwrap_or_default();
    pending.extend(wanted.iter().flat_map(|&tensor| take(Thing::Tensor(tensor))));

    let mut is_needed = vec![false; model.operations.len()];
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut is_needed[index], true) {
            continue;
        }
        let operation = &model.operations[index];
        pending.extend(operation.inputs.iter().flat_map(|&tensor| take(Thing::Tensor(tensor))));
        if operation.operator == "READ_VARIABLE" {
            pending.extend(take(Thing::Variable(model.variable_behind(operation)?)));
        }
    }
    let operations = model.operations.iter().zip(is_needed);
    Ok(operations.filter_map(|(operation, is_needed)| is_needed.then_some(operation)).collect())
}
