//! Convolution. A unit of its work is a batch of pixels.

use core::ops::Range;

use super::convolver::{Batch, ConvFields, Convolver, Filters};
use super::geometry::Geometry;
use super::packing::Packing;
use crate::format::gemm::ConvParams;
use crate::format::requantise::Number;
use crate::format::{Fault, Fields};
use crate::kernel::convolved::Convolved;
use crate::kernel::{Buffer, Job, LayerReader, Memory, Routine, Work, borrowed, unhoisted};
use crate::op::Convolution;
use crate::tensor::Map;

/// A convolution's maps, and how its windows lie on them.
pub(super) struct Maps<T> {
    pub(super) input: Buffer<T>,
    pub(super) geometry: Geometry,
    /// Of the output.
    pub(super) batch: usize,
    pub(super) channels: usize,
}

impl<T: Number> Maps<T> {
    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    pub(super) fn read<Rest>(
        layer: &mut LayerReader<'_>,
        fields: Fields<(Convolution, Rest)>,
    ) -> Result<Self, Fault> {
        Convolved::lend(layer, fields, |_, input, Convolved { from, op, to }, _| {
            let geometry = Geometry::new(&op.window, op.groups, from, to);
            Ok(Self { input, geometry, batch: to.batch, channels: to.channels })
        })
    }

    pub(super) fn output(&self) -> Map {
        let Self { geometry: Geometry { rows, columns, .. }, batch, channels, .. } = *self;
        Map { batch, height: rows.outputs, width: columns.outputs, channels }
    }

    /// Takes the convolution's scratch and filters.
    #[inline(always)]
    pub(super) fn open<'a, 'l: 'a, Rest>(
        &'a self,
        layer: &mut LayerReader<'l>,
        fields: ConvFields<T, Rest>,
        packing: &'static Packing<T>,
    ) -> Result<(Convolver<T>, Filters<'a>, Fields<Rest>), Fault> {
        let Self { input, ref geometry, channels, .. } = *self;
        let (convolver, fields) =
            Convolver::new(layer, fields, packing, input, geometry, geometry.is_padded())?;
        let (size, words) = convolver.measure(geometry, channels)?;
        Ok((convolver, Filters { geometry, size, words: layer.data(words)? }, fields))
    }
}

pub(crate) struct Conv<'a, T: Number> {
    convolver: Convolver<T>,
    filters: Filters<'a>,
    output: Buffer<T>,
    /// Of the output.
    pixels: usize,
    channels: usize,
}

impl<'a, T: Number> Conv<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(crate) fn perform(
        layer: &mut LayerReader<'_>,
        job: &mut Job<'_, '_>,
        packing: &'static Packing<T>,
    ) -> Result<(), Fault> {
        let maps = &Maps::read(layer, ConvParams::<T::Quant>::FIELDS);
        job.perform(&Conv::new(borrowed(maps)?, layer, packing), layer)
    }

    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    fn new<'l: 'a>(
        maps: &'a Maps<T>,
        layer: &mut LayerReader<'l>,
        packing: &'static Packing<T>,
    ) -> Result<Self, Fault> {
        let (convolver, filters, _) = maps.open(layer, ConvParams::FIELDS.rest(), packing)?;
        let Map { batch, height, width, channels } = maps.output();
        let pixels = batch * height * width;
        Ok(Self {
            convolver,
            filters,
            output: layer.output_of(pixels * channels)?,
            pixels,
            channels,
        })
    }
}

impl<T: Number> Routine for Conv<'_, T> {
    fn work(&self) -> Work {
        let units = self.pixels.div_ceil(self.convolver.batch.max(1));
        Work { units, per_unit: self.convolver.work(self.filters.size) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        if units.start == 0 {
            self.convolver.start(memory)?;
        }
        for unit in units {
            let Self { convolver, filters, output, pixels, channels } = unhoisted(self);
            let first = unit * convolver.batch;
            let pixels = convolver.batch.min(pixels - first);
            let batch =
                Batch { first, pixels, output: *output, at: first * channels, step: *channels };
            convolver.convolve(memory, filters, &batch)?;
        }
        Ok(())
    }
}
