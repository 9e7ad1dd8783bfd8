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
    if !windows.fit(1, source.len(), target.len()) {
        return false;
    }
    let (source, target) = (source.as_ptr(), target.as_mut_ptr());
    let mut first = 0;
    while first < windows.channels {
        // SAFETY: All windows were found to fit, and these channels are among theirs.
        first += unsafe {
            match windows.channels - first {
                32.. => strip::<2>(source.add(first), windows, bounds, target.add(first), 16),
                left => strip::<1>(source.add(first), windows, bounds, target.add(first), left),
            }
        };
    }
    true
}

/// Makes the maxima of every window, in so many vectors of channels. A single one has at most `lanes`.
/// Gives the channels in whole vectors.
///
/// # Safety
///
/// There must be a window and a cell. Each cell and each window's target must have those channels.
#[inline(never)]
unsafe fn strip<const VECTORS: usize>(
    source: *const i8,
    windows: &Windows,
    bounds: OutputStage,
    target: *mut i8,
    lanes: usize,
) -> usize {
    const {
        assert!(offset_of!(Windows, channels) == offset_of!(Windows, step) + 4, "one load has both")
    };
    let Windows { cells, count, .. } = windows;
    // SAFETY: The caller vouches for the memory, and a single vector is predicated to its lanes.
    unsafe {
        helium!(
            include_str!("pool_maxima.s"),
            vectors = const VECTORS,
            rows = const offset_of!(Windows, cells.rows),
            step = const offset_of!(Windows, step),
            windows = in(reg) windows,
            cell = inout(reg) i32::from(bounds.min) => _,
            left = inout(reg) i32::from(bounds.max) => _,
            spare = inout(reg) lanes => _,
            count = inout(reg) *count => _,
            target = inout(reg) target => _,
            first = inout(reg) source => _,
            columns = in(reg) cells.columns,
            column_step = in(reg) cells.column_step,
            row_skip = in(reg) cells.row_skip(),
        );
    }
    16 * VECTORS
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

/// Divides the sums of so many `cells` by that number, with ties away from zero. Says whether it did.
#[inline(never)]
pub(crate) fn quotients(
    sums: &[i32; SUM_BLOCK],
    cells: usize,
    bounds: OutputStage,
    target: &mut [i8],
) -> bool {
    // Multiplying by the reciprocal, rounded up, is exact while the sum times the cells fits 32 bits.
    if !(2..=4096).contains(&cells) {
        return false;
    }
    // SAFETY: The loop is predicated, so it touches just as many channels as both slices have.
    unsafe {
        helium!(
            "vdup.32 q2, {reciprocal}",
            "vdup.32 q3, {min}",
            "vdup.32 q4, {max}",
            "wlstp.32 lr, {count}, 3f",
            "2: vldrw.u32 q0, [r1], #16",
            "vabs.s32 q1, q0",
            "vadd.i32 q1, q1, {half}",
            "vmulh.u32 q1, q1, q2",
            "vshr.s32 q0, q0, #31",
            "veor q1, q1, q0",
            "vsub.i32 q1, q1, q0",
            "vmax.s32 q1, q1, q3",
            "vmin.s32 q1, q1, q4",
            "vstrb.32 q1, [r0], #4",
            "letp lr, 2b",
            "3:",
            count = in(reg) target.len().min(SUM_BLOCK),
            reciprocal = in(reg) usize::MAX / cells + 1,
            half = in(reg) cells / 2,
            min = in(reg) i32::from(bounds.min),
            max = in(reg) i32::from(bounds.max),
            inout("r0") target.as_mut_ptr() => _,
            inout("r1") sums.as_ptr() => _,
        );
    }
    true
}
