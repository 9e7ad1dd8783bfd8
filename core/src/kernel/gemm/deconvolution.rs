//! Deconvolution, as one small convolution for each phase of the stride.
//!
//! The outputs of a phase are a stride apart, and all meet the same taps, so no zeros are
//! multiplied. A unit of the work is a batch of pixels in one row of one phase.

use core::ops::Range;

use super::convolver::{Batch, Convolver, Filters};
use super::geometry::{Axis, Geometry};
use super::packing::Packing;
use crate::format::Fault;
use crate::format::gemm::DeconvParams;
use crate::format::requantise::Number;
use crate::kernel::{Buffer, Job, LayerReader, Memory, Routine, Work};
use crate::op::{Deconvolution, Sweep, Window};
use crate::tensor::{Layout, Map};

/// Along one axis, the outputs `first`, `first + stride` and so on.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub first: usize,
    /// The convolution that gives them. If no tap reaches them, it has one that reads padding.
    pub axis: Axis,
    /// The deconvolution's tap that is this convolution's last. Those before it are a stride further
    /// on each.
    pub last_tap: usize,
}

impl Phase {
    /// Every phase that has outputs. The stride or the dilation must be 1.
    pub fn all(sweep: &Sweep, inputs: usize, outputs: usize) -> impl Iterator<Item = Self> + use<> {
        let Sweep { size, stride, dilation, pad_before, .. } = *sweep;
        (0..stride.min(outputs)).map(move |first| {
            let stride = stride.max(1);
            let (reach, last_tap) = ((first + pad_before) / stride, (first + pad_before) % stride);
            let (size, start) = match size.saturating_sub(last_tap).div_ceil(stride) {
                0 => (1, inputs as isize),
                size => (size, reach as isize - ((size - 1) * dilation) as isize),
            };
            let outputs = (outputs - first).div_ceil(stride);
            Self {
                first,
                last_tap,
                axis: Axis { inputs, outputs, size, stride: 1, dilation, start },
            }
        })
    }

    /// A geometry whose window is as large as any phase's.
    pub fn largest(op: &Deconvolution, input: &Map) -> Geometry {
        let axis = |sweep: Sweep| Axis {
            size: sweep.size.div_ceil(sweep.stride.max(1)),
            ..Axis::pointwise(1)
        };
        let (rows, columns, channels) =
            (axis(op.window.rows), axis(op.window.columns), input.channels);
        Geometry { rows, columns, channels, group_channels: channels / op.groups.max(1) }
    }
}

pub(crate) struct Deconv<'a, T: Number> {
    convolver: Convolver<T>,
    window: Window,
    from: Map,
    to: Map,
    words: &'a [u32],
    output: Buffer<T>,
    work: Work,
}

impl<'a, T: Number> Deconv<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(crate) fn perform(
        layer: &mut LayerReader<'a>,
        job: &mut Job<'_, '_>,
        packing: &'static Packing<T>,
    ) -> Result<(), Fault> {
        job.perform(&Self::prepare(layer, packing), layer)
    }

    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    fn prepare(layer: &mut LayerReader<'a>, packing: &'static Packing<T>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (op, fields) = layer.field(DeconvParams::FIELDS)?;
        let (shape, window) = (op.output_shape(&input.shape, Layout::ChannelLast)?, op.window);
        if [window.rows, window.columns].iter().any(|sweep| sweep.stride.min(sweep.dilation) > 1) {
            return Err(Fault::Parameters);
        }
        let map = |shape| Map::of(shape, Layout::ChannelLast);
        let (from, to, output) = (map(&input.shape)?, map(&shape)?, layer.output(&shape)?);
        let largest = Phase::largest(&op, &from);
        let (convolver, _) = Convolver::new(layer, fields, packing, input.buffer, &largest, true)?;
        let per_unit = convolver.work(convolver.measure(&largest, op.outputs)?.0);
        let work = Work { units: 0, per_unit };
        let mut this = Self { convolver, window, from, to, words: &[], output, work };

        let mut words = 0_usize;
        for (_, geometry) in this.phases() {
            let (_, more) = this.convolver.measure(&geometry, op.outputs)?;
            words = words.checked_add(more).ok_or(Fault::Data)?;
            this.work.units += this.batches(&geometry).1;
        }
        this.words = layer.data(words)?;
        Ok(this)
    }

    /// Each pair of phases: its first output pixel, and its convolution.
    fn phases(&self) -> impl Iterator<Item = (usize, Geometry)> + use<T> {
        let Self { window, from, to, .. } = *self;
        let (channels, group_channels) =
            (from.channels, from.channels / self.convolver.groups.max(1));
        Phase::all(&window.rows, from.height, to.height).flat_map(move |down| {
            Phase::all(&window.columns, from.width, to.width).map(move |across| {
                let (rows, columns) = (down.axis, across.axis);
                let geometry = Geometry { rows, columns, channels, group_channels };
                (down.first * to.width + across.first, geometry)
            })
        })
    }

    /// How many batches a phase has in a row, and in all.
    fn batches(&self, geometry: &Geometry) -> (usize, usize) {
        let in_row = geometry.columns.outputs.div_ceil(self.convolver.batch.max(1)).max(1);
        (in_row, self.to.batch * geometry.rows.outputs * in_row)
    }
}

impl<T: Number> Routine for Deconv<'_, T> {
    fn work(&self) -> Work {
        self.work
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let Self { convolver, window, to, .. } = self;
        if units.start == 0 {
            convolver.start(memory)?;
        }
        // Capped so that it cannot overflow. A longer stride has one output in each row.
        let step = window.columns.stride.min(to.width) * to.channels;
        let mut rest = self.words;
        for (first, geometry) in self.phases() {
            let (size, words) = convolver.measure(&geometry, to.channels)?;
            let words = rest.split_off(..words).ok_or(Fault::Data)?;
            let (filters, (in_row, all)) =
                (Filters { geometry: &geometry, size, words }, self.batches(&geometry));
            let (height, width) = (geometry.rows.outputs.max(1), geometry.columns.outputs);
            for unit in units.start..units.end.min(all) {
                let (line, column) = (unit / in_row, unit % in_row * convolver.batch);
                let pixels = convolver.batch.min(width - column);
                let row = line / height * to.height + line % height * window.rows.stride;
                let at = (first + row * to.width) * to.channels + column * step;
                convolver.convolve(
                    memory,
                    &filters,
                    &Batch { first: line * width + column, pixels, output: self.output, at, step },
                )?;
            }
            units = units.start.saturating_sub(all)..units.end.saturating_sub(all);
        }
        Ok(())
    }
}
