//! Int8 GEMM on unpacked rows, whose accumulators become floats without being requantised.
//!
//! The operators move bytes, so to them each float is four channels.

use zerocopy::{FromBytes, IntoBytes, transmute, transmute_ref};

use crate::arch::args::{DOT_ROWS, GemmArgs};
use crate::arch::row_sums;
use crate::format::weights::{FloatScaling, Size};
use crate::op::Clamp;

/// The bytes in an output.
const WIDTH: usize = size_of::<f32>();

pub(super) fn gemm(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let Size { channels, depth } = args.size;
    let ([min, max], rest) = <[f32; 2]>::read_from_prefix(args.filters.as_bytes()).ok()?;
    let (scalings, rows) =
        <[FloatScaling]>::ref_from_prefix_with_elems(rest, channels / WIDTH).ok()?;
    for pixel in 0..args.pixels {
        let patch = args.patches.get(pixel * depth..)?.get(..depth)?;
        let output = output.get_mut(pixel * args.step..)?.get_mut(..channels)?;
        let mut outputs = output.as_chunks_mut::<WIDTH>().0.iter_mut();
        for (index, scalings) in scalings.chunks(DOT_ROWS).enumerate() {
            let rows: &[i8] = transmute_ref!(rows.get(index * DOT_ROWS * depth..)?);
            let sums = row_sums(scalings.len(), rows, patch)?;
            for (FloatScaling { bias, scale }, sum) in scalings.iter().zip(sums) {
                let real = Clamp { min, max }.apply(sum.wrapping_add(*bias) as f32 * scale);
                *outputs.next()? = transmute!(real);
            }
        }
    }
    Some(())
}
