//! Int8 pooling for the M0 and the M3, which have no instructions on several bytes at once.

#![expect(unsafe_code, reason = "a tuned loop")]

pub(crate) use super::portable::pool::{TAIL_LANES, sums};
use super::strided::Strided2d;
use crate::format::requantise::OutputStage;

/// Does all channels, or none if they are fewer than four. Gives how many it did.
#[inline(never)] // The loop needs every register.
pub(crate) fn maxima(
    source: &[i8],
    cells: &Strided2d,
    bounds: OutputStage,
    target: &mut [i8],
) -> usize {
    let channels = target.len();
    if channels < 4 || cells.room(source.len()) < channels {
        return 0;
    }
    // SAFETY: every cell has `channels` bytes of `source` from it on, and there is a cell. The stack,
    // r6 and r7 are put back.
    unsafe {
        core::arch::asm!(
            include_str!("scalar_pool.s"),
            thumb2 = const cfg!(thumb2) as u32,
            inout("r0") source.as_ptr() => _,
            inout("r1") target.as_mut_ptr() => _,
            inout("r2") i32::from(bounds.min) << 24 => _,
            inout("r3") i32::from(bounds.max) => _,
            inout("r4") cells => _,
            inout("r5") channels => _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
        );
    }
    channels
}
