//! Int8 GEMM on unpacked rows, which suits any layer: dot products, then the reference requantisation.

use zerocopy::{FromBytes, IntoBytes};

use crate::arch::args::{DOT_ROWS, GemmArgs};
use crate::arch::row_sums;
use crate::format::requantise::Multiplier;
use crate::format::weights::{RowScaling, Size};
use crate::kernel::unhoisted;

pub(super) fn gemm<const EVEN: bool>(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let Size { channels, depth } = args.size;
    let (scalings, rest) =
        <[RowScaling]>::ref_from_prefix_with_elems(args.filters.as_bytes(), channels).ok()?;
    let rest: &[i8] = zerocopy::transmute_ref!(rest);
    let (exponents, weights) = rest.split_at_checked(channels.next_multiple_of(4))?;
    for pixel in 0..args.pixels {
        let args = unhoisted(args);
        let patch = args.patches.get(pixel * depth..)?.get(..depth)?;
        let output = output.get_mut(pixel * args.step..)?.get_mut(..channels)?;
        let (mut sums, mut next) = (None, DOT_ROWS);
        for (channel, (output, (&RowScaling { bias, mantissa }, &exponent))) in
            output.iter_mut().zip(scalings.iter().zip(exponents)).enumerate()
        {
            if next == DOT_ROWS {
                (sums, next) =
                    (row_sums(channels - channel, weights.get(channel * depth..)?, patch), 0);
            }
            let sum = sums.as_ref()?.get(next)?.wrapping_add(bias);
            next += 1;
            *output = args.quant.output.apply(Multiplier { mantissa, exponent }.round::<EVEN>(sum));
        }
    }
    Some(())
}
