//! The operators that buffer a stream from one run to the next. They become slices of state.
//!
//! Where one says that its output is not valid, TFLite Micro leaves whatever was in that memory.
//! Here it is the latest samples, with zeros before the first.

use tazzina::op::{Binary, Clamp, Function, Op};
use tazzina::tensor::DType::{self, F32, I16};
use tazzina::tensor::Shape;

use super::super::step::Step;
use crate::Result;
use crate::import::common::Border;
use crate::ir::{Encoding, ValueId, generated_name};

pub fn delay(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, delay) = (step.input_of(0, &[I16])?, step.length_setting("delay_length", 0)?);
    let (length, axis) = step.last_axis(x)?;
    let whole = after_history(step, x, delay, |_, history| Ok(history))?;
    Ok(vec![step.part(whole, axis, 0, length)?])
}

pub fn framer(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, hop) = (step.input_of(0, &[I16])?, step.length_setting("frame_step", 1)?);
    let (size, is_prefilled) =
        (step.length_setting("frame_size", hop)?, step.setting("prefill", 0, 1)? == 1);
    let (length, axis) = step.last_axis(x)?;
    if !length.is_multiple_of(hop) {
        refuse!("its input has {length} samples, which is no multiple of its step of {hop}");
    }
    // Without zeros before it, the first frame waits for the step that completes it.
    let history = if is_prefilled { size } else { size.next_multiple_of(hop) } - hop;
    let whole = after_history(step, x, history, |_, history| Ok(history))?;
    let frames = (0..length).step_by(hop).map(|start| step.part(whole, axis, start, size));
    let frames = frames.collect::<Result<Vec<_>>>()?;
    let waits = if is_prefilled { 0 } else { history.div_ceil(length) };
    Ok(vec![step.stack(&frames, -2)?, countdown(step, waits, 0)?])
}

pub fn stacker(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = step.input_of(0, &[I16])?;
    let channels = step.length_setting("num_channels", 1)?;
    step[x].shape.expect_equal(&Shape::new(&[channels])?)?;
    let left = step.length_setting("stacker_left_context", 0)?;
    let right = step.length_setting("stacker_right_context", 0)?;
    let every = step.setting("stacker_step", 1, left + right + 1)?;
    let stacked = after_history(step, x, (left + right) * channels, |step, history| {
        if left == 0 {
            return Ok(history);
        }
        // The first frame also stands for those before it.
        let (has_begun, copies) =
            (countdown(step, 1, 0)?, step.tile(x, &Shape::new(&[left + right])?)?);
        step.broadcast(Op::Select, &[has_begun, history, copies])
    })?;
    Ok(vec![stacked, countdown(step, right, every - 1)?])
}

pub fn overlap_add(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = step.input_of(0, &[I16, F32])?;
    let (dtype, frames_axis) = (step.dtype(x), step.axis(x, -2)?);
    let (shape, (size, axis)) = (step[x].shape, step.last_axis(x)?);
    let hop = step.setting("frame_step", 1, size)?;
    let joined = [&shape[..frames_axis], &[shape[frames_axis] * hop]].concat();
    if hop == size {
        return Ok(vec![step.reshape(x, &joined)?]);
    }

    // Floats hold the sums of 16-bit samples exactly.
    let (x, zero) = (step.cast(x, F32)?, step.scalar(0.0)?);
    let tail_shape = shape.with_length(frames_axis, 1)?.with_length(axis, size - hop)?;
    let before =
        step.kept(&generated_name(&step.layer, "tail"), tail_shape, Encoding::FLOAT, None)?;
    let (mut tail, mut heads) = (before, Vec::new());
    for frame in 0..shape[frames_axis] {
        let frame = step.part(x, frames_axis, frame, 1)?;
        let earlier = step.pad(tail, axis, [0, hop as i64], Border::Constant(zero))?;
        let mut sum = step.binary(Binary::Add, earlier, frame)?;
        if dtype == I16 {
            sum = step.unary(
                Function::Clamp(Clamp { min: i16::MIN.into(), max: i16::MAX.into() }),
                sum,
            )?;
        }
        heads.push(step.part(sum, axis, 0, hop)?);
        tail = step.part(sum, axis, hop, size - hop)?;
    }
    step.update(before, tail)?;
    let samples = step.concat(&heads, -1)?;
    let samples = step.reshape(samples, &joined)?;
    Ok(vec![step.retyped(samples, dtype)?])
}

/// `x` behind the `length` samples that came before it, as `adjust` gives them.
fn after_history(
    step: &mut Step<'_>,
    x: ValueId,
    length: usize,
    adjust: impl FnOnce(&mut Step<'_>, ValueId) -> Result<ValueId>,
) -> Result<ValueId> {
    if length == 0 {
        return Ok(x);
    }
    let (new, axis) = step.last_axis(x)?;
    let (name, shape) =
        (generated_name(&step.layer, "history"), step[x].shape.with_length(axis, length)?);
    let before = step.kept(&name, shape, Encoding::plain(I16), None)?;
    let history = adjust(step, before)?;
    let whole = step.concat(&[history, x], -1)?;
    let after = step.part(whole, axis, new, length)?;
    step.update(before, after).map(|()| whole)
}

/// A truth value that is false for the `first` runs, and then for `between` runs after each true one.
fn countdown(step: &mut Step<'_>, first: usize, between: usize) -> Result<ValueId> {
    if first + between == 0 {
        return step.constant(DType::Bool, Shape::SCALAR, [1.0]);
    }
    let [first, between, zero, one] = [first, between, 0, 1].map(|runs| step.scalar(runs as f32));
    let name = generated_name(&step.layer, "countdown");
    let left = step.kept(&name, Shape::SCALAR, Encoding::FLOAT, Some(first?))?;
    let is_due = step.binary(Binary::Equal, left, zero?)?;
    let fewer = step.binary(Binary::Sub, left, one?)?;
    let next = step.broadcast(Op::Select, &[is_due, between?, fewer])?;
    step.update(left, next).map(|()| is_due)
}
