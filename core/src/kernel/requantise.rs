//! The fixed-point arithmetic of TensorFlow Lite Micro's reference kernels, which rounds twice.

use serde::{Deserialize, Serialize};

use crate::layer::Clamp;
use crate::tensor::Quantisation;

/// `a * b / 2^31`, with ties rounded up.
#[inline]
pub fn high_product(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// `x / 2^shift`, with ties rounded away from zero. The shift is taken modulo 32.
#[inline]
pub fn rounding_shift(x: i32, shift: u32) -> i32 {
    let mask = !u32::MAX.wrapping_shl(shift);
    let threshold = (mask >> 1) + u32::from(x < 0);
    x.wrapping_shr(shift).wrapping_add(i32::from(x as u32 & mask > threshold))
}

/// The real number `mantissa * 2^(exponent - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Multiplier {
    #[serde(with = "postcard::fixint::le")]
    pub mantissa: i32,
    pub exponent: i8,
}

impl Multiplier {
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

    /// `x` times this number. Any stored values give some result.
    #[inline]
    pub fn apply(self, x: i32) -> i32 {
        let (left, right) = (self.exponent.max(0), self.exponent.min(0).unsigned_abs());
        rounding_shift(high_product(x.wrapping_shl(left as u32), self.mantissa), right.into())
    }
}

/// The last step to an int8 output: its zero point and its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Narrowing {
    pub zero_point: i8,
    pub min: i8,
    pub max: i8,
}

impl Narrowing {
    /// For an output with this quantisation and activation.
    pub fn new(output: Quantisation, clamp: Clamp) -> Self {
        let narrow = |real| output.quantise(real).clamp(i8::MIN.into(), i8::MAX.into()) as i8;
        Self { zero_point: narrow(0.0), min: narrow(clamp.min), max: narrow(clamp.max) }
    }

    /// The byte for a result that is already at the output's scale.
    #[inline]
    pub fn apply(self, x: i32) -> i8 {
        x.wrapping_add(self.zero_point.into()).max(self.min.into()).min(self.max.into()) as i8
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
    fn a_mantissa_that_rounds_up_to_one_is_halved() {
        assert_eq!(Multiplier::new(1.0 - 1e-12), Multiplier { mantissa: 1 << 30, exponent: 1 });
        assert_eq!(Multiplier::new(1e-12), Multiplier { mantissa: 0, exponent: 0 });
    }
}
