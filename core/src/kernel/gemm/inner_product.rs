//! Inner product. Its filters are packed in slices, and a unit of its work is one slice on one row.

use core::ops::Range;

use super::packing::Packing;
use crate::arch::args::GemmArgs;
use crate::arithmetic::{quotient, saturating_product};
use crate::format::Fault;
use crate::format::gemm::InnerProductParams;
use crate::format::requantise::Number;
use crate::format::weights::Size;
use crate::kernel::{Buffer, Job, LayerReader, Memory, Routine, Work, unhoisted};
use crate::op;

/// A layer that is one unit, or else the buffers and the first slice of one that is [`Cut`].
pub(crate) struct InnerProduct<'a, T: Number> {
    packing: &'static Packing<T>,
    quant: T::Quant,
    input: Buffer<T>,
    /// Room for a row and the padding that the packing reads. Empty if there is no padding.
    scratch: Buffer<T>,
    output: Buffer<T>,
    size: Size,
    words: &'a [u32],
}

/// How a layer divides into units.
#[derive(Clone, Copy)]
struct Cut {
    rows: usize,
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
        let (input, inputs) = layer.input_rows()?;
        let (outputs, fields) = layer.number(InnerProductParams::FIELDS)?;
        let (quant, fields) = layer.quant::<T, _>(fields)?;
        let (channels @ 1.., _) = layer.number(fields)? else { return Err(Fault::Parameters) };
        let size = packing.size(channels, inputs).ok_or(Fault::Parameters)?;
        let slice_words = packing.words(size);

        let (mut cut, mut words, mut elements) = (None, slice_words, outputs);
        if (inputs, channels) != (input.len(), outputs) {
            let (rows, whole) = (quotient(input.len(), inputs), quotient(outputs, channels));
            elements = op::InnerProduct { outputs }.output_elements(rows)?;
            let channels = outputs - whole * channels;
            let last = if channels > 0 { packing.words(Size { channels, ..size }) } else { 0 };
            words = saturating_product(slice_words, whole).saturating_add(last);
            let slices = whole + usize::from(channels > 0);
            cut = Some(Cut { rows, inputs, outputs, slices, slice_words });
        }
        let (output, words) = (layer.output_in_line(elements)?, layer.data(words)?);
        let scratch =
            if size.depth > inputs { layer.scratch(size.depth) } else { input.part(0, 0) }?;
        let this = Self { packing, quant, input, scratch, output, size, words };
        match cut {
            // Mostly one unit is all, and then it may be so small that any call would show.
            None => job.perform_in_line(&this, layer),
            Some(cut) => job.perform(&Ok((this, cut)), layer),
        }
    }

    /// Computes one unit. A row is copied to any scratch memory for its first slice.
    #[inline(always)]
    fn multiply(&self, memory: &mut Memory<'_>, is_first_slice: bool) -> Option<()> {
        let Self { packing, quant, input: mut row, scratch, output, size, words: filters } = *self;
        if scratch.len() > 0 {
            if is_first_slice {
                Self::stage(memory, row, scratch)?;
            }
            row = scratch;
        }
        let (patches, output) = memory.split_in_line(row, output)?;
        (packing.gemm)(&GemmArgs { filters, size, quant, patches, pixels: 1, step: 0 }, output)
    }

    #[inline(never)]
    fn stage(memory: &mut Memory<'_>, row: Buffer<T>, scratch: Buffer<T>) -> Option<()> {
        let (row, copy) = memory.split_in_line(row, scratch)?;
        copy.get_mut(..row.len()).map(|copy| copy.copy_from_slice(row))
    }
}

impl<T: Number> Routine for InnerProduct<'_, T> {
    #[inline(always)]
    fn work(&self) -> Work {
        Work { units: 1, per_unit: self.size.channels * self.size.depth }
    }

    #[inline(always)]
    fn run(&self, memory: &mut Memory<'_>, _: Range<usize>) -> Result<(), Fault> {
        self.multiply(memory, true).ok_or(Fault::Buffer)
    }
}

impl<T: Number> Routine for (InnerProduct<'_, T>, Cut) {
    fn work(&self) -> Work {
        let (first, cut) = self;
        Work { units: cut.rows * cut.slices, ..first.work() }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for unit in units {
            let &(ref all, Cut { inputs, outputs, slices, slice_words, .. }) = unhoisted(self);
            let row = quotient(unit, slices);
            let slice = unit - row * slices;
            let first = slice * all.size.channels;
            let channels = all.size.channels.min(outputs - first);
            let part = InnerProduct {
                input: all.input.part(row * inputs, inputs)?,
                output: all.output.part(row * outputs + first, channels)?,
                size: Size { channels, ..all.size },
                words: all.words.get(slice * slice_words..).ok_or(Fault::Data)?,
                ..*all
            };
            part.multiply(memory, slice == 0).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
