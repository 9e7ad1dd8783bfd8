//! The arguments of the inner loops, which are the same on every core.

use super::strided::Strided2d;
use crate::format::depthwise::LaneHead;
use crate::format::elementwise::WeightedSum;
use crate::format::requantise::{Multiplier, Number, OutputStage};
use crate::format::weights::Size;

/// One GEMM: a panel of im2col patches times a packed matrix of filters.
pub(crate) struct GemmArgs<'a, T: Number> {
    /// Starts with the packed matrix.
    pub(crate) filters: &'a [u32],
    pub(crate) size: Size,
    pub(crate) quant: T::Quant,
    /// Starts with the panel. A patch's padding may hold anything.
    pub(crate) patches: &'a [T],
    pub(crate) pixels: usize,
    /// From one pixel's outputs to the next one's.
    pub(crate) step: usize,
}

// How a tile requantises: by a rounded product, by a truncated one, or by a shift alone.
pub(crate) const ROUND: u8 = 0;
pub(crate) const TRUNCATE: u8 = 1;
pub(crate) const SHIFT: u8 = 2;

/// The most dot products that share one pass over a patch.
pub(crate) const DOT_ROWS: usize = 3;

/// The most pixels that share one pass over a pair of int16 filters.
pub const PAIR_PIXELS: usize = 3;

/// For each of `pixels` patches, `rows` runs of `length` elements. None of the three is 0.
/// Assembly reads the fields in order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Im2colBlock {
    pub(crate) pixels: usize,
    pub(crate) rows: usize,
    pub(crate) length: usize,
    /// From one pixel's first run to the next one's, in the source.
    pub(crate) pixel_step: usize,
    /// From one run to the next, in the source.
    pub(crate) row_step: usize,
    /// The first patch.
    pub(crate) patch: usize,
    /// The length of a patch.
    pub(crate) depth: usize,
    /// Where the first run goes in each patch.
    pub(crate) offset: usize,
    /// From one run to the next, in a patch.
    pub(crate) pitch: usize,
}

impl Im2colBlock {
    /// `pixels` whole patches that are contiguous in the source.
    pub(crate) fn patches(pixels: usize, depth: usize) -> Self {
        let (length, pixel_step, row_step, pitch) = (depth, depth, depth, depth);
        Self { pixels, rows: 1, length, pixel_step, row_step, patch: 0, depth, offset: 0, pitch }
    }
}

/// Copies a block from the start of a source to a panel of patches. `None` if either is too short.
///
/// Each element must be placed once, and a patch's before the same one of the next patch, since a
/// merged panel adds the two.
pub(crate) type Im2col<T> = fn(&Im2colBlock, &[T], &mut [T]) -> Option<()>;

/// The strides of a depthwise kernel's scratch cells.
#[derive(Clone, Copy)]
pub(crate) struct CellSteps {
    pub(crate) row_step: usize,
    pub(crate) column_step: usize,
    pub(crate) channel_step: usize,
}

impl CellSteps {
    /// The cells that `pixels` are copied to.
    pub(crate) fn places(&self, pixels: &Strided2d) -> Strided2d {
        Strided2d { row_step: self.row_step, column_step: self.column_step, ..*pixels }
    }
}

/// The positions that computing a tile visits. The first two have the same rows and columns.
#[derive(Clone, Copy)]
pub(crate) struct TileWalk {
    /// The output's pixels.
    pub(crate) pixels: Strided2d,
    /// The first cell of each pixel's window.
    pub(crate) windows: Strided2d,
    /// The cells of a window.
    pub(crate) taps: Strided2d,
    /// From one output channel's cells to the next one's.
    pub(crate) channel_step: usize,
}

/// The filters of up to eight int8 channels.
pub(crate) struct LaneGroup<'a> {
    pub(crate) head: &'a LaneHead,
    pub(crate) weights: &'a [[i8; 8]],
    pub(crate) channels: usize,
}

/// The taps of one output pixel of a depthwise layer, for groups of four channels side by side.
#[repr(C)]
pub(crate) struct DirectTaps {
    pub(crate) inputs: Strided2d,
    /// The weights from one row of taps to the next.
    pub(crate) width: usize,
    /// The same from one group to the next.
    pub(crate) filter: usize,
    /// What each input has too much.
    pub(crate) zero_point: i32,
}

/// Pooling windows of one size, along a row. Each makes a pixel of so many `channels`.
#[repr(C)]
pub(crate) struct Windows {
    pub(crate) cells: Strided2d,
    pub(crate) count: usize,
    /// From one window's first cell to the next one's.
    pub(crate) step: usize,
    pub(crate) channels: usize,
}

/// The channels whose sums pooling holds at once.
pub(crate) const SUM_BLOCK: usize = 16;

/// The shift rounds a tie up, since the offset includes a half. If `EVEN`, a tie goes back down
/// where that left it an odd distance from the output's zero point.
#[derive(Clone, Copy)]
pub(crate) struct Adder<const EVEN: bool> {
    pub(crate) sum: WeightedSum,
    pub(crate) zero_point: i8,
}

impl<const EVEN: bool> Adder<EVEN> {
    #[inline(always)]
    pub(crate) fn unbounded(&self, a: i8, b: i8) -> i32 {
        let WeightedSum { weights, offset, shift, .. } = self.sum;
        let [a, b] = [weights[0].wrapping_mul(a.into()), weights[1].wrapping_mul(b.into())];
        let sum = offset.wrapping_add(a).wrapping_add(b);
        let odd = (sum.wrapping_shr(shift.into()) ^ i32::from(self.zero_point)) & i32::from(EVEN);
        sum.wrapping_sub(odd).wrapping_shr(shift.into())
    }

    #[inline(always)]
    pub(crate) fn apply(&self, a: i8, b: i8) -> i8 {
        self.unbounded(a, b).max(self.sum.min.into()).min(self.sum.max.into()) as i8
    }
}

/// A Mul whose second rounding and zero point are folded into one addend, as a tile's are.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    /// The inputs' zero points, negated.
    pub(crate) offsets: [i32; 2],
    pub(crate) mantissa: i32,
    pub(crate) addend: i32,
    pub(crate) shift: u32,
    pub(crate) bounds: OutputStage,
}

impl Product {
    /// `None` unless the multiplier is from 2^-23 to below a half.
    pub(crate) fn new(
        zero_points: [i8; 2],
        multiplier: Multiplier,
        bounds: OutputStage,
    ) -> Option<Self> {
        let Multiplier { mantissa, exponent: exponent @ -22..=-1 } = multiplier else {
            return None;
        };
        let shift = u32::from(exponent.unsigned_abs());
        let addend = (2 * i32::from(bounds.zero_point) + 1) << (shift - 1);
        Some(Self {
            offsets: zero_points.map(|it| -i32::from(it)),
            mantissa,
            addend,
            shift,
            bounds,
        })
    }
}
