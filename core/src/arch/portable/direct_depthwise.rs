//! Int8 depthwise convolution of one pixel, with no copy of the input.

use crate::arch::args::DirectTaps;
use crate::arch::strided::{Strided2d, chunk, each_lane};
use crate::format::depthwise::DirectHead;

/// The sums of some groups of channels. `None` if there are too few inputs or weights.
#[inline(never)] // Inlined, its accumulators would spill.
pub(crate) fn sums(
    input: &[i8],
    weights: &[[i8; 4]],
    taps: &DirectTaps,
    sums: &mut [[i32; 4]],
) -> Option<()> {
    let places = Strided2d { row_step: taps.width, column_step: 1, ..taps.inputs };
    for (group, sums) in sums.iter_mut().enumerate() {
        let mut totals = [0_i32; 4];
        let add = |cell: usize, place: usize| {
            let (inputs, weights) = (chunk::<4, _>(input, cell)?, weights.get(place)?);
            each_lane::<4>(|lane| {
                let (total, x) = (totals.get_mut(lane)?, i32::from(*inputs.get(lane)?));
                *total = total.wrapping_add((x - taps.zero_point) * i32::from(*weights.get(lane)?));
                Some(())
            })
        };
        taps.inputs.visit_with(4 * group, &places, group * taps.filter, add).ok()?;
        *sums = totals;
    }
    Some(())
}

/// Sums some groups, rounds them twice with a shift to the right, and saturates them. Says whether it
/// did, which takes a tuned loop.
#[inline(always)]
pub(crate) fn saturated(
    _: &[i8],
    _: &[[i8; 4]],
    _: &DirectTaps,
    _: &[DirectHead],
    _: i8,
    _: &mut [[i8; 4]],
) -> bool {
    false
}
