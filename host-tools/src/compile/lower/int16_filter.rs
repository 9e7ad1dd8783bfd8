//! One output channel of a 16x8 layer, and the ways to requantise its sum.

use tazzina::format::int16::{FusedScaling, QuantParams, SumScaling};
use tazzina::format::requantise::Multiplier;

use crate::ir::Rounding;

/// `multiplier * (bias + weights · x)`, where `x` is the stored integers.
pub struct Filter {
    pub weights: Vec<i8>,
    /// With the input's zero point folded in.
    pub bias: i64,
}

impl Filter {
    pub fn new(weights: Vec<i8>, bias: i64, input_zero_point: i16) -> Self {
        let sum: i64 = weights.iter().map(|&weight| i64::from(weight)).sum();
        Self { weights, bias: bias.wrapping_sub(sum * i64::from(input_zero_point)) }
    }

    /// The reference requantisation, which suits any filter.
    pub fn reference(&self, multiplier: Multiplier, rounding: Rounding) -> SumScaling {
        // A wide product only shifts right. This much saturates any sum but the least.
        let multiplier =
            if multiplier.exponent > 14 { Multiplier::new(16383.0) } else { multiplier };
        SumScaling {
            bias: self.bias,
            mantissa: multiplier.mantissa,
            exponent: multiplier.exponent.into(),
            rounds_twice: (rounding != Rounding::Wide).into(),
        }
    }

    /// One multiply-add that gives the same outputs for every input, if there is one.
    pub fn fused(
        &self,
        multiplier: Multiplier,
        rounding: Rounding,
        quant: QuantParams,
    ) -> Option<FusedScaling> {
        let magnitudes = self.weights.iter().map(|&weight| i128::from(weight.unsigned_abs()));
        let reach = i128::from(i32::try_from(magnitudes.sum::<i128>() << 15).ok()?);
        let (bias, output) = (i128::from(self.bias), quant.output);
        let right = -i32::from(multiplier.exponent);

        // The output is `((sum + bias) * mantissa + half) >> shift`.
        let (mantissa, half, shift) = match rounding {
            _ if multiplier.mantissa == 0 => (0, 0, 32),
            _ if right < 1 => return None,
            Rounding::Wide => (multiplier.short_mantissa(), 1 << (14 + right), 15 + right),
            // A ReLU hides the negative ties, which the second rounding takes away from zero.
            _ if output.min >= output.zero_point && i32::try_from(bias.abs() + reach).is_ok() => {
                (multiplier.mantissa, (1 << 30) + (1 << (30 + right)), 31 + right)
            }
            _ => return None,
        };
        let addend = bias * i128::from(mantissa) + half + (i128::from(output.zero_point) << shift);
        // The kernels keep the product's high word, which is a shift of 32.
        let spare = (32 - shift).max(0);
        let (mantissa, addend) = (i128::from(mantissa) << spare, addend << spare);
        i64::try_from(addend.abs() + reach * mantissa).ok()?;
        let (mantissa, shift) = (mantissa.try_into().ok()?, (shift + spare - 32) as u32);
        Some(FusedScaling { addend: addend as i64, mantissa, shift })
    }
}
