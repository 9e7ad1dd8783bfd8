//! Constants, shapes, and operators that move elements.

use tazzina::op::Op;
use tazzina::tensor::{DType, Layout, Map, Shape};

use super::legacy;
use super::proto::Kind;
use super::step::Step;
use crate::Result;
use crate::import::common::{Border, count, shape_of};
use crate::ir::ValueId;

fn tensor_attribute(step: &mut Step<'_, '_>) -> Result<Option<ValueId>> {
    let stored = step.attributes.find("value", Kind::Tensor)?.and_then(|a| a.tensor.as_deref());
    stored.map(|stored| step.reader.store.load(&mut step.reader.builder, stored)).transpose()
}

pub fn constant(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let find = |name, kind| step.attributes.find(name, kind);
    if let Some(one) = find("value_float", Kind::Float)? {
        step.scalar(one.float)
    } else if let Some(list) = find("value_floats", Kind::Floats)? {
        step.vector(&list.floats)
    } else if let Some(one) = find("value_int", Kind::Integer)? {
        step.integer(one.integer)
    } else if let Some(list) = find("value_ints", Kind::Integers)? {
        step.integer_vector(&list.integers)
    } else {
        tensor_attribute(step)?.ok_or_else(|| error!("sparse and text constants are not supported"))
    }
}

pub fn constant_of_shape(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let shape = shape_of(&step.list_input(0)?)?;
    let filling = tensor_attribute(step)?.map_or_else(|| step.scalar(0.0), Ok)?;
    let filling = step.reshape(filling, &[])?;
    step.expand(filling, &shape)
}

pub fn shape(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let shape = step.moved(0).map(|input| step[input].shape)?;
    let (start, end) =
        (step.attributes.integer("start", 0)?, step.attributes.integer("end", i64::MAX)?);
    let lengths = step.list(shape.iter().copied())?;
    step.stride(lengths, 0, [start, end, 1])
}

pub fn size(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let elements = step.moved(0).map(|input| step[input].shape.elements())?;
    step.integer(elements as i64)
}

pub fn range(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let inputs = [step.input(0)?, step.input(1)?, step.input(2)?];
    step.range(inputs)
}

pub fn dropout(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.attributes.integer("is_test", 1)?;
    if step.list_input(2)?.contains(&1) {
        refuse!("it is in training mode"; "call model.eval() before exporting");
    }
    step.moved(0)
}

pub fn reshape(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, mut lengths) = (step.moved(0)?, step.setting("shape", 1)?);
    if !step.attributes.flag("allowzero", false)? {
        let pairs = lengths.iter_mut().zip(step[input].shape.iter());
        pairs.filter(|(new, _)| **new == 0).for_each(|(new, &old)| *new = old as i64);
    }
    step.reshape_open(input, &lengths)
}

pub fn flatten(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, axis) = (step.moved(0)?, step.attributes.integer("axis", 1)?);
    let rank = step[input].shape.rank();
    let axis = if axis == rank as i64 { rank } else { step.axis(input, axis)? };
    step.flatten(input, axis)
}

pub fn squeeze(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, axes) = (step.moved(0)?, step.setting("axes", 1)?);
    step.squeeze_or_all(input, &axes)
}

pub fn unsqueeze(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, axes) = (step.moved(0)?, step.setting("axes", 1)?);
    step.unsqueeze(input, &axes)
}

pub fn transpose(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let input = step.moved(0)?;
    let order = match step.attributes.integers("perm")? {
        [] => (0..step[input].shape.rank()).rev().collect(),
        order => step.axes(input, order)?,
    };
    step.transpose(input, &order)
}

pub fn concat(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (inputs, axis) = (step.inputs()?, step.attributes.required_integer("axis")?);
    step.concat(&inputs, axis)
}

pub fn split(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let (input, parts) = (step.moved(0)?, step.node.outputs.len());
    step.attributes.expect("num_outputs", parts as i64)?;
    let axis = step.axis_attribute(input, 0)?;
    let whole = step[input].shape[axis];
    let each = whole.div_ceil(parts);
    let lengths: Vec<_> = match &step.setting("split", 1)?[..] {
        [] => (0..parts).map(|part| whole.saturating_sub(part * each).min(each)).collect(),
        lengths => lengths.iter().map(|&length| count(length)).collect::<Result<_>>()?,
    };
    step.split(input, axis, &lengths)
}

pub fn slice(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (value, steps) = (step.moved(0)?, step.list_input(4)?);
    let axes = step.setting("axes", 3).and_then(|axes| step.axes_or_all(value, &axes))?;
    let (mut value, [starts, ends]) = match step.optional(1)?.zip(step.optional(2)?) {
        Some(range) => step.follow_moving_slice(value, range.into(), axes.iter().copied())?,
        None => (value, [step.setting("starts", 1)?, step.setting("ends", 2)?]),
    };
    if starts.len() > axes.len() {
        refuse!("it has {} starts for {} axes", starts.len(), axes.len());
    }
    for (entry, ((start, end), axis)) in starts.into_iter().zip(ends).zip(axes).enumerate() {
        value = step.stride(value, axis, [start, end, steps.get(entry).copied().unwrap_or(1)])?;
    }
    Ok(value)
}

pub fn gather(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, indices) = (step.moved(0)?, step.input(1)?);
    let axis = step.axis_attribute(input, 0)?;
    step.gather(input, axis, indices)
}

pub fn pad(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (mut value, amounts) = (step.input(0)?, step.setting("pads", 1)?);
    let filling = match step.optional(2)? {
        Some(filling) => filling,
        None => step.attributes.float("value", 0.0).and_then(|value| step.scalar(value))?,
    };
    let modes = [
        ("constant", Border::Constant(filling)),
        ("edge", Border::Edge),
        ("reflect", Border::Reflect),
        ("wrap", Border::Wrap),
    ];
    let (border, axes) = (step.attributes.choice("mode", &modes)?, step.list_input(3)?);
    let axes = step.axes_or_all(value, &axes)?;
    if amounts.len() != 2 * axes.len() {
        refuse!("expected {} pads, found {}", 2 * axes.len(), amounts.len());
    }
    for (entry, &axis) in axes.iter().enumerate() {
        value = step.pad(value, axis, [amounts[entry], amounts[axes.len() + entry]], border)?;
    }
    Ok(value)
}

pub fn expand(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, shape) = (step.moved(0)?, shape_of(&step.list_input(1)?)?);
    step.expand(input, &shape)
}

pub fn tile(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let input = step.moved(0)?;
    let repeats = shape_of(&legacy::repeats(step, input)?)?;
    step.tile(input, &repeats)
}

/// Trilu, which zeroes what is above or below a diagonal.
pub fn triangle(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, upper) = (step.input(0)?, step.attributes.flag("upper", true)?);
    let diagonal = step.list_input(1)?.first().copied().unwrap_or(0);
    let matrix = Shape::new(&step[input].shape[step.axis(input, -2)?..])?;
    let is_kept = |index: usize| {
        let own = (index % matrix[1]) as i64 - (index / matrix[1]) as i64;
        f64::from(if upper { own >= diagonal } else { own <= diagonal })
    };
    let mask = step.constant(DType::Bool, matrix, (0..matrix.elements()).map(is_kept))?;
    let zero = step.scalar(0.0)?;
    step.broadcast(Op::Select, &[mask, input, zero])
}

/// The input, its map, the side of a block, and whether a block's channels are next to each other.
fn blocks(step: &mut Step<'_, '_>) -> Result<(ValueId, Map, usize, bool)> {
    let (input, side) = (step.moved(0)?, step.attributes.required_integer("blocksize")?);
    let side = shape_of(&[side, side])?[0].max(1);
    let together = step.attributes.choice("mode", &[("DCR", false), ("CRD", true)])?;
    Ok((input, Map::of(&step[input].shape, Layout::ChannelFirst)?, side, together))
}

pub fn depth_to_space(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, Map { batch, height, width, channels }, side, together) = blocks(step)?;
    let channels = channels / (side * side);
    let (parts, order) = if together {
        ([batch, channels, side, side, height, width], [0, 1, 4, 2, 5, 3])
    } else {
        ([batch, side, side, channels, height, width], [0, 3, 4, 1, 5, 2])
    };
    step.rearrange(input, &parts, &order, &[batch, channels, height * side, width * side])
}

pub fn space_to_depth(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, Map { batch, height, width, channels }, side, together) = blocks(step)?;
    let (height, width) = (height / side, width / side);
    let parts = [batch, channels, height, side, width, side];
    let order = if together { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    step.rearrange(input, &parts, &order, &[batch, channels * side * side, height, width])
}
