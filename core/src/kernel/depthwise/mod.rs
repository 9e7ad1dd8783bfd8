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

    #[inline(never)] // Keeps its locals off the stack while the tile is computed.
    fn start(&self, tile: &Tile) -> Result<Pass<'a, F>, Fault> {
        let grid = &self.grid;
        let (rows, columns) = (&self.tiling.rows.sweep, &self.tiling.columns.sweep);
        let (pixels, readers) = (self.tiling.output_pixels(tile), self.readers());
        // A step wraps only on an axis of one position, and then it is unused.
        let spaced = |rows, columns, down: usize, across: usize| Strided2d {
            rows,
            columns,
            row_step: down.wrapping_mul(grid.row_step),
            column_step: across.wrapping_mul(grid.column_step),
        };
        let first_input = tile.first_input.min(self.input.len());
        Ok(Pass {
            input: self.input.part(first_input, self.input.len() - first_input)?,
            output: self.output.part(tile.output.start, tile.output.len())?,
            pixels: self.tiling.input_pixels(tile),
            corner: tile.rows.padding * grid.row_step + tile.columns.padding * grid.column_step,
            readers,
            plan: self.filters.plan(&TileWalk {
                pixels,
                windows: spaced(pixels.rows, pixels.columns, rows.stride, columns.stride),
                taps: spaced(rows.size, columns.size, rows.dilation, columns.dilation),
                channel_step: if readers == 1 { grid.channel_step } else { 0 },
            }),
        })
    }

    /// Fills the cells with a tile's input for a group of `lanes`. Gives the first one's place among
    /// those of the cells.
    #[inline(never)] // Keeps its locals off the stack while the filters run.
    fn gather(
        &self,
        memory: &mut Memory<'_>,
        pass: &Pass<'a, F>,
        lanes: Range<usize>,
    ) -> Option<usize> {
        let (source, cells) = memory.split_in_line(pass.input, self.cells)?;
        if lanes.start == 0 {
            // Rows of cells are of even length, which makes them a multiple of four words.
            let word = U32::new(self.filters.padding());
            for [a, b, c, d] in <[[U32; 4]]>::mut_from_bytes(cells.as_mut_bytes()).ok()? {
                (*a, *b, *c, *d) = (word, word, word, word);
            }
        }
        if pass.pixels.count() == 0 {
            return Some(0);
        }
        let cells = cells.get_mut(pass.corner..)?;
        // A short group also copies earlier channels, or the next pixel's. Their sums are dropped.
        let first = lanes.start.min(self.tiling.inputs.saturating_sub(F::CHANNELS));
        if (F::PLANAR || self.tiling.inputs == self.tiling.outputs)
            && F::gather(source.get(first..)?, &pass.pixels, &self.grid, cells).is_ok()
        {
            return Some(lanes.start - first);
        }
        self.gather_by_lane(source, &pass.pixels, lanes, cells).map(|()| 0)
    }

    /// For lanes that repeat a channel, and for a short group at the input's end.
    #[inline(never)]
    fn gather_by_lane(
        &self,
        source: &[F::Value],
        pixels: &Strided2d,
        lanes: Range<usize>,
        cells: &mut [F::Cell],
    ) -> Option<()> {
        let copies = if F::PLANAR { 1 } else { (self.lanes() / self.tiling.inputs.max(1)).max(1) };
        let places = self.grid.places(pixels);
        for (place, lane) in lanes.enumerate() {
            let copy = |from: usize, to: usize| {
                *cells.get_mut(to)? = (*source.get(from)?).into();
                Some(())
            };
            pixels.visit_with(lane / copies, &places, place * self.grid.channel_step, copy).ok()?;
        }
        Some(())
    }

    /// Computes some output `channels`, the first of which reads the cells at `place`.
    #[inline(never)] // As for `gather`.
    fn filter(
        &self,
        memory: &mut Memory<'_>,
        pass: &Pass<'a, F>,
        channels: Range<usize>,
        place: usize,
    ) -> Option<()> {
        let (cells, target) = memory.split_in_line(self.cells, pass.output)?;
        let (cells, target) =
            (cells.get(place * self.grid.channel_step..)?, target.get_mut(channels.start..)?);
        self.filters.convolve(channels, cells, &pass.plan, target).ok()
    }
}

/// What all the groups of a tile share.
struct Pass<'a, F: Filters<'a>> {
    /// From the tile's first pixel on.
    input: Buffer<F::Value>,
    output: Buffer<F::Value>,
    /// Of the input.
    pixels: Strided2d,
    /// The cell of the first of those.
    corner: usize,
    readers: usize,
    plan: F::Plan,
}

impl<'a, F: Filters<'a>> Routine for Depthwise<F> {
    fn work(&self) -> Work {
        let per_unit = self.tiling.work().saturating_mul(F::CHANNELS * self.readers());
        Work { units: self.tiling.tiles() * self.groups(), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let groups = self.groups();
        while !units.is_empty() {
            let tile = self.tiling.tile(units.start / groups);
            // Borrowed, since `?` would put a second copy on the stack.
            let Ok(pass) = &self.start(&tile) else { return Err(Fault::Buffer) };
            let first = units.start % groups;
            let end = groups.min(first + units.len());
            units.start += end - first;

            let (mut lane, end) = (first * F::CHANNELS, self.lanes().min(end * F::CHANNELS));
            while lane < end {
                let group_end = end.min(lane + F::CHANNELS);
                let mut place = self.gather(memory, pass, lane..group_end).ok_or(Fault::Buffer)?;
                // Either the whole group at once, or the readers of each plane.
                while lane < group_end {
                    let next = if pass.readers == 1 { group_end } else { lane + 1 };
                    let channels = lane * pass.readers..next * pass.readers;
                    self.filter(memory, pass, channels, place).ok_or(Fault::Buffer)?;
                    (lane, place) = (next, place + 1);
                }
            }
        }
        Ok(())
    }
}
