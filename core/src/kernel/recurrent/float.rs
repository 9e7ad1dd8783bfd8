//! Recurrent layers in float, with float or int8 weights.

use core::ops::Range;

use super::float_cells::{Affine, Gates};
use super::sequences::{Pass, Sequences, Start};
use super::{expect_length, next_state};
use crate::format::Fault;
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
        let weights = [layer.input()?.buffer, layer.input()?.buffer];
        let bias = layer.input()?.buffer;
        let scales = if W::DTYPE == DType::F32 { None } else { Some(layer.input()?.buffer) };
        let last_cell = next_state(layer)?;
        let op = layer.parameters()?;
        let sequences = Sequences::new(layer, op, start, last_cell)?;
        for (weights, depth) in weights.into_iter().zip([sequences.features(), op.hidden]) {
            expect_length(weights, [op.rows(), depth])?;
        }
        scales.into_iter().chain([bias]).try_for_each(|it| expect_length(it, [2, op.rows()]))?;
        for written in [sequences.state, sequences.reset] {
            weights.iter().try_for_each(|it| it.expect_apart(written))?;
            scales.iter().chain([&bias]).try_for_each(|it| it.expect_apart(written))?;
        }
        Ok(Self { sequences, weights, bias, scales })
    }

    fn gates<'m>(&'m self, others: Others<'m>, input: Buffer<f32>) -> Result<Gates<'m, W>, Fault> {
        let Sequences { op, previous, .. } = &self.sequences;
        let affine = |weights, side: usize| {
            let own = |both: Buffer<f32>| others.read(both.part(side * op.rows(), op.rows())?);
            let scales = self.scales.map_or(Ok(&[][..]), own)?;
            Ok::<_, Fault>(Affine { weights: others.read(weights)?, bias: own(self.bias)?, scales })
        };
        Ok(Gates {
            op,
            input: others.read(input)?,
            hidden: others.read(previous.part(0, op.hidden)?)?,
            of_input: affine(self.weights[0], 0)?,
            of_hidden: affine(self.weights[1], 1)?,
        })
    }

    fn advance(&self, memory: &mut Memory<'_>, pass: Pass<f32>) -> Result<(), Fault> {
        let Sequences { op, state, previous, reset, .. } = &self.sequences;
        if pass.is_first {
            memory.copy(self.sequences.hidden()?, previous.part(0, op.hidden)?)?;
        }
        let (others, target) = memory.around(if pass.is_resetting { *reset } else { *state })?;
        let (gates, target) = (self.gates(others, pass.input)?, target.as_chunks_mut().0);
        if pass.is_resetting {
            for (quad, reset) in pass.quads.clone().zip(target.iter_mut().skip(pass.quads.start)) {
                *reset = gates.reset(quad).ok_or(Fault::Buffer)?;
            }
            return Ok(());
        }
        let (reset, (cells, hidden)) =
            (others.read(*reset)?, target.split_at_mut(target.len() / 2));
        let states = cells.iter_mut().zip(hidden).skip(pass.quads.start);
        for (quad, (cell, hidden)) in pass.quads.zip(states) {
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
