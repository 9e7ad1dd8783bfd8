//! Int8 GEMM on the tile packings. `gemm_tiles.s` accumulates and requantises in one loop.

use core::mem::offset_of;

use crate::arch::args::{GemmArgs, ROUND, SHIFT, TRUNCATE};
use crate::arch::merged::{Frame, LIFT};
use crate::format::requantise::OutputStage;
use crate::format::weights::{TILE, TileScales};

/// Multiplies `PIXELS` patches at a time: two from a merged panel, or one of bytes.
pub(crate) fn gemm<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    args: &GemmArgs<'_, i8>,
    output: &mut [i8],
) -> Option<()> {
    let frame = &Frame::new::<PIXELS, PIXELS>(args, output, SCALING == TRUNCATE);
    let before_scales = TILE * (4 + if SCALING == TRUNCATE { args.size.depth } else { 0 });
    // SAFETY: a frame describes slices that were found long enough, and a rectified tile's biases
    // are before its weights.
    unsafe { run::<PIXELS, PAIRED, SCALING>(frame.as_ref()?, args.quant.output, before_scales) };
    Some(())
}

/// # Safety
///
/// The frame's slices must still be borrowed. Each tile's biases must start `before_scales` bytes
/// before its scales.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    frame: &Frame,
    OutputStage { min, max, .. }: OutputStage,
    before_scales: usize,
) {
    // SAFETY: the caller vouches for every address. The stack, r6 and r7 are put back, and all other
    // registers are declared.
    unsafe {
        with_requantisation!(
            "gemm_tiles.s",
            pixels = const PIXELS,
            paired = const PAIRED as u32,
            rectified = const (SCALING == TRUNCATE) as u32,
            rounded = const (SCALING == ROUND) as u32,
            shifted = const (SCALING == SHIFT) as u32,
            shifts = const offset_of!(TileScales, shifts),
            scales_bytes = const size_of::<TileScales>(),
            frame_bytes = const size_of::<Frame>(),
            patches = const offset_of!(Frame, patches),
            to_first = const offset_of!(Frame, to_first),
            to_second = const offset_of!(Frame, to_second),
            entry = const offset_of!(Frame, entry),
            starts = const offset_of!(Frame, starts),
            end = const offset_of!(Frame, end),
            output = const offset_of!(Frame, output),
            step = const offset_of!(Frame, step),
            last = const offset_of!(Frame, last),
            span = const offset_of!(Frame, span),
            filters = const offset_of!(Frame, filters),
            left = const offset_of!(Frame, left),
            patch_bytes = const offset_of!(Frame, patch_bytes),
            inout("r0") frame => _,
            inout("r1") i32::from(min) => _,
            inout("r2") i32::from(max) => _,
            inout("r3") before_scales => _,
            inout("r4") LIFT => _,
            out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
            out("lr") _,
        );
    }
}
