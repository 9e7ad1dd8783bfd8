//! im2col addressing: which inputs make up each output pixel's patch.

use core::ops::Range;

use crate::arch::args::{Im2col, Im2colBlock};
use crate::arithmetic::quotient;
use crate::kernel::unhoisted;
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
    #[inline(never)]
    fn taps(&self, origin: isize) -> Range<usize> {
        let outside = |excess: isize| match excess {
            ..=0 => 0,
            _ => (quotient(excess as usize - 1, self.dilation) + 1).min(self.size),
        };
        let start = outside(-origin);
        start..start.max(self.size - outside(-self.slack(origin)))
    }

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
    /// Of a convolution between two maps, which its shape rule must have related.
    pub fn new(window: &Window, groups: usize, input: &Map, output: &Map) -> Self {
        Self {
            rows: Axis::new(&window.rows, input.height, output.height),
            columns: Axis::new(&window.columns, input.width, output.width),
            channels: input.channels,
            group_channels: input.channels / groups.max(1),
        }
    }

    /// Whether any tap is outside the input.
    pub fn is_padded(&self) -> bool {
        [&self.rows, &self.columns].into_iter().any(Axis::is_padded)
    }

    /// Places the patches of `count` pixels from `first` on.
    #[inline(always)]
    pub(super) fn gather<T>(
        &self,
        first: usize,
        count: usize,
        patches: &mut Patches<'_, T>,
    ) -> Option<()> {
        while patches.block.patch < count {
            patches.block.pixels = count - patches.block.patch;
            unhoisted(self).gather_alike(first + patches.block.patch, patches)?;
            patches.block.patch += patches.block.pixels;
        }
        Some(())
    }

    /// Places the patch of `pixel`, and those of the block's other pixels as long as their windows
    /// have the same taps inside the input. It cuts the block to those.
    #[inline(always)]
    fn gather_alike<T>(&self, pixel: usize, patches: &mut Patches<'_, T>) -> Option<()> {
        let (Self { rows, columns, channels, .. }, block) = (self, &mut patches.block);
        let line = quotient(pixel, columns.outputs);
        let column = pixel - line * columns.outputs;
        let left = columns.origin(column);
        let across = left | columns.slack(left);
        let mut alike = 1;
        if across >= 0 {
            let further = quotient(columns.slack(left) as usize, columns.stride);
            alike = (further + 1).min(columns.outputs - column);
        }
        block.pixels = block.pixels.min(alike);

        let image = if line < rows.outputs { 0 } else { quotient(line, rows.outputs) };
        let top = rows.origin(line - image * rows.outputs);
        let row = (image * rows.inputs).wrapping_add_signed(top);
        let origin = row.wrapping_mul(columns.inputs).wrapping_add_signed(left);
        let origin = origin.wrapping_mul(*channels);
        if across | top | rows.slack(top) < 0 || !self.is_contiguous() {
            return self.gather_pieces(patches, top, left, origin);
        }
        (block.pixel_step, block.row_step) = self.steps();
        (block.rows, block.length, block.offset) = (rows.size, block.pitch, 0);
        (patches.place)(block, patches.input.get(origin..)?, patches.target)
    }

    /// The elements from one window to the next, and from one of its rows to the next. A step wraps
    /// only on an axis of one position, and then it is unused.
    #[inline(always)]
    fn steps(&self) -> (usize, usize) {
        let Self { rows, columns, channels, .. } = self;
        (
            columns.stride.wrapping_mul(*channels),
            rows.dilation.wrapping_mul(columns.inputs * channels),
        )
    }

    /// Whether a row of a window is one run of the input.
    fn is_contiguous(&self) -> bool {
        self.columns.dilation == 1 && self.channels == self.group_channels
    }

    /// Places windows that hang over the input, or that have gaps. `origin` is the element under the
    /// first one's first tap. Where that is padding, it may have wrapped.
    #[inline(never)] // It would leave no registers for the whole windows.
    fn gather_pieces<T>(
        &self,
        patches: &mut Patches<'_, T>,
        top: isize,
        left: isize,
        origin: usize,
    ) -> Option<()> {
        let (down, across) = (self.rows.taps(top), self.columns.taps(left));
        let (tap, pitch) = (self.group_channels, patches.block.pitch);
        let (before, after) = (across.start * tap, across.end * tap);
        (patches.block.pixel_step, patches.block.row_step) = (0, 0);
        patches.pad(0..down.start, 0..pitch)?;
        patches.pad(down.end..self.rows.size, 0..pitch)?;
        patches.pad(down.clone(), 0..before)?;
        patches.pad(down.clone(), after..pitch)?;
        if down.is_empty() {
            return Some(());
        }

        let (this, block) = (unhoisted(self), &mut patches.block);
        (block.pixel_step, block.row_step) = this.steps();
        let tap_step = this.columns.dilation.wrapping_mul(this.channels);
        let corner = down.start.wrapping_mul(block.row_step);
        let mut from =
            origin.wrapping_add(corner).wrapping_add(across.start.wrapping_mul(tap_step));
        block.length = if this.is_contiguous() { after - before } else { tap };
        (block.rows, block.offset) = (down.len(), down.start * pitch + before);
        let end = down.start * pitch + after;
        while block.offset < end {
            (patches.place)(block, patches.input.get(from..)?, patches.target)?;
            (from, block.offset) = (from.wrapping_add(tap_step), block.offset + block.length);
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
    /// The next to be placed. Its depth and pitch stay as they are.
    pub(super) block: Im2colBlock,
}

impl<T> Patches<'_, T> {
    /// Fills these `elements` of some `rows` of the block's windows with padding.
    #[inline(always)]
    fn pad(&mut self, rows: Range<usize>, elements: Range<usize>) -> Option<()> {
        if rows.is_empty() || elements.is_empty() { Some(()) } else { self.fill(rows, elements) }
    }

    #[inline(never)]
    fn fill(&mut self, rows: Range<usize>, elements: Range<usize>) -> Option<()> {
        let block = &mut self.block;
        (block.rows, block.length) = (rows.end - rows.start, elements.end - elements.start);
        block.offset = rows.start * block.pitch + elements.start;
        (self.place)(block, self.padding, self.target)
    }
}
