//! Operators that move elements.

use tazzina::op::Function;
use tazzina::tensor::{DType, Layout, Map};

use super::fields::{
    block, concatenation, mirror_pad, pack, reshape, squeeze, strided_slice, unpack,
};
use super::layers::activate;
use super::step::Step;
use super::uint8;
use crate::Result;
use crate::import::common::{Border, axis_among, count, shape_of};
use crate::ir::ValueId;

pub fn reshape(step: &mut Step<'_>) -> Result<ValueId> {
    let input = step.input(0)?;
    let mut lengths = if step.has_input(1) && step.declared(1)?.shape.rank() == 1 {
        step.list_input(1)?
    } else {
        step.options.integers(reshape::NEW_SHAPE)?
    };
    // Old converters give the shape only as the output's, and write a scalar's as [0].
    if matches!(lengths[..], [] | [0]) {
        let shape = step.declared_output()?.shape;
        return step.reshape(input, &shape);
    }
    lengths.extend(step.is_complex(0).then_some(2));
    step.reshape_open(input, &lengths)
}

pub fn squeeze(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, axes) = (step.input(0)?, step.options.integers(squeeze::SQUEEZE_DIMS)?);
    let axes: Vec<_> = axes.into_iter().map(|axis| before_parts(step, axis)).collect();
    step.squeeze_or_all(input, &axes)
}

pub fn expand_dims(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, axis) = (step.input(0)?, step.integer_input(1)?);
    let axis = before_parts(step, axis);
    step.unsqueeze(input, &[axis])
}

/// An axis that is counted from the end passes over the parts of a complex input.
fn before_parts(step: &Step<'_>, axis: i64) -> i64 {
    axis - i64::from(axis < 0 && step.is_complex(0))
}

pub fn transpose(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, order) = (step.input(0)?, step.list_input(1)?);
    let order = step.axes(input, &order)?;
    step.transpose(input, &order)
}

pub fn shape(step: &mut Step<'_>) -> Result<ValueId> {
    let input = step.stored(0)?;
    let shape = step[input].shape;
    let (lengths, dtype) = (step.list(shape.iter().copied())?, step.declared_output()?.dtype);
    step.retyped(lengths, dtype)
}

pub fn concatenation(step: &mut Step<'_>) -> Result<ValueId> {
    let (inputs, axis) = (concatenated_parts(step)?, step.option(concatenation::AXIS)?);
    let joined = step.concat(&inputs, axis)?;
    activate(step, joined, concatenation::FUSED_ACTIVATION_FUNCTION)
}

pub fn pack(step: &mut Step<'_>) -> Result<ValueId> {
    let (inputs, axis) = (step.inputs()?, step.option(pack::AXIS)?);
    step.stack(&inputs, axis)
}

fn equal_parts(step: &mut Step<'_>, input: ValueId, axis: usize) -> Result<Vec<ValueId>> {
    let lengths = vec![step[input].shape[axis] / step.output_count(); step.output_count()];
    step.split(input, axis, &lengths)
}

pub fn unpack(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let input = step.input(0)?;
    let axis = step.axis(input, step.option(unpack::AXIS)?)?;
    equal_parts(step, input, axis)?.into_iter().map(|part| step.squeeze(part, &[axis])).collect()
}

pub fn split(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (axis, input) = (step.integer_input(0)?, step.input(1)?);
    equal_parts(step, input, step.axis(input, axis)?)
}

pub fn split_unequally(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (input, lengths, axis) = (step.input(0)?, step.list_input(1)?, step.integer_input(2)?);
    let axis = step.axis(input, axis)?;
    let whole = step[input].shape[axis] as i64;
    let rest = lengths.iter().fold(whole, |rest, &length| rest.saturating_sub(length.max(0)));
    let lengths = lengths.iter().map(|&length| count(if length == -1 { rest } else { length }));
    step.split(input, axis, &lengths.collect::<Result<Vec<_>>>()?)
}

pub fn slice(step: &mut Step<'_>) -> Result<ValueId> {
    if step.is_computed(1) {
        return super::indexing::computed_slice(step);
    }
    let (mut value, starts, lengths) = (step.input(0)?, step.list_input(1)?, step.list_input(2)?);
    for (axis, (start, length)) in starts.into_iter().zip(lengths).enumerate() {
        let end = if length < 0 { i64::MAX } else { start.saturating_add(length) };
        value = step.stride(value, axis, [start, end, 1])?;
    }
    Ok(value)
}

pub fn strided_slice(step: &mut Step<'_>) -> Result<ValueId> {
    use strided_slice::*;
    let (value, range) = (step.input(0)?, [step.stored(1)?, step.stored(2)?]);
    // Entries stand for axes up to the first that skips or adds any.
    let named = (step.option(ELLIPSIS_MASK)? | step.option(NEW_AXIS_MASK)?).trailing_zeros();
    let (mut value, [starts, ends]) = step.follow_moving_slice(value, range, 0..named as usize)?;
    let strides = step.list_input(3)?;
    let masks = [BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_AXIS_MASK];
    let masks = masks.into_iter().map(|mask| step.option(mask)).collect::<Result<Vec<_>>>()?;
    if ends.len() != starts.len() || strides.len() != starts.len() || starts.len() > 32 {
        refuse!("expected a begin, an end and a stride for each axis");
    }
    let flags = |entry: usize| std::array::from_fn(|mask| masks[mask] >> entry & 1 == 1);
    let takes_axis = |&entry: &usize| matches!(flags(entry), [_, _, false, false, _]);
    let (shape, named) = (step[value].shape, (0..starts.len()).filter(takes_axis).count());
    let (mut axis, mut result) = (0, Vec::new());
    for entry in 0..starts.len() {
        let (start, stride) = (starts[entry], strides[entry]);
        match flags(entry) {
            [_, _, true, _, _] => {
                let skipped = shape.rank().saturating_sub(named);
                result.extend(shape.iter().skip(axis).take(skipped));
                axis += skipped;
            }
            [_, _, _, true, _] => result.push(1),
            [from_start, _, _, _, true] => {
                let position = axis_among(shape.length(axis)?, if from_start { 0 } else { start })?;
                value = step.part(value, axis, position, 1)?;
                axis += 1;
            }
            [from_start, to_end, ..] => {
                let (first, last) = if stride < 0 { (i64::MAX, i64::MIN) } else { (0, i64::MAX) };
                let end =
                    ends[entry].saturating_add(if step.options.flag(OFFSET)? { start } else { 0 });
                let range = [
                    if from_start { first } else { start },
                    if to_end { last } else { end },
                    stride,
                ];
                value = step.stride(value, axis, range)?;
                result.push(step[value].shape[axis]);
                axis += 1;
            }
        }
    }
    result.extend(shape.iter().skip(axis));
    step.reshape(value, &result)
}

pub fn reverse(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, axes) = (step.input(0)?, step.list_input(1)?);
    step.axes(input, &axes)?.into_iter().try_fold(input, |value, axis| step.reverse(value, axis))
}

pub fn embedding_lookup(step: &mut Step<'_>) -> Result<ValueId> {
    let is_quantised = !step.declared_output()?.scales.is_empty();
    let (indices, table) =
        (step.input(0)?, if is_quantised { step.input(1)? } else { step.real(1)? });
    step.gather(table, 0, indices)
}

/// Pads axes from `first` on by pairs of amounts.
fn pad_axes(
    step: &mut Step<'_>,
    mut value: ValueId,
    first: usize,
    amounts: &[i64],
    border: Border,
) -> Result<ValueId> {
    for (axis, &amounts) in (first..).zip(amounts.as_chunks().0) {
        value = step.pad(value, axis, amounts, border)?;
    }
    Ok(value)
}

pub fn pad(step: &mut Step<'_>) -> Result<ValueId> {
    let filling = if step.has_input(2) { step.input(2)? } else { step.scalar(0.0)? };
    let (input, amounts) = (step.input(0)?, step.list_input(1)?);
    pad_axes(step, input, 0, &amounts, Border::Constant(filling))
}

pub fn mirror_pad(step: &mut Step<'_>) -> Result<ValueId> {
    let border =
        if step.options.flag(mirror_pad::MODE)? { Border::Symmetric } else { Border::Reflect };
    let (input, amounts) = (step.input(0)?, step.list_input(1)?);
    pad_axes(step, input, 0, &amounts, border)
}

pub fn tile(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, repeats) = (step.input(0)?, shape_of(&step.list_input(1)?)?);
    step.tile(input, &repeats)
}

/// Broadcasts one input to the shape in another.
pub fn broadcast(step: &mut Step<'_>, value: usize, shape: usize) -> Result<ValueId> {
    let (value, shape) = (step.input(value)?, shape_of(&step.list_input(shape)?)?);
    step.expand(value, &shape)
}

pub fn zeros_like(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, encoding) = (step.stored(0)?, step.declared_output()?.encoding()?);
    let shape = step[input].shape;
    let zeros = step.constant(DType::F32, shape, std::iter::repeat_n(0.0, shape.elements()))?;
    step.convert(zeros, encoding)
}

pub fn range(step: &mut Step<'_>) -> Result<ValueId> {
    let inputs = [step.input(0)?, step.input(1)?, step.input(2)?];
    step.range(inputs)
}

fn map_and_block(step: &mut Step<'_>) -> Result<(ValueId, Map, usize)> {
    let (input, block) = (step.input(0)?, step.option(block::BLOCK_SIZE)?);
    let block = shape_of(&[block, block])?[0].max(1);
    Ok((input, Map::of(&step[input].shape, Layout::ChannelLast)?, block))
}

pub fn depth_to_space(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, Map { batch, height, width, channels }, block) = map_and_block(step)?;
    let channels = channels / (block * block);
    let parts = [batch * height, width, block, block * channels];
    step.rearrange(input, &parts, &[0, 2, 1, 3], &[batch, height * block, width * block, channels])
}

pub fn space_to_depth(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, Map { batch, height, width, channels }, block) = map_and_block(step)?;
    let (height, width) = (height / block, width / block);
    let parts = [batch * height, block, width, block * channels];
    step.rearrange(input, &parts, &[0, 2, 1, 3], &[batch, height, width, block * block * channels])
}

/// The block of a sequence or of a map, as a map's. Dilated convolutions are often written with
/// the two operators that take one.
fn batch_block(step: &mut Step<'_>, input: ValueId) -> Result<[usize; 2]> {
    match (&*shape_of(&step.list_input(1)?)?, step[input].shape.rank()) {
        (&[rows @ (1..)], 3) => Ok([rows, 1]),
        (&[rows @ (1..), columns @ (1..)], 4) => Ok([rows, columns]),
        _ => refuse!("expected a block for one or two axes between the batch and the channels"),
    }
}

/// A sequence or a map as a map, and the shape of its own kind for another map.
fn as_map(shape: &[usize]) -> (Map, impl Fn([usize; 4]) -> Vec<usize> + use<>) {
    let is_map = shape.len() == 4;
    let (width, channels) = (if is_map { shape[2] } else { 1 }, shape[shape.len() - 1]);
    let like = move |[batch, height, width, channels]: [usize; 4]| {
        if is_map { vec![batch, height, width, channels] } else { vec![batch, height, channels] }
    };
    (Map { batch: shape[0], height: shape[1], width, channels }, like)
}

pub fn space_to_batch(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, amounts) = (step.input(0)?, step.list_input(2)?);
    let [rows, columns] = batch_block(step, input)?;
    let zero = step.scalar(0.0)?;
    let padded = pad_axes(step, input, 1, &amounts, Border::Constant(zero))?;
    let (Map { batch, height, width, channels }, like) = as_map(&step[padded].shape);
    let (height, width) = (height / rows, width / columns);
    let result = like([rows * columns * batch, height, width, channels]);
    step.rearrange(
        padded,
        &[batch, height, rows, width, columns, channels],
        &[2, 4, 0, 1, 3, 5],
        &result,
    )
}

pub fn batch_to_space(step: &mut Step<'_>) -> Result<ValueId> {
    let (input, crops) = (step.input(0)?, step.list_input(2)?);
    let [rows, columns] = batch_block(step, input)?;
    let (Map { batch, height, width, channels }, like) = as_map(&step[input].shape);
    let batch = batch / (rows * columns);
    let result = like([batch, height * rows, width * columns, channels]);
    let whole = step.rearrange(
        input,
        &[rows, columns, batch, height, width, channels],
        &[2, 3, 0, 4, 1, 5],
        &result,
    )?;
    let amounts: Vec<_> = crops.into_iter().map(i64::saturating_neg).collect();
    pad_axes(step, whole, 1, &amounts, Border::Edge)
}

/// The parts of a concatenation. Only in uint8 may they have other scales than their result.
fn concatenated_parts(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    const RESCALE: Function = Function::Power { power: 1.0, scale: 1.0, shift: 0.0 };
    let (parts, output) = (step.inputs()?, step.declared_output()?.encoding()?);
    let rescaled = |part: ValueId| match uint8::signed(output) {
        wanted if wanted == output || wanted == step[part].encoding => Ok(part),
        _ => step.unary(RESCALE, part),
    };
    parts.into_iter().map(rescaled).collect()
}
