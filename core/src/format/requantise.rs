//! Fixed-point requantisation, in two arithmetics.
//!
//! TensorFlow Lite Micro's reference kernels round twice. ONNX rounds once, with ties to even. Code
//! that serves both has a parameter `EVEN`, so that firmware links only what its kernels need.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::arithmetic;
use crate::op::Clamp;
use crate::tensor::Element;
use crate::wire::Reader;

/// `a * b / 2^31`, with ties rounded up.
#[inline]
pub fn high_product(a: i32, b: i32) -> i32 {
    ((arithmetic::wide_product(a, b) + (1 << 30)) >> 31) as i32
}

/// `x / 2^shift`, with ties rounded away from zero. The shift is taken modulo 32.
#[inline]
pub fn rounding_shift(x: i32, shift: u32) -> i32 {
    let mask = !u32::MAX.wrapping_shl(shift);
    let threshold = (mask >> 1) + u32::from(x < 0);
    x.wrapping_shr(shift).wrapping_add(i32::from(x as u32 & mask > threshold))
}

/// `x / 2^shift`, with ties rounded to even, for `|x| <= 2^30` and a shift from 1 to 30.
#[inline]
fn even_shift(x: i32, shift: u32) -> i32 {
    let below_half = (1_u32.wrapping_shl(shift) - 1) as i32 >> 1;
    x.wrapping_add(below_half).wrapping_add(x.wrapping_shr(shift) & 1).wrapping_shr(shift)
}

/// The real number `mantissa * 2^(exponent - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Multiplier {
    #[serde(with = "postcard::fixint::le")]
    pub mantissa: i32,
    pub exponent: i8,
}

impl Multiplier {
    /// The largest multiplier that may round to even. It saturates a byte for every input but 0.
    pub const MAX_EVEN: f64 = 256.0;

    /// The bits of fraction in Helium's products when they round to even.
    pub const EVEN_BITS: i8 = 22;

    /// The nearest to `real`. What is below 2^-32 becomes 0, and what is above 2^30 saturates.
    pub fn new(real: f64) -> Self {
        let (fraction, exponent) = libm::frexp(real);
        let (mantissa, exponent) = match libm::round(fraction * 2_147_483_648.0) as i64 {
            0x8000_0000 => (1 << 30, exponent + 1),
            mantissa => (mantissa as i32, exponent),
        };
        match exponent {
            ..-31 => Self { mantissa: 0, exponent: 0 },
            31.. => Self { mantissa: i32::MAX, exponent: 30 },
            _ => Self { mantissa, exponent: exponent as i8 },
        }
    }

    /// `x` times this number, rounded twice. Any stored values give some result.
    #[inline]
    pub fn apply(self, x: i32) -> i32 {
        let exponent = i32::from(self.exponent);
        let product = high_product(x.wrapping_shl(exponent.max(0) as u32), self.mantissa);
        if exponent >= 0 {
            return product;
        }
        // As `rounding_shift`, but shorter, since no product is at either end of the range.
        product.wrapping_add(product >> 31).wrapping_shr(!exponent as u32).wrapping_add(1) >> 1
    }

    /// `x` times this number cut to 16 bits, rounded once with ties up. TensorFlow Lite Micro
    /// requantises 64-bit sums so, for `|x| < 2^47` and an exponent below 8.
    #[inline]
    pub fn apply_wide(self, x: i64) -> i32 {
        let halves = x.wrapping_mul(self.short_mantissa().into());
        let steps =
            halves.wrapping_shr((14 - i32::from(self.exponent)) as u32).wrapping_add(1) >> 1;
        steps.clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// The mantissa's first 16 bits, rounded.
    #[inline]
    pub fn short_mantissa(self) -> i32 {
        self.mantissa.saturating_add(1 << 15) >> 16
    }

    /// `x` times this number, which is at most [`MAX_EVEN`](Self::MAX_EVEN), rounded once with ties
    /// to even. A result that no byte could hold may come out nearer to 0, but still saturates one.
    #[inline]
    pub fn apply_even(self, x: i32) -> i32 {
        // The product's high word needs two bits of fraction: the half, and one for all below it.
        let (x, shift) = match i32::from(self.exponent) {
            exponent @ ..-2 => (x, -1 - exponent),
            exponent => (x.clamp(-0x8000, 0x7fff).wrapping_shl((exponent + 3) as u32), 2),
        };
        let product = arithmetic::wide_product(x, self.mantissa);
        even_shift((product >> 32) as i32 | i32::from(product as i32 != 0), shift as u32)
    }

    /// [`apply_even`](Self::apply_even) if `EVEN`, or else [`apply`](Self::apply).
    #[inline(always)]
    pub(crate) fn round<const EVEN: bool>(self, x: i32) -> i32 {
        if EVEN { self.apply_even(x) } else { self.apply(x) }
    }

    /// As [`round`](Self::round), for a number such as 1/6, which no mantissa holds exactly. What
    /// is within 2^-22 of a tie counts as one.
    #[inline(always)]
    pub(crate) fn round_mean<const EVEN: bool>(self, sum: i32) -> i32 {
        if !EVEN {
            return self.apply(sum);
        }
        let product = arithmetic::wide_product(sum, self.mantissa);
        let halves = product.wrapping_shr((9 - i32::from(self.exponent)) as u32);
        even_shift(((halves + 1) >> 1).clamp(-1 << 30, 1 << 30) as i32, 21)
    }

    /// Whether a product within 256 of zero can be a tie, which takes a mantissa of at most nine
    /// significant bits. Without ties, rounding them up is as good as rounding them to even.
    #[inline]
    pub fn meets_ties(self) -> bool {
        self.mantissa << 10 == 0
    }
}

/// The last step of requantisation: add the zero point, then clamp to the fused activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputStage {
    pub zero_point: i8,
    pub min: i8,
    pub max: i8,
}

impl OutputStage {
    /// The byte for a result that is already at the output's scale.
    #[inline]
    pub fn apply(self, x: i32) -> i8 {
        x.wrapping_add(self.zero_point.into()).max(self.min.into()).min(self.max.into()) as i8
    }
}

/// Input and output quantisation. The input's zero point is already folded into the biases, so
/// kernels need it only for padding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(align(4))] // So it is copied as one word.
pub struct QuantParams {
    pub input_zero_point: i8,
    pub output: OutputStage,
}

/// An element type that the GEMM and depthwise kernels take.
pub trait Number: Element {
    /// [`QuantParams`] in int8, and the fused activation in float.
    type Quant: Copy + DeserializeOwned;

    /// The input value that padding reads as.
    fn padding(quant: Self::Quant) -> Self;

    /// Decodes the one that `bytes` start with, and gives the rest.
    #[inline(always)]
    fn split_quant(bytes: &[u8]) -> Option<(Self::Quant, &[u8])> {
        let mut reader = Reader::new(bytes);
        Some((reader.read()?, reader.rest()))
    }
}

impl Number for f32 {
    type Quant = Clamp;

    fn padding(_: Clamp) -> f32 {
        0.0
    }
}

impl Number for i8 {
    type Quant = QuantParams;

    fn padding(quant: QuantParams) -> i8 {
        quant.input_zero_point
    }

    /// As deserialising does, but faster.
    #[inline(always)]
    fn split_quant(bytes: &[u8]) -> Option<(QuantParams, &[u8])> {
        let (&fields, rest) = bytes.split_first_chunk::<4>()?;
        let [input_zero_point, zero_point, min, max] = zerocopy::transmute!(fields);
        Some((QuantParams { input_zero_point, output: OutputStage { zero_point, min, max } }, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_roundings_treat_ties_differently() {
        assert_eq!([3, -3].map(|x| high_product(x, 1 << 30)), [2, -1]);
        assert_eq!([3, -3, 5, -5].map(|x| rounding_shift(x, 1)), [2, -2, 3, -3]);
        // 5 / 4 is 1.25, but 2.5 rounds to 3, and 1.5 to 2.
        assert_eq!(Multiplier::new(0.25).apply(5), 2);
    }

    #[test]
    fn rounding_to_even_is_that_of_the_exact_product() {
        let reals = [256.0, 7.5, 1.0, 0.5, 0.3, 0.25, 0.1875, 0.125, 0.0123, 1.0 / 4096.0, 3e-7];
        for real in reals.map(|real: f32| f64::from(real)) {
            let ties = (-260..260).map(|whole| ((f64::from(whole) + 0.5) / real) as i32);
            for x in ties.flat_map(|x| [x - 1, x, x + 1]).chain([i32::MIN, i32::MAX]) {
                let expected = (f64::from(x) * real).round_ties_even() as i32;
                let found = Multiplier::new(real).apply_even(x);
                assert_eq!(found.clamp(-256, 256), expected.clamp(-256, 256), "{x} * {real}");
            }
        }
    }

    #[test]
    fn a_mean_finds_the_ties_of_any_count() {
        for terms in [1, 6, 36, 49, 100, 196] {
            let multiplier = Multiplier::new(1.0 / f64::from(terms));
            for sum in -255 * terms..=255 * terms {
                let expected = (f64::from(sum) / f64::from(terms)).round_ties_even() as i32;
                assert_eq!(multiplier.round_mean::<true>(sum), expected, "{sum} / {terms}");
            }
        }
    }

    #[test]
    fn a_mantissa_that_rounds_up_to_one_is_halved() {
        assert_eq!(Multiplier::new(1.0 - 1e-12), Multiplier { mantissa: 1 << 30, exponent: 1 });
        assert_eq!(Multiplier::new(1e-12), Multiplier { mantissa: 0, exponent: 0 });
    }
}
