//! Pooling in int16, which works on the stored integers.

use super::{Poolable, fold};
use crate::arch::pool_int16;
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::int16::OutputStage;

impl Poolable for i16 {
    type Bounds = OutputStage;

    fn maxima(
        source: &[i16],
        cells: &Strided2d,
        bounds: OutputStage,
        target: &mut [i16],
    ) -> Result<(), Fault> {
        let done = pool_int16::maxima(source, cells, bounds, target);
        let source = source.get(done..).unwrap_or_default();
        let target = target.get_mut(done..).unwrap_or_default();
        let (min, max) = (i32::from(bounds.min), i32::from(bounds.max));
        let greater = |best: i32, x: i16| best.max(x.into());
        fold::<4, _, _, _>(source, cells, min, greater, |best| best.min(max) as i16, target)
    }

    /// The host keeps windows below 2^16 cells, so the sums fit.
    fn averages<const EVEN: bool>(
        source: &[i16],
        cells: &Strided2d,
        divisor: usize,
        bounds: OutputStage,
        target: &mut [i16],
    ) -> Result<(), Fault> {
        // Padding is a real zero, and so is the average of nothing.
        let divisor = divisor.clamp(1, i32::MAX as usize) as u32;
        let padding = divisor.wrapping_sub(cells.count() as u32) as i32;
        let padding = padding.wrapping_mul(bounds.zero_point.into());
        let add = |sum: i32, x: i16| sum.wrapping_add(x.into());
        fold::<4, _, _, _>(source, cells, padding, add, |sum| average(sum, divisor, bounds), target)
    }
}

/// `sum / divisor`, with ties rounded away from zero.
#[inline(always)]
pub(crate) fn average(sum: i32, divisor: u32, bounds: OutputStage) -> i16 {
    let size = (sum.unsigned_abs().wrapping_add(divisor / 2) / divisor.max(1)) as i32;
    bounds.clamp(if sum < 0 { size.wrapping_neg() } else { size })
}
