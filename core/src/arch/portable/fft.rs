//! The loops of the 16-bit front end that other cores tune. A word holds two samples, or a complex
//! number, with the first part in its low half.

#[cfg_attr(dsp, expect(unused_imports, reason = "tuned loops replace them"))]
pub(crate) use super::butterflies::{radix4, split};
use crate::arch::complex::energy;

/// Multiplies pairs of samples by a taper with 12 bits of fraction, and puts each at its position.
/// Those count modulo the points, of which there must be a power of two. Gives the bitwise OR of the
/// results' magnitudes, in two halves.
#[inline(never)]
pub(crate) fn taper(
    points: &mut [u32],
    positions: &[u16],
    samples: &[[i16; 2]],
    weights: &[[i16; 2]],
) -> Option<u32> {
    let (mask, mut peaks) = (points.len().checked_sub(1)?, 0);
    let tapered = |x: i16, weight: i16| ((i32::from(x) * i32::from(weight)) >> 12) as i16;
    let word = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
    for (at, &position) in positions.iter().enumerate() {
        let (&[x, y], &[v, w]) = (samples.get(at)?, weights.get(at)?);
        let (low, high) = (tapered(x, v), tapered(y, w));
        peaks |= word(low.unsigned_abs(), high.unsigned_abs());
        *points.get_mut(usize::from(position) & mask)? = word(low as u16, high as u16);
    }
    Some(peaks)
}

/// The weighted sum of the bins' squared magnitudes.
#[inline(never)]
pub(crate) fn weighted_energy(weights: &[u16], bins: &[u32]) -> u64 {
    let energies = bins.iter().map(|&bin| energy([bin as i16, (bin >> 16) as i16]));
    let products = weights.iter().zip(energies).map(|(&w, x)| u64::from(w) * u64::from(x));
    products.fold(0, u64::wrapping_add)
}
