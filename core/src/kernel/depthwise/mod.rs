//! Depthwise convolution, a tile and a few channels at a time.
//!
//! Those channels of the tile's input are first copied into scratch *cells*, with their padding
//! and in the order that the inner loop wants. So that loop has no edge cases, and the output may
//! overwrite the input. If one tile covers the map, the layer even runs in place.

mod depthwise3;
mod direct;
mod int16;
mod lanes;
mod narrow;
mod tiling;

pub use depthwise3::Depthwise3;
pub(crate) use direct::Direct;
pub use int16::Int16Lanes;
pub use lanes::{FloatLanes, Lanes};
pub(crate) use narrow::{HybridLanes, Int4Lanes, NarrowTriples};
pub use tiling::Tiling;

use core::ops::Range;

use zerocopy::native_endian::U32;
use zerocopy::{FromBytes, IntoBytes};

use super::{Buffer, LayerReader, Memory, Routine, Work};
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::strided::Strided2d;
use crate::format::depthwise::DepthwiseParams;
use crate::format::requantise::Number;
use crate::format::{Fault, Fields};
use crate::tensor::Element;
use tiling::Tile;

/// What the host must know of a packing to choose its tiles.
pub trait Packing {
    /// The elements of the input and the output.
    type Value: Number;
    /// An input as it is held in scratch.
    type Cell: Element + From<Self::Value>;
    /// How many channels go together, as a group.
    const CHANNELS: usize;
    /// How many neighbouring pixels the inner loop computes at once.
    const PIXELS: usize;
    /// Whether each channel has a plane of cells to itself. If not, a pixel's cells are together.
    const PLANAR: bool;
}

/// The last of a depthwise kernel's parameters.
type QuantField<T> = Fields<(<T as Number>::Quant, ())>;

/// A layer's weights in one packing, and the loops that read them.
pub(crate) trait Filters<'a>: Packing + Sized {
    /// Loop constants, derived from a [`TileWalk`] once for all of a tile's channels.
    type Plan;

    /// Takes the rest of the parameters, and the data.
    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<Self::Value>,
        tiling: &Tiling,
    ) -> Result<Self, Fault>;

    /// The padding value, repeated to fill a word.
    fn padding(&self) -> u32;

    /// Copies a group of adjacent channels from `pixels` of `source` to `cells`. Fails if the last
    /// pixel has too few.
    fn gather(
        source: &[Self::Value],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [Self::Cell],
    ) -> Result<(), Fault>;

    fn plan(&self, walk: &TileWalk) -> Self::Plan;

    /// Computes the output `channels` of one group. `target` starts with the first of them.
    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[Self::Cell],
        plan: &Self::Plan,
        target: &mut [Self::Value],
    ) -> Result<(), Fault>;
}

/// A depthwise layer. A unit of its work is a group of lanes of a tile.
///
/// A lane is one channel of cells. Planes can be shared, so there is one for each input channel.
/// Cells that lie side by side have a lane for each output channel.
pub(crate) struct Depthwise<F: Packing> {
    input: Buffer<F::Value>,
    output: Buffer<F::Value>,
    cells: Buffer<F::Cell>,
    tiling: Tiling,
    grid: CellSteps,
    filters: F,
}

impl<'a, F: Filters<'a>> Depthwise<F> {
    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, from) = layer.input_map()?;
        let (op, fields) = layer.field(DepthwiseParams::FIELDS)?;
        let to = op.output_map(&from)?;
        let (cut, fields) = layer.field(fields)?;
        let tiling = Tiling::new(&op, &from, &to, cut);
        if op.groups != tiling.inputs {
            return Err(Fault::Parameters);
        }
        let size = tiling.cells(F::PIXELS)?;
        let plane = size.height * size.width;
        let (column_step, channel_step) = if F::PLANAR { (1, plane) } else { (F::CHANNELS, 1) };
        Ok(Self {
            input,
            output: layer.output_map(&to)?,
            cells: layer.scratch(plane * F::CHANNELS)?,
            grid: CellSteps { row_step: size.width * column_step, column_step, channel_step },
            filters: F::read(layer, fields, &tiling)?,
            tiling,
        })
    }

    fn lanes(&self) -> usize {
        if F::PLANAR { self.tiling.inputs } else { self.tiling.outputs }.max(1)
    }

    fn groups(&self) -> usize {
        self.lanes().div_ceil(F::CHANNELS).max(1)
    }

    /// How many output channels read each lane.
    fn readers(&self) -> usize {
        self.tiling.outputs / self.lanes()
    }

    /// Fills the cells with a tile's input for a group of `lanes`. Gives the first one's place among
    /// those of the cells.
    #[inline(never)] // Keeps its locals off the stack while the filters run.
    fn gather(&self, memory: &mut Memory<'_>, tile: &Tile, lanes: Range<usize>) -> Option<usize> {
        let (pixels, grid) = (self.tiling.input_pixels(tile), &self.grid);
        let (input, cells) = memory.split(self.input, self.cells).ok()?;
        if lanes.start == 0 {
            // Rows of cells are of even length, which makes them a multiple of four words.
            let word = U32::new(self.filters.padding());
            for [a, b, c, d] in <[[U32; 4]]>::mut_from_bytes(cells.as_mut_bytes()).ok()? {
                (*a, *b, *c, *d) = (word, word, word, word);
            }
        }
        if pixels.count() == 0 {
            return Some(0);
        }
        let source = input.get(tile.first_input..)?;
        let corner = tile.rows.padding * grid.row_step + tile.columns.padding * grid.column_step;
        let cells = cells.get_mut(corner..)?;

        // A short group also copies earlier channels, or the next pixel's. Their sums are dropped.
        let inputs = self.tiling.inputs.max(1);
        let first = lanes.start.min(inputs.saturating_sub(F::CHANNELS));
        let copies = if F::PLANAR { 1 } else { (self.lanes() / inputs).max(1) };
        if copies == 1 && F::gather(source.get(first..)?, &pixels, grid, cells).is_ok() {
            return Some(lanes.start - first);
        }
        let places = grid.places(&pixels);
        for (place, lane) in lanes.enumerate() {
            let copy = |from: usize, to: usize| {
                *cells.get_mut(to)? = (*source.get(from)?).into();
                Some(())
            };
            pixels.visit_with(lane / copies, &places, place * grid.channel_step, copy).ok()?;
        }
        Some(0)
    }

    /// Computes the output channels that read `lanes`, the first of which is at `place` in the cells.
    #[inline(never)] // As for `gather`.
    fn filter(
        &self,
        memory: &mut Memory<'_>,
        tile: &Tile,
        plan: &F::Plan,
        lanes: Range<usize>,
        mut place: usize,
    ) -> Option<()> {
        let output = self.output.part(tile.output.start, tile.output.len()).ok()?;
        let (cells, target) = memory.split(self.cells, output).ok()?;
        let readers = self.readers();
        let (mut first, end) = (lanes.start * readers, lanes.end * readers);
        // Either the whole group at once, or the readers of each plane.
        let count = if readers == 1 { lanes.len() } else { readers };
        while first < end {
            let cells = cells.get(place * self.grid.channel_step..)?;
            self.filters
                .convolve(first..first + count, cells, plan, target.get_mut(first..)?)
                .ok()?;
            (first, place) = (first + count, place + 1);
        }
        Some(())
    }

    #[inline(never)] // As for `gather`.
    fn plan(&self, tile: &Tile) -> F::Plan {
        let (rows, columns) = (&self.tiling.rows.sweep, &self.tiling.columns.sweep);
        let pixels = self.tiling.output_pixels(tile);
        // A step wraps only on an axis of one position, and then it is unused.
        let spaced = |rows, columns, down: usize, across: usize| Strided2d {
            rows,
            columns,
            row_step: down.wrapping_mul(self.grid.row_step),
            column_step: across.wrapping_mul(self.grid.column_step),
        };
        self.filters.plan(&TileWalk {
            pixels,
            windows: spaced(pixels.rows, pixels.columns, rows.stride, columns.stride),
            taps: spaced(rows.size, columns.size, rows.dilation, columns.dilation),
            channel_step: if self.readers() == 1 { self.grid.channel_step } else { 0 },
        })
    }
}

impl<'a, F: Filters<'a>> Routine for Depthwise<F> {
    fn work(&self) -> Work {
        let per_unit = self.tiling.work().saturating_mul(F::CHANNELS * self.readers());
        Work { units: self.tiling.tiles() * self.groups(), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let groups = self.groups();
        while !units.is_empty() {
            let (tile, first) = (self.tiling.tile(units.start / groups), units.start % groups);
            let end = groups.min(first + units.len());
            units.start += end - first;

            let plan = self.plan(&tile);
            for group in first..end {
                let lanes = group * F::CHANNELS..self.lanes().min((group + 1) * F::CHANNELS);
                let place = self.gather(memory, &tile, lanes.clone()).ok_or(Fault::Buffer)?;
                self.filter(memory, &tile, &plan, lanes, place).ok_or(Fault::Buffer)?;
            }
        }
        Ok(())
    }
}
