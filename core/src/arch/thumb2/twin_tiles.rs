//! An inner product's tiles two at a time, for cores without the DSP extension. Those load each
//! input by itself, so sharing it between eight channels pays.

use crate::arch::args::{GemmArgs, TRUNCATE};
use crate::format::weights::{Size, TILE, TileScales};

/// Multiplies the first patch by as many tiles as leave none, or at least four channels. Gives how
/// many channels that is. Saturates its outputs, and leaves any narrower bounds to the caller.
pub(super) fn gemv<const PAIRED: bool, const SCALING: u8>(
    &GemmArgs { filters, size: Size { channels, depth }, patches, .. }: &GemmArgs<'_, i8>,
    output: &mut [i8],
) -> usize {
    let whole =
        if channels.is_multiple_of(TILE) { channels } else { channels.saturating_sub(TILE) };
    let channels = whole - whole % (2 * TILE);
    let fits = channels > 0
        && depth > 0
        && depth.is_multiple_of(4)
        && Size { channels, depth }.tile_words() <= filters.len()
        && depth <= patches.len()
        && channels <= output.len();
    if !fits {
        return 0;
    }
    // SAFETY: the three slices were found long enough above.
    unsafe { run::<PAIRED, SCALING>(patches.as_ptr(), filters, depth, output, channels) };
    channels
}

/// # Safety
///
/// As [`gemv`] checks.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const PAIRED: bool, const SCALING: u8>(
    patch: *const i8,
    filters: &[u32],
    depth: usize,
    output: &mut [i8],
    channels: usize,
) {
    // SAFETY: the caller vouches for every address. The stack, r6 and r7 are put back, and all other
    // registers are declared.
    unsafe {
        with_arithmetic!(
            "twin_tiles.s",
            paired = const PAIRED as u32,
            rectified = const (SCALING == TRUNCATE) as u32,
            scales_bytes = const size_of::<TileScales>(),
            inout("r0") patch => _,
            inout("r1") filters.as_ptr() => _,
            inout("r2") depth => _,
            inout("r3") output.as_mut_ptr() => _,
            inout("r4") channels => _,
            out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
            out("lr") _,
        );
    }
}
