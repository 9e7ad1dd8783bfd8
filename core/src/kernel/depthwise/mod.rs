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

use super::convolved::Convolved;
use super::{Buffer, Job, LayerReader, Memory, Prepared, Routine, Work, unhoisted};
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::strided::Strided2d;
use crate::arithmetic::quotient;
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

/// A depthwise layer's maps, and how they are cut.
pub(crate) struct Depthwise<F: Packing> {
    input: Buffer<F::Value>,
    output: Buffer<F::Value>,
    tiling: Tiling,
    quant: QuantField<F::Value>,
}

impl<F: Packing> Depthwise<F> {
    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        Convolved::lend(layer, DepthwiseParams::FIELDS, |layer, input, convolved, fields| {
            let (Convolved { from, op, to }, (cut, quant)) = (convolved, layer.field(fields)?);
            if op.groups != from.channels {
                return Err(Fault::Parameters);
            }
            let output = layer.output_map(to)?;
            Ok(Self { input, output, tiling: Tiling::new(op, from, to, cut), quant })
        })
    }
}

impl<'a, F: Filters<'a>> Prepared<'a> for Depthwise<F> {
    #[inline(always)]
    fn perform(&self, job: &mut Job<'_, '_>, layer: &mut LayerReader<'a>) -> Result<(), Fault> {
        job.perform(&Filtering::new(self, layer), layer)
    }
}

/// A depthwise layer with its filters. A unit of its work is a group of lanes of a tile.
///
/// A lane is one channel of cells. Planes can be shared, so there is one for each input channel.
/// Cells that lie side by side have a lane for each output channel.
struct Filtering<'d, F: Packing> {
    maps: &'d Depthwise<F>,
    cells: Buffer<F::Cell>,
    /// The cells in a row of each lane.
    width: usize,
    /// How many output channels read each lane.
    readers: usize,
    filters: F,
}

impl<'a, 'd, F: Filters<'a>> Filtering<'d, F> {
    #[inline(never)] // As for `prepare`.
    fn new(maps: &'d Depthwise<F>, layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let size = maps.tiling.cells(F::PIXELS)?;
        Ok(Self {
            maps,
            cells: layer.scratch(size.height * size.width * F::CHANNELS)?,
            width: size.width,
            readers: if F::PLANAR { quotient(maps.tiling.outputs, maps.tiling.inputs) } else { 1 },
            filters: F::read(layer, maps.quant, &maps.tiling)?,
        })
    }

    fn grid(&self) -> CellSteps {
        let plane = self.cells.len() / F::CHANNELS;
        let (column_step, channel_step) = if F::PLANAR { (1, plane) } else { (F::CHANNELS, 1) };
        CellSteps { row_step: self.width * column_step, column_step, channel_step }
    }

    fn lanes(&self) -> usize {
        if F::PLANAR { self.maps.tiling.inputs } else { self.maps.tiling.outputs }
    }

    fn groups(&self) -> usize {
        self.lanes().div_ceil(F::CHANNELS).max(1)
    }

    #[inline(never)] // Keeps its locals off the stack while the tile is computed.
    fn plan(&self, tile: &Tile) -> F::Plan {
        let (Depthwise { tiling, .. }, grid) = (self.maps, &self.grid());
        let (rows, columns) = (&tiling.rows.sweep, &tiling.columns.sweep);
        let pixels = tiling.output_pixels(tile);
        // A step wraps only on an axis of one position, and then it is unused.
        let spaced = |rows, columns, down: usize, across: usize| Strided2d {
            rows,
            columns,
            row_step: down.wrapping_mul(grid.row_step),
            column_step: across.wrapping_mul(grid.column_step),
        };
        self.filters.plan(&TileWalk {
            pixels,
            windows: spaced(pixels.rows, pixels.columns, rows.stride, columns.stride),
            taps: spaced(rows.size, columns.size, rows.dilation, columns.dilation),
            channel_step: if self.readers == 1 { grid.channel_step } else { 0 },
        })
    }

    /// Fills the cells with a tile's input for the group that starts at `lane`. Gives that one's
    /// place among those of the cells.
    #[inline(never)] // Keeps its locals off the stack while the filters run.
    fn gather(&self, memory: &mut Memory<'_>, tile: &Tile, lane: usize) -> Option<usize> {
        let (Depthwise { input, tiling, .. }, grid) = (self.maps, &self.grid());
        let (source, cells) = memory.split_in_line(*input, self.cells)?;
        if lane == 0 {
            // Rows of cells are of even length, which makes them a multiple of four words.
            let word = U32::new(self.filters.padding());
            for [a, b, c, d] in <[[U32; 4]]>::mut_from_bytes(cells.as_mut_bytes()).ok()? {
                (*a, *b, *c, *d) = (word, word, word, word);
            }
        }
        let pixels = &tiling.input_pixels(tile);
        if pixels.count() == 0 {
            return Some(0);
        }
        let corner = tile.rows.padding * grid.row_step + tile.columns.padding * grid.column_step;
        let (source, cells) = (source.get(tile.first_input..)?, cells.get_mut(corner..)?);
        // A short group also copies earlier channels, or the next pixel's. Their sums are dropped.
        let first = lane.min(tiling.inputs.saturating_sub(F::CHANNELS));
        if (F::PLANAR || tiling.inputs == tiling.outputs)
            && F::gather(source.get(first..)?, pixels, grid, cells).is_ok()
        {
            return Some(lane - first);
        }
        let lanes = lane..self.lanes().min(lane + F::CHANNELS);
        self.gather_by_lane(source, pixels, lanes, cells).map(|()| 0)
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
        let inputs = self.maps.tiling.inputs.max(1);
        let copies = if F::PLANAR { 1 } else { (self.lanes() / inputs).max(1) };
        let places = self.grid().places(pixels);
        for (place, lane) in lanes.enumerate() {
            let copy = |from: usize, to: usize| {
                *cells.get_mut(to)? = (*source.get(from)?).into();
                Some(())
            };
            pixels
                .visit_with(lane / copies, &places, place * self.grid().channel_step, copy)
                .ok()?;
        }
        Some(())
    }

    /// Where the lanes that are computed together with `lane` end: a whole group goes at once, unless
    /// each lane has several readers.
    fn end_of_turn(&self, lane: usize) -> usize {
        if self.readers == 1 { self.lanes().min(lane + F::CHANNELS) } else { lane + 1 }
    }

    /// Computes the turn that starts at `lane`, whose cells are at `place`.
    #[inline(never)] // As for `gather`.
    fn filter(
        &self,
        memory: &mut Memory<'_>,
        (tile, plan): (&Tile, &F::Plan),
        lane: usize,
        place: usize,
    ) -> Option<()> {
        let (cells, target) = memory.split_in_line(self.cells, self.maps.output)?;
        let this = unhoisted(self);
        let channels = lane * this.readers..this.end_of_turn(lane) * this.readers;
        let cells = cells.get(place * this.grid().channel_step..)?;
        let target = target.get_mut(tile.first_output + channels.start..)?;
        this.filters.convolve(channels, cells, unhoisted(plan), target).ok()
    }
}

impl<'a, F: Filters<'a>> Routine for Filtering<'_, F> {
    fn work(&self) -> Work {
        let tiling = &self.maps.tiling;
        let per_unit = tiling.work().saturating_mul(F::CHANNELS * self.readers);
        Work { units: tiling.tiles() * self.groups(), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        while !units.is_empty() {
            let this = unhoisted(self);
            let groups = this.groups();
            let tile = &this.maps.tiling.tile(units.start / groups);
            let (plan, mut lane) = (&self.plan(tile), units.start % groups * F::CHANNELS);
            while lane < unhoisted(self).lanes() && units.next().is_some() {
                let mut place = self.gather(memory, tile, lane).ok_or(Fault::Buffer)?;
                let end = unhoisted(self).lanes().min(lane + F::CHANNELS);
                while lane < end {
                    self.filter(memory, (tile, plan), lane, place).ok_or(Fault::Buffer)?;
                    (lane, place) = (unhoisted(self).end_of_turn(lane), place + 1);
                }
            }
        }
        Ok(())
    }
}
