//! Inner product. Its filters are packed in slices, and a unit of its work is one slice on one row.

use core::ops::Range;

use super::packing::Packing;
use crate::arch::args::{GemmArgs, Im2colBlock};
use crate::arch::im2col;
use crate::arithmetic::{checked_quotient, saturating_product};
use crate::format::Fault;
use crate::format::gemm::InnerProductParams;
use crate::format::requantise::Number;
use crate::format::weights::Size;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

pub(crate) struct InnerProduct<'a, T: Number> {
    packing: &'static Packing<T>,
    quant: T::Quant,
    input: Buffer<T>,
    /// Room for a row and the padding that the packing reads, if there is any.
    scratch: Option<Buffer<T>>,
    output: Buffer<T>,
    rows: usize,
    inputs: usize,
    outputs: usize,
    /// Of every slice but perhaps the last.
    slice: Size,
    slice_words: usize,
    slices: usize,
    words: &'a [u32],
}

impl<'a, T: Number> InnerProduct<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(crate) fn prepare(
        layer: &mut LayerReader<'a>,
        packing: &'static Packing<T>,
    ) -> Result<Self, Fault> {
        let (input, inputs) = layer.input_rows()?;
        let (op, fields) = layer.field(InnerProductParams::FIELDS)?;
        let (quant, fields) = layer.field(fields)?;
        let (outputs, (channels, _)) = (op.outputs, layer.field(fields)?);
        let rows = checked_quotient(input.len(), inputs).ok_or(Fault::Shape)?;
        let output = layer.output_of(op.output_elements(rows)?)?;

        let slice = packing.size(channels, inputs).ok_or(Fault::Parameters)?;
        let whole = checked_quotient(outputs, channels).ok_or(Fault::Parameters)?;
        let (slice_words, rest) = (packing.words(slice), outputs - whole * channels);
        let last_words = if rest > 0 { packing.words(Size { channels: rest, ..slice }) } else { 0 };
        let words =
            layer.data(saturating_product(slice_words, whole).saturating_add(last_words))?;
        let scratch = (slice.depth > inputs).then(|| layer.scratch(slice.depth)).transpose()?;
        let slices = whole + usize::from(rest > 0);
        Ok(Self {
            packing,
            quant,
            input,
            scratch,
            output,
            rows,
            inputs,
            outputs,
            slice,
            slices,
            slice_words,
            words,
        })
    }

    /// Copies a row to the scratch memory.
    #[inline(never)]
    fn stage(memory: &mut Memory<'_>, row: Buffer<T>, scratch: Buffer<T>) -> Option<()> {
        let (row, copy) = memory.split(row, scratch).ok()?;
        im2col::copy(&Im2colBlock::patches(1, row.len()), row, copy)
    }
}

impl<T: Number> Routine for InnerProduct<'_, T> {
    fn work(&self) -> Work {
        Work { units: self.rows * self.slices, per_unit: self.slice.channels * self.slice.depth }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for unit in units {
            let row = checked_quotient(unit, self.slices).ok_or(Fault::Parameters)?;
            let slice = unit - row * self.slices;
            let mut patch = self.input.part(row * self.inputs, self.inputs)?;
            if let Some(scratch) = self.scratch {
                if slice == 0 {
                    Self::stage(memory, patch, scratch).ok_or(Fault::Buffer)?;
                }
                patch = scratch;
            }
            let first = slice * self.slice.channels;
            let size =
                Size { channels: self.slice.channels.min(self.outputs - first), ..self.slice };
            let output = self.output.part(row * self.outputs + first, size.channels)?;
            let (patches, output) = memory.split(patch, output)?;
            let filters = self.words.get(slice * self.slice_words..).unwrap_or_default();
            let args = GemmArgs { filters, size, quant: self.quant, patches, pixels: 1, step: 0 };
            (self.packing.gemm)(&args, output).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
