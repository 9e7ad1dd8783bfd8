//! Int16 GEMM with 64-bit sums, which suits any layer.
//!
//! It adds up runs of products that are too short to overflow 32 bits, so it multiplies as fast as
//! the fused packing does.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, transmute};

use crate::arch::args::GemmArgs;
use crate::arch::{gemm_pairs, next_pair};
use crate::format::int16::{FloatScaling, SumScaling};
use crate::op::Clamp;

/// The inputs in a run. No product is above 2^22.
const RUN: usize = 504;

/// How a channel's sum becomes its output.
pub(super) trait Finish: Copy + FromBytes + Immutable + KnownLayout {
    /// The operators move halfwords, so to them a float is two channels.
    const WIDTH: usize;

    fn write(self, sum: i64, args: &GemmArgs<'_, i16>, target: &mut [i16]) -> Option<()>;
}

impl Finish for SumScaling {
    const WIDTH: usize = 1;

    #[inline(always)]
    fn write(self, sum: i64, args: &GemmArgs<'_, i16>, target: &mut [i16]) -> Option<()> {
        target.first_mut().map(|target| *target = args.quant.output.apply(self.apply(sum)))
    }
}

impl Finish for FloatScaling {
    const WIDTH: usize = 2;

    #[inline(always)]
    fn write(self, sum: i64, _: &GemmArgs<'_, i16>, target: &mut [i16]) -> Option<()> {
        let Self { bias, scale, min, max } = self;
        let real = Clamp { min, max }.apply(sum.wrapping_add(bias) as f32 * scale);
        target.first_chunk_mut::<2>().map(|target| *target = transmute!(real))
    }
}

/// Takes `PIXELS` patches at a time, and then the rest one by one.
pub(super) fn gemm<F: Finish, const PIXELS: usize>(
    args: &GemmArgs<'_, i16>,
    output: &mut [i16],
) -> Option<()> {
    let whole = args.pixels - args.pixels % PIXELS;
    (0..whole).step_by(PIXELS).try_for_each(|first| group::<F, PIXELS>(args, first, output))?;
    (whole..args.pixels).try_for_each(|pixel| group::<F, 1>(args, pixel, output))
}

/// Every channel of `PIXELS` pixels.
#[inline(never)]
fn group<F: Finish, const PIXELS: usize>(
    args: &GemmArgs<'_, i16>,
    first: usize,
    output: &mut [i16],
) -> Option<()> {
    let (channels, depth) = (args.size.channels, args.size.depth);
    let (mut stream, patches) = (args.filters.as_bytes(), args.patches.get(first * depth..)?);
    for channel in (0..channels).step_by(2 * F::WIDTH) {
        let (weights, scalings) = next_pair::<F>(&mut stream, depth)?;
        let mut totals = [[0_i64; 2]; PIXELS];
        for (index, run) in weights.chunks(RUN).enumerate() {
            let sums = gemm_pairs::sums::<PIXELS>(run, patches.get(index * RUN..)?, depth)?;
            for (total, &sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *total += i64::from(sum);
            }
        }
        for (pixel, totals) in (first..).zip(&totals) {
            let outputs = output.get_mut(pixel * args.step..)?.get_mut(channel..channels)?;
            for ((target, scaling), &total) in
                outputs.chunks_mut(F::WIDTH).zip(scalings).zip(totals)
            {
                scaling.write(total, args, target)?;
            }
        }
    }
    Some(())
}
