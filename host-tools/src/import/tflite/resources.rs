//! The operators on resource variables.

use super::fields::call_once;
use super::step::Step;
use super::variables::Variable;
use crate::Result;
use crate::ir::ValueId;

/// A handle has no value. Those that take it look its name up.
pub fn handle(_: &mut Step<'_>) -> Result<Vec<ValueId>> {
    Ok(Vec::new())
}

pub fn read(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (variable, declared) = (step.variable()?, step.declared_output()?);
    let Variable::Resource { name, .. } = &variable else { unreachable!("it is behind a handle") };
    Ok(vec![step.read_variable(&variable, (name, &declared))?])
}

pub fn assign(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (variable, value) = (step.variable()?, step.input(1)?);
    step.assign_variable(variable, value).map(|()| Vec::new())
}

/// The subgraph that gives variables their first values runs here, on the host.
pub fn call_once(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let variables = &mut step.reading.variables;
    if variables.are_in_use() {
        refuse!("it must come before any use of a variable");
    }
    let was_initialising = std::mem::replace(&mut variables.is_initialising, true);
    step.call(step.option(call_once::INIT_SUBGRAPH_INDEX)?, &[])?;
    step.reading.variables.is_initialising = was_initialising;
    Ok(Vec::new())
}
