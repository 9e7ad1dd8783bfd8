//! Operators that combine the elements along axes.

use tazzina::op::{Binary, CumSum, Function, Reduction, Tie};

use super::step::Step;
use crate::Result;
use crate::import::common::{Builder, Formula, count};
use crate::ir::ValueId;

/// One of the Reduce operators, whose `reduce` leaves the axes with length 1.
pub fn over_axes(
    step: &mut Step<'_, '_>,
    reduce: impl Fn(&mut Builder, ValueId, &[usize]) -> Result<ValueId>,
) -> Result<ValueId> {
    let (x, axes) = (step.input(0)?, step.setting("axes", 1)?);
    let axes = if step.attributes.flag("noop_with_empty_axes", false)? {
        step.axes(x, &axes)?
    } else {
        step.axes_or_all(x, &axes)?
    };
    let reduced = reduce(step, x, &axes)?;
    keep_or_drop(step, reduced, &axes)
}

fn keep_or_drop(step: &mut Step<'_, '_>, reduced: ValueId, axes: &[usize]) -> Result<ValueId> {
    if step.attributes.flag("keepdims", true)? { Ok(reduced) } else { step.squeeze(reduced, axes) }
}

pub fn reduce(step: &mut Step<'_, '_>, reduction: Reduction) -> Result<ValueId> {
    over_axes(step, |builder, x, axes| builder.reduce(reduction, x, axes))
}

pub fn sum_of_sizes(builder: &mut Builder, x: ValueId, axes: &[usize]) -> Result<ValueId> {
    let sizes = builder.unary(Function::Abs, x)?;
    builder.reduce(Reduction::Sum, sizes, axes)
}

pub fn sum_of_squares(builder: &mut Builder, x: ValueId, axes: &[usize]) -> Result<ValueId> {
    let squares = builder.formula(Formula::Power(2.0), x)?;
    builder.reduce(Reduction::Sum, squares, axes)
}

pub fn log_of_sum(builder: &mut Builder, x: ValueId, axes: &[usize]) -> Result<ValueId> {
    let sum = builder.reduce(Reduction::Sum, x, axes)?;
    builder.formula(Formula::Log, sum)
}

/// Taking out the greatest element keeps the powers from overflowing.
pub fn log_of_powers(builder: &mut Builder, x: ValueId, axes: &[usize]) -> Result<ValueId> {
    let greatest = builder.reduce(Reduction::Max, x, axes)?;
    let rest = builder.binary(Binary::Sub, x, greatest)?;
    let powers = builder.formula(Formula::Exp, rest)?;
    let log = log_of_sum(builder, powers, axes)?;
    builder.binary(Binary::Add, log, greatest)
}

pub fn global_pool(step: &mut Step<'_, '_>, reduction: Reduction) -> Result<ValueId> {
    let x = step.input(0)?;
    let axes: Vec<_> = (2..step[x].shape.rank()).collect();
    step.reduce(reduction, x, &axes)
}

pub fn position(step: &mut Step<'_, '_>, least: bool) -> Result<ValueId> {
    let x = step.input(0)?;
    let axis = step.axis_attribute(x, 0)?;
    let tie =
        if step.attributes.flag("select_last_index", false)? { Tie::Last } else { Tie::First };
    let position = step.position(x, axis, least, tie)?;
    keep_or_drop(step, position, &[axis])
}

pub fn top(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let x = step.input(0)?;
    let wanted = match step.list_input(1)?[..] {
        [wanted] => wanted,
        _ => step.attributes.required_integer("k")?,
    };
    let (axis, wanted) = (step.axis_attribute(x, -1)?, count(wanted)?);
    if step.attributes.flag("largest", true)? {
        return Ok(step.top(x, axis, wanted)?.into());
    }
    let reversed = step.reversed(x)?;
    let [values, positions] = step.top(reversed, axis, wanted)?;
    Ok(vec![step.reversed(values)?, positions])
}

pub fn softmax(step: &mut Step<'_, '_>, log: bool) -> Result<ValueId> {
    let x = step.input(0)?;
    if step.reader.opset >= 13 {
        let axis = step.attributes.integer("axis", -1)?;
        return step.softmax(x, axis, 1.0, log);
    }
    // Before that, it works on all the axes from the named one on.
    let (shape, axis) = (step[x].shape, step.axis_attribute(x, 1)?);
    let rows = step.flatten(x, axis)?;
    let result = step.softmax(rows, 1, 1.0, log)?;
    step.reshape(result, &shape)
}

pub fn running_sum(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, axis) = step.pair()?;
    let axis = step.axis(x, step.number(axis)? as i64)?;
    let [exclusive, reverse] =
        ["exclusive", "reverse"].map(|name| step.attributes.flag(name, false));
    step.running_sum(x, CumSum { axis, exclusive: exclusive?, reverse: reverse? })
}
