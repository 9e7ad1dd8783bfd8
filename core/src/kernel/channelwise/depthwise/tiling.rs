//! How a depthwise layer's output is cut into tiles, and which input each tile needs.

use core::ops::Range;

use super::super::lattice::Lattice;
use crate::kernel::Fault;
use crate::layer::{Convolution, Pair, Sweep};
use crate::tensor::{Layout, MAX_ELEMENTS, Map, Shape};

/// The geometry of a depthwise layer. Holding one proves that its tiles lie inside its maps.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    batch: usize,
    pub rows: Axis,
    pub columns: Axis,
    /// Input channels.
    pub inputs: usize,
    /// Output channels.
    pub outputs: usize,
}

/// The geometry along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub sweep: Sweep,
    inputs: usize,
    pub outputs: usize,
    /// The outputs of every tile but the last.
    tile: usize,
}

/// A rectangle of output pixels.
#[derive(Clone, Debug)]
pub struct Tile {
    pub(super) rows: Span,
    pub(super) columns: Span,
    /// The element at which its first input pixel starts.
    pub first_input: usize,
    /// The elements from its first output pixel to its last.
    pub output: Range<usize>,
}

/// A tile along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) outputs: usize,
    /// The cells of padding before its first input.
    pub(super) padding: usize,
    pub(super) inputs: usize,
}

impl Tiling {
    /// The geometry for tiles of the size `tile`, and the shape of the output.
    ///
    /// A map that is one column wide is read as one row, which is the same memory.
    pub fn new(op: &Convolution, input: &Shape, tile: Pair) -> Result<(Self, Shape), Fault> {
        let shape = op.output_shape(input, Layout::ChannelLast)?;
        let input = Map::of(input, Layout::ChannelLast)?;
        let output = Map::of(&shape, Layout::ChannelLast)?;
        if op.groups != input.channels {
            return Err(Fault::Parameters);
        }
        let axis = |sweep, inputs, outputs| Axis { sweep, inputs, outputs, tile: outputs };
        let mut rows = axis(op.window.rows, input.height, output.height);
        let mut columns = axis(op.window.columns, input.width, output.width);
        if (input.width, output.width, columns.sweep.size) == (1, 1, 1) {
            (rows, columns) = (columns, rows);
        }
        let (batch, inputs, outputs) = (input.batch, input.channels, output.channels);
        Ok((Self { batch, rows, columns, inputs, outputs }.cut(tile), shape))
    }

    /// The same layer with tiles of another size.
    pub fn cut(mut self, tile: Pair) -> Self {
        self.rows.tile = tile.height.min(self.rows.outputs).max(1);
        self.columns.tile = tile.width.min(self.columns.outputs).max(1);
        self
    }

    /// How many tiles there are.
    pub fn tiles(&self) -> usize {
        self.batch * self.rows.tiles() * self.columns.tiles()
    }

    /// One of the [`tiles`](Self::tiles), which are counted row by row.
    pub fn tile(&self, index: usize) -> Tile {
        let (down, across) = (self.rows.tiles().max(1), self.columns.tiles().max(1));
        let (image, band) = (index / across / down, index / across % down);
        let (rows, input_row, row) = self.rows.span(band);
        let (columns, input_column, column) = self.columns.span(index % across);

        let input_line = image * self.rows.inputs + input_row;
        let first_input = (input_line * self.columns.inputs + input_column) * self.inputs;
        let first = (image * self.rows.outputs + row) * self.columns.outputs + column;
        let end = first + (rows.outputs - 1) * self.columns.outputs + columns.outputs;
        Tile { rows, columns, first_input, output: first * self.outputs..end * self.outputs }
    }

    /// The rows and columns of padded input under a tile whose width is rounded up to a multiple
    /// of `pixels`. Rows are of even length and have two cells to spare.
    pub fn cells(&self, pixels: usize) -> Result<Pair, Fault> {
        let height = self.rows.cells(self.rows.tile);
        let width = self.columns.cells(self.columns.tile.next_multiple_of(pixels));
        let width = width.saturating_add(3) & !1;
        if height.saturating_mul(width) <= MAX_ELEMENTS >> 4 {
            Ok(Pair { height, width })
        } else {
            Err(Fault::Parameters)
        }
    }

    /// The multiply-accumulates for one channel of a tile.
    pub(super) fn work(&self) -> usize {
        (self.rows.tile * self.columns.tile).saturating_mul(self.taps())
    }

    /// How many taps the window has.
    pub fn taps(&self) -> usize {
        self.rows.sweep.size.saturating_mul(self.columns.sweep.size)
    }

    /// The input pixels of a tile, counted from its first.
    pub(super) fn input_pixels(&self, tile: &Tile) -> Lattice {
        let (rows, columns) = (tile.rows.inputs, tile.columns.inputs);
        let row_step = self.columns.inputs * self.inputs;
        Lattice { rows, columns, row_step, column_step: self.inputs }
    }

    /// The output pixels of a tile, counted from its first.
    pub(super) fn output_pixels(&self, tile: &Tile) -> Lattice {
        let (rows, columns) = (tile.rows.outputs, tile.columns.outputs);
        let row_step = self.columns.outputs * self.outputs;
        Lattice { rows, columns, row_step, column_step: self.outputs }
    }
}

impl Axis {
    fn tiles(&self) -> usize {
        self.outputs.div_ceil(self.tile.max(1))
    }

    /// The padded inputs from the first tap of some outputs to the last.
    fn cells(&self, outputs: usize) -> usize {
        (outputs - 1).saturating_mul(self.sweep.stride).saturating_add(self.sweep.extent())
    }

    /// A tile's span, its first input and its first output.
    fn span(&self, tile: usize) -> (Span, usize, usize) {
        let first = tile * self.tile;
        let outputs = self.tile.min(self.outputs - first);
        let start = self.sweep.inputs(first, self.inputs).start;
        let end = self.sweep.inputs(first + outputs - 1, self.inputs).end;
        let padding = self.sweep.pad_before.saturating_sub(first * self.sweep.stride);
        (Span { outputs, padding, inputs: end - start }, start, first)
    }
}
