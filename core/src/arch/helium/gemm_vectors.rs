//! Int8 GEMM on the vectors packing. `gemm_vectors.s` accumulates and requantises in one loop.

use core::mem::offset_of;

use crate::arch::args::GemmArgs;
use crate::format::requantise::Multiplier;
use crate::format::weights::{Size, VECTOR_LANES};

/// The steps in the unrolled loop.
const UNROLL: usize = 8;

/// What the loop starts from, in the order of r1 to r11. It keeps the first eight on the stack.
#[repr(C)]
struct Frame {
    /// 1, or -1 to round to even.
    unit: i32,
    zero_point: i32,
    step: usize,
    depth: usize,
    /// Of the last pair's patches.
    end: *const i8,
    patches: *const i8,
    output: *mut i8,
    channels: usize,
    filters: *const u32,
    min: i32,
    max: i32,
}

/// Multiplies the patches two at a time, and then the odd one.
pub(crate) fn gemm<const EVEN: bool>(args: &GemmArgs<'_, i8>, output: &mut [i8]) -> Option<()> {
    let &GemmArgs { filters, size: Size { channels, depth }, patches, pixels, step, quant } = args;
    let last_output = pixels.checked_sub(1)?.checked_mul(step)?;
    let fits = channels > 0
        && depth > 0
        && depth.is_multiple_of(VECTOR_LANES)
        && args.size.vector_words() <= filters.len()
        && pixels.checked_mul(depth)? <= patches.len()
        && last_output.checked_add(channels)? <= output.len();
    if !fits {
        return None;
    }
    let mut frame = Frame {
        unit: if EVEN { -1 } else { 1 },
        zero_point: quant.output.zero_point.into(),
        step,
        depth,
        end: patches.as_ptr().wrapping_add((pixels & !1) * depth),
        patches: patches.as_ptr(),
        output: output.as_mut_ptr(),
        channels,
        filters: filters.as_ptr(),
        min: quant.output.min.into(),
        max: quant.output.max.into(),
    };
    if pixels > 1 {
        // SAFETY: The frame describes the three slices, which were found long enough above.
        unsafe { run::<2, EVEN>(&frame) };
    }
    if pixels % 2 == 1 {
        (frame.patches, frame.output) = (frame.end, frame.output.wrapping_add(last_output));
        // SAFETY: The same, for the last pixel.
        unsafe { run::<1, EVEN>(&frame) };
    }
    Some(())
}

/// # Safety
///
/// The frame must be as its fields say, for at least one channel, one step and `PIXELS` pixels. The
/// patches and filters must be readable, and the outputs writable.
#[inline(never)]
unsafe fn run<const PIXELS: usize, const EVEN: bool>(frame: &Frame) {
    // SAFETY: The caller vouches for every address. The stack and r4 to r11 are put back.
    unsafe {
        helium!(
            include_str!("round_even.s"),
            include_str!("gemm_vectors.s"),
            pixels = const PIXELS,
            even = const EVEN as u8,
            bits = const Multiplier::EVEN_BITS,
            unroll = const UNROLL,
            step = const offset_of!(Frame, step),
            depth = const offset_of!(Frame, depth),
            output = const offset_of!(Frame, output),
            channels = const offset_of!(Frame, channels),
            inout("r0") frame => _,
            inout("r12") (frame.depth / VECTOR_LANES).wrapping_neg() % UNROLL => _,
            out("r1") _, out("r2") _, out("r3") _,
        );
    }
}
