//! Int8 filters as they are, one row after another. This packing suits any layer.
//!
//! The rows follow a table with each channel's [`Scaling`], and a byte for each one's exponent.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{Packing, Product, Size};
#[cfg(dsp)]
use crate::kernel::dense::thumb2::row_sums;
use crate::kernel::requantise::{Multiplier, Narrowing};

pub static PACKING: Packing<i8> = Packing { quantum: 4, words, widen: None, multiply };

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Scaling {
    pub bias: i32,
    pub mantissa: i32,
}

pub(super) fn words(Size { channels, depth }: Size) -> usize {
    2 * channels + channels.div_ceil(4) + channels * depth / 4
}

/// The channels of a matrix that are still to be computed for one pixel.
pub(super) struct Channels<'a> {
    pub(super) scalings: &'a [Scaling],
    pub(super) exponents: &'a [i8],
    pub(super) weights: &'a [i8],
    pub(super) narrowing: Narrowing,
    pub(super) patch: &'a [i8],
    pub(super) output: &'a mut [i8],
}

impl Channels<'_> {
    /// Writes the next channels' outputs from their sums.
    pub(super) fn finish(&mut self, sums: &[i32]) -> Option<()> {
        let count = ..sums.len();
        let tables = self.scalings.split_off(count)?.iter().zip(self.exponents.split_off(count)?);
        let outputs = self.output.split_off_mut(count)?.iter_mut().zip(sums);
        for ((output, sum), (&Scaling { bias, mantissa }, &exponent)) in outputs.zip(tables) {
            let scaled = Multiplier { mantissa, exponent }.apply(sum.wrapping_add(bias));
            *output = self.narrowing.apply(scaled);
        }
        Some(())
    }

    /// Computes all that are left, whose weights are rows.
    pub(super) fn rows(&mut self) -> Option<()> {
        while self.output.len() >= 2 {
            let rows = self.weights.split_off(..2 * self.patch.len())?;
            self.finish(&row_sums::<2>(rows, self.patch)?)?;
        }
        match self.output {
            [] => Some(()),
            _ => self.finish(&row_sums::<1>(self.weights, self.patch)?),
        }
    }
}

/// The dot products of the first `ROWS` rows with a patch.
#[cfg(not(dsp))]
fn row_sums<const ROWS: usize>(mut rows: &[i8], patch: &[i8]) -> Option<[i32; ROWS]> {
    let mut sums = [0; ROWS];
    for sum in &mut sums {
        let products = rows.split_off(..patch.len())?.iter().zip(patch);
        *sum = products.map(|(&w, &x)| i32::from(w) * i32::from(x)).fold(0, i32::wrapping_add);
    }
    Some(sums)
}

/// Has `compute` write each pixel's channels.
#[inline(always)]
pub(super) fn each_pixel(
    product: &Product<'_, i8>,
    output: &mut [i8],
    compute: impl Fn(&mut Channels<'_>) -> Option<()>,
) -> Option<()> {
    let (Size { channels, depth }, narrowing) = (product.size, product.ends.output);
    let (scalings, rest) =
        <[Scaling]>::ref_from_prefix_with_elems(product.filters.as_bytes(), channels).ok()?;
    let rest: &[i8] = zerocopy::transmute_ref!(rest);
    let (exponents, weights) = rest.split_at_checked(channels.next_multiple_of(4))?;
    (0..product.pixels).try_for_each(|pixel| {
        let patch = product.patches.get(pixel * depth..)?.get(..depth)?;
        let output = output.get_mut(pixel * product.step..)?.get_mut(..channels)?;
        compute(&mut Channels { scalings, exponents, weights, narrowing, patch, output })
    })
}

fn multiply(product: &Product<'_, i8>, output: &mut [i8]) -> Option<()> {
    each_pixel(product, output, |channels| channels.rows())
}
