//! Pooling in int8, which works on the stored bytes.

use core::num::NonZeroU32;

use super::{Poolable, fold};
use crate::arch::args::{SUM_BLOCK, Windows};
use crate::arch::pool::{self, TAIL_LANES};
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::requantise::OutputStage;

impl Poolable for i8 {
    type Bounds = OutputStage;

    #[inline(always)]
    fn tuned_maxima(
        source: &[i8],
        windows: &Windows,
        bounds: OutputStage,
        target: &mut [i8],
    ) -> bool {
        pool::maxima(source, windows, bounds, target)
    }

    #[inline(always)]
    fn tuned_averages(
        source: &[i8],
        windows: &Windows,
        bounds: OutputStage,
        target: &mut [i8],
    ) -> bool {
        pool::averages(source, windows, bounds, target)
    }

    fn maxima(
        source: &[i8],
        cells: &Strided2d,
        bounds: OutputStage,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let (min, max) = (i32::from(bounds.min), i32::from(bounds.max));
        let greater = |best: i32, x: i8| best.max(x.into());
        fold::<TAIL_LANES, _, _, _>(source, cells, min, greater, |best| best.min(max) as i8, target)
    }

    fn averages<const EVEN: bool>(
        source: &[i8],
        cells: &Strided2d,
        divisor: usize,
        bounds: OutputStage,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let (average, mut sums) = (average::<EVEN>(cells.count(), divisor, bounds), [0; SUM_BLOCK]);
        for (block, target) in target.chunks_mut(SUM_BLOCK).enumerate() {
            let source = source.get(block * SUM_BLOCK..).unwrap_or_default();
            sum(source, cells, target.len(), &mut sums)?;
            target.iter_mut().zip(&sums).for_each(|(target, &sum)| *target = average(sum));
        }
        Ok(())
    }
}

/// From the sum of so many cells to their average. `divisor` may count padding too.
#[inline(always)]
pub(crate) fn average<const EVEN: bool>(
    cells: usize,
    divisor: usize,
    bounds: OutputStage,
) -> impl Fn(i32) -> i8 {
    // Padding is a real zero, and so is the average of nothing.
    let divisor = NonZeroU32::new(divisor.min(i32::MAX as usize) as u32).unwrap_or(NonZeroU32::MIN);
    let zero_points = if EVEN { 0 } else { divisor.get() }.wrapping_sub(cells as u32) as i32;
    let offset = zero_points.wrapping_mul(bounds.zero_point.into());
    move |sum| {
        let sum = sum.wrapping_add(offset);
        if EVEN {
            return bounds.apply(even_quotient(sum, divisor));
        }
        let size = ((sum.unsigned_abs() + divisor.get() / 2) / divisor) as i32;
        let average = if sum < 0 { size.wrapping_neg() } else { size };
        average.max(bounds.min.into()).min(bounds.max.into()) as i8
    }
}

/// `sum / divisor`, with ties rounded to even.
#[inline(always)]
fn even_quotient(sum: i32, divisor: NonZeroU32) -> i32 {
    let (whole, rest) = (sum.unsigned_abs() / divisor, sum.unsigned_abs() % divisor);
    let size = (whole + u32::from(2 * rest + (whole & 1) > divisor.get())) as i32;
    if sum < 0 { size.wrapping_neg() } else { size }
}

#[inline(never)]
pub(crate) fn sum(
    source: &[i8],
    cells: &Strided2d,
    channels: usize,
    sums: &mut [i32; SUM_BLOCK],
) -> Result<(), Fault> {
    let done = pool::sums(source, cells, channels, sums).min(channels);
    let (source, sums) = rest(source, sums.get_mut(..channels).ok_or(Fault::Buffer)?, done);
    fold::<TAIL_LANES, _, _, _>(
        source,
        cells,
        0_i32,
        |sum, x| sum.wrapping_add(x.into()),
        |sum| sum,
        sums,
    )
}

/// The channels that a tuned loop has left.
fn rest<'s, 't, T>(source: &'s [i8], target: &'t mut [T], done: usize) -> (&'s [i8], &'t mut [T]) {
    (source.get(done..).unwrap_or_default(), target.get_mut(done..).unwrap_or_default())
}
