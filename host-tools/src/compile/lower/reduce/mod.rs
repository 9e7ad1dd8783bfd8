//! Lowers reductions and int8 Softmax. Multipliers that round twice are derived as TFLite Micro's are.

pub mod int16;
#[cfg(test)]
mod tests;

use serde::Serialize;
use tazzina::format::reduce::{Dequantise, ReduceParams, Requantise, SoftmaxI8Params};
use tazzina::format::requantise::Multiplier;
use tazzina::kernel::reduce::adjacent_axes;
use tazzina::kernel::{self, Kernel};
use tazzina::op::{Clamp, Reduce, Reduction, Softmax};
use tazzina::tensor::Shape;

use super::lowered::{in_place_with, rounded, with_scratch};
use super::{Lowered, Overlap, fixed_point};
use crate::Result;
use crate::ir::{Rounding, Value};

pub fn int8(input: &Value, output: &Value, op: Reduce, rounding: Rounding) -> Result<Lowered> {
    let (from, to) = (input.encoding.affine(), output.encoding.affine());
    let terms = input.shape.elements() / output.shape.elements();
    let real = f64::from(from.scale) / f64::from(to.scale);
    let multiplier = match op.reduction {
        Reduction::Mean if rounding == Rounding::Double => {
            divided(rounding.multiplier(real), terms)
        }
        Reduction::Mean => rounding.multiplier(real / terms as f64),
        Reduction::Sum | Reduction::Max | Reduction::Min => rounding.multiplier(real),
    };
    let (bias, output) = (bias(input, op, terms)?, rounding.output_stage(to, Clamp::NONE));
    let finish = Requantise { bias, multiplier, output };
    if op.reduction == Reduction::Mean && suits_mean_kernel(op, &input.shape) {
        return Lowered::new(rounded(kernel::MEAN_I8, rounding), &ReduceParams { op, finish });
    }
    overwriting::<i32>(rounded(kernel::REDUCE_I8, rounding), op, finish)
}

/// The pooling loops are faster, where at least four channels lie side by side.
pub fn suits_mean_kernel(op: Reduce, input: &Shape) -> bool {
    adjacent_axes(&op).is_some_and(|axes| input[axes.end..].iter().product::<usize>() >= 4)
}

/// Int8 inputs and a float output.
pub fn dequantising(input: &Value, output: &Value, op: Reduce) -> Result<Lowered> {
    let terms = input.shape.elements() / output.shape.elements();
    let divisor = if op.reduction == Reduction::Mean { terms } else { 1 };
    let scale = input.encoding.affine().scale / divisor as f32;
    let finish = Dequantise { bias: bias(input, op, terms)?, scale };
    with_scratch(kernel::REDUCE_I8_TO_F32, &ReduceParams { op, finish }, 1)
}

/// A reduction whose output may overwrite its input, since no output lies after its first term.
pub fn overwriting<Total>(kernel: Kernel, op: Reduce, finish: impl Serialize) -> Result<Lowered> {
    let lowered = Lowered::new(kernel, &ReduceParams { op, finish })?;
    Ok(Lowered { scratch: size_of::<Total>(), overlap: Overlap::Lead(0), ..lowered })
}

/// What takes the input's zero points off a total.
fn bias(input: &Value, op: Reduce, terms: usize) -> Result<i32> {
    let zero_points = match op.reduction {
        Reduction::Mean | Reduction::Sum => terms,
        Reduction::Max | Reduction::Min => 1,
    };
    if zero_points > i32::MAX as usize / 255 {
        refuse!("a sum of {terms} int8 values may overflow 32 bits");
    }
    Ok(-input.encoding.affine().zero_point * zero_points as i32)
}

/// `ratio / terms`, which TFLite Micro rounds down and does not normalise.
fn divided(ratio: Multiplier, terms: usize) -> Multiplier {
    let shift = (terms.ilog2() as i8).min(31 + ratio.exponent);
    let mantissa = (i64::from(ratio.mantissa) << shift) / terms as i64;
    Multiplier { mantissa: mantissa as i32, exponent: ratio.exponent - shift }
}

/// What a step of a quantised Softmax's input adds to the exponent.
fn softmax_scale(input: &Value, op: Softmax) -> Result<f64> {
    let scale = f64::from(op.beta) * f64::from(input.encoding.affine().scale);
    if !(0.0..f64::INFINITY).contains(&scale) {
        refuse!("a quantised Softmax needs a beta of 0 or more, not {}", op.beta);
    }
    Ok(scale)
}

pub fn softmax(input: &Value, op: Softmax, rounding: Rounding) -> Result<Lowered> {
    let scale = softmax_scale(input, op)?;
    let powers = match rounding {
        Rounding::Double | Rounding::Wide => fixed_point::softmax_powers(scale),
        Rounding::NearestEven => {
            let power = |distance| (2_f64.powi(31) * (-scale * f64::from(distance)).exp()) as i32;
            // The kernel's sum leaves out what is less.
            (0..=u8::MAX).map(power).take_while(|&power| power >= 1 << 11).collect()
        }
    };
    // Each axis takes time to decode, so those of length 1 before the one that counts are left out.
    let skipped = input.shape[..op.axis].iter().take_while(|&&length| length == 1).count();
    let parameters = SoftmaxI8Params { axis: op.axis - skipped, entries: powers.len() };
    let input_shapes = Some(vec![Shape::new(&input.shape[skipped..])?]);
    Ok(Lowered { input_shapes, ..in_place_with(kernel::SOFTMAX_I8, &parameters, &powers)? })
}
