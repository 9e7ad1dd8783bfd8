//! DynamicQuantizeLinear, MatMulInteger and ConvInteger, by their definitions. The usual pattern of
//! them never comes here: see [`dynamic`](super::dynamic).

use tazzina::op::{Binary, Clamp, Function, Op, Reduction};
use tazzina::tensor::DType;

use super::layers;
use super::normalisation::along_axis;
use super::step::Step;
use crate::Result;
use crate::import::common::Formula;
use crate::ir::{Bounds, ValueId};

/// The most that a byte can be from its zero point.
const STEPS: f32 = 255.0;

/// Gives the integers, their scale and their zero point.
pub fn quantise_dynamically(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let x = step.input(0)?;
    let flat = step.reshape_open(x, &[-1])?;
    let mut extreme = |reduction, clamp| {
        let found = step.reduce(reduction, flat, &[0]).and_then(|it| step.reshape(it, &[]))?;
        step.unary(Function::Clamp(clamp), found)
    };
    let least = extreme(Reduction::Min, Clamp { max: 0.0, ..Clamp::NONE })?;
    let greatest = extreme(Reduction::Max, Clamp::RELU)?;
    let (span, steps) = (step.binary(Binary::Sub, greatest, least)?, step.scalar(STEPS)?);
    let (scale, one) = (step.binary(Binary::Div, span, steps)?, step.scalar(1.0)?);
    let scale = step.broadcast(Op::Select, &[span, scale, one])?;

    let mut rounded = |x| {
        let steps = step.binary(Binary::Div, x, scale)?;
        step.formula(Formula::Round, steps)
    };
    let (below, steps) = (rounded(least)?, rounded(x)?);
    let (zero_point, integers) =
        (step.formula(Formula::Line(-1.0, 0.0), below)?, step.binary(Binary::Sub, steps, below)?);
    let mut byte = |x| {
        let held = step.unary(Function::Clamp(Clamp { min: 0.0, max: STEPS }), x)?;
        step.retyped(held, DType::U8)
    };
    Ok(vec![byte(integers)?, scale, byte(zero_point)?])
}

/// An operand in floats, less its zero point. A list of those lies along `axis`.
fn centred(step: &mut Step<'_, '_>, position: usize, axis: i64) -> Result<ValueId> {
    let x = step.input(position).and_then(|x| step.retyped(x, DType::F32))?;
    let Some(zero_point) = step.optional(position + 2)? else { return Ok(x) };
    let mut zero_point = step.retyped(zero_point, DType::F32)?;
    if matches!(step[zero_point].shape[..], [length] if length > 1) {
        zero_point = along_axis(step, zero_point, x, step.axis(x, axis)?)?;
    }
    step.binary(Binary::Sub, x, zero_point)
}

/// Whether floats hold every sum of a row of these weights times bytes.
fn sums_are_exact(step: &Step<'_, '_>, rows: ValueId, depth: usize) -> bool {
    let size = |row: &[f32]| row.iter().map(|weight| weight.abs()).sum();
    let greatest = match step.filters(rows) {
        Ok(weights) => weights.chunks(depth.max(1)).map(size).fold(0.0, f32::max),
        Err(_) => depth as f32 * STEPS,
    };
    greatest * STEPS <= Bounds::EXACT_IN_F32.greatest as f32
}

pub fn matmul_integer(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (mut a, mut b) = (centred(step, 0, -2)?, centred(step, 1, -1)?);
    let rows = if step[b].shape.rank() > 1 { step.transpose_matrices(b)? } else { b };
    if sums_are_exact(step, rows, step[rows].channels()) {
        step.graph.stored.hybrid = true;
    } else {
        (a, b) = (step.retyped(a, DType::I32)?, step.retyped(b, DType::I32)?);
    }
    step.matmul(a, b).and_then(|product| step.retyped(product, DType::I32))
}

pub fn convolution_integer(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, filters) = (centred(step, 0, 1)?, centred(step, 1, 0)?);
    if !sums_are_exact(step, filters, step[filters].shape.iter().skip(1).product()) {
        refuse!("its sums may pass 2^24, and would not be exact";
            "build the float model with --calibrate, or export it with quantize_dynamic or quantize_static");
    }
    step.graph.stored.hybrid = true;
    layers::convolve(step, x, filters, None).and_then(|sums| step.retyped(sums, DType::I32))
}
