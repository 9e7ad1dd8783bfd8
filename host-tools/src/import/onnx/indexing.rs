//! What PyTorch makes of indexing with tensors. All of it is a gather from a flattened tensor.

use super::normalisation::along_axis;
use super::step::Step;
use crate::Result;
use crate::ir::ValueId;

pub fn gather_elements(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (data, chosen) = (step.moved(0)?, step.input(1)?);
    let (shape, places) = (step[data].shape, step[chosen].shape);
    places.expect_rank(shape.rank())?;
    let chosen_axis = step.axis_attribute(data, 0)?;
    let index = |axis| match axis == chosen_axis {
        true => Ok(chosen),
        false => step.list(0..places[axis]).and_then(|own| along_axis(step, own, chosen, axis)),
    };
    let indices = (0..shape.rank()).map(index).collect::<Result<Vec<_>>>()?;
    let (positions, flat) = (step.positions(&shape, &indices)?, step.reshape_open(data, &[-1])?);
    step.gather(flat, 0, positions)
}

pub fn gather_nd(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.attributes.expect("batch_dims", 0)?;
    let (data, indices) = (step.moved(0)?, step.input(1)?);
    let (rows, positions) = step.rows_and_positions(data, indices)?;
    step.gather(rows, 0, positions)
}

/// An assignment to fixed places: the new rows go after the old ones, and a gather picks.
pub fn scatter_nd(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.attributes.choice("reduction", &[("none", ())])?;
    let (data, indices, updates) = (step.input(0)?, step.input(1)?, step.input(2)?);
    let (rows, positions) = step.rows_and_positions(data, indices)?;
    let (shape, old, positions) = (step[data].shape, step[rows].shape, step.integers(positions)?);
    step.reserve(old[0])?;
    let mut sources: Vec<_> = (0..old[0]).collect();
    for (update, &position) in positions.iter().enumerate() {
        let source = usize::try_from(position).ok().and_then(|at| sources.get_mut(at));
        *source.ok_or_else(|| error!("an index is outside {shape}"))? = old[0] + update;
    }
    let updates = step.reshape(updates, &old.with_length(0, positions.len())?)?;
    let both = step.concat(&[rows, updates], 0)?;
    let picked = step.resample(both, 0, old[0], |at| sources[at])?;
    step.reshape(picked, &shape)
}
