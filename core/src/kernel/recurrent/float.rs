//! Recurrent layers in float, with float or int8 weights.

use core::ops::Range;

use super::float_cells::{Affine, Gates};
use super::sequences::{Pass, Sequences, Start};
use super::{buffer, expect_length, next_state};
use crate::format::Fault;
use crate::format::recurrent::RnnScratch;
use crate::kernel::slices::{copy, part};
use crate::kernel::{Buffer, LayerReader, Memory, Others, Routine, Work};
use crate::tensor::{DType, Element};

/// The weights are inputs, since ONNX lets a model compute them.
pub(crate) struct FloatRnn<W> {
    sequences: Sequences<f32>,
    /// Those of the input, and those of the hidden vector.
    weights: [Buffer<W>; 2],
    bias: Buffer<f32>,
    scales: Option<Buffer<f32>>,
}

impl<W: Element + Into<f32>> FloatRnn<W> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let start = Start::read(layer)?;
        let weights = [buffer(layer)?, buffer(layer)?];
        let bias = buffer(layer)?;
        let scales = if W::DTYPE == DType::F32 { None } else { Some(buffer(layer)?) };
        let last_cell = next_state(layer)?;
        let op = layer.parameters()?;
        let sequences = Sequences::new(layer, op, start, last_cell, || RnnScratch::of_floats(&op))?;
        for (weights, depth) in weights.into_iter().zip([start.features, op.hidden]) {
            expect_length(weights, [op.rows(), depth])?;
        }
        scales.into_iter().chain([bias]).try_for_each(|it| expect_length(it, [2, op.rows()]))?;
        weights.iter().try_for_each(|it| it.expect_apart(sequences.scratch))?;
        scales.iter().chain([&bias]).try_for_each(|it| it.expect_apart(sequences.scratch))?;
        Ok(Self { sequences, weights, bias, scales })
    }

    /// The matrix and the bias of the input, or of the hidden vector.
    fn affine<'m>(&self, others: &Others<'m>, side: usize) -> Result<Affine<'m, W>, Fault> {
        let rows = self.sequences.op.rows();
        let own = |both: Buffer<f32>| others.read(both.part(side * rows, rows)?);
        let weights = others.read(*self.weights.get(side).ok_or(Fault::Buffer)?)?;
        Ok(Affine { weights, bias: own(self.bias)?, scales: self.scales.map_or(Ok(&[][..]), own)? })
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
            of_input: self.affine(&others, 0)?,
            of_hidden: self.affine(&others, 1)?,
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

impl<W: Element + Into<f32>> Routine for FloatRnn<W> {
    fn work(&self) -> Work {
        self.sequences.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.sequences.run(memory, units, |memory, pass| self.advance(memory, pass))
    }
}
