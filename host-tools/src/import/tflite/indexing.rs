//! Operators that index with tensors.

use super::fields::gather;
use super::step::Step;
use crate::Result;
use crate::import::common::{count, shape_of};
use crate::ir::ValueId;

pub fn gather(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, indices) = step.pair()?;
    let axis = step.axis(input, step.option(gather::AXIS)?)?;
    let shared = step.option(gather::BATCH_DIMS)?;
    let shared =
        count(if shared < 0 { shared + step[indices].shape.rank() as i64 } else { shared })?;
    step.gather_batched(input, axis, indices, shared)
}

pub fn gather_nd(step: &mut Step<'_>) -> Result<ValueId> {
    let (rows, positions) = step.pair().and_then(|(data, at)| step.rows_and_positions(data, at))?;
    step.gather(rows, 0, positions)
}

/// A SLICE whose start depends on the model's input.
pub fn computed_slice(step: &mut Step<'_>) -> Result<ValueId> {
    let (mut value, starts, lengths) = (step.input(0)?, step.input(1)?, step.list_input(2)?);
    for (axis, length) in lengths.into_iter().enumerate() {
        let (start, whole) = (step.part(starts, 0, axis, 1)?, step[value].shape.length(axis)?);
        // The rest of an axis has a fixed length only if its start does not really change.
        let length = match length {
            0.. => count(length)?,
            _ if step.declared_output()?.shape.length(axis)? == whole => whole,
            _ => whole.saturating_sub(count(step.steady_integer(start)?)?),
        };
        value = step.computed_part(value, axis, start, length)?;
    }
    Ok(value)
}

pub fn update_slice(step: &mut Step<'_>) -> Result<ValueId> {
    let (whole, update, starts) = (step.input(0)?, step.input(1)?, step.input(2)?);
    step.overwrite(whole, update, starts)
}

/// The shape to which two shapes broadcast.
pub fn broadcast_shape(step: &mut Step<'_>) -> Result<ValueId> {
    let mut lists = [step.list_input(0)?, step.list_input(1)?];
    let rank = lists[0].len().max(lists[1].len());
    for list in &mut lists {
        list.splice(..0, std::iter::repeat_n(1, rank - list.len()));
    }
    let shape = shape_of(&lists[0])?.broadcast(&shape_of(&lists[1])?)?;
    let (lengths, dtype) = (step.list(shape.iter().copied())?, step.declared_output()?.dtype);
    step.retyped(lengths, dtype)
}
