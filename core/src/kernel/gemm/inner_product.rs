//! Inner product. Its filters are packed in slices, and a unit of its work is one slice on one row.

use core::ops::Range;

use super::packing::Packing;
use crate::arch::args::GemmArgs;
use crate::arithmetic::{quotient, saturating_product};
use crate::format::Fault;
use crate::format::gemm::InnerProductParams;
use crate::format::requantise::Number;
use crate::format::weights::Size;
use crate::kernel::{Axes, Buffer, Job, LayerReader, Memory, Routine, Work};
use crate::op;

pub(crate) struct InnerProduct<'a, T: Number> {
    packing: &'static Packing<T>,
    quant: T::Quant,
    input: Buffer<T>,
    /// Room for a row and the padding that the packing reads. Empty if there is no padding.
    scratch: Buffer<T>,
    output: Buffer<T>,
    /// Of every slice but perhaps the last.
    slice: Size,
    words: &'a [u32],
    units: usize,
    /// `None` if there is one row and one whole slice.
    cut: Option<Cut>,
}

/// How a layer divides into units.
#[derive(Clone, Copy)]
struct Cut {
    /// Of a row.
    inputs: usize,
    outputs: usize,
    slices: usize,
    slice_words: usize,
}

impl<'a, T: Number> InnerProduct<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(crate) fn perform(
        layer: &mut LayerReader<'a>,
        job: &mut Job<'_, '_>,
        packing: &'static Packing<T>,
    ) -> Result<(), Fault> {
        job.perform_in_line(&Self::prepare(layer, packing)?, layer)
    }

    #[inline(always)]
    fn prepare(layer: &mut LayerReader<'a>, packing: &'static Packing<T>) -> Result<Self, Fault> {
        let (input, Axes { last: inputs, .. }) = layer.input_axes_in_line()?;
        let (outputs, fields) = layer.number(InnerProductParams::FIELDS)?;
        let (quant, fields) = layer.quant::<T, _>(fields)?;
        let (channels @ 1.., _) = layer.number(fields)? else { return Err(Fault::Parameters) };
        let slice = packing.size(channels, inputs).ok_or(Fault::Parameters)?;
        let slice_words = packing.words(slice);

        let (mut cut, mut units, mut words, mut elements) = (None, 1, slice_words, outputs);
        if (inputs, channels) != (input.len(), outputs) {
            let (rows, whole) = (quotient(input.len(), inputs), quotient(outputs, channels));
            elements = op::InnerProduct { outputs }.output_elements(rows)?;
            let channels = outputs - whole * channels;
            let last = if channels > 0 { packing.words(Size { channels, ..slice }) } else { 0 };
            words = saturating_product(slice_words, whole).saturating_add(last);
            let slices = whole + usize::from(channels > 0);
            (cut, units) = (Some(Cut { inputs, outputs, slices, slice_words }), rows * slices);
        }
        let (output, words) = (layer.output_in_line(elements)?, layer.data(words)?);
        let scratch =
            if slice.depth > inputs { layer.scratch(slice.depth) } else { input.part(0, 0) }?;
        Ok(Self { packing, quant, input, scratch, output, slice, words, units, cut })
    }

    /// Copies a row to the scratch memory.
    #[inline(always)]
    fn stage(memory: &mut Memory<'_>, row: Buffer<T>, scratch: Buffer<T>) -> Option<()> {
        let (row, copy) = memory.split_in_line(row, scratch)?;
        copy.get_mut(..row.len()).map(|copy| copy.copy_from_slice(row))
    }

    #[inline(always)]
    fn multiply(&self, memory: &mut Memory<'_>, unit: usize) -> Option<()> {
        let Self { input: mut row, mut output, words: mut filters, slice: mut size, .. } = *self;
        let mut slice = 0;
        // Mostly one unit is all, and then it may be so small that cutting it out would show.
        if let Some(Cut { inputs, outputs, slices, slice_words }) = self.cut {
            let index = quotient(unit, slices);
            slice = unit - index * slices;
            let first = slice * size.channels;
            size.channels = size.channels.min(outputs - first);
            row = row.part(index * inputs, inputs).ok()?;
            filters = filters.get(slice * slice_words..)?;
            output = output.part(index * outputs + first, size.channels).ok()?;
        }
        if self.scratch.len() > 0 {
            if slice == 0 {
                Self::stage(memory, row, self.scratch)?;
            }
            row = self.scratch;
        }
        let (patches, output) = memory.split_in_line(row, output)?;
        let args = GemmArgs { filters, size, quant: self.quant, patches, pixels: 1, step: 0 };
        (self.packing.gemm)(&args, output)
    }
}

impl<T: Number> Routine for InnerProduct<'_, T> {
    #[inline(always)]
    fn work(&self) -> Work {
        Work { units: self.units, per_unit: self.slice.channels * self.slice.depth }
    }

    #[inline(always)]
    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for unit in units {
            self.multiply(memory, unit).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
