//! Int16 GEMM on the pairs packing, with the DSP extension or Helium. The two share all of
//! `gemm_pairs.s` but its innermost loop.

use core::mem::offset_of;

use super::last;
use crate::arch::args::{GemmArgs, PAIR_PIXELS};
use crate::format::int16::{FusedScaling, WeightPair};

/// Steps of four inputs in the unrolled loop.
const UNROLL: usize = 4;

/// The loop's spilled state.
#[repr(C)]
struct Frame {
    patches: *const i16,
    /// Of the first patch.
    end: *const i16,
    /// Where the first pixel's next outputs go.
    output: *mut u8,
    /// Channels still to do.
    left: usize,
    /// The bytes from one pixel's outputs to the next one's.
    step: usize,
    /// The activation's bounds, each in both halves of a word.
    bounds: [[i16; 2]; 2],
    /// How many steps of the unrolled loop its first turn skips.
    entry: usize,
}

impl Frame {
    #[inline(always)]
    fn new(patches: *const i16, depth: usize, output: *mut u8) -> Self {
        let (end, entry) = (patches.wrapping_add(depth), (depth / 4).wrapping_neg() % UNROLL);
        Self { patches, end, output, left: 0, step: 0, bounds: [[0; 2]; 2], entry }
    }
}

/// As the portable `gemm`. It takes up to `PIXELS` patches at a time: 1, or `PAIR_PIXELS`.
pub(crate) fn gemm<const PIXELS: usize>(
    args: &GemmArgs<'_, i16>,
    output: &mut [i16],
) -> Option<()> {
    let &GemmArgs { filters, size, patches, pixels, step, quant } = args;
    let (channels, depth) = (size.channels, size.depth);
    let fits = channels > 0
        && depth > 0
        && depth.is_multiple_of(4)
        && size.pair_words::<FusedScaling>() <= filters.len()
        && pixels.checked_mul(depth)? <= patches.len()
        && last(pixels, step)?.checked_add(channels)? <= output.len();
    if !fits {
        return None;
    }
    let (filters, bounds) =
        (filters.as_ptr().cast(), [[quant.output.min; 2], [quant.output.max; 2]]);
    let mut pixel = 0;
    while pixel < pixels {
        let patches = patches.as_ptr().wrapping_add(pixel * depth);
        let frame =
            Frame::new(patches, depth, output.as_mut_ptr().wrapping_add(pixel * step).cast());
        let frame = Frame { left: channels, step: step.wrapping_mul(2), bounds, ..frame };
        // SAFETY: The frame describes these pixels' parts of the slices, which were found long
        // enough above.
        unsafe {
            match (pixels - pixel).min(PIXELS) {
                1 => run::<1, true>(&frame, filters, depth),
                2 => run::<2, true>(&frame, filters, depth),
                _ => run::<PAIR_PIXELS, true>(&frame, filters, depth),
            }
        }
        pixel += PIXELS;
    }
    Some(())
}

/// As the portable `sums`.
#[inline]
pub(crate) fn sums<const PIXELS: usize>(
    weights: &[WeightPair],
    patches: &[i16],
    stride: usize,
) -> Option<[[i32; 2]; PIXELS]> {
    let depth = weights.len();
    if depth == 0 || !depth.is_multiple_of(4) {
        return None;
    }
    patches.get(last(PIXELS, stride)?..)?.get(..depth)?;
    let mut sums = [[0; 2]; PIXELS];
    let frame = Frame::new(patches.as_ptr(), depth, sums.as_mut_ptr().cast());
    // SAFETY: Each patch is as long as the weights, and the output holds two sums for each.
    unsafe { run::<PIXELS, false>(&frame, weights.as_ptr(), stride) };
    Some(sums)
}

/// If `SCALED`, it requantises every channel. If not, it stores the sums of the first pair.
///
/// # Safety
///
/// The frame must be as its fields say, for at least one channel and one quad. `PIXELS` patches
/// that are `stride` apart and the filters must be readable, and the outputs writable.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const PIXELS: usize, const SCALED: bool>(
    frame: &Frame,
    filters: *const WeightPair,
    stride: usize,
) {
    const { assert!(1 <= PIXELS && PIXELS <= PAIR_PIXELS) };
    macro_rules! with_loop {
        ($file:literal $(, $vector:tt)*) => {
            core::arch::asm!(
                include_str!($file),
                include_str!("gemm_pairs.s"),
                pixels = const PIXELS,
                scaled = const SCALED as u8,
                unroll = const UNROLL,
                end = const offset_of!(Frame, end),
                output = const offset_of!(Frame, output),
                bounds = const offset_of!(Frame, bounds),
                entry = const offset_of!(Frame, entry),
                frame_bytes = const size_of::<Frame>(),
                inout("r0") frame => _,
                inout("r1") filters => _,
                in("r3") stride.wrapping_mul(2),
                out("r2") _, out("r12") _, out("lr") _,
                $(out($vector) _,)*
            )
        };
    }
    // SAFETY: The caller vouches for every address. The stack and r4 to r11 are put back.
    unsafe {
        cfg_select! {
            helium => { with_loop!("../helium/multiply_pair.s", "q0", "q1", "q2") }
            _ => { with_loop!("multiply_pair.s") }
        }
    }
}
