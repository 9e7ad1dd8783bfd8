//! Recurrent layers in float, with float or int8 weights.

use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::float_cells::{Affine, Gates, Weights};
use super::sequences::{Pass, Sequences, Start};
use super::{buffer, expect_length, next_state};
use crate::format::Fault;
use crate::format::recurrent::RnnScratch;
use crate::kernel::slices::{copy, part};
use crate::kernel::{Buffer, LayerReader, Memory, Others, Routine, Work};
use crate::tensor::{DType, Element};

/// The weights are inputs, since ONNX lets a model compute them. Where `W` is `i8`, either matrix
/// may be the bytes of floats instead: a converter leaves small ones so.
pub(crate) struct FloatRnn<W> {
    sequences: Sequences<f32>,
    /// Those of the input, and those of the hidden vector.
    weights: [Buffer<W>; 2],
    bias: Buffer<f32>,
    scales: Option<Buffer<f32>>,
}

impl<W: Element> FloatRnn<W> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let start = Start::read(layer)?;
        let weights = [buffer(layer)?, buffer(layer)?];
        let bias = buffer(layer)?;
        let scales = if W::DTYPE == DType::F32 { None } else { Some(buffer(layer)?) };
        let last_cell = next_state(layer)?;
        let op = layer.parameters()?;
        let sequences = Sequences::new(layer, op, start, last_cell, || RnnScratch::of_floats(&op))?;
        for (weights, depth) in weights.into_iter().zip([start.features, op.hidden]) {
            let is_aligned = weights.bytes().start.is_multiple_of(align_of::<f32>());
            let parts = if is_aligned { size_of::<f32>() / size_of::<W>() } else { 1 };
            expect_length(weights, [op.rows(), depth])
                .or_else(|_| expect_length(weights, [op.rows(), depth.saturating_mul(parts)]))?;
        }
        scales.into_iter().chain([bias]).try_for_each(|it| expect_length(it, [2, op.rows()]))?;
        weights.iter().try_for_each(|it| it.expect_apart(sequences.scratch))?;
        scales.iter().chain([&bias]).try_for_each(|it| it.expect_apart(sequences.scratch))?;
        Ok(Self { sequences, weights, bias, scales })
    }

    /// The matrix and the bias of the input, or of the hidden vector.
    fn affine<'m>(
        &self,
        others: &Others<'m>,
        side: usize,
        depth: usize,
    ) -> Result<Affine<'m>, Fault> {
        let rows = self.sequences.op.rows();
        let own = |both: Buffer<f32>| others.read(both.part(side * rows, rows)?);
        let bytes = others.read(*self.weights.get(side).ok_or(Fault::Buffer)?)?.as_bytes();
        let weights = match self.scales {
            Some(scales) if bytes.len() == rows * depth => {
                Weights::Int8(<[i8]>::ref_from_bytes(bytes).unwrap_or_default(), own(scales)?)
            }
            _ => Weights::Float(<[f32]>::ref_from_bytes(bytes).map_err(|_| Fault::Buffer)?),
        };
        Ok(Affine { weights, bias: own(self.bias)? })
    }

    fn advance(&self, memory: &mut Memory<'_>, pass: Pass<f32>) -> Result<(), Fault> {
        let (op, lengths) = (&self.sequences.op, RnnScratch::of_floats(&self.sequences.op));
        let (others, mut scratch) = memory.around(self.sequences.scratch)?;
        let mut take = |length| scratch.split_off_mut(..length).ok_or(Fault::Buffer);
        let (cells, hidden) = (take(lengths.state)?, take(lengths.state)?);
        let (previous, reset) = (take(lengths.previous)?, take(lengths.reset)?);
        if pass.is_first {
            copy(hidden, previous);
        }
        let gates = Gates {
            op,
            input: others.read(pass.input)?,
            hidden: part(previous, 0, op.hidden)?,
            of_input: self.affine(&others, 0, pass.input.len())?,
            of_hidden: self.affine(&others, 1, op.hidden)?,
        };
        let Range { start, end } = pass.quads;
        if pass.is_resetting {
            for (quad, reset) in (start..end).zip(reset.as_chunks_mut().0.iter_mut().skip(start)) {
                *reset = gates.reset(quad).ok_or(Fault::Buffer)?;
            }
            return Ok(());
        }
        let states = cells.as_chunks_mut().0.iter_mut().zip(hidden.as_chunks_mut().0);
        for (quad, (cell, hidden)) in (start..end).zip(states.skip(start)) {
            *hidden = gates.advance(quad, cell, reset).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}

impl<W: Element> Routine for FloatRnn<W> {
    fn work(&self) -> Work {
        self.sequences.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.sequences.run(memory, units, |memory, pass| self.advance(memory, pass))
    }
}
