//! im2col addressing: which inputs make up each output pixel's patch.

use core::ops::Range;

use crate::arch::args::{Im2col, Im2colBlock};
use crate::op::{Sweep, Window};
use crate::tensor::Map;

/// One axis of a convolution. Tap `k` of output `i` is input `start + i * stride + k * dilation`.
///
/// The shape rules have bounded its numbers, so none of these positions overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub inputs: usize,
    pub outputs: usize,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub start: isize,
}

impl Axis {
    pub(crate) const fn pointwise(length: usize) -> Self {
        Self { inputs: length, outputs: length, size: 1, stride: 1, dilation: 1, start: 0 }
    }

    fn new(sweep: &Sweep, inputs: usize, outputs: usize) -> Self {
        let Sweep { size, stride, dilation, pad_before, .. } = *sweep;
        Self { inputs, outputs, size, stride, dilation, start: -(pad_before as isize) }
    }

    /// Where the first tap of `output` lies.
    pub fn origin(&self, output: usize) -> isize {
        self.start + (output * self.stride) as isize
    }

    /// How many inputs lie beyond the last tap of a window. Less than 0 if it hangs over.
    fn slack(&self, origin: isize) -> isize {
        self.inputs as isize - 1 - origin - ((self.size - 1) * self.dilation) as isize
    }

    /// The taps of a window that are inside the input.
    #[inline(always)]
    fn taps(&self, origin: isize) -> Range<usize> {
        let outside = |excess: isize| match excess {
            ..=0 => 0,
            _ => ((excess as usize - 1) / self.dilation.max(1) + 1).min(self.size),
        };
        let start = outside(-origin);
        start..start.max(self.size - outside(-self.slack(origin)))
    }

    #[inline(never)]
    fn is_padded(&self) -> bool {
        self.start < 0 || self.slack(self.origin(self.outputs - 1)) < 0
    }
}

/// A convolution's geometry on channel-last maps.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub rows: Axis,
    pub columns: Axis,
    /// The input's channels.
    pub channels: usize,
    /// Those of them that one filter reads.
    pub group_channels: usize,
}

impl Geometry {
    /// Flattens the map to one row where the window allows, since im2col then copies fewer blocks.
    pub fn new(window: &Window, groups: usize, input: &Map, output: &Map) -> Self {
        let Map { height, width, channels, .. } = *input;
        let mut rows = Axis::new(&window.rows, height, output.height);
        let mut columns = Axis::new(&window.columns, width, output.width);
        if columns == Axis::pointwise(width) {
            if rows == Axis::pointwise(height) {
                (rows.inputs, rows.outputs) = (1, 1);
                (columns.inputs, columns.outputs) = (height * width, height * width);
            } else if width == 1 {
                (rows, columns) = (columns, rows);
            }
        }
        Self { rows, columns, channels, group_channels: channels / groups.max(1) }
    }

    /// Whether any tap is outside the input.
    pub fn is_padded(&self) -> bool {
        self.rows.is_padded() || self.columns.is_padded()
    }

    /// Places the patches of `pixels`, each `depth` long. It takes neighbours together, as long as
    /// their windows have the same taps inside the input.
    #[inline(always)]
    pub(super) fn gather<T>(
        &self,
        pixels: Range<usize>,
        depth: usize,
        patches: &mut Patches<'_, T>,
    ) -> Option<()> {
        let Self { rows, columns, channels, group_channels } = self;
        let (width, height) = (columns.outputs.max(1), rows.outputs.max(1));
        let mut block = Im2colBlock {
            pitch: columns.size * group_channels,
            pixel_step: columns.stride.wrapping_mul(*channels),
            // A step wraps only if the window has one tap on that axis, and then it is unused.
            row_step: rows.dilation.wrapping_mul(columns.inputs * channels),
            ..Im2colBlock::patches(0, depth)
        };
        while block.patch < pixels.len() {
            let pixel = pixels.start + block.patch;
            let (line, column) = (pixel / width, pixel % width);
            let (top, left) = (rows.origin(line % height), columns.origin(column));
            let row = (line / height * rows.inputs).wrapping_add_signed(top);
            let origin = row.wrapping_mul(columns.inputs).wrapping_add_signed(left);
            let (origin, slack) = (origin.wrapping_mul(*channels), columns.slack(left));
            block.pixels = 1;
            if left | slack >= 0 {
                let alike = slack as usize / columns.stride.max(1) + 1;
                block.pixels = alike.min(width - column).min(pixels.len() - block.patch);
            }
            if left | slack | top | rows.slack(top) >= 0 && self.is_contiguous() {
                (block.rows, block.length, block.offset) = (rows.size, block.pitch, 0);
                (patches.place)(&block, patches.input.get(origin..)?, patches.target)?;
            } else {
                self.gather_pieces(&block, [top, left], origin, patches)?;
            }
            block.patch += block.pixels;
        }
        Some(())
    }

    /// Whether a row of a window is one run of the input.
    fn is_contiguous(&self) -> bool {
        self.columns.dilation == 1 && self.channels == self.group_channels
    }

    /// Places windows that hang over the input, or that have gaps. `origin` is the element under the
    /// first one's first tap. Where that is padding, it may have wrapped.
    #[inline(always)]
    fn gather_pieces<T>(
        &self,
        windows: &Im2colBlock,
        [top, left]: [isize; 2],
        origin: usize,
        patches: &mut Patches<'_, T>,
    ) -> Option<()> {
        let Self { rows, columns, channels, group_channels } = self;
        let (down, across) = (rows.taps(top), columns.taps(left));
        let (mut block, mut row, mut tap) = (*windows, 0, 0);
        while row < rows.size {
            let (row_end, mut inside) = stretch(row, &down, rows.size);
            let mut end = columns.size;
            if inside {
                (end, inside) = stretch(tap, &across, end);
            }
            let mut source = patches.padding;
            (block.pixel_step, block.row_step) = (0, 0);
            if inside {
                end = if self.is_contiguous() { end } else { tap + 1 };
                (block.pixel_step, block.row_step) = (windows.pixel_step, windows.row_step);
                let across = (tap * columns.dilation).wrapping_mul(*channels);
                let corner = row.wrapping_mul(block.row_step).wrapping_add(across);
                source = patches.input.get(origin.wrapping_add(corner)..)?;
            }
            (block.rows, block.length) = (row_end - row, (end - tap) * group_channels);
            block.offset = row * block.pitch + tap * group_channels;
            (patches.place)(&block, source, patches.target)?;
            (row, tap) = if end < columns.size { (row, end) } else { (row_end, 0) };
        }
        Some(())
    }
}

/// Where patches come from, and where they go.
pub(super) struct Patches<'p, T> {
    /// From the group's first channel on.
    pub(super) input: &'p [T],
    /// One row of a window, filled with the padding value.
    pub(super) padding: &'p [T],
    pub(super) place: Im2col<T>,
    pub(super) target: &'p mut [T],
}

/// Where the taps from `tap` on stop being all inside or all outside, and whether they are inside.
#[inline(always)]
fn stretch(tap: usize, inside: &Range<usize>, size: usize) -> (usize, bool) {
    if tap < inside.start {
        (inside.start, false)
    } else if tap < inside.end {
        (inside.end, true)
    } else {
        (size, false)
    }
}
