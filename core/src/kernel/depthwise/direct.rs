//! Int8 depthwise convolution straight from its input, with only the taps that are inside it.
//!
//! A tiny map has few output pixels, and so has a step of a streaming model. Copying tiles would then
//! cost more than filtering them.

use core::ops::Range;

use zerocopy::FromBytes;

use crate::arch::args::DirectTaps;
use crate::arch::direct_depthwise::{saturated, sums};
use crate::arch::strided::Strided2d;
use crate::arithmetic::{quotient, saturating_product};
use crate::format::Fault;
use crate::format::depthwise::{DirectHead, DirectParams, DirectScale, InnerTaps};
use crate::format::requantise::{Multiplier, OutputStage, QuantParams};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work, unhoisted};

/// The most groups whose sums are held at once.
const BLOCK: usize = 8;

/// A unit of its work is a group of four channels of one output pixel.
pub(crate) struct Direct<'a, const EVEN: bool = false> {
    input: Buffer<i8>,
    output: Buffer<i8>,
    taps: usize,
    width: usize,
    row_step: usize,
    column_step: usize,
    quant: QuantParams,
    is_shifted: bool,
    pixels: &'a [InnerTaps],
    heads: &'a [DirectHead],
    /// For each group, tap by tap.
    weights: &'a [[i8; 4]],
}

impl<'a, const EVEN: bool> Direct<'a, EVEN> {
    #[inline(never)] // Keeps its locals off the stack while the layer runs.
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, _) = layer.input_rows()?;
        let DirectParams { groups, taps, width, row_step, column_step, quant, is_shifted, pixels } =
            layer.parameters()?;
        let pixels = <[InnerTaps]>::ref_from_bytes(pixels).map_err(|_| Fault::Parameters)?;
        let heads = layer.data(groups)?;
        let weights = layer.data(saturating_product(groups, taps))?;
        let output = layer.output_of(saturating_product(4 * groups, pixels.len()))?;
        input.expect_apart(output)?;
        let this = Self {
            input,
            output,
            taps,
            width,
            row_step,
            column_step,
            quant,
            is_shifted,
            pixels,
            heads,
            weights,
        };
        if pixels.iter().all(|pixel| this.has(pixel) == Some(true)) {
            Ok(this)
        } else {
            Err(Fault::Parameters)
        }
    }

    /// Whether there is a tap, and all are in the input and in the window.
    fn has(&self, &InnerTaps { input, first, rows, columns }: &InnerTaps) -> Option<bool> {
        let [down, across] = [rows.checked_sub(1)?.into(), columns.checked_sub(1)?.into()];
        let last = |first: usize, row_step, column_step| {
            let row = first.saturating_add(saturating_product(down, row_step));
            row.saturating_add(saturating_product(across, column_step))
        };
        let room = self.input.len().checked_sub(4 * self.heads.len())?;
        Some(
            last(input as usize, self.row_step, self.column_step) <= room
                && last(first.into(), self.width, 1) < self.taps,
        )
    }

    /// Computes the unit `first` and some that follow, of which `output` has the rest. Gives how many.
    #[inline(always)]
    fn block(
        &self,
        input: &[i8],
        first: usize,
        output: &mut [[i8; 4]],
        room: &mut [[i32; 4]; BLOCK],
    ) -> Option<usize> {
        let pixel = quotient(first, self.heads.len());
        let group = first - pixel * self.heads.len();
        let (inner, heads) = (self.pixels.get(pixel)?, self.heads.get(group..)?);
        let Self { row_step, column_step, width, .. } = *self;
        let inputs = Strided2d {
            rows: inner.rows.into(),
            columns: inner.columns.into(),
            row_step,
            column_step,
        };
        let taps = DirectTaps {
            inputs,
            width,
            filter: self.taps,
            zero_point: self.quant.input_zero_point.into(),
        };
        let input = input.get(inner.input as usize + 4 * group..)?;
        let weights = self.weights.get(group * self.taps + usize::from(inner.first)..)?;
        let (count, stage) = (heads.len().min(output.len()), self.quant.output);
        // That loop only saturates, since most activations have the same bounds as a byte.
        let is_plain = !EVEN && self.is_shifted && (stage.min, stage.max) == (i8::MIN, i8::MAX);
        if is_plain
            && saturated(input, weights, &taps, heads, stage.zero_point, output.get_mut(..count)?)
        {
            return Some(count);
        }
        let block = room.get_mut(..BLOCK.min(count))?;
        sums(input, weights, &taps, block)?;
        Self::requantise(block, heads, stage, output);
        Some(block.len())
    }

    #[inline(never)] // On its own, the loop keeps everything in registers.
    fn requantise(
        sums: &[[i32; 4]],
        heads: &[DirectHead],
        stage: OutputStage,
        output: &mut [[i8; 4]],
    ) {
        for ((output, sums), DirectHead { biases, scales }) in
            output.iter_mut().zip(sums).zip(heads)
        {
            let lanes = output.iter_mut().zip(sums).zip(biases.iter().zip(scales));
            for ((output, sum), (&bias, &DirectScale { twice_mantissa, shift })) in lanes {
                let multiplier =
                    Multiplier { mantissa: (twice_mantissa / 2) as i32, exponent: !shift as i8 };
                *output = stage.apply(multiplier.round::<EVEN>(sum.wrapping_add(bias)));
            }
        }
    }
}

impl<const EVEN: bool> Routine for Direct<'_, EVEN> {
    fn work(&self) -> Work {
        Work { units: self.output.len() / 4, per_unit: 4 * self.taps }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let (input, output) =
            memory.split_in_line(self.input, self.output).ok_or(Fault::Overlap)?;
        let room = &mut [[0; 4]; BLOCK];
        while let Some(output @ [_, ..]) = output.as_chunks_mut().0.get_mut(units.clone()) {
            units.start +=
                unhoisted(self).block(input, units.start, output, room).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
