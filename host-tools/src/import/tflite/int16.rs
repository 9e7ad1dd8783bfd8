//! What is particular to layers with int16 activations.

use tazzina::op::Binary;
use tazzina::tensor::DType;

use super::flatbuffer::Field;
use super::step::Step;
use crate::Result;
use crate::ir::{Encoding, Rounding, ValueId};

/// `TensorType.INT32`.
const INT32: u8 = 2;

/// Gives the last node, which has weights, the rounding of its sums. They are as wide as the input
/// at `bias` or, without one, as `bias_type` says. An operator without that option has 64 bits.
pub fn choose_rounding(step: &mut Step<'_>, bias: usize, bias_type: Option<Field>) -> Result<()> {
    let has_32_bits = match bias_type {
        Some(_) if step.has_input(bias) => step.declared(bias)?.dtype == DType::I32,
        Some(field) => step.options.number::<u8>(field)? == INT32,
        None => false,
    };
    let input = step.graph.last_node().inputs[0];
    if step[input].encoding.dtype == DType::I16 && !has_32_bits {
        step.graph.last_node().rounding = Rounding::Wide;
    }
    Ok(())
}

/// The slopes of int16 inputs may be int8, like any other weights.
pub fn prelu(step: &mut Step<'_>) -> Result<ValueId> {
    let (x, mut slopes) = step.pair()?;
    if let (DType::I16, Some(own)) = (step[x].encoding.dtype, step[slopes].encoding.quantisation) {
        slopes = step.convert(slopes, Encoding::int16(own))?;
    }
    step.binary(Binary::PRelu, x, slopes)
}
