//! The walk through the sequences and their steps, which the float and integer kernels share.

use core::ops::Range;

use super::expect_length;
use crate::format::Fault;
use crate::format::recurrent::{QUAD, RnnScratch};
use crate::kernel::slices::rows;
use crate::kernel::{Buffer, LayerReader, Memory, Work};
use crate::op::Recurrent;
use crate::tensor::Element;

/// An element of a sequence.
pub(crate) trait Value: Element {
    /// What the cell state and the hidden vector are held in, from step to step.
    type State: Element + From<Self>;

    fn from_state(state: Self::State) -> Self;
}

impl Value for f32 {
    type State = f32;

    fn from_state(state: f32) -> f32 {
        state
    }
}

impl Value for i16 {
    type State = i16;

    fn from_state(state: i16) -> i16 {
        state
    }
}

impl Value for i8 {
    type State = i16;

    fn from_state(state: i16) -> i8 {
        state as i8
    }
}

/// The first three inputs of a layer.
pub(super) struct Start<T: Value> {
    sequences: Buffer<T>,
    cell: Buffer<T::State>,
    hidden: Buffer<T>,
    /// Batch, steps and features.
    lengths: [usize; 3],
}

impl<T: Value> Start<T> {
    pub(super) fn read(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (sequences, lengths) = (input.buffer, input.shape.around(1)?);
        Ok(Self { sequences, cell: layer.input()?.buffer, hidden: layer.input()?.buffer, lengths })
    }
}

/// Some quads of cells in one pass over one step.
pub(super) struct Pass<T> {
    pub(super) input: Buffer<T>,
    pub(super) quads: Range<usize>,
    /// Whether this pass only finds the reset gate.
    pub(super) is_resetting: bool,
    /// Whether the step starts here.
    pub(super) is_first: bool,
}

/// A unit is a quad of cells in one step. The state lies in scratch memory meanwhile, so the last
/// cell state may take the first one's place.
pub(super) struct Sequences<T: Value> {
    pub(super) op: Recurrent,
    start: Start<T>,
    last_cell: Buffer<T::State>,
    output: Buffer<T>,
    /// The parts of [`RnnScratch`].
    pub(super) state: Buffer<T::State>,
    pub(super) previous: Buffer<T::State>,
    pub(super) reset: Buffer<T::State>,
}

impl<T: Value> Sequences<T> {
    pub(super) fn new(
        layer: &mut LayerReader<'_>,
        op: Recurrent,
        start: Start<T>,
        last_cell: Buffer<T::State>,
    ) -> Result<Self, Fault> {
        let [batch, steps, _] = start.lengths;
        expect_length(start.hidden, [batch, op.hidden])?;
        expect_length(start.cell, [batch, op.hidden])?;
        expect_length(last_cell, [batch, op.hidden])?;
        // This keeps the count of units within 32 bits.
        if op.kept > steps || start.hidden.len().checked_mul(2 * steps).is_none() {
            return Err(Fault::Shape);
        }
        let output = layer.output_of(start.hidden.len() * op.kept)?;
        let RnnScratch { state, previous, reset } = RnnScratch::of(&op);
        let (state, previous) = (layer.scratch(state)?, layer.scratch(previous)?);
        let this =
            Self { op, start, last_cell, output, state, previous, reset: layer.scratch(reset)? };
        [this.state, this.previous, this.reset]
            .into_iter()
            .try_for_each(|it| this.expect_apart(it))?;
        this.start.sequences.expect_apart(output)?;
        Ok(this)
    }

    /// Fails if a part of the scratch memory overlaps an operand.
    #[inline(never)]
    pub(super) fn expect_apart(&self, scratch: Buffer<T::State>) -> Result<(), Fault> {
        scratch.expect_apart(self.start.sequences)?;
        scratch.expect_apart(self.start.hidden)?;
        scratch.expect_apart(self.output)
    }

    pub(super) fn features(&self) -> usize {
        self.start.lengths[2]
    }

    pub(super) fn quads(&self) -> usize {
        self.op.hidden.div_ceil(QUAD)
    }

    fn passes(&self) -> usize {
        1 + usize::from(self.op.cell.resets_first())
    }

    pub(super) fn hidden(&self) -> Result<Buffer<T::State>, Fault> {
        self.state.part(self.state.len() / 2, self.op.hidden)
    }

    pub(super) fn work(&self) -> Work {
        let [batch, steps, features] = self.start.lengths;
        let products = QUAD * self.op.cell.gates() / self.passes();
        let per_unit = products.saturating_mul(features + self.op.hidden + 16);
        Work { units: batch * steps * self.passes() * self.quads(), per_unit }
    }

    /// Has `advance` do the units, and moves the state in and the results out.
    pub(super) fn run(
        &self,
        memory: &mut Memory<'_>,
        units: Range<usize>,
        advance: impl Fn(&mut Memory<'_>, Pass<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let ([_, steps, features], size) = (self.start.lengths, self.op.hidden);
        let (cell, hidden) = (self.state.part(0, size)?, self.hidden()?);
        for (pass, quads) in rows(units, self.quads()) {
            let (vector, pass) = (pass / self.passes(), pass % self.passes());
            let (sequence, step) = (vector / steps.max(1), vector % steps.max(1));
            let (is_first, is_resetting) =
                (pass == 0 && quads.start == 0, pass + 1 < self.passes());
            if is_first && step == 0 {
                memory.copy(self.start.cell.part(sequence * size, size)?, cell)?;
                convert(
                    memory,
                    self.start.hidden.part(sequence * size, size)?,
                    hidden,
                    From::from,
                )?;
            }
            let time = if self.op.backwards { steps - 1 - step } else { step };
            let input =
                self.start.sequences.part((sequence * steps + time) * features, features)?;
            let is_last = !is_resetting && quads.end == self.quads();
            advance(memory, Pass { input, quads, is_resetting, is_first })?;
            if is_last && let Some(row) = (step + self.op.kept).checked_sub(steps) {
                let output = self.output.part((sequence * self.op.kept + row) * size, size)?;
                convert(memory, hidden, output, T::from_state)?;
            }
            if is_last && step + 1 == steps {
                memory.copy(cell, self.last_cell.part(sequence * size, size)?)?;
            }
        }
        Ok(())
    }
}

fn convert<S: Element, T: Element>(
    memory: &mut Memory<'_>,
    source: Buffer<S>,
    target: Buffer<T>,
    convert: impl Fn(S) -> T,
) -> Result<(), Fault> {
    let (source, target) = memory.split(source, target)?;
    target.iter_mut().zip(source).for_each(|(target, &x)| *target = convert(x));
    Ok(())
}
