//! Int16 GEMM on the pairs packing.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::arch::args::GemmArgs;
use crate::format::int16::{FusedScaling, WeightPair};

/// Splits the next two channels off a packed matrix: their weights, and their scalings.
#[inline(always)]
pub(crate) fn next_pair<'a, S: FromBytes + Immutable + KnownLayout>(
    stream: &mut &'a [u8],
    depth: usize,
) -> Option<(&'a [WeightPair], &'a [S; 2])> {
    let (weights, rest) = <[WeightPair]>::ref_from_prefix_with_elems(stream, depth).ok()?;
    let (scalings, rest) = <[S; 2]>::ref_from_prefix(rest).ok()?;
    *stream = rest;
    Some((weights, scalings))
}

/// Multiplies and requantises, for filters whose sums fit 32 bits.
pub(crate) fn gemm<const PIXELS: usize>(
    args: &GemmArgs<'_, i16>,
    output: &mut [i16],
) -> Option<()> {
    let (channels, depth) = (args.size.channels, args.size.depth);
    let mut stream = args.filters.as_bytes();
    for first in (0..channels).step_by(2) {
        let (weights, scalings) = next_pair::<FusedScaling>(&mut stream, depth)?;
        for pixel in 0..args.pixels {
            let sums = dot(weights, args.patches.get(pixel * depth..)?.get(..depth)?);
            let outputs = output.get_mut(pixel * args.step..)?.get_mut(first..channels)?;
            for ((output, scaling), &sum) in outputs.iter_mut().zip(scalings).zip(&sums) {
                *output = args.quant.output.clamp(scaling.apply(sum));
            }
        }
    }
    Some(())
}

/// The dot products of two channels' weights with the starts of patches that are `stride` apart.
/// The weights are a whole number of quads.
pub(crate) fn sums<const PIXELS: usize>(
    weights: &[WeightPair],
    patches: &[i16],
    stride: usize,
) -> Option<[[i32; 2]; PIXELS]> {
    let mut sums = [[0; 2]; PIXELS];
    for (pixel, sums) in sums.iter_mut().enumerate() {
        *sums = dot(weights, patches.get(pixel * stride..)?.get(..weights.len())?);
    }
    Some(sums)
}

#[inline(never)] // An M0 has no registers to spare.
fn dot(weights: &[WeightPair], patch: &[i16]) -> [i32; 2] {
    let (mut even, mut odd) = (0_i32, 0_i32);
    let mut step = |[e, o]: WeightPair, x: i16| {
        even = even.wrapping_add(i32::from(e) * i32::from(x));
        odd = odd.wrapping_add(i32::from(o) * i32::from(x));
    };
    for (&[a, b, c, d], &[w, x, y, z]) in weights.as_chunks().0.iter().zip(patch.as_chunks().0) {
        step(a, w);
        step(b, x);
        step(c, y);
        step(d, z);
    }
    [even, odd]
}
