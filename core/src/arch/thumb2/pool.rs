//! Int8 pooling with the DSP extension.

use core::arch::asm;
use core::mem::offset_of;

#[cfg(not(helium))]
pub(crate) use super::pool_sums::sums;
use crate::arch::args::Windows;
#[cfg(not(helium))]
pub(crate) use crate::arch::portable::pool::averages;
use crate::format::requantise::OutputStage;

/// The channels that the kernel's own loop should take at a time, of those that these leave.
pub(crate) const TAIL_LANES: usize = 1;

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
    let four = |bound: i8| u32::from(bound as u8) * 0x0101_0101;
    // SAFETY: Every cell has its channels in `source`, and its pixel in `target`, and there is a
    // cell. The stack, r6 and r7 are put back.
    unsafe {
        asm!(
            include_str!("pool_maxima.s"),
            count = const offset_of!(Windows, count),
            inout("r0") source.as_ptr() => _,
            inout("r1") target.as_mut_ptr() => _,
            inout("r2") four(bounds.min) => _,
            inout("r3") four(bounds.max) => _,
            inout("r12") windows => _,
            out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("lr") _,
        );
    }
    true
}
