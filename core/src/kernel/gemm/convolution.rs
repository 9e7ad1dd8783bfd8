//! Convolution. A unit of its work is a batch of pixels.

use core::ops::Range;

use super::convolver::{Batch, ConvFields, Convolver, Filters};
use super::geometry::Geometry;
use super::packing::Packing;
use crate::format::gemm::ConvParams;
use crate::format::requantise::Number;
use crate::format::{Fault, Fields};
use crate::kernel::{Buffer, Job, LayerReader, Memory, Routine, Work, borrowed, unhoisted};
use crate::op::Convolution;
use crate::tensor::Map;

pub(crate) struct Conv<'a, T: Number> {
    convolver: Convolver<T>,
    filters: Filters<'a>,
    output: Buffer<T>,
    /// Of the output.
    pixels: usize,
    channels: usize,
}

/// Takes the scratch and filters of a convolution whose operator has been read.
#[inline(always)]
pub(super) fn open<'a, T: Number, Rest>(
    layer: &mut LayerReader<'a>,
    fields: ConvFields<T, Rest>,
    packing: &'static Packing<T>,
    &(input, ref from): &(Buffer<T>, Map),
    op: &Convolution,
    to: &Map,
) -> Result<(Convolver<T>, Filters<'a>, Fields<Rest>), Fault> {
    let geometry = Geometry::new(&op.window, op.groups, from, to);
    let (convolver, fields) =
        Convolver::new(layer, fields, packing, input, &geometry, geometry.is_padded())?;
    let (size, words) = convolver.measure(&geometry, op.outputs)?;
    Ok((convolver, Filters { geometry, size, words: layer.data(words)? }, fields))
}

impl<'a, T: Number> Conv<'a, T> {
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
        let (input, op) = (&layer.input_map(), &layer.field(ConvParams::FIELDS));
        let (input, (op, fields)) = (borrowed(input)?, borrowed(op)?);
        match &op.output_map(&input.1) {
            Ok(to) => Self::new(layer, *fields, packing, input, op, to),
            Err(_) => Err(Fault::Shape),
        }
    }

    #[inline(never)] // Keeps its locals off the stack while the operator is decoded.
    fn new(
        layer: &mut LayerReader<'a>,
        fields: ConvFields<T, ()>,
        packing: &'static Packing<T>,
        input: &(Buffer<T>, Map),
        op: &Convolution,
        to: &Map,
    ) -> Result<Self, Fault> {
        let (convolver, filters, _) = open(layer, fields, packing, input, op, to)?;
        let (pixels, channels) = (to.batch * to.height * to.width, to.channels);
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
