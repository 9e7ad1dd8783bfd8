//! A convolution and the pooling of its result, of which only a band of rows is ever stored.
//!
//! A unit of its work is a batch of pixels in one row of the convolution. The unit that ends a row
//! also writes the pooled rows that end there.

use core::ops::Range;

use super::convolution::Maps;
use super::convolver::{Batch, Convolver, Filters};
use super::packing::Packing;
use crate::format::Fault;
use crate::format::gemm::PooledConvParams;
use crate::format::requantise::{Number, OutputStage, QuantParams};
use crate::kernel::pool::{Poolable, Pooler};
use crate::kernel::{Buffer, Job, LayerReader, Memory, Routine, Work, borrowed};
use crate::op::{Clamp, Sweep};
use crate::tensor::Map;

/// The line buffer between a convolution and its pooling.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    /// The pooling's rows.
    pub(super) sweep: Sweep,
    /// The rows of the convolution.
    pub(super) convolved: usize,
    /// The rows of the output.
    pub(super) pooled: usize,
}

impl Band {
    /// The most rows that are stored at once.
    pub(super) fn height(&self) -> usize {
        self.sweep.size.min(self.convolved)
    }

    /// How many pooled rows have been written when `done` rows have been convolved.
    pub(super) fn written(&self, done: usize) -> usize {
        let Sweep { size, stride, pad_before, .. } = self.sweep;
        match done {
            0 => 0,
            _ if done == self.convolved => self.pooled,
            _ => (done + pad_before + 1)
                .saturating_sub(size)
                .div_ceil(stride.max(1))
                .min(self.pooled),
        }
    }

    /// The first row that is still stored then.
    fn first(&self, done: usize) -> usize {
        match self.written(done) {
            next if next < self.pooled => self.sweep.inputs(next, self.convolved).start.min(done),
            _ => done,
        }
    }
}

pub(crate) trait Unclamped: Number + Poolable {
    /// The type's full range, since the convolution has applied the activation already.
    fn unclamped(quant: Self::Quant) -> Self::Bounds;
}

impl Unclamped for f32 {
    fn unclamped(_: Clamp) -> Clamp {
        Clamp::NONE
    }
}

impl Unclamped for i8 {
    fn unclamped(quant: QuantParams) -> OutputStage {
        OutputStage { min: i8::MIN, max: i8::MAX, ..quant.output }
    }
}

pub(crate) struct PooledConv<'a, T: Unclamped> {
    convolver: Convolver<T>,
    filters: Filters<'a>,
    pooler: Pooler<T>,
    band: Band,
    /// Of the convolution's result.
    width: usize,
    rows: Buffer<T>,
    output: Buffer<T>,
}

impl<'a, T: Unclamped> PooledConv<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(crate) fn perform(
        layer: &mut LayerReader<'_>,
        job: &mut Job<'_, '_>,
        packing: &'static Packing<T>,
    ) -> Result<(), Fault> {
        let maps = &Maps::read(layer, PooledConvParams::<T::Quant>::FIELDS);
        job.perform(&PooledConv::new(borrowed(maps)?, layer, packing), layer)
    }

    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    fn new<'l: 'a>(
        maps: &'a Maps<T>,
        layer: &mut LayerReader<'l>,
        packing: &'static Packing<T>,
    ) -> Result<Self, Fault> {
        let (convolver, filters, fields) =
            maps.open(layer, PooledConvParams::FIELDS.rest(), packing)?;
        let ((pooling, _), convolved) = (layer.field(fields)?, maps.output());
        let pooler = Pooler::new(pooling, convolved, T::unclamped(convolver.quant))?;
        let Map { height, width, channels, .. } = convolved;
        let band =
            Band { sweep: pooling.window.rows, convolved: height, pooled: pooler.output.height };
        let rows = layer.scratch(band.height() * width * channels)?;
        let output = layer.output_map(&pooler.output)?;
        Ok(Self { convolver, filters, pooler, band, width, rows, output })
    }

    fn batches_in_row(&self) -> usize {
        self.width.div_ceil(self.convolver.batch.max(1)).max(1)
    }

    /// Writes the pooled rows that `row` completes, and drops the rows that no other needs.
    #[inline(never)] // Keeps its locals off the stack while the convolution runs.
    fn finish_row(&self, memory: &mut Memory<'_>, image: usize, row: usize) -> Result<(), Fault> {
        let (band, to) = (&self.band, &self.pooler.output);
        let (first, done) = (band.first(row), row + 1);
        let stored = |rows: Range<usize>| {
            let length = self.width * to.channels;
            self.rows.part(rows.start.saturating_sub(first) * length, rows.len() * length)
        };
        for pooled in band.written(row)..band.written(done) {
            let length = to.width * to.channels;
            let target = self.output.part((image * to.height + pooled) * length, length)?;
            let (source, target) = memory.split(stored(self.pooler.input_rows(pooled))?, target)?;
            self.pooler.pool(source, pooled, 0, target)?;
        }
        if band.first(done) > first {
            let kept = stored(band.first(done)..done)?;
            memory.copy(kept, self.rows.part(0, kept.len())?)?;
        }
        Ok(())
    }
}

impl<T: Unclamped> Routine for PooledConv<'_, T> {
    fn work(&self) -> Work {
        let units = self.pooler.output.batch * self.band.convolved * self.batches_in_row();
        Work { units, per_unit: self.convolver.work(self.filters.size) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (batch, in_row) = (self.convolver.batch, self.batches_in_row());
        let (height, width) = (self.band.convolved.max(1), self.width);
        let channels = self.pooler.output.channels;
        if units.start == 0 {
            self.convolver.start(memory)?;
        }
        for unit in units {
            let (line, column) = (unit / in_row, unit % in_row * batch);
            let (row, end) = (line % height, width.min(column + batch));
            let at = ((row - self.band.first(row)) * width + column) * channels;
            let (first, pixels) = (line * width + column, end - column);
            let batch = Batch { first, pixels, output: self.rows, at, step: channels };
            self.convolver.convolve(memory, &self.filters, &batch)?;
            if end == width {
                self.finish_row(memory, line / height, row)?;
            }
        }
        Ok(())
    }
}
