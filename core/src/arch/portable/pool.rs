//! Int8 pooling. Each function says what it did: here nothing, so the kernel's own loop does all.

use crate::arch::args::{SUM_BLOCK, Windows};
use crate::arch::strided::Strided2d;
use crate::format::requantise::OutputStage;

/// The channels that the kernel's own loop should take at a time, of those that these leave.
pub(crate) const TAIL_LANES: usize = 4;

pub(crate) fn maxima(_: &[i8], _: &Windows, _: OutputStage, _: &mut [i8]) -> bool {
    false
}

pub(crate) fn sums(_: &[i8], _: &Strided2d, _: usize, _: &mut [i32; SUM_BLOCK]) -> usize {
    0
}

#[inline(always)]
pub(crate) fn averages(_: &[i8], _: &Windows, _: OutputStage, _: &mut [i8]) -> bool {
    false
}
