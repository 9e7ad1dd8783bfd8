//! Lowers reductions and Softmax in int16.

use tazzina::format::int16::{Dequantise, Requantise, SoftmaxParams};
use tazzina::format::reduce::{ReduceParams, SoftmaxI8Params};
use tazzina::format::requantise::Multiplier;
use tazzina::kernel::{REDUCE_I16, REDUCE_I16_TO_F32, SOFTMAX_I8_TO_I16, SOFTMAX_I16};
use tazzina::op::{Clamp, Reduce, Reduction, Softmax};
use tazzina::tensor::Quantisation;
use zerocopy::IntoBytes;

use super::{divided, overwriting, softmax_scale};
use crate::Result;
use crate::compile::lower::elementwise::int16::table;
use crate::compile::lower::lowered::{in_place_with, with_scratch};
use crate::compile::lower::{Lowered, fixed_point};
use crate::ir::{Rounding, Value};

/// To int16, or to floats.
pub fn reduce(input: &Value, output: &Value, op: Reduce) -> Result<Lowered> {
    let (from, terms) = (input.encoding.affine(), input.shape.elements() / output.shape.elements());
    let (zero_points, divisor) = match op.reduction {
        Reduction::Mean => (terms, terms),
        Reduction::Sum => (terms, 1),
        Reduction::Max | Reduction::Min => (1, 1),
    };
    let bias = -i64::from(from.zero_point) * zero_points as i64;
    let Some(to) = output.encoding.quantisation else {
        let finish = Dequantise { bias, scale: from.scale / divisor as f32 };
        return with_scratch(REDUCE_I16_TO_F32, &ReduceParams { op, finish }, 2);
    };
    let multiplier = divided(Multiplier::new(f64::from(from.scale) / f64::from(to.scale)), divisor);
    let output = Rounding::Double.int16_stage(to, Clamp::NONE);
    overwriting::<i64>(REDUCE_I16, op, Requantise { bias, multiplier, output })
}

pub fn softmax(input: &Value, op: Softmax) -> Result<Lowered> {
    let per_step = softmax_scale(input, op)? / (10.0 / 65535.0);
    // Beyond this a distance would overflow, and every distance but 0 is near the table's end.
    let multiplier = Multiplier::new(per_step.min(32767.0));
    let spanning = |span: f32, zero_point| Quantisation { scale: span / 65535.0, zero_point };
    let tables = [
        table(spanning(10.0, 32767), spanning(2.0, 0), |x| f64::from(x).exp() as f32),
        table(spanning(1.0, -32768), spanning(2.0, 0), |x| 1.0 / (1.0 + x)),
    ];
    in_place_with(SOFTMAX_I16, &SoftmaxParams { axis: op.axis, multiplier }, &tables)
}

/// From int8 to int16.
pub fn widening_softmax(input: &Value, op: Softmax) -> Result<Lowered> {
    let powers = fixed_point::softmax_powers(softmax_scale(input, op)?);
    let parameters = SoftmaxI8Params { axis: op.axis, entries: powers.len() };
    Ok(Lowered {
        data: powers.as_bytes().to_vec(),
        ..Lowered::new(SOFTMAX_I8_TO_I16, &parameters)?
    })
}
