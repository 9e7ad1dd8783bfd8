//! Int8 pooling for the M0 and the M3, which have no instructions on several bytes at once.

#![expect(unsafe_code, reason = "a tuned loop")]

use super::args::Windows;
#[cfg(thumb1)]
pub(crate) use super::portable::pool::sums;
pub(crate) use super::portable::pool::{TAIL_LANES, averages};
#[cfg(thumb2)]
pub(crate) use super::thumb2::pool_sums::sums;
use crate::format::requantise::OutputStage;

/// Says whether it did them, which takes four channels or more.
#[inline(never)] // The loop needs every register.
pub(crate) fn maxima(
    source: &[i8],
    windows: &Windows,
    bounds: OutputStage,
    target: &mut [i8],
) -> bool {
    if !windows.fit(4, source.len(), target.len()) {
        return false;
    }
    for pixel in 0..windows.count {
        // SAFETY: every cell has its channels in `source`, and its pixel in `target`, and there is a
        // cell. The stack, r6 and r7 are put back.
        unsafe {
            core::arch::asm!(
                include_str!("scalar_pool.s"),
                thumb2 = const cfg!(thumb2) as u32,
                inout("r0") source.as_ptr().add(pixel * windows.step) => _,
                inout("r1") target.as_mut_ptr().add(pixel * windows.channels) => _,
                inout("r2") i32::from(bounds.min) << 24 => _,
                inout("r3") i32::from(bounds.max) => _,
                inout("r4") &raw const windows.cells => _,
                inout("r5") windows.channels => _,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            );
        }
    }
    true
}
