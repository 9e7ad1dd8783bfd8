//! Unpaired tiles times a [merged](crate::arch::merged) panel, for cores without the DSP extension.

use core::arch::asm;
use core::mem::offset_of;

use crate::arch::args::{GemmArgs, Im2colBlock, SHIFT};
use crate::arch::merged::{Frame, LIFT};
use crate::format::weights::TileScales;

/// The quads in the unrolled loop, which with the rest fills a cache of 1 KiB.
const UNROLL: usize = 6;

/// Saturates its outputs, and leaves any narrower bounds to the caller.
pub(super) fn gemm<const SCALING: u8>(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let frame = &Frame::new::<2, UNROLL>(args, output, false);
    // SAFETY: a frame describes slices that were found long enough.
    unsafe { run::<SCALING>(frame.as_ref()?) };
    Some(())
}

/// # Safety
///
/// The frame's slices must still be borrowed.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const SCALING: u8>(frame: &Frame) {
    // SAFETY: the caller vouches for every address. The stack, r6 and r7 are put back, and all other
    // registers are declared.
    unsafe {
        with_arithmetic!(
            "merged_tiles.s",
            shifted = const (SCALING == SHIFT) as u32,
            unroll = const UNROLL,
            shifts = const offset_of!(TileScales, shifts),
            frame_bytes = const size_of::<Frame>(),
            patches = const offset_of!(Frame, patches),
            entry = const offset_of!(Frame, entry),
            end = const offset_of!(Frame, end),
            output = const offset_of!(Frame, output),
            step = const offset_of!(Frame, step),
            last = const offset_of!(Frame, last),
            span = const offset_of!(Frame, span),
            filters = const offset_of!(Frame, filters),
            left = const offset_of!(Frame, left),
            patch_bytes = const offset_of!(Frame, patch_bytes),
            inout("r0") frame => _,
            inout("r12") LIFT => _,
            out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _, out("r8") _,
            out("r9") _, out("r10") _, out("r11") _, out("lr") _,
        );
    }
}

/// Places a block whose runs are whole quads in a merged panel.
pub(crate) fn widen(block: &Im2colBlock, source: &[i8], panel: &mut [i8]) -> Option<()> {
    if !block.fits_merged(source, panel) {
        return None;
    }
    let pair_bytes = 4 * block.depth;
    let mut to = panel.as_mut_ptr().wrapping_add(block.patch / 2 * pair_bytes + 4 * block.offset);
    let (mut from, mut left) = (source.as_ptr(), block.pixels);
    if block.patch % 2 == 1 {
        // SAFETY: the pixel's runs are in the source, and its pair's words in the panel.
        unsafe { merge::<true, false>(block, to, from, to) };
        (from, to, left) =
            (from.wrapping_add(block.pixel_step), to.wrapping_add(pair_bytes), left - 1);
    }
    for _ in 0..left / 2 {
        let second = from.wrapping_add(block.pixel_step);
        // SAFETY: as above, for both pixels.
        unsafe { merge::<false, false>(block, from, second, to) };
        (from, to) = (second.wrapping_add(block.pixel_step), to.wrapping_add(pair_bytes));
    }
    if left % 2 == 1 {
        // SAFETY: as above.
        unsafe { merge::<false, true>(block, from, from, to) };
    }
    Some(())
}

/// Merges the runs of two pixels. If `PLACED`, the first is in the panel already, at `to`. If `ALONE`,
/// the second comes in a later block.
///
/// # Safety
///
/// Each pointer must have all of the block's runs for one pixel, and `to` must be aligned.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn merge<const PLACED: bool, const ALONE: bool>(
    block: &Im2colBlock,
    first: *const i8,
    second: *const i8,
    to: *mut i8,
) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        asm!(
            include_str!("merged_panel.s"),
            placed = const PLACED as u32,
            alone = const ALONE as u32,
            first = inout(reg) first => _,
            second = inout(reg) second => _,
            to = inout(reg) to => _,
            rows = inout(reg) block.rows => _,
            length = in(reg) block.length,
            from_gap = in(reg) block.row_step.wrapping_sub(block.length),
            to_gap = in(reg) block.pitch.wrapping_sub(block.length).wrapping_mul(4),
            count = out(reg) _,
            spare = out(reg) _,
            out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            options(nostack),
        );
    }
}
