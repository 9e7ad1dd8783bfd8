//! Int8 pooling with Helium.

use core::mem::offset_of;

use crate::arch::args::{SUM_BLOCK, Windows};
use crate::arch::strided::Strided2d;
use crate::format::requantise::OutputStage;

/// The channels that the kernel's own loop should take at a time, of those that these leave.
pub(crate) const TAIL_LANES: usize = 4;

/// Says whether it did them, which takes a cell.
pub(crate) fn maxima(
    source: &[i8],
    windows: &Windows,
    bounds: OutputStage,
    target: &mut [i8],
) -> bool {
    pool::<false>(source, windows, 0, bounds, target)
}

/// Divides each window's sum by its cells, with ties away from zero. Says whether it did.
pub(crate) fn averages(
    source: &[i8],
    windows: &Windows,
    bounds: OutputStage,
    target: &mut [i8],
) -> bool {
    // The reciprocal is a little too large, which decides the ties. With more cells, that would move
    // other sums too.
    let cells @ 2..64 = windows.cells.count() else { return false };
    let shift = (cells - 1).ilog2() + 1;
    let reciprocal = (1 << (14 + shift)) / cells as u32 + 1;
    pool::<true>(source, windows, shift.wrapping_neg() << 16 | reciprocal, bounds, target)
}

#[inline(always)]
fn pool<const AVERAGES: bool>(
    source: &[i8],
    windows: &Windows,
    divider: u32,
    bounds: OutputStage,
    target: &mut [i8],
) -> bool {
    if !windows.fit(1, source.len(), target.len()) {
        return false;
    }
    let (lanes, mut first) = (if AVERAGES { 8 } else { 16 }, 0);
    while first < windows.channels {
        let (source, target) =
            (source.as_ptr().wrapping_add(first), target.as_mut_ptr().wrapping_add(first));
        let left = windows.channels - first;
        // SAFETY: All windows were found to fit, and a strip takes no more channels than are left.
        unsafe {
            if left >= 2 * lanes {
                strip::<AVERAGES, 2>(source, target, windows, left, divider, bounds);
                first += lanes;
            } else {
                strip::<AVERAGES, 1>(source, target, windows, left, divider, bounds);
            }
        }
        first += lanes;
    }
    true
}

/// Pools every window in so many vectors of channels. A single one has at most `channels`. The low half
/// of `divider` is a reciprocal, and its high half the shift that follows.
///
/// # Safety
///
/// There must be a window and a cell. Each cell and each window's target must have those channels.
#[inline(never)]
unsafe fn strip<const AVERAGES: bool, const VECTORS: usize>(
    source: *const i8,
    target: *mut i8,
    windows: &Windows,
    channels: usize,
    divider: u32,
    bounds: OutputStage,
) {
    const {
        assert!(offset_of!(Windows, channels) == offset_of!(Windows, step) + 4, "one load has both")
    };
    let Windows { cells, count, .. } = windows;
    // SAFETY: The caller vouches for the memory, and a single vector is predicated to its lanes.
    unsafe {
        helium!(
            include_str!("pool_windows.s"),
            averages = const AVERAGES as u8,
            vectors = const VECTORS,
            rows = const offset_of!(Windows, cells.rows),
            step = const offset_of!(Windows, step),
            windows = in(reg) windows,
            left = inout(reg) i32::from(bounds.max) => _,
            spare = inout(reg) channels => _,
            divider = in(reg) divider,
            count = inout(reg) *count => _,
            first = inout(reg) source => _,
            columns = in(reg) cells.columns,
            column_step = in(reg) cells.column_step,
            row_skip = in(reg) cells.row_skip(),
            inout("r0") i32::from(bounds.min) => _,
            inout("r1") target => _,
        );
    }
}

/// Does a whole block of channels if `source` has them, or none. Gives how many it did.
#[inline(never)]
pub(crate) fn sums(
    source: &[i8],
    cells: &Strided2d,
    _: usize,
    sums: &mut [i32; SUM_BLOCK],
) -> usize {
    if cells.room(source.len()) < SUM_BLOCK {
        return 0;
    }
    // SAFETY: There is a cell, and each has a block of `source` from it on.
    unsafe {
        helium!(
            ".irp q, 0, 1, 2, 3",
            r"vmov.i32 q\q, #0",
            ".endr",
            "2:",
            "dls lr, {columns}",
            "3:",
            ".irp q, 0, 1, 2, 3",
            r"vldrb.s32 q4, [r0, #4 * \q]",
            r"vadd.i32 q\q, q\q, q4",
            ".endr",
            "add r0, {column_step}",
            "le lr, 3b",
            "add r0, {row_skip}",
            "subs {rows}, #1",
            "bne 2b",
            ".irp q, 0, 1, 2, 3",
            r"vstrw.32 q\q, [{sums}, #16 * \q]",
            ".endr",
            rows = inout(reg) cells.rows => _,
            columns = in(reg) cells.columns,
            column_step = in(reg) cells.column_step,
            row_skip = in(reg) cells.row_skip(),
            sums = in(reg) sums.as_mut_ptr(),
            inout("r0") source.as_ptr() => _,
        );
    }
    SUM_BLOCK
}
