//! The float kernel that stores the whole state of every step. Only released images have it.

use core::ops::Range;

use super::float_cells::{Affine, Gates, Quad, Weights, quad_of};
use super::{buffer, expect_length};
use crate::format::Fault;
use crate::format::recurrent::QUAD;
use crate::kernel::slices::rows;
use crate::kernel::{Buffer, LayerReader, Memory, Others, Routine, Work};
use crate::op::{Cell, Recurrent};

/// A unit is a quad of cells in one step of one sequence.
pub(crate) struct AllStates {
    /// The sequence, the first state, the two matrices and their biases.
    inputs: [Buffer<f32>; 5],
    output: Buffer<f32>,
    /// The hidden vector times its reset gate, for a GRU that needs it. A pass of its own fills it.
    reset: Option<Buffer<f32>>,
    op: Recurrent,
    /// The length of a state: the hidden vector, then an LSTM's cell.
    size: usize,
    batch: usize,
    features: usize,
}

impl AllStates {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let sequence = layer.input()?;
        let [steps, batch, features] = sequence.shape.around(1)?;
        let mut next = || buffer(layer);
        let inputs = [sequence.buffer, next()?, next()?, next()?, next()?];
        let (cell, hidden) = layer.parameters()?;
        let op = Recurrent::new(cell, hidden, steps);
        let size = hidden.saturating_mul(if cell == Cell::Lstm { 2 } else { 1 });
        let [_, first_state, weights, recurrent, bias] = inputs;
        expect_length(first_state, [batch, size])?;
        expect_length(weights, [op.rows(), features])?;
        expect_length(recurrent, [op.rows(), hidden])?;
        expect_length(bias, [2, op.rows()])?;
        let output = layer.output_of(steps.saturating_mul(first_state.len()))?;
        let reset = cell.resets_first().then(|| layer.scratch(hidden)).transpose()?;
        inputs.iter().chain(&reset).try_for_each(|buffer| buffer.expect_apart(output))?;
        if let Some(reset) = reset {
            inputs.iter().try_for_each(|buffer| buffer.expect_apart(reset))?;
        }
        Ok(Self { inputs, output, reset, op, size, batch, features })
    }

    fn passes(&self) -> usize {
        1 + usize::from(self.reset.is_some())
    }

    /// What a step reads, and the cell state that it starts from.
    fn gates<'m>(
        &'m self,
        others: Others<'m>,
        vector: usize,
    ) -> Result<(Gates<'m>, &'m [f32]), Fault> {
        let (Self { op, size, features, .. }, [sequence, first, weights, recurrent, bias]) =
            (self, self.inputs);
        let state = match vector.checked_sub(self.batch) {
            Some(earlier) => self.output.part(earlier * size, *size)?,
            None => first.part(vector * size, *size)?,
        };
        let affine = |weights, side: usize| {
            let bias = others.read(bias.part(side * op.rows(), op.rows())?)?;
            Ok::<_, Fault>(Affine { weights: Weights::Float(others.read(weights)?), bias })
        };
        let gates = Gates {
            op,
            input: others.read(sequence.part(vector * features, *features)?)?,
            hidden: others.read(state.part(0, op.hidden)?)?,
            of_input: affine(weights, 0)?,
            of_hidden: affine(recurrent, 1)?,
        };
        Ok((gates, others.read(state.part(size - op.hidden, op.hidden)?)?))
    }
}

impl Routine for AllStates {
    fn work(&self) -> Work {
        let vectors = self.inputs[0].len() / self.features.max(1);
        let products = QUAD * self.op.cell.gates() / self.passes();
        let per_unit = products.saturating_mul(self.features + self.op.hidden + 16);
        Work { units: vectors * self.op.hidden.div_ceil(QUAD) * self.passes(), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for (pass, quads) in rows(units, self.op.hidden.div_ceil(QUAD)) {
            let vector = pass / self.passes();
            let resetting = self.reset.filter(|_| pass % 2 == 0);
            let target = resetting.map_or(self.output.part(vector * self.size, self.size), Ok)?;
            let (others, target) = memory.around(target)?;
            let (hidden, cells) =
                target.split_at_mut_checked(self.op.hidden).ok_or(Fault::Buffer)?;
            let (gates, old_cells) = self.gates(others, vector)?;
            for quad in quads {
                let mut cell = quad_of(old_cells, quad);
                let result = match self.reset {
                    _ if resetting.is_some() => gates.reset(quad),
                    Some(reset) => gates.advance(quad, &mut cell, others.read(reset)?),
                    None => gates.advance(quad, &mut cell, &[]),
                };
                store(hidden, quad, result.ok_or(Fault::Buffer)?);
                store(cells, quad, cell);
            }
        }
        Ok(())
    }
}

fn store(vector: &mut [f32], quad: usize, values: Quad) {
    vector.iter_mut().skip(quad * QUAD).zip(values).for_each(|(target, value)| *target = value);
}
