//! What the M0 and the M3 share: GEMM on a merged panel, where one multiplication serves two pixels.
//!
//! Two patches `a` and `b` take the word `a + 65536 b` for each input, and each quad goes in the
//! order 0, 2, 1, 3. The sum of two such words' products with weights still has both pixels' parts
//! apart, once [`LIFT`] has made them positive. A loop adds that sum to a *total*, and its upper
//! half to `b`'s sum. Then `a`'s sum is the total less 65,536 times `b`'s.

use super::args::{GemmArgs, Im2colBlock};
use super::bounds::last;
use crate::arithmetic;
use crate::format::weights::{Quad, Size, TILE, TileScales};

/// In each half, minus the least that two products of bytes can add up to.
pub(super) const LIFT: u32 = 2 * 127 * 128 * 0x0001_0001;

const BIASES: usize = size_of::<[i32; TILE]>();

/// A loop's spilled state. Distances are in bytes, and wrap.
///
/// A loop takes half a tile at a time. Its pointer to the weights is a word further on for the
/// second half, and it is entered in the middle to suit the depth.
#[repr(C)]
pub(super) struct Frame {
    // The M3 starts each half by loading these eight words at once.
    pub(super) patches: *const i8,
    /// From the end of a tile's second half to the next one's first.
    pub(super) to_first: usize,
    /// From the end of the first half to the second.
    pub(super) to_second: usize,
    /// How many quads of the unrolled loop its first turn skips.
    pub(super) entry: usize,
    /// What each channel's total and sum start from, so that the lifts cancel.
    pub(super) starts: [[u32; 2]; 2],

    pub(super) end: *const i8,
    /// Where the present tile's outputs go.
    pub(super) output: *mut i8,
    pub(super) step: usize,
    /// Where the last tile's go.
    pub(super) last: *mut i8,
    /// From the first tile's outputs to the last one's.
    pub(super) span: usize,
    /// Where the second half of tile -1 would end.
    pub(super) filters: *const u8,
    /// Pixels still to do.
    pub(super) left: usize,
    /// Of the pixels that are done together.
    pub(super) patch_bytes: usize,
}

const _: () = assert!(size_of::<Frame>() == 16 * 4, "the loops copy it in whole pieces");

impl Frame {
    /// For a loop of `UNROLL` quads, on a merged panel if `PIXELS` is 2, or else on bytes. `None` if
    /// there is no pixel, tile or quad, or if a slice is too short.
    #[inline(never)] // One copy serves every kind of tile.
    pub(super) fn new<const PIXELS: usize, const UNROLL: usize>(
        args: &GemmArgs<'_, i8>,
        output: &mut [i8],
        rectified: bool,
    ) -> Option<Self> {
        let &GemmArgs { filters, size: Size { channels, depth }, patches, pixels, step, .. } = args;
        let (patch_bytes, span) = (PIXELS * PIXELS * depth, channels.checked_sub(TILE)?);
        let fits = depth > 0
            && depth.is_multiple_of(4)
            && (PIXELS == 1 || patches.as_ptr().cast::<u32>().is_aligned())
            && args.size.tile_words() <= filters.len()
            && arithmetic::checked_product(pixels.div_ceil(PIXELS), patch_bytes)? <= patches.len()
            && last(pixels, step)?.checked_add(channels)? <= output.len();
        if !fits {
            return None;
        }
        let entry = (depth / 4).next_multiple_of(UNROLL) - depth / 4;
        let (skipped, between) = (entry * size_of::<Quad>(), BIASES + size_of::<TileScales>() - 4);
        let first_weights = if rectified { BIASES } else { 0 };
        let lifts = (depth as u32 / 2).wrapping_neg();
        Some(Self {
            patches: patches.as_ptr(),
            to_first: between.wrapping_sub(skipped),
            to_second: 4_usize.wrapping_sub(TILE * depth + skipped),
            entry,
            starts: [[lifts.wrapping_mul(LIFT), lifts.wrapping_mul(LIFT >> 16)]; 2],
            end: patches.as_ptr().wrapping_add(patch_bytes),
            output: core::ptr::null_mut(),
            step,
            last: output.as_mut_ptr().wrapping_add(span),
            span,
            filters: filters
                .as_ptr()
                .cast::<u8>()
                .wrapping_add(first_weights)
                .wrapping_sub(between),
            left: pixels,
            patch_bytes,
        })
    }
}

impl Im2colBlock {
    /// Whether it is whole quads of `source`, and has its words in an aligned merged panel.
    #[inline(always)]
    pub(super) fn fits_merged(&self, source: &[i8], panel: &[i8]) -> bool {
        // An element takes two bytes, and a patch has room only together with its partner.
        let room = panel.len() / 2;
        self.fits(source.len(), room)
            && (self.patch + self.pixels).next_multiple_of(2) * self.depth <= room
            && self.length.is_multiple_of(4)
            && panel.as_ptr().cast::<u32>().is_aligned()
    }
}
