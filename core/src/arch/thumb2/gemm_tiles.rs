//! Int8 GEMM on the tile packings. `gemm_tiles.s` accumulates and requantises in one loop.

use core::mem::offset_of;

use super::last;
use crate::arch::args::{GemmArgs, SHIFT, TRUNCATE};
use crate::arch::strided::Strided2d;
use crate::format::weights::{Size, TILE, TileScales};

/// The loop's spilled state. Pointers may be outside their slices until it adds to them.
#[repr(C)]
struct Frame {
    /// One word before where the patches would start if the loop were entered at its top.
    patches: *const i8,
    /// From one tile's last weights to the same place for the next tile's.
    hop: usize,
    /// How many steps of the unrolled loop its first turn skips.
    entry: usize,
    /// The last word of the patches.
    end: *const i8,
    /// Where the present tile's outputs go.
    output: *mut i8,
    /// Where the last tile's go.
    last: *mut i8,
    /// Where the last weights of tile -1 would be, so that `hop` leads to the first tile.
    filters: *const u8,

    // Only the loop for two pixels has the rest.
    /// From the first tile's outputs to the last one's.
    span: usize,
    step: usize,
    /// Pixels still to do.
    left: usize,
    /// Of the pixels that are done together.
    patch_bytes: usize,
}

/// Steps in the unrolled loop. With the DSP extension, these are as many as short loads can reach.
const fn unroll(pixels: usize) -> usize {
    if cfg!(dsp) { 8 * pixels } else { 4 * pixels }
}

/// Multiplies `PIXELS` patches at a time: two from a wide panel, or the only one, of bytes.
pub(crate) fn gemm<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    args: &GemmArgs<'_, i8>,
    output: &mut [i8],
) -> Option<()> {
    match (PIXELS, PAIRED) {
        #[cfg(not(dsp))]
        (2, false) => super::merged_tiles::gemm::<SCALING>(args, output)?,
        #[cfg(not(dsp))]
        (1, _) => {
            let done = super::twin_tiles::gemv::<PAIRED, SCALING>(args, output);
            let size = Size { channels: args.size.channels - done, ..args.size };
            if size.channels > 0 {
                let filters = args.filters.get(Size { channels: done, ..size }.tile_words()..)?;
                let rest = GemmArgs { filters, size, ..*args };
                saturated::<PIXELS, PAIRED, SCALING>(&rest, output.get_mut(done..)?)?;
            }
        }
        _ => saturated::<PIXELS, PAIRED, SCALING>(args, output)?,
    }
    if (args.quant.output.min, args.quant.output.max) != (i8::MIN, i8::MAX) {
        clamp(args, output)?;
    }
    Some(())
}

#[inline(never)]
fn clamp(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let pixels = Strided2d { rows: 1, columns: args.pixels, row_step: 0, column_step: args.step };
    super::clamp(output, &pixels, args.size.channels, args.quant.output).ok()
}

#[inline(always)]
fn saturated<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    args: &GemmArgs<'_, i8>,
    output: &mut [i8],
) -> Option<()> {
    let &GemmArgs { filters, size: Size { channels, depth }, patches, step, .. } = args;
    let pixels = if PIXELS == 1 { 1 } else { args.pixels };
    let fits = pixels == args.pixels
        && channels >= TILE
        && depth > 0
        && depth.is_multiple_of(4)
        && args.size.tile_words() <= filters.len()
        && pixels.div_ceil(PIXELS).checked_mul(PIXELS * PIXELS * depth)? <= patches.len()
        && last(pixels, step)?.checked_add(channels)? <= output.len();
    // SAFETY: the three slices have just been found long enough.
    fits.then(|| unsafe { run::<PIXELS, PAIRED, SCALING>(args, output.as_mut_ptr()) })
}

/// # Safety
///
/// There must be a pixel, a tile and whole quads. The patches and filters must hold them all, and
/// their outputs must be writable.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    args: &GemmArgs<'_, i8>,
    output: *mut i8,
) {
    let &GemmArgs { filters, size: Size { channels, depth }, patches, pixels, step, .. } = args;
    let (patch_bytes, span) = (PIXELS * PIXELS * depth, channels - TILE);
    // A step takes two inputs of two pixels, or four of one.
    let (steps, step_patch_bytes, step_weights) = (depth * PIXELS / 4, 4 * PIXELS, 16 / PIXELS);
    let entry = steps.wrapping_neg() % unroll(PIXELS);
    let (biases, scales) = (size_of::<[i32; TILE]>(), size_of::<TileScales>());
    let trailer = if SCALING == TRUNCATE { scales } else { biases + scales };
    let frame = Frame {
        patches: patches.as_ptr().wrapping_sub(4 + entry * step_patch_bytes),
        hop: (biases + scales).wrapping_sub(entry * step_weights),
        entry,
        end: patches.as_ptr().wrapping_add(patch_bytes - 4),
        output,
        last: output.wrapping_add(span),
        span,
        step,
        filters: filters.as_ptr().cast::<u8>().wrapping_sub(4 + trailer),
        left: pixels,
        patch_bytes,
    };
    // SAFETY: the caller vouches for every address. The stack, r6 and r7 are put back, and all other
    // registers are declared.
    unsafe {
        with_arithmetic!(
            "gemm_tiles.s",
            pixels = const PIXELS,
            paired = const PAIRED as u32,
            rectified = const (SCALING == TRUNCATE) as u32,
            shifted = const (SCALING == SHIFT) as u32,
            unroll = const unroll(PIXELS),
            scales_bytes = const size_of::<TileScales>(),
            frame_bytes = const if PIXELS == 2 { size_of::<Frame>() } else { offset_of!(Frame, filters) },
            patches = const offset_of!(Frame, patches),
            hop = const offset_of!(Frame, hop),
            entry = const offset_of!(Frame, entry),
            end = const offset_of!(Frame, end),
            output = const offset_of!(Frame, output),
            last = const offset_of!(Frame, last),
            span = const offset_of!(Frame, span),
            step = const offset_of!(Frame, step),
            filters = const offset_of!(Frame, filters),
            left = const offset_of!(Frame, left),
            patch_bytes = const offset_of!(Frame, patch_bytes),
            inout("r0") frame.patches => _,
            inout("r1") frame.hop => _,
            inout("r2") frame.entry => _,
            inout("r3") frame.end => _,
            inout("r4") frame.output => _,
            inout("r5") frame.last => _,
            inout("r8") frame.filters => _,
            inout("r9") frame.span => _,
            inout("r10") frame.step => _,
            inout("r11") frame.left => _,
            inout("r12") frame.patch_bytes => _,
            out("lr") _,
        );
    }
}
