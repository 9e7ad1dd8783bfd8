//! Depthwise convolution, a tile and a few channels at a time.
//!
//! Those channels of the tile's input are first copied into scratch *cells*, with their padding
//! and in the order that the inner loop wants. So that loop meets no edges, and the output may
//! overwrite the input. If one tile covers the map, the layer even runs in place.

#[cfg(helium)]
mod helium;
mod lanes;
#[cfg(thumb2)]
mod thumb2;
mod tiling;
mod triples;

pub use lanes::{FloatHead, FloatLanes, Head, Lanes};
pub use tiling::{Cut, Tile, Tiling};
pub use triples::{Channel, Triples, triple};

use core::ops::Range;

use super::lattice::Lattice;
use crate::kernel::{Buffer, Fault, Layer, Memory, Routine, Work};
use crate::layer::Convolution;
use crate::tensor::{Element, Layout, Map};

/// What the host must know of a packing to choose its tiles.
pub trait Packing {
    /// The elements of the input and the output.
    type Value: Element;
    /// An input as it is held in scratch.
    type Cell: Element + From<Self::Value>;
    /// How many channels go together, as a group.
    const CHANNELS: usize;
    /// How many neighbouring pixels the inner loop computes at once.
    const PIXELS: usize;
    /// Whether each channel has a plane of cells to itself. If not, a pixel's cells are together.
    const PLANAR: bool;
}

/// A layer's weights in one packing, and the loops that read them.
pub(super) trait Filters<'a>: Packing + Sized {
    /// Takes the rest of the parameters, and the data.
    fn read(layer: &mut Layer<'a>, tiling: &Tiling) -> Result<Self, Fault>;

    /// What stands for a real zero.
    fn padding(&self) -> Self::Cell;

    /// Copies a group of adjacent channels from `pixels` of `source` to `cells`. Fails if the last
    /// pixel has too few.
    fn gather(
        source: &[Self::Value],
        pixels: &Lattice,
        grid: &Grid,
        cells: &mut [Self::Cell],
    ) -> Result<(), Fault>;

    /// Computes the output `channels`, one group or less. `target` starts with the first of them.
    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[Self::Cell],
        walk: &Walk,
        target: &mut [Self::Value],
    ) -> Result<(), Fault>;
}

/// The distances between cells.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    row_step: usize,
    column_step: usize,
    channel_step: usize,
}

/// The positions that computing a tile visits. The first two have the same rows and columns.
pub(super) struct Walk {
    /// The output's pixels.
    pixels: Lattice,
    /// The first cell of each pixel's window.
    windows: Lattice,
    /// The cells of a window.
    taps: Lattice,
    channel_step: usize,
}

/// A depthwise layer. A unit of its work is a group of channels of a tile.
pub(super) struct Depthwise<F: Packing> {
    input: Buffer<F::Value>,
    output: Buffer<F::Value>,
    cells: Buffer<F::Cell>,
    tiling: Tiling,
    grid: Grid,
    filters: F,
}

impl<'a, F: Filters<'a>> Depthwise<F> {
    pub(super) fn prepare(layer: &mut Layer<'a>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let op: Convolution = layer.parameters()?;
        let shape = op.output_shape(&input.shape, Layout::ChannelLast)?;
        let map = |shape| Map::of(shape, Layout::ChannelLast);
        let tiling = Tiling::new(&op, &map(&input.shape)?, &map(&shape)?, layer.parameters()?);
        if op.groups != tiling.inputs {
            return Err(Fault::Parameters);
        }
        let size = tiling.cells(F::PIXELS)?;
        let plane = size.height * size.width;
        let (column_step, channel_step) = if F::PLANAR { (1, plane) } else { (F::CHANNELS, 1) };
        Ok(Self {
            input: input.buffer,
            output: layer.output(&shape)?,
            cells: layer.scratch(plane * F::CHANNELS)?,
            grid: Grid { row_step: size.width * column_step, column_step, channel_step },
            filters: F::read(layer, &tiling)?,
            tiling,
        })
    }

    fn groups(&self) -> usize {
        self.tiling.outputs.div_ceil(F::CHANNELS).max(1)
    }

    /// Fills the cells with a tile's input for the output `channels`. Gives the first one's lane.
    #[inline(never)] // Keeps its locals off the stack while the filters run.
    fn gather(
        &self,
        memory: &mut Memory<'_>,
        tile: &Tile,
        channels: Range<usize>,
    ) -> Result<usize, Fault> {
        let (pixels, grid) = (self.tiling.input_pixels(tile), &self.grid);
        let (input, cells) = memory.split(self.input, self.cells)?;
        if channels.start == 0 {
            // Cells come in multiples of eight, and whole words are quicker to fill.
            cells.as_chunks_mut().0.fill([self.filters.padding(); 8]);
        }
        if pixels.count() == 0 {
            return Ok(0);
        }
        let source = input.get(tile.first_input..).ok_or(Fault::Buffer)?;
        let corner = tile.rows.padding * grid.row_step + tile.columns.padding * grid.column_step;
        let cells = cells.get_mut(corner..).ok_or(Fault::Buffer)?;

        // A short group takes in some channels before it, or the next pixel's. They do no harm.
        let Tiling { inputs, outputs, .. } = self.tiling;
        let first = channels.start.min(inputs.saturating_sub(F::CHANNELS));
        if inputs == outputs
            && let Some(source) = source.get(first..)
            && F::gather(source, &pixels, grid, cells).is_ok()
        {
            return Ok(channels.start - first);
        }
        let (places, multiplier) = (grid.places(&pixels), (outputs / inputs.max(1)).max(1));
        for (lane, channel) in channels.enumerate() {
            let copy = |from: usize, to: usize| {
                *cells.get_mut(to)? = (*source.get(from)?).into();
                Some(())
            };
            pixels.visit_with(channel / multiplier, &places, lane * grid.channel_step, copy)?;
        }
        Ok(0)
    }

    fn walk(&self, tile: &Tile) -> Walk {
        let (rows, columns) = (&self.tiling.rows.sweep, &self.tiling.columns.sweep);
        let pixels = self.tiling.output_pixels(tile);
        // A step overflows only if it is never taken.
        let spaced = |rows, columns, down: usize, across: usize| Lattice {
            rows,
            columns,
            row_step: down.wrapping_mul(self.grid.row_step),
            column_step: across.wrapping_mul(self.grid.column_step),
        };
        Walk {
            pixels,
            windows: spaced(pixels.rows, pixels.columns, rows.stride, columns.stride),
            taps: spaced(rows.size, columns.size, rows.dilation, columns.dilation),
            channel_step: self.grid.channel_step,
        }
    }
}

impl Grid {
    /// The cells that `pixels` are copied to.
    fn places(&self, pixels: &Lattice) -> Lattice {
        Lattice { row_step: self.row_step, column_step: self.column_step, ..*pixels }
    }
}

impl<'a, F: Filters<'a>> Routine for Depthwise<F> {
    fn work(&self) -> Work {
        let per_unit = self.tiling.work().saturating_mul(F::CHANNELS);
        Work { units: self.tiling.tiles() * self.groups(), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let (groups, outputs) = (self.groups(), self.tiling.outputs);
        while !units.is_empty() {
            let (tile, first) = (self.tiling.tile(units.start / groups), units.start % groups);
            let end = groups.min(first + units.len());
            units.start += end - first;

            let output = self.output.part(tile.output.start, tile.output.len())?;
            let walk = self.walk(&tile);
            for group in first..end {
                let channels = group * F::CHANNELS..outputs.min((group + 1) * F::CHANNELS);
                let lane = self.gather(memory, &tile, channels.clone())?;
                let (cells, target) = memory.split(self.cells, output)?;
                let cells = cells.get(lane * walk.channel_step..).ok_or(Fault::Buffer)?;
                let target = target.get_mut(channels.start..).ok_or(Fault::Buffer)?;
                self.filters.convolve(channels, cells, &walk, target)?;
            }
        }
        Ok(())
    }
}
