//! How a depthwise layer's output is cut into tiles, and which input each tile needs.

use core::num::NonZeroUsize;
use core::ops::Range;

use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::depthwise::Cut;
use crate::kernel::slices::inputs;
use crate::op::{Convolution, Pair, Sweep};
use crate::tensor::{MAX_ELEMENTS, Map};

/// The geometry of a depthwise layer. Every tile lies inside its maps.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    batch: usize,
    pub rows: Axis,
    pub columns: Axis,
    /// Input channels.
    pub(super) inputs: usize,
    /// Output channels.
    pub(super) outputs: usize,
}

/// The geometry along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub sweep: Sweep,
    inputs: usize,
    pub outputs: usize,
    /// The elements from one input to the next.
    input_step: usize,
    output_step: usize,
    /// The outputs of every tile but the last.
    tile: NonZeroUsize,
}

/// A rectangle of output pixels.
#[derive(Clone, Debug)]
pub struct Tile {
    pub(super) rows: Span,
    pub(super) columns: Span,
    /// The element at which its first input pixel starts.
    pub first_input: usize,
    /// The same for its output.
    pub(super) first_output: usize,
}

/// A tile along one axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(super) outputs: usize,
    /// The cells of padding before its first input.
    pub(super) padding: usize,
    pub(super) inputs: usize,
}

impl Tiling {
    /// The geometry of `op` between two maps, which its shape rule must have related.
    #[inline(never)]
    pub fn new(op: &Convolution, input: &Map, output: &Map, cut: Cut) -> Self {
        Self {
            batch: input.batch,
            rows: Axis::new(op, input, output, !cut.transposed, cut.tile.height),
            columns: Axis::new(op, input, output, cut.transposed, cut.tile.width),
            inputs: input.channels,
            outputs: output.channels,
        }
    }

    /// How many tiles there are.
    pub fn tiles(&self) -> usize {
        self.batch * self.rows.tiles() * self.columns.tiles()
    }

    /// One of the [`tiles`](Self::tiles), which are counted row by row.
    #[inline(never)] // Keeps its locals off the stack while the tile is computed.
    pub fn tile(&self, index: usize) -> Tile {
        let (down, across) = (self.rows.tiles().max(1), self.columns.tiles().max(1));
        let (image, band) = (index / across / down, index / across % down);
        let (rows, row_input, row_output) = self.rows.span(band);
        let (columns, column_input, column_output) = self.columns.span(index % across);

        let image_input = image * self.rows.inputs * self.columns.inputs * self.inputs;
        let image_output = image * self.rows.outputs * self.columns.outputs * self.outputs;
        let first_input = image_input + row_input + column_input;
        Tile { rows, columns, first_input, first_output: image_output + row_output + column_output }
    }

    /// The element at which a tile's last output pixel ends.
    pub fn output_end(&self, tile: &Tile) -> usize {
        let down = (tile.rows.outputs - 1) * self.rows.output_step;
        let across = (tile.columns.outputs - 1) * self.columns.output_step;
        tile.first_output + down + across + self.outputs
    }

    /// The rows and columns of padded input under a tile whose width is rounded up to a multiple
    /// of `pixels`. Rows are of even length and have two cells to spare.
    pub fn cells(&self, pixels: usize) -> Result<Pair, Fault> {
        let height = self.rows.cells(self.rows.tile.get());
        let width = self.columns.cells(self.columns.tile.get().next_multiple_of(pixels));
        let width = (width + 3) & !1;
        if height.saturating_mul(width) <= MAX_ELEMENTS >> 4 {
            Ok(Pair { height, width })
        } else {
            Err(Fault::Parameters)
        }
    }

    /// The multiply-accumulates for one channel of a tile.
    pub(super) fn work(&self) -> usize {
        (self.rows.tile.get() * self.columns.tile.get()).saturating_mul(self.taps())
    }

    /// How many taps the window has.
    pub fn taps(&self) -> usize {
        self.rows.sweep.size.saturating_mul(self.columns.sweep.size)
    }

    /// The input pixels of a tile, counted from its first.
    pub(super) fn input_pixels(&self, tile: &Tile) -> Strided2d {
        let (rows, columns) = (tile.rows.inputs, tile.columns.inputs);
        let (row_step, column_step) = (self.rows.input_step, self.columns.input_step);
        Strided2d { rows, columns, row_step, column_step }
    }

    /// The output pixels of a tile, counted from its first.
    pub(super) fn output_pixels(&self, tile: &Tile) -> Strided2d {
        let (rows, columns) = (tile.rows.outputs, tile.columns.outputs);
        let (row_step, column_step) = (self.rows.output_step, self.columns.output_step);
        Strided2d { rows, columns, row_step, column_step }
    }
}

impl Axis {
    /// The axis that runs `down` the maps, or across them.
    #[inline(never)]
    fn new(op: &Convolution, input: &Map, output: &Map, down: bool, tile: usize) -> Self {
        let along = |map: &Map| match down {
            true => (map.height, map.width * map.channels),
            false => (map.width, map.channels),
        };
        let ((inputs, input_step), (outputs, output_step)) = (along(input), along(output));
        let sweep = if down { op.window.rows } else { op.window.columns };
        let tile = NonZeroUsize::new(tile.min(outputs)).unwrap_or(NonZeroUsize::MIN);
        Self { sweep, inputs, outputs, input_step, output_step, tile }
    }

    fn tiles(&self) -> usize {
        self.outputs.div_ceil(self.tile.get())
    }

    /// The padded inputs from the first tap of some outputs to the last. The shape rule has bounded
    /// the sweep, so even eight outputs too many do not overflow.
    fn cells(&self, outputs: usize) -> usize {
        (outputs - 1) * self.sweep.stride + self.sweep.extent()
    }

    /// A tile's span, and how many elements along this axis its input and its output start.
    fn span(&self, tile: usize) -> (Span, usize, usize) {
        let first = tile * self.tile.get();
        let outputs = self.tile.get().min(self.outputs - first);
        let Range { start, end } = inputs(&self.sweep, first..first + outputs, self.inputs);
        let padding = self.sweep.pad_before.saturating_sub(first * self.sweep.stride);
        (
            Span { outputs, padding, inputs: end - start },
            start * self.input_step,
            first * self.output_step,
        )
    }
}
