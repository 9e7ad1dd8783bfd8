//! Float weights to int8, with a scale for each output channel.

use tazzina::tensor::DType;

use crate::ir::{Encoding, Weights};

/// The largest bias. It leaves a 32-bit sum room for any layer that fits a microcontroller.
const MAX_BIAS: f32 = (1 << 26) as f32;

/// The same for int16 inputs. Their sums have 64 bits, but a larger bias could need a multiplier
/// too small to be stored.
const MAX_WIDE_BIAS: f32 = (1_u64 << 36) as f32;

/// Quantises `values`, whose rows meet inputs in the encoding `input`.
///
/// `mean_input(row, tap)` is what a weight is multiplied by on average. Each bias makes up for the
/// rounding of its row on such inputs.
pub fn quantise(
    values: &[f32],
    bias: &[f32],
    input: Encoding,
    mean_input: impl Fn(usize, usize) -> f32,
) -> Weights {
    let (mut integers, mut scales, mut sums) = (Vec::new(), Vec::new(), Vec::new());
    let input_scale = input.affine().scale;
    let least_scale = (peak(values) / 127.0 / 65536.0).max(1e-20);
    for (index, (row, &bias)) in values.chunks(values.len() / bias.len()).zip(bias).enumerate() {
        let needed = (peak(row) / 127.0).max(bias.abs() / greatest_bias(input));
        let scale = if needed.is_normal() { needed } else { least_scale };
        let mut bias = f64::from(bias);
        for (tap, &weight) in row.iter().enumerate() {
            let integer = (weight / scale).round();
            bias += f64::from((weight - integer * scale) * mean_input(index, tap));
            integers.push(integer as i8);
        }
        scales.push(scale);
        sums.push((bias / f64::from(input_scale) / f64::from(scale)).round() as i64);
    }
    Weights::Int8 { values: integers.into(), scales, bias: sums }
}

/// The largest real bias that goes with these inputs, for weights whose scale is 1.
pub fn greatest_bias(input: Encoding) -> f32 {
    input.affine().scale * if input.dtype == DType::I16 { MAX_WIDE_BIAS } else { MAX_BIAS }
}

/// The greatest magnitude.
pub fn peak(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |peak, value| value.abs().max(peak))
}
