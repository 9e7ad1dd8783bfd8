//! Max and average pooling, alone or for a convolution to use on its own rows.

pub(crate) mod caffe;
mod float;
pub(crate) mod int16;
pub(crate) mod int8;
mod uint8;

use core::ops::Range;

use serde::de::DeserializeOwned;
use zerocopy::FromZeros;

use super::slices::inputs;
use super::{Buffer, LayerReader, Memory, Routine, Work, borrowed, unhoisted};
use crate::arch::args::Windows;
use crate::arch::strided::{Strided2d, chunk, each_lane};
use crate::arithmetic::quotient;
use crate::format::Fault;
use crate::format::pool::PoolParams;
use crate::op::{Pool, Pooling, Sweep};
use crate::tensor::{Element, Map};

/// How many output pixels of a row the kernel writes at once, at most. The output's lead over the
/// input must allow for them.
pub fn pixels_at_once(channels: usize) -> usize {
    (512 / channels.max(1)).max(1)
}

/// The arithmetic of pooling on one element type.
///
/// Each function makes one pixel, `target`, from the pixels at `cells` of `source`.
pub(crate) trait Poolable: Element {
    /// The fused activation.
    type Bounds: Copy + DeserializeOwned;

    /// Makes the maxima of a whole run of pixels, and says whether it could.
    #[inline(always)]
    fn tuned_maxima(_: &[Self], _: &Windows, _: Self::Bounds, _: &mut [Self]) -> bool {
        false
    }

    /// The same for averages of the cells alone, with ties away from zero.
    #[inline(always)]
    fn tuned_averages(_: &[Self], _: &Windows, _: Self::Bounds, _: &mut [Self]) -> bool {
        false
    }

    fn maxima(
        source: &[Self],
        cells: &Strided2d,
        bounds: Self::Bounds,
        target: &mut [Self],
    ) -> Result<(), Fault>;

    /// `divisor` may count padding as well as the cells.
    fn averages<const EVEN: bool>(
        source: &[Self],
        cells: &Strided2d,
        divisor: usize,
        bounds: Self::Bounds,
        target: &mut [Self],
    ) -> Result<(), Fault>;
}

/// Combines each channel's cells in order. Channels go `N` at a time, to share the loop's cost.
#[inline(always)]
fn fold<const N: usize, T: Copy, Total: Copy, U>(
    source: &[T],
    cells: &Strided2d,
    start: Total,
    combine: impl Fn(Total, T) -> Total,
    finish: impl Fn(Total) -> U,
    target: &mut [U],
) -> Result<(), Fault> {
    let (groups, rest) = target.as_chunks_mut::<N>();
    for (group, target) in groups.iter_mut().enumerate() {
        let mut totals = [start; N];
        cells.visit(N * group, |cell| {
            let values = chunk::<N, _>(source, cell)?;
            each_lane::<N>(|lane| {
                let total = totals.get_mut(lane)?;
                values.get(lane).map(|&value| *total = combine(*total, value))
            })
        })?;
        target.iter_mut().zip(&totals).for_each(|(target, &total)| *target = finish(total));
    }
    for (channel, target) in (N * groups.len()..).zip(rest) {
        let mut total = start;
        cells
            .visit(channel, |cell| source.get(cell).map(|&value| total = combine(total, value)))?;
        *target = finish(total);
    }
    Ok(())
}

/// A pooling that is known to suit its channel-last input.
pub(crate) struct Pooler<T: Poolable, const EVEN: bool = false> {
    pooling: Pooling,
    bounds: T::Bounds,
    input: Map,
    pub(crate) output: Map,
}

impl<T: Poolable, const EVEN: bool> Pooler<T, EVEN> {
    pub(crate) fn new(pooling: Pooling, input: Map, bounds: T::Bounds) -> Result<Self, Fault> {
        Ok(Self { output: Self::output_map(&pooling, &input)?, pooling, bounds, input })
    }

    #[inline(always)]
    fn output_map(pooling: &Pooling, input: &Map) -> Result<Map, Fault> {
        if EVEN && pooling.pool == Pool::Max {
            return Err(Fault::Parameters);
        }
        Ok(pooling.output_map(input)?)
    }

    /// The input rows that an output row is made from. There may be none.
    pub(crate) fn input_rows(&self, row: usize) -> Range<usize> {
        inputs(&self.pooling.window.rows, row..row + 1, self.input.height)
    }

    fn input_columns(&self, column: usize) -> Range<usize> {
        inputs(&self.pooling.window.columns, column..column + 1, self.input.width)
    }

    /// Fills `target` with the pixels of output `row` from `column` on.
    ///
    /// `source` holds the [input rows](Self::input_rows), one after another, and starts with the
    /// first window's first cell. For column 0 that is the start of a row.
    #[inline(never)] // One copy serves the layer and the convolutions.
    pub(crate) fn pool(
        &self,
        source: &[T],
        row: usize,
        mut column: usize,
        mut target: &mut [T],
    ) -> Result<(), Fault> {
        let (rows, origin) = (self.input_rows(row).len(), self.input_columns(column).start);
        while !target.is_empty() {
            let Self { pooling: Pooling { pool, window, .. }, input, .. } = unhoisted(self);
            let (&Map { height, width, channels, .. }, sweep) = (input, &window.columns);
            let columns = sweep.inputs_within(column, sweep.size, width);
            let source = source.get((columns.start - origin) * channels..).unwrap_or_default();

            // The windows that lie wholly inside a row are alike, and go together.
            let is_inside = columns.len() == sweep.size;
            let further = if is_inside { quotient(width - columns.end, sweep.stride) } else { 0 };
            let count = (further + 1).min(quotient(target.len(), channels)).max(1);
            let (columns, row_step) = (columns.len(), width * channels);
            let cells = Strided2d { rows, columns, row_step, column_step: channels };
            let windows =
                Windows { cells, count, step: sweep.stride.wrapping_mul(channels), channels };
            let divisor = match pool {
                Pool::Max => None,
                Pool::Average => Some(cells.count()),
                Pool::PaddedAverage => Some(
                    padded_cells(&window.rows, row, height)
                        .saturating_mul(padded_cells(sweep, column, width)),
                ),
            };
            let pixels = target.split_off_mut(..count * channels).ok_or(Fault::Buffer)?;
            Self::pool_alike(source, &windows, divisor, self.bounds, pixels)?;
            column += count;
        }
        Ok(())
    }

    /// Makes the maxima of `windows`, or with a `divisor` their averages.
    #[inline(always)]
    fn pool_alike(
        mut source: &[T],
        windows: &Windows,
        divisor: Option<usize>,
        bounds: T::Bounds,
        mut target: &mut [T],
    ) -> Result<(), Fault> {
        let is_done = match divisor {
            // A maximum does not round, so one copy of its code is enough.
            _ if EVEN => false,
            None => T::tuned_maxima(source, windows, bounds, target),
            Some(divisor) => {
                divisor == windows.cells.count()
                    && T::tuned_averages(source, windows, bounds, target)
            }
        };
        if is_done {
            return Ok(());
        }
        for _ in 0..windows.count {
            let Windows { cells, step, channels, .. } = unhoisted(windows);
            let pixel = target.split_off_mut(..*channels).ok_or(Fault::Buffer)?;
            match divisor {
                None if EVEN => return Err(Fault::Parameters),
                None => T::maxima(source, cells, bounds, pixel)?,
                Some(divisor) => T::averages::<EVEN>(source, cells, divisor, bounds, pixel)?,
            }
            source = source.get(*step..).unwrap_or_default();
        }
        Ok(())
    }
}

/// How many cells of the window of `output` lie inside the input or its padding.
fn padded_cells(sweep: &Sweep, output: usize, input: usize) -> usize {
    let padded = input + sweep.pad_before + sweep.pad_after;
    padded.saturating_sub(output * sweep.stride).min(sweep.size)
}

/// A pooling layer. A unit of its work is an output pixel.
pub(crate) struct Pool2d<T: Poolable, const EVEN: bool = false> {
    input: Buffer<T>,
    output: Buffer<T>,
    pooler: Pooler<T, EVEN>,
}

impl<T: Poolable, const EVEN: bool> Pool2d<T, EVEN> {
    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let map = &mut Map::new_zeroed();
        let (input, op) = (layer.input_map(map)?, &layer.field(PoolParams::FIELDS));
        let (op, fields) = borrowed(op)?;
        let to = Pooler::<T, EVEN>::output_map(op, map)?;
        let (bounds, output) = (layer.field(*fields)?.0, layer.output_map(&to)?);
        Ok(Self { input, output, pooler: Pooler { pooling: *op, bounds, input: *map, output: to } })
    }
}

impl<T: Poolable, const EVEN: bool> Routine for Pool2d<T, EVEN> {
    fn work(&self) -> Work {
        let Map { batch, height, width, channels } = self.pooler.output;
        let per_unit = self.pooler.pooling.window.taps().saturating_mul(channels);
        Work { units: batch * height * width, per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, mut pixels: Range<usize>) -> Result<(), Fault> {
        while !pixels.is_empty() {
            let Pooler { input, output, .. } = unhoisted(&self.pooler);
            let (height, width, channels) =
                (output.height.max(1), output.width.max(1), input.channels);
            let (line, column) = (pixels.start / width, pixels.start % width);
            let (image, row) = (line / height, line % height);
            let count = pixels.len().min(width - column).min(pixels_at_once(channels));

            let first_line = image * input.height + self.pooler.input_rows(row).start;
            let first = first_line * input.width + self.pooler.input_columns(column).start;
            let first = (first * channels).min(self.input.len());
            let source = self.input.part(first, self.input.len() - first)?;
            let target = self.output.part(pixels.start * channels, count * channels)?;
            let (source, target) = memory.split_in_line(source, target).ok_or(Fault::Overlap)?;
            self.pooler.pool(source, row, column, target)?;
            pixels.start += count;
        }
        Ok(())
    }
}
