//! Roots, logarithms and quotients, with the roundings of TensorFlow Lite Micro.

use crate::format::requantise::{Multiplier, high_product, rounding_shift};
use crate::kernel::reduce::reciprocal;

/// `2^-0.5` and `2^-0.25`, with 31 bits of fraction like all constants here.
const SQRT_HALF: i32 = 1_518_500_250;
const FOURTH_ROOT_HALF: i32 = 1_805_811_301;
const LN_2: i32 = 1_488_522_236;

/// `x * 2^shift`, saturated.
pub(super) fn saturating_shl(x: i32, shift: u32) -> i32 {
    (i64::from(x) << shift.min(32)).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `x / 2^shift` with ties away from zero, for any shift and `|x| < 2^61`. It saturates far beyond
/// any element.
pub(super) fn scale_down(x: i64, shift: i32) -> i32 {
    const LIMIT: u64 = 1 << 30;
    let size = match shift {
        1.. => ((x.unsigned_abs() >> (shift - 1).min(63)) + 1) >> 1,
        _ => x.unsigned_abs().min(LIMIT) << shift.unsigned_abs().min(30),
    };
    size.min(LIMIT) as i32 * x.signum() as i32
}

/// `1 / sqrt(x)`, by five Newton-Raphson steps. Anything below 2 gives 1.
pub(super) fn inverse_sqrt(x: i32) -> Multiplier {
    if x < 2 {
        return Multiplier { mantissa: i32::MAX, exponent: 0 };
    }
    // An even shift brings `x` between 2^27 and 2^29.
    let pairs = (x.leading_zeros() as i32 - 1) / 2 - 1;
    let normal = if pairs < 0 { x >> 2 } else { x << (2 * pairs) };
    let half = rounding_shift(normal >> 1, 1);
    let root = (0..5).fold(1 << 28, |y, _| {
        let cube = saturating_shl(high_product(high_product(y, y), y), 6);
        saturating_shl(high_product(3 << 27, y) - high_product(half, cube), 3)
    });
    let exponent = pairs - 11;
    Multiplier {
        mantissa: high_product(root, SQRT_HALF) << exponent.max(0),
        exponent: exponent.min(0) as i8,
    }
}

/// `multiplier / sqrt(x)`, up to the greatest `i16`, which is also what 0 and less give.
pub fn rsqrt(x: i32, multiplier: Multiplier) -> i32 {
    const BITS: i8 = 20;
    let shifted = |it: Multiplier, bits: i8| Multiplier {
        exponent: it.exponent.saturating_add(bits).clamp(-31, 30),
        ..it
    };
    let root = shifted(inverse_sqrt(x), BITS).apply(1);
    let steps = if x > 0 { shifted(multiplier, -BITS).apply(root) } else { i32::MAX };
    steps.min(i16::MAX.into())
}

/// `ln(x / 2^19)` with 26 bits of fraction. What is below 1 counts as 1.
pub(super) fn log(x: i32) -> i32 {
    let x = x.max(1 << 19);
    // `x` is `rest * 2^(power + 1/4)`, for a half-integer power and `rest` from 2^-0.5 to 1.
    let (even, odd) = (x.leading_zeros() - 1, high_product(x, SQRT_HALF).leading_zeros() - 1);
    let rest = saturating_shl(high_product(x << even, SQRT_HALF), 1).min(saturating_shl(x, odd));
    let quarters = (45 - 4 * even as i32).max(47 - 4 * odd as i32);

    // A rational function gives the logarithm of `rest / 2^-0.25`.
    let mean = ((i64::from(rest) + i64::from(FOURTH_ROOT_HALF) + 1) >> 1) as i32;
    let q = 2 * (rest - FOURTH_ROOT_HALF);
    let square = high_product(q, q);
    let numerator = high_product(q, rest) + high_product(high_product(q, square), 117_049_297);
    let factor = 1_057_819_769 + q + high_product(square, 127_690_142);
    let denominator_less_one = high_product(mean, factor) + high_product(q, 638_450_708);
    let inverse = reciprocal(denominator_less_one).saturating_mul(2);
    2 * (high_product(quarters << 23, LN_2) + high_product(rounding_shift(numerator, 6), inverse))
}

/// `multiplier * a / b`, for `|a|` and `|b|` below 256. A divisor of 0 saturates.
pub(super) fn quotient(a: i32, b: i32, multiplier: Multiplier) -> i32 {
    if b == 0 {
        return a << 16;
    }
    let (a, b) = (a * b.signum(), b.abs());
    let inverse = reciprocal(b << b.leading_zeros() & i32::MAX).saturating_mul(2);
    let headroom = (a ^ a >> 31).leading_zeros() - 1;
    let product = high_product(high_product(a << headroom, inverse), multiplier.mantissa);
    scale_down(product.into(), (b.ilog2() + headroom) as i32 - i32::from(multiplier.exponent))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every power of two from `least` on with its neighbours, and numbers in between.
    fn samples(least: i32) -> impl Iterator<Item = i32> {
        let near =
            |bit: u32| [-1, 0, 1, 1 << bit >> 2, 106 << bit >> 8].map(|d| (1_i64 << bit) + d);
        let all = (0..=31).flat_map(near).filter_map(|x| i32::try_from(x).ok());
        all.filter(move |&x| x >= least)
    }

    #[test]
    fn roots_and_logarithms_are_near_the_real_ones() {
        for x in samples(2) {
            let Multiplier { mantissa, exponent } = inverse_sqrt(x);
            let found = libm::ldexp(mantissa.into(), i32::from(exponent) - 31);
            assert!((found * libm::sqrt(x.into()) - 1.0).abs() < 1e-5, "{x}");
        }
        for x in samples(1 << 19) {
            let expected = libm::log(f64::from(x) / f64::from(1 << 19));
            assert!((f64::from(log(x)) / f64::from(1 << 26) - expected).abs() < 1e-6, "{x}");
        }
    }

    #[test]
    fn a_divisor_of_zero_saturates() {
        let bytes = [-1, 0, 1].map(|a| quotient(a, 0, Multiplier::new(0.01)).clamp(-128, 127));
        assert_eq!(bytes, [-128, 0, 127]);
    }
}
