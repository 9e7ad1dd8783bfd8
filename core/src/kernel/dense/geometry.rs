//! Which inputs make up the patch of each output pixel.

use core::ops::Range;

use super::block::Block;
use crate::layer::{Sweep, Window};
use crate::tensor::Map;

/// One axis of a window's path. Tap `k` of output `i` is input `start + i * stride + k * dilation`.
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
    pub(super) const fn pointwise(length: usize) -> Self {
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
    fn taps(&self, origin: isize) -> Range<usize> {
        let outside = |excess: isize| match excess {
            ..=0 => 0,
            _ => ((excess as usize - 1) / self.dilation.max(1) + 1).min(self.size),
        };
        outside(-origin)..self.size - outside(-self.slack(origin))
    }

    fn is_padded(&self) -> bool {
        self.start < 0 || self.slack(self.origin(self.outputs - 1)) < 0
    }
}

/// A window's path over channel-last maps.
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
    /// A convolution's pixels in their order, but in one long row if that is possible. Long rows
    /// are gathered in fewer blocks.
    pub fn new(window: &Window, groups: usize, input: &Map, output: &Map) -> Self {
        let Map { height, width, channels, .. } = *input;
        let mut rows = Axis::new(&window.rows, height, output.height);
        let mut columns = Axis::new(&window.columns, width, output.width);
        if window.columns == Sweep::POINT {
            if window.rows == Sweep::POINT {
                (rows, columns) = (Axis::pointwise(1), Axis::pointwise(height * width));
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

    /// Cuts the patches of `pixels`, each `depth` long, into blocks. Each comes with the input
    /// element at which it starts for the first group, or `None` if it is padding.
    pub(super) fn blocks(
        &self,
        pixels: Range<usize>,
        depth: usize,
        mut place: impl FnMut(&Block, Option<usize>) -> Option<()>,
    ) -> Option<()> {
        let Self { rows, columns, channels, group_channels } = self;
        let pitch = columns.size * group_channels;
        let mut block = Block { depth, pitch, ..Block::default() };
        let contiguous = columns.dilation == 1 && channels == group_channels;
        let (width, height) = (columns.outputs.max(1), rows.outputs.max(1));

        while block.patch < pixels.len() {
            let pixel = pixels.start + block.patch;
            let (line, column) = (pixel / width, pixel % width);
            let (top, left) = (rows.origin(line % height), columns.origin(column));
            let (down, across) = (rows.taps(top), columns.taps(left));

            // Neighbours share their blocks as long as their windows have the same taps inside.
            block.pixels = 1;
            if across.len() == columns.size {
                let alike = columns.slack(left) as usize / columns.stride.max(1) + 1;
                block.pixels = alike.min(width - column).min(pixels.len() - block.patch);
            }
            let mut rectangle = |down: Range<usize>, across: Range<usize>, inside: bool| {
                if down.is_empty() || across.is_empty() {
                    return Some(());
                }
                (block.rows, block.length) = (down.len(), across.len() * group_channels);
                block.offset = down.start * pitch + across.start * group_channels;
                if !inside {
                    (block.pixel_step, block.row_step) = (0, 0);
                    return place(&block, None);
                }
                // A step can only wrap where it is never taken.
                block.pixel_step = columns.stride.wrapping_mul(*channels);
                block.row_step = rows.dilation.wrapping_mul(columns.inputs * channels);
                let row = (down.start * rows.dilation).wrapping_add_signed(top);
                let column = (across.start * columns.dilation).wrapping_add_signed(left);
                let row = line / height * rows.inputs + row;
                place(&block, Some((row * columns.inputs + column) * channels))
            };
            if down.len() < rows.size {
                rectangle(0..down.start, 0..columns.size, false)?;
                rectangle(down.end..rows.size, 0..columns.size, false)?;
            }
            if across.len() < columns.size {
                rectangle(down.clone(), 0..across.start, false)?;
                rectangle(down.clone(), across.end..columns.size, false)?;
            }
            let (mut tap, taps) = (across.start, if contiguous { across.len() } else { 1 });
            while tap < across.end {
                rectangle(down.clone(), tap..tap + taps, true)?;
                tap += taps;
            }
            block.patch += block.pixels;
        }
        Some(())
    }
}
