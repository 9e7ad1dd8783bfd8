//! TFLite Micro's fixed-point functions, from which tables are made. Fractions are in 2^-31.

use tazzina::format::requantise::{Multiplier, high_product, rounding_shift};
use tazzina::kernel::reduce::reciprocal;

const ONE: i32 = i32::MAX;

fn fraction(real: f64) -> i32 {
    (real * 2_f64.powi(31)).round() as i32
}

/// `e^(x / 2^bits)` for `x <= 0`: a series within a quarter, times a factor for each bit above it.
fn exp(x: i32, bits: u32) -> i32 {
    if x == 0 {
        return ONE;
    }
    let quarter = 1 << (bits - 2);
    let rest = (x & (quarter - 1)) - quarter;
    let quarters = (rest - x) / quarter;
    let t = (rest << (31 - bits)) + fraction(0.125);
    let square = high_product(t, t);
    let (cube, fourth) = (high_product(square, t), high_product(square, square));
    let tail = high_product(rounding_shift(fourth, 2) + cube, fraction(1.0 / 3.0));
    let series = t + rounding_shift(tail + square, 1);
    let centre = fraction((-0.125_f64).exp());
    let near = centre.saturating_add(high_product(centre, series));
    (0..7)
        .filter(|bit| quarters >> bit & 1 == 1)
        .fold(near, |power, bit| high_product(power, fraction((-f64::from(1 << bit) / 4.0).exp())))
}

/// Turns an input, less its zero point, into a real number with `bits` bits of fraction.
pub struct Scaling {
    pub multiplier: Multiplier,
    /// The input near which the result would overflow.
    pub radius: i32,
}

impl Scaling {
    pub fn new(scale: f64, bits: i32) -> Self {
        let multiplier = Multiplier::new(scale * 2_f64.powi(bits));
        let largest = 2_f64.powi(31) - 2_f64.powi(bits);
        Self { multiplier, radius: (largest / 2_f64.powi(multiplier.exponent.into())) as i32 }
    }

    /// Minus the size of `x`, with 27 bits of fraction, unless the function has levelled out there.
    fn falling(x: i32, scale: f32) -> Option<i32> {
        let scaling = Self::new(scale.into(), 27);
        (x.abs() < scaling.radius).then(|| -scaling.multiplier.apply(x).abs())
    }
}

/// The sigmoid of `scale * x`, in 256ths.
pub fn sigmoid(x: i32, scale: f32) -> i32 {
    let share = match Scaling::falling(x, scale) {
        Some(0) => return 128,
        Some(falling) => reciprocal(exp(falling, 27)).saturating_mul(2),
        None => ONE,
    };
    rounding_shift(if x < 0 { ONE - share } else { share }, 23)
}

/// The hyperbolic tangent of `scale * x`, in 128ths.
pub fn tanh(x: i32, scale: f32) -> i32 {
    let size = Scaling::falling(x, scale)
        .map_or(ONE, |falling| (reciprocal(exp(falling, 26)) - (1 << 29)).saturating_mul(4));
    rounding_shift(size * x.signum(), 24)
}

/// `e^(-scale * d)` for each distance `d` between two bytes, while it can affect a softmax.
pub fn softmax_powers(scale: f64) -> Vec<i32> {
    let Scaling { multiplier, radius } = Scaling::new(scale, 26);
    let powers = (0..=radius.min(255)).map(|distance| exp(multiplier.apply(-distance), 26));
    powers.take_while(|&power| rounding_shift(power, 12) > 0).collect()
}

/// HardSwish in 16 bits, at the output's scale. `None` if that is too fine for this method.
pub fn hard_swish(x: i32, input_scale: f32, output_scale: f32) -> Option<i32> {
    let narrow = |ratio: f32| {
        let Multiplier { mantissa, exponent } = Multiplier::new(ratio.into());
        (((i64::from(mantissa) + (1 << 15)) >> 16).min(32767), i32::from(exponent))
    };
    let product = |a: i64, b: i64| ((a * b + (1 << 14)) >> 15) as i32;
    let saturate = |x: i64| x.clamp(i16::MIN.into(), i16::MAX.into());
    let (x, fine_scale) = (i64::from(x) * 128, input_scale / 128.0);
    let (to_output, output_exponent) = narrow(fine_scale / output_scale);
    let gate = match narrow(fine_scale / (3.0 / 32768.0)) {
        (to_gate, exponent @ 1..) => {
            saturate(2 * i64::from(product(saturate(x << (exponent - 1)), to_gate))) as i32
        }
        (to_gate, exponent) => rounding_shift(product(x, to_gate), exponent.unsigned_abs()),
    };
    let gated = ((gate + 32768) >> 1) * product(x, to_output) / 32768;
    (output_exponent <= 0).then(|| rounding_shift(gated, output_exponent.unsigned_abs()))
}

/// What takes the inverse square root of an input's integer to the output's scale.
pub fn rsqrt_multiplier(input_scale: f32, output_scale: f32) -> Multiplier {
    Multiplier::new(1.0 / f64::from(input_scale.sqrt() * output_scale))
}
