//! Int8 GEMM on rows whose stored weights have a zero point: asymmetric bytes, and int4.
//!
//! The loops multiply the weights as they are stored. The zero point times the sum of the patch,
//! which all filters share, is taken off afterwards.

use zerocopy::{FromBytes, IntoBytes, transmute_ref};

use crate::arch::args::GemmArgs;
use crate::arch::dot_int4::nibble_sums;
use crate::arch::row_sums;
use crate::format::narrow::NIBBLE_EXCESS;
use crate::format::requantise::Multiplier;
use crate::format::weights::{RowScaling, Size};

struct Matrix<'a> {
    /// The zero point of asymmetric rows, or the rounding of int4 ones.
    setting: i32,
    scalings: &'a [RowScaling],
    exponents: &'a [i8],
    rows: &'a [i8],
}

impl<'a> Matrix<'a> {
    #[inline(always)]
    fn open(args: &GemmArgs<'a, i8>) -> Option<Self> {
        let ((&setting, rest), channels) = (args.filters.split_first()?, args.size.channels);
        let (scalings, rest) =
            <[RowScaling]>::ref_from_prefix_with_elems(rest.as_bytes(), channels).ok()?;
        let rest: &[i8] = transmute_ref!(rest);
        let (exponents, rows) = rest.split_at_checked(channels.next_multiple_of(4))?;
        Some(Self { setting: setting as i32, scalings, exponents, rows })
    }

    /// Writes every output, `N` channels at a time. `sums` takes the first of those channels, a
    /// patch and its sum.
    #[inline(always)]
    fn multiply<const N: usize>(
        &self,
        args: &GemmArgs<'_, i8>,
        output: &mut [i8],
        sums: impl Fn(usize, &[i8], i32) -> Option<[i32; N]>,
        round: impl Fn(Multiplier, i32) -> i32,
    ) -> Option<()> {
        let (Size { channels, depth }, output_stage) = (args.size, args.quant.output);
        for pixel in 0..args.pixels {
            let patch = args.patches.get(pixel * depth..)?.get(..depth)?;
            let output = output.get_mut(pixel * args.step..)?.get_mut(..channels)?;
            let (total, mut held, mut next) = (total(patch), [0; N], N);
            for (channel, (output, (&RowScaling { bias, mantissa }, &exponent))) in
                output.iter_mut().zip(self.scalings.iter().zip(self.exponents)).enumerate()
            {
                if next == N {
                    (held, next) = (sums(channel, patch, total)?, 0);
                }
                let sum = held.get(next)?.wrapping_add(bias);
                next += 1;
                *output = output_stage.apply(round(Multiplier { mantissa, exponent }, sum));
            }
        }
        Some(())
    }
}

/// The sum of a patch of whole quads.
#[inline(never)]
fn total(patch: &[i8]) -> i32 {
    let quad = |[w, x, y, z]: [i8; 4]| i32::from(w) + i32::from(x) + i32::from(y) + i32::from(z);
    patch.as_chunks().0.iter().fold(0, |sum, &inputs| sum.wrapping_add(quad(inputs)))
}

pub(super) fn asymmetric(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let (matrix, Size { channels, depth }) = (Matrix::open(args)?, args.size);
    let sums = |channel: usize, patch: &[i8], total: i32| {
        let rows = matrix.rows.get(channel * depth..)?;
        let [a, b, c] = row_sums(channels - channel, rows, patch)?;
        let offset = total.wrapping_mul(matrix.setting);
        Some([a.wrapping_sub(offset), b.wrapping_sub(offset), c.wrapping_sub(offset)])
    };
    matrix.multiply(args, output, sums, Multiplier::apply)
}

pub(super) fn int4(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let (matrix, Size { channels, depth }) = (Matrix::open(args)?, args.size);
    let sums = |channel: usize, patch: &[i8], total: i32| {
        // A last row stands in for its missing partner.
        let stride = if channels - channel > 2 { depth } else { 0 };
        let [first, second] = nibble_sums(matrix.rows.get(channel / 2 * depth..)?, stride, patch)?;
        let excess = total.wrapping_mul(NIBBLE_EXCESS.into());
        let separate =
            |[low, whole]: [i32; 2]| [low.wrapping_sub(excess), whole.wrapping_sub(low) >> 4];
        let ([a, b], [c, d]) = (separate(first), separate(second));
        Some([a, b, c, d])
    };
    let round = |multiplier: Multiplier, sum| match matrix.setting {
        0 => multiplier.apply(sum),
        _ => multiplier.apply_even(sum),
    };
    matrix.multiply(args, output, sums, round)
}
