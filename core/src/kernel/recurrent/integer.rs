//! Recurrent layers with int8 weights, int8 or int16 sequences, and a cell state of 16 bits.

use core::ops::Range;
use core::slice::from_mut;

use super::integer_cells::{self, Quad};
use super::matrix::Matrix;
use super::next_state;
use super::sequences::{Pass, Sequences, Start, Value};
use crate::format::Fault;
use crate::format::recurrent::{BLOCK_QUADS, CellScales, IntegerRnn, Projection, QUAD, RnnScratch};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

/// `T` has `BITS` bits. Each matrix has a tile for each gate of each quad of cells.
pub(crate) struct Integers<'a, T: Value, const BITS: u32> {
    sequences: Sequences<T>,
    scales: &'a CellScales,
    of_input: Matrix<'a, BITS>,
    of_hidden: Matrix<'a, BITS>,
    staged_input: Buffer<i16>,
    staged_reset: Buffer<i16>,
    sums: Buffer<i16>,
}

impl<'a, T: Value<State = i16> + Into<i16>, const BITS: u32> Integers<'a, T, BITS> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (start, last_cell) = (Start::read(layer)?, next_state(layer)?);
        let IntegerRnn { op, has_long_sums } = layer.parameters()?;
        let sequences = Sequences::new(layer, op, start, last_cell)?;
        let scales = layer.data(1)?.first().ok_or(Fault::Data)?;
        let tiles = sequences.quads() * op.cell.gates();
        let mut matrix = |depth| Matrix::read(layer, Projection { tiles, depth }, has_long_sums);
        let (of_input, of_hidden) = (matrix(sequences.features())?, matrix(op.hidden)?);
        let mut scratch = |length| {
            let buffer = layer.scratch(length)?;
            sequences.expect_apart(buffer).map(|()| buffer)
        };
        let [input, reset, sums] = RnnScratch::of_integers(&op, sequences.features());
        let (staged_input, staged_reset, sums) = (scratch(input)?, scratch(reset)?, scratch(sums)?);
        Ok(Self { sequences, scales, of_input, of_hidden, staged_input, staged_reset, sums })
    }

    fn advance(&self, memory: &mut Memory<'_>, pass: Pass<T>) -> Result<(), Fault> {
        let Sequences { op, previous, reset, .. } = &self.sequences;
        if pass.is_first {
            self.of_input.stage(memory, pass.input, self.staged_input)?;
            self.of_hidden.stage(memory, self.sequences.hidden()?, *previous)?;
        }
        if pass.is_resetting {
            return self.reset(memory, pass.quads);
        }
        if op.cell.resets_first() && pass.quads.start == 0 {
            self.of_hidden.stage(memory, reset.part(0, op.hidden)?, self.staged_reset)?;
        }
        let Range { mut start, end } = pass.quads;
        while start < end {
            let quads = start..end.min(start + BLOCK_QUADS);
            start = quads.end;
            let sums = self.sums.part(0, 2 * quads.len() * op.cell.gates() * QUAD)?;
            self.project(memory, quads.start, sums)?;
            let (sums, state) = memory.split(sums, self.sequences.state)?;
            let (sums, state) = (sums.as_chunks().0, state.as_chunks_mut().0);
            let (cells, hidden) = state.split_at_mut(state.len() / 2);
            let (cells, hidden) =
                cells.get_mut(quads.clone()).zip(hidden.get_mut(quads)).ok_or(Fault::Buffer)?;
            let sums = sums.split_at(sums.len() / 2).into();
            integer_cells::advance(op, self.scales, sums, cells, hidden);
        }
        Ok(())
    }

    /// Fills `sums` from a quad on: its first half for the input, its second for the hidden vector.
    fn project(
        &self,
        memory: &mut Memory<'_>,
        quad: usize,
        sums: Buffer<i16>,
    ) -> Result<(), Fault> {
        let (others, sums) = memory.around(sums)?;
        let (sums, cell) = (sums.as_chunks_mut().0, self.sequences.op.cell);
        let (of_input, of_hidden) = sums.split_at_mut(sums.len() / 2);
        let (first, previous) = (quad * cell.gates(), others.read(self.sequences.previous)?);
        self.of_input.project(first, others.read(self.staged_input)?, of_input)?;
        if !cell.resets_first() {
            return self.of_hidden.project(first, previous, of_hidden);
        }
        let reset = others.read(self.staged_reset)?;
        for (index, [update, _, candidate]) in of_hidden.as_chunks_mut().0.iter_mut().enumerate() {
            self.of_hidden.project(first + 3 * index, previous, from_mut(update))?;
            self.of_hidden.project(first + 3 * index + 2, reset, from_mut(candidate))?;
        }
        Ok(())
    }

    /// The first pass of a GRU that resets first.
    #[inline(never)]
    fn reset(&self, memory: &mut Memory<'_>, quads: Range<usize>) -> Result<(), Fault> {
        let (others, reset) = memory.around(self.sequences.reset)?;
        let (input, previous) =
            (others.read(self.staged_input)?, others.read(self.sequences.previous)?);
        let state = others.read(self.sequences.state)?.as_chunks().0;
        let hidden = state.iter().skip(state.len() / 2);
        let pairs = reset.as_chunks_mut().0.iter_mut().zip(hidden).skip(quads.start);
        for (quad, (reset, &hidden)) in quads.zip(pairs) {
            let mut sums = [Quad::default(); 2];
            self.of_input.project(3 * quad + 1, input, from_mut(&mut sums[0]))?;
            self.of_hidden.project(3 * quad + 1, previous, from_mut(&mut sums[1]))?;
            *reset = hidden;
            integer_cells::reset(self.scales, &sums, reset);
        }
        Ok(())
    }
}

impl<T: Value<State = i16> + Into<i16>, const BITS: u32> Routine for Integers<'_, T, BITS> {
    fn work(&self) -> Work {
        self.sequences.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.sequences.run(memory, units, |memory, pass| self.advance(memory, pass))
    }
}
