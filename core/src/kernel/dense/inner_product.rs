//! Inner product. Its filters are packed in slices, and a unit of its work is one slice on one row.

use core::ops::Range;

use super::block::{self, Block};
use super::packing::{Number, Packing, Product, Size};
use crate::kernel::{Buffer, Fault, Layer, Memory, Routine, Work};
use crate::layer::InnerProduct;

pub(super) struct Multiplying<'a, T: Number> {
    packing: &'static Packing<T>,
    ends: T::Ends,
    input: Buffer<T>,
    /// Room for a row and the padding that the packing reads. Empty if there is no padding.
    scratch: Buffer<T>,
    output: Buffer<T>,
    inputs: usize,
    outputs: usize,
    /// Of every slice but perhaps the last.
    slice: Size,
    words: &'a [u32],
}

impl<'a, T: Number> Multiplying<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(super) fn prepare(
        layer: &mut Layer<'a>,
        packing: &'static Packing<T>,
    ) -> Result<Self, Fault> {
        let input = layer.input()?;
        let op @ InnerProduct { outputs } = layer.parameters()?;
        let (ends, channels): (_, usize) = (layer.parameters()?, layer.parameters()?);
        let output = layer.output_of(op.output_elements(&input.shape)?)?;
        let inputs = *input.shape.last().ok_or(Fault::Shape)?;

        let slice = packing.size(channels, inputs).ok_or(Fault::Parameters)?;
        let whole = outputs.checked_div(channels).ok_or(Fault::Parameters)?;
        let rest = packing.words(Size { channels: outputs - whole * channels, ..slice });
        let words = packing.words(slice).saturating_mul(whole).saturating_add(rest);
        let words = layer.data(words)?;
        let scratch = layer.scratch(if slice.depth > inputs { slice.depth } else { 0 })?;
        Ok(Self {
            packing,
            ends,
            input: input.buffer,
            scratch,
            output,
            inputs,
            outputs,
            slice,
            words,
        })
    }

    fn slices(&self) -> usize {
        self.outputs.div_ceil(self.slice.channels.max(1)).max(1)
    }
}

impl<T: Number> Routine for Multiplying<'_, T> {
    fn work(&self) -> Work {
        let units = self.input.len() / self.inputs.max(1) * self.slices();
        Work { units, per_unit: self.slice.channels * self.slice.depth }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (slices, slice_words) = (self.slices(), self.packing.words(self.slice));
        for unit in units {
            let (row, slice) = (unit / slices, unit % slices);
            let mut patch = self.input.part(row * self.inputs, self.inputs)?;
            if self.scratch.len() > 0 {
                if slice == 0 {
                    let (row, copy) = memory.split(patch, self.scratch)?;
                    block::copy(&Block::patches(1, row.len()), row, copy).ok_or(Fault::Buffer)?;
                }
                patch = self.scratch;
            }
            let first = slice * self.slice.channels;
            let size =
                Size { channels: self.slice.channels.min(self.outputs - first), ..self.slice };
            let output = self.output.part(row * self.outputs + first, size.channels)?;
            let (patches, output) = memory.split(patch, output)?;
            let filters = self.words.get(slice * slice_words..).unwrap_or_default();
            let product = Product { filters, size, ends: self.ends, patches, pixels: 1, step: 0 };
            (self.packing.multiply)(&product, output).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
