//! Recurrent layers with int8 weights, int8 or int16 sequences, and a cell state of 16 bits.

use core::ops::Range;
use core::slice::from_mut;

use super::integer_cells::{self, Quad};
use super::matrix::Matrix;
use super::next_state;
use super::sequences::{Pass, Sequences, Start, Value};
use crate::format::Fault;
use crate::format::recurrent::{BLOCK_QUADS, CellScales, IntegerRnn, Projection, RnnScratch};
use crate::kernel::{LayerReader, Memory, Routine, Work};

/// `T` has `BITS` bits. Each matrix has a tile for each gate of each quad of cells.
pub(crate) struct Integers<'a, T: Value, const BITS: u32> {
    sequences: Sequences<T>,
    scales: &'a CellScales,
    of_input: Matrix<'a, BITS>,
    of_hidden: Matrix<'a, BITS>,
}

/// The parts of [`RnnScratch`].
struct Scratch<'m> {
    cells: &'m mut [Quad],
    hidden: &'m mut [Quad],
    previous: &'m mut [i16],
    reset: &'m mut [i16],
    staged_input: &'m mut [i16],
    staged_reset: &'m mut [i16],
    sums: [&'m mut [Quad]; 2],
}

impl<'m> Scratch<'m> {
    #[inline(always)]
    fn new(mut whole: &'m mut [i16], lengths: RnnScratch) -> Option<Self> {
        let mut take = |length| whole.split_off_mut(..length);
        Some(Self {
            cells: take(lengths.state)?.as_chunks_mut().0,
            hidden: take(lengths.state)?.as_chunks_mut().0,
            previous: take(lengths.previous)?,
            reset: take(lengths.reset)?,
            staged_input: take(lengths.staged_input)?,
            staged_reset: take(lengths.staged_reset)?,
            sums: [take(lengths.sums)?.as_chunks_mut().0, take(lengths.sums)?.as_chunks_mut().0],
        })
    }
}

impl<'a, T: Value<State = i16> + Into<i16>, const BITS: u32> Integers<'a, T, BITS> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (start, last_cell) = (Start::read(layer)?, next_state(layer)?);
        let IntegerRnn { op, has_long_sums } = layer.parameters()?;
        let scratch = || RnnScratch::of_integers(&op, start.features);
        let sequences = Sequences::new(layer, op, start, last_cell, scratch)?;
        let scales = layer.data(1)?.first().ok_or(Fault::Data)?;
        let tiles = sequences.quads() * op.cell.gates();
        let mut matrix = |depth| Matrix::read(layer, Projection { tiles, depth }, has_long_sums);
        let (of_input, of_hidden) = (matrix(start.features)?, matrix(op.hidden)?);
        Ok(Self { sequences, scales, of_input, of_hidden })
    }

    fn advance(&self, scratch: &mut Scratch<'_>, input: &[T], pass: &Pass<T>) -> Option<()> {
        let op = &self.sequences.op;
        if pass.is_first {
            self.of_input.stage(input, scratch.staged_input);
            self.of_hidden.stage(scratch.hidden.as_flattened().get(..op.hidden)?, scratch.previous);
        }
        if pass.is_resetting {
            return self.reset(scratch, pass.quads.clone());
        }
        let Range { mut start, end } = pass.quads;
        while start < end {
            let quads = start..end.min(start + BLOCK_QUADS);
            let (first, count) = (start * op.cell.gates(), quads.len() * op.cell.gates());
            start = quads.end;
            let [of_input, of_hidden] = &mut scratch.sums;
            let (of_input, of_hidden) = (of_input.get_mut(..count)?, of_hidden.get_mut(..count)?);
            self.of_input.project(first, scratch.staged_input, of_input)?;
            if op.cell.resets_first() {
                self.project_reset(first, [scratch.previous, scratch.staged_reset], of_hidden)?;
            } else {
                self.of_hidden.project(first, scratch.previous, of_hidden)?;
            }
            let (cells, hidden) =
                (scratch.cells.get_mut(quads.clone())?, scratch.hidden.get_mut(quads)?);
            integer_cells::advance(op, self.scales, [of_input, of_hidden], cells, hidden);
        }
        Some(())
    }

    /// The first pass of a GRU that resets first.
    #[inline(never)]
    fn reset(&self, scratch: &mut Scratch<'_>, quads: Range<usize>) -> Option<()> {
        for quad in quads.clone() {
            let mut sums = [Quad::default(); 2];
            self.of_input.project(3 * quad + 1, scratch.staged_input, from_mut(&mut sums[0]))?;
            self.of_hidden.project(3 * quad + 1, scratch.previous, from_mut(&mut sums[1]))?;
            let reset = scratch.reset.as_chunks_mut().0.get_mut(quad)?;
            *reset = *scratch.hidden.get(quad)?;
            integer_cells::reset(self.scales, &sums, reset);
        }
        if quads.end == scratch.hidden.len() {
            self.of_hidden
                .stage(scratch.reset.get(..self.sequences.op.hidden)?, scratch.staged_reset);
        }
        Some(())
    }

    /// Its second pass takes the update gate of the hidden vector, and the candidate of the reset one.
    #[inline(never)]
    fn project_reset(&self, first: usize, staged: [&[i16]; 2], sums: &mut [Quad]) -> Option<()> {
        for (index, [update, _, candidate]) in sums.as_chunks_mut().0.iter_mut().enumerate() {
            self.of_hidden.project(first + 3 * index, staged[0], from_mut(update))?;
            self.of_hidden.project(first + 3 * index + 2, staged[1], from_mut(candidate))?;
        }
        Some(())
    }
}

impl<T: Value<State = i16> + Into<i16>, const BITS: u32> Routine for Integers<'_, T, BITS> {
    fn work(&self) -> Work {
        self.sequences.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let lengths = RnnScratch::of_integers(&self.sequences.op, self.sequences.start.features);
        self.sequences.run(memory, units, |memory, pass| {
            let (input, whole) = memory.split(pass.input, self.sequences.scratch)?;
            let mut scratch = Scratch::new(whole, lengths).ok_or(Fault::Buffer)?;
            self.advance(&mut scratch, input, &pass).ok_or(Fault::Buffer)
        })
    }
}
