//! Packs an int8 layer whose output is float.

use tazzina::format::requantise::{OutputStage, QuantParams};
use tazzina::format::weights::FloatScaling;
use tazzina::kernel::forms;
use tazzina::op::Clamp;
use tazzina::tensor::Quantisation;
use zerocopy::IntoBytes;

use super::{Packed, Piece};

/// `scales` has one for each filter, or one for all.
pub fn pack(
    values: &[i8],
    scales: &[f32],
    biases: &[i64],
    pieces: &[Piece],
    input: Quantisation,
    clamp: Clamp,
) -> Packed<i8> {
    let (depth, mut data) = (values.len() / biases.len(), Vec::new());
    for piece in pieces {
        let rows = || piece.filters.clone().map(|row| (row, piece.weights(values, depth, row)));
        data.extend([clamp.min, clamp.max].as_bytes());
        for (row, weights) in rows() {
            let sum = weights.iter().fold(0_i32, |sum, &weight| sum.wrapping_add(weight.into()));
            let bias = (biases[row] as i32).wrapping_sub(sum.wrapping_mul(input.zero_point));
            let scale = input.scale * scales[row % scales.len()];
            data.extend(FloatScaling { bias, scale }.as_bytes());
        }
        for (_, weights) in rows() {
            data.extend(weights.as_bytes());
            data.resize(data.len().next_multiple_of(4), 0);
        }
    }
    let unused = OutputStage { zero_point: 0, min: 0, max: 0 };
    let quant = QuantParams { input_zero_point: input.zero_point as i8, output: unused };
    Packed { form: forms::DEQUANTISING, quant, data }
}
