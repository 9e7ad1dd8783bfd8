//! Int16 max pooling. It gives how many channels it did: here none, so the kernel's own loop does
//! them all.

use crate::arch::strided::Strided2d;
use crate::format::int16::OutputStage;

pub(crate) fn maxima(_: &[i16], _: &Strided2d, _: OutputStage, _: &mut [i16]) -> usize {
    0
}
