//! Pooling in uint8, whose averages round ties up, where int8's round them away from zero.

use super::{Poolable, fold};
use crate::arch::strided::Strided2d;
use crate::format::Fault;

impl Poolable for u8 {
    /// The least and the greatest output.
    type Bounds = (u8, u8);

    fn maxima(
        source: &[u8],
        cells: &Strided2d,
        (min, max): (u8, u8),
        target: &mut [u8],
    ) -> Result<(), Fault> {
        fold::<1, _, _, _>(source, cells, min, u8::max, |best| best.min(max), target)
    }

    fn averages<const EVEN: bool>(
        source: &[u8],
        cells: &Strided2d,
        divisor: usize,
        (min, max): (u8, u8),
        target: &mut [u8],
    ) -> Result<(), Fault> {
        let divisor = (divisor as u32).max(1);
        let add = |sum: u32, x: u8| sum.wrapping_add(x.into());
        let average = |sum| ((sum / divisor) as u8).max(min).min(max);
        fold::<4, _, _, _>(source, cells, divisor / 2, add, average, target)
    }
}
