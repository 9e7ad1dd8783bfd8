//! The small stages around an FFT. Integers give the bits of TFLite Micro's signal operators.

use super::rowwise::{Second, Stage};
use super::table;
use crate::arch::complex::energy;
use crate::format::Fault;
use crate::format::signal::LOG_SEGMENTS;
use crate::kernel::LayerReader;
use crate::op::IntegerLog;

pub(crate) struct Taper<'a> {
    weights: &'a [i16],
    shift: u8,
}

impl<'a> Stage<'a> for Taper<'a> {
    type Input = i16;
    type Second = u8;
    type Output = i16;

    fn prepare(layer: &mut LayerReader<'a>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self { shift: layer.parameters()?, weights: table(layer, width)? }, width))
    }

    fn row(&self, samples: &[i16], _: &[u8], output: &mut [i16]) {
        for ((output, &sample), &weight) in output.iter_mut().zip(samples).zip(self.weights) {
            let product = (i32::from(sample) * i32::from(weight)).wrapping_shr(self.shift.into());
            *output = product.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        }
    }
}

pub(crate) struct Headroom;

impl Stage<'_> for Headroom {
    type Input = i16;
    type Second = u8;
    type Output = i32;

    fn prepare(_: &mut LayerReader<'_>, _: usize) -> Result<(Self, usize), Fault> {
        Ok((Self, 1))
    }

    fn row(&self, samples: &[i16], _: &[u8], output: &mut [i32]) {
        // TFLite Micro keeps the peak in 16 bits, so it starts again after a sample of -32768.
        let peak = samples.iter().fold(0_i16, |peak, &sample| match sample {
            _ if sample > peak => sample,
            _ if -i32::from(sample) > peak.into() => sample.wrapping_neg(),
            _ => peak,
        });
        output.fill(if peak > 0 { peak.leading_zeros() as i32 - 1 } else { 0 });
    }
}

pub(crate) struct ShiftLeft;

impl Stage<'_> for ShiftLeft {
    type Input = i16;
    type Second = i32;
    type Output = i16;
    const SECOND: Second = Second::OnePerRow;

    fn prepare(_: &mut LayerReader<'_>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self, width))
    }

    fn row(&self, samples: &[i16], bits: &[i32], output: &mut [i16]) {
        let bits = bits.first().map_or(0, |&bits| bits as u32);
        output.iter_mut().zip(samples).for_each(|(y, x)| *y = x.wrapping_shl(bits));
    }
}

pub(crate) struct Energy {
    start: usize,
    end: usize,
}

impl Stage<'_> for Energy {
    type Input = i16;
    type Second = u8;
    type Output = u32;

    fn prepare(layer: &mut LayerReader<'_>, width: usize) -> Result<(Self, usize), Fault> {
        layer.parameters().map(|(start, end)| (Self { start, end }, width / 2))
    }

    fn row(&self, spectrum: &[i16], _: &[u8], output: &mut [u32]) {
        for (bin, (output, &pair)) in output.iter_mut().zip(spectrum.as_chunks().0).enumerate() {
            *output = if (self.start..self.end).contains(&bin) { energy(pair) } else { 0 };
        }
    }
}

pub(crate) struct Magnitude;

impl Stage<'_> for Magnitude {
    type Input = f32;
    type Second = u8;
    type Output = f32;

    fn prepare(_: &mut LayerReader<'_>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self, width / 2))
    }

    fn row(&self, spectrum: &[f32], _: &[u8], output: &mut [f32]) {
        for (output, [re, im]) in output.iter_mut().zip(spectrum.as_chunks().0) {
            let power = re * re + im * im;
            // `hypotf` is slow, and needed only where the squares leave the range of floats.
            *output = if power.is_normal() { libm::sqrtf(power) } else { libm::hypotf(*re, *im) };
        }
    }
}

pub(crate) struct SquareRoot;

impl Stage<'_> for SquareRoot {
    type Input = u64;
    type Second = i32;
    type Output = u32;
    const SECOND: Second = Second::OnePerRow;

    fn prepare(_: &mut LayerReader<'_>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self, width))
    }

    fn row(&self, energies: &[u64], bits: &[i32], output: &mut [u32]) {
        let bits = bits.first().map_or(0, |&bits| bits as u32);
        output.iter_mut().zip(energies).for_each(|(y, &x)| *y = nearest_root(x).wrapping_shr(bits));
    }
}

/// The integer nearest the square root. The root of 32 bits stays within 16, and that of 64 in 32.
pub(super) fn nearest_root(square: u64) -> u32 {
    let root = floor_root(square);
    let remainder = square - u64::from(root) * u64::from(root);
    root + u32::from(remainder > root.into() && root != u16::MAX.into() && root != u32::MAX)
}

/// `u64::isqrt` without its 64-bit division: one step of Zimmermann's Karatsuba square root.
fn floor_root(square: u64) -> u32 {
    let zeros = square.leading_zeros() & 62;
    let (high, low) = ((square << zeros >> 32) as u32, (square << zeros) as u32);
    let top = high.isqrt();
    let Some(rest) = ((high - top * top) << 15 | low >> 17).checked_div(top) else { return 0 };
    // This is the root, or one more.
    let root = (top << 16).saturating_add(rest) >> (zeros / 2);
    root - u32::from(u64::from(root) * u64::from(root) > square)
}

pub(crate) struct Log<'a> {
    op: IntegerLog,
    /// `log2(1 + x) - x` at the ends of equal segments from 0 to 1, with 16 bits of fraction.
    corrections: &'a [u16; LOG_SEGMENTS + 1],
}

impl<'a> Log<'a> {
    pub(super) fn new(op: IntegerLog, layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        Ok(Self {
            op,
            corrections: table(layer, LOG_SEGMENTS + 1)?.first_chunk().ok_or(Fault::Data)?,
        })
    }

    #[inline(always)]
    pub(super) fn apply(&self, x: u32) -> i16 {
        let IntegerLog { input_shift, scale } = self.op;
        let (left, right) = (input_shift.max(0) as u32, input_shift.min(0).unsigned_abs().into());
        let ln = self.ln(x.wrapping_shl(left).wrapping_shr(right)).unwrap_or(0);
        (ln.wrapping_mul(scale).wrapping_add(0x8000) >> 16).min(0x7fff) as i16
    }

    /// The natural logarithm of `x`, with 16 bits of fraction.
    #[inline(always)]
    fn ln(&self, x: u32) -> Option<u32> {
        const LN_2: u64 = 45_426;
        let whole = x.checked_ilog2()?;
        let fraction = x << (31 - whole) << 1 >> 16;
        let &[low, high] = self.corrections.get(fraction as usize >> 9..)?.first_chunk()?;
        // TFLite Micro divides by the whole range here, and not by a segment's length.
        let between = ((i32::from(high) - i32::from(low)) * (fraction as i32 & 0x1ff)) >> 16;
        let log2 = ((whole << 16) + fraction + u32::from(low)).wrapping_add_signed(between);
        Some(((LN_2 * u64::from(log2) + 0x8000) >> 16) as u32)
    }
}

impl<'a> Stage<'a> for Log<'a> {
    type Input = u32;
    type Second = u8;
    type Output = i16;

    fn prepare(layer: &mut LayerReader<'a>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self::new(layer.parameters()?, layer)?, width))
    }

    fn row(&self, input: &[u32], _: &[u8], output: &mut [i16]) {
        output.iter_mut().zip(input).for_each(|(y, &x)| *y = self.apply(x));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::floor_root;

    proptest! {
        #[test]
        fn the_root_is_that_of_the_standard_library(bits in any::<u64>(), shift in 0..64_u32) {
            let root = bits >> shift >> 32;
            for square in [bits >> shift, root * root, root * root + 2 * root, u64::MAX >> shift] {
                prop_assert_eq!(u64::from(floor_root(square)), square.isqrt());
            }
        }
    }
}
