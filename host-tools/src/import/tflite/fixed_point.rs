//! Operators whose quantised form is not the float one's layers in another type.

use tazzina::op::{Binary, CumSum, Function, InnerProduct, Op, Quantised, Tie};
use tazzina::tensor::{DType, Quantisation, Shape};

use super::fields::{arithmetic, batch_mat_mul, cumsum};
use super::layers::{activate, batch_matmul};
use super::step::Step;
use crate::Result;
use crate::import::common::Formula;
use crate::ir::{Encoding, ValueId, Weights};

/// The operator on all of the operation's inputs.
pub fn apply(step: &mut Step<'_>, op: Quantised) -> Result<ValueId> {
    step.inputs().and_then(|inputs| step.broadcast(Op::Quantised(op), &inputs))
}

pub fn divide(step: &mut Step<'_>) -> Result<ValueId> {
    let quotient = apply(step, Quantised::Div)?;
    activate(step, quotient, arithmetic::FUSED_ACTIVATION_FUNCTION)
}

/// `op` of the two inputs, or of the second and the first.
pub fn compare(step: &mut Step<'_>, op: Binary, is_swapped: bool) -> Result<ValueId> {
    let (a, b) = step.pair()?;
    let inputs = if is_swapped { [b, a] } else { [a, b] };
    let truth = step.broadcast(Op::Quantised(Quantised::Compare(op)), &inputs)?;
    step.graph[truth].encoding = Encoding::FLOAT;
    Ok(truth)
}

pub fn differ(step: &mut Step<'_>) -> Result<ValueId> {
    compare(step, Binary::Equal, false).and_then(|equal| step.formula(Formula::Not, equal))
}

/// The condition gets the type of the choices, which a constant mask does on the host.
pub fn select(step: &mut Step<'_>) -> Result<ValueId> {
    let (condition, a, b) = (step.input(0)?, step.input(1)?, step.input(2)?);
    let encoding = Encoding { quantisation: Some(Quantisation::IDENTITY), ..step[a].encoding };
    let condition = step.convert(condition, encoding)?;
    step.broadcast(Op::Quantised(Quantised::Select), &[condition, a, b])
}

/// TFLite Micro's ADD_N has the arithmetic of its CUMSUM.
pub fn add_all(step: &mut Step<'_>) -> Result<ValueId> {
    let inputs = step.inputs()?;
    let Some(&first) = inputs.first() else { refuse!("it has no inputs") };
    let (shape, mut rows) = (step[first].shape, Vec::new());
    for input in inputs {
        step[input].shape.expect_equal(&shape)?;
        rows.push(step.reshape(input, &[1, shape.elements()])?);
    }
    let stack = step.concat(&rows, 0)?;
    let sums =
        sums_from_byte_zero(step, stack, CumSum { axis: 0, exclusive: false, reverse: true })?;
    step.part(sums, 0, 0, 1).and_then(|total| step.reshape(total, &shape))
}

/// A CUMSUM's input and its settings.
pub fn summands(step: &mut Step<'_>) -> Result<(ValueId, CumSum)> {
    let (x, axis) = (step.input(0)?, step.integer_input(1)?);
    let (exclusive, reverse) =
        (step.options.flag(cumsum::EXCLUSIVE)?, step.options.flag(cumsum::REVERSE)?);
    Ok((x, CumSum { axis: step.axis(x, axis)?, exclusive, reverse }))
}

pub fn running_sum(step: &mut Step<'_>) -> Result<ValueId> {
    summands(step).and_then(|(x, op)| sums_from_byte_zero(step, x, op))
}

fn sums_from_byte_zero(step: &mut Step<'_>, x: ValueId, op: CumSum) -> Result<ValueId> {
    let start = step[x].encoding.affine().dequantise(0);
    if start != 0.0 {
        log::warn!(
            "as in TFLite Micro, the sums of {:?} start from {start}, since its input's zero point is not 0",
            step.layer
        );
    }
    step.apply(Op::Quantised(Quantised::CumSum(op)), &[x])
}

/// Negating the bytes first is exact, and keeps the search in int8.
pub fn least_position(step: &mut Step<'_>) -> Result<ValueId> {
    let (x, axis) = (step.input(0)?, step.integer_input(1)?);
    let (axis, own) = (step.axis(x, axis)?, step[x].encoding.affine());
    let negated = step.unary(Function::Power { power: 1.0, scale: -1.0, shift: 0.0 }, x)?;
    step.graph[negated].encoding =
        Encoding::int8(Quantisation { zero_point: -1 - own.zero_point, ..own });
    let real = step.convert(negated, Encoding::FLOAT)?;
    let position = step.position(real, axis, false, Tie::First)?;
    step.squeeze(position, &[axis])
}

/// One constant, symmetric matrix on the right becomes a layer's weights, which the host packs.
pub fn matmul(step: &mut Step<'_>) -> Result<ValueId> {
    let (left, right) = step.pair()?;
    let (shape, Encoding { dtype, quantisation }) = (step[right].shape, step[right].encoding);
    let is_weights =
        step.is_constant(right) && dtype == DType::I8 && step[left].shape.rank() >= shape.rank();
    let (Some(Quantisation { scale, zero_point: 0 }), Some((batch, &matrix)), true) =
        (quantisation, shape.split_last_chunk::<2>(), is_weights)
    else {
        return batch_matmul(step);
    };
    if Shape::new(batch)?.elements() != 1 {
        return batch_matmul(step);
    }
    let mut oriented = |value, adjoint, is_wanted| match step.options.flag(adjoint)? == is_wanted {
        true => Ok(value),
        false => step.transpose_matrices(value),
    };
    let (input, rows) = (
        oriented(left, batch_mat_mul::ADJ_X, false)?,
        oriented(right, batch_mat_mul::ADJ_Y, true)?,
    );
    let outputs = matrix[usize::from(!step.options.flag(batch_mat_mul::ADJ_Y)?)];
    let weights = Weights::Int8 {
        values: step.tensor(rows)?.shared()?,
        scales: vec![scale],
        bias: vec![0; outputs],
    };
    step.apply_weighted(Op::InnerProduct(InnerProduct { outputs }), input, weights)
}
