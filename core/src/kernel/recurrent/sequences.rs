//! The walk through the sequences and their steps, which the float and integer kernels share.

use core::ops::Range;

use super::{buffer, expect_length};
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
#[derive(Clone, Copy)]
pub(super) struct Start<T: Value> {
    sequences: Buffer<T>,
    cell: Buffer<T::State>,
    hidden: Buffer<T>,
    steps: usize,
    pub(super) features: usize,
}

impl<T: Value> Start<T> {
    #[inline(never)] // Shapes are large, and this frame is gone when the layer runs.
    pub(super) fn read(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (sequences, [_, steps, features]) = (input.buffer, input.shape.around(1)?);
        Ok(Self { sequences, cell: buffer(layer)?, hidden: buffer(layer)?, steps, features })
    }

    fn batch(&self) -> usize {
        self.sequences.len() / (self.steps * self.features).max(1)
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
    pub(super) start: Start<T>,
    last_cell: Buffer<T::State>,
    output: Buffer<T>,
    /// It starts with the cell state and the hidden vector.
    pub(super) scratch: Buffer<T::State>,
}

impl<T: Value> Sequences<T> {
    /// `scratch` gives its length, once `op.hidden` is known to be sound.
    #[inline(always)]
    pub(super) fn new(
        layer: &mut LayerReader<'_>,
        op: Recurrent,
        start: Start<T>,
        last_cell: Buffer<T::State>,
        scratch: impl FnOnce() -> RnnScratch,
    ) -> Result<Self, Fault> {
        let size = start.hidden.len();
        expect_length(start.hidden, [start.batch(), op.hidden])?;
        // The last condition keeps the count of units within 32 bits.
        if [start.cell.len(), last_cell.len()] != [size; 2]
            || op.kept > start.steps
            || size.checked_mul(2 * start.steps).is_none()
        {
            return Err(Fault::Shape);
        }
        let (output, scratch) =
            (layer.output_of(size * op.kept)?, layer.scratch(scratch().total())?);
        [start.sequences, start.hidden, output]
            .iter()
            .try_for_each(|it| it.expect_apart(scratch))?;
        Ok(Self { op, start, last_cell, output, scratch })
    }

    pub(super) fn quads(&self) -> usize {
        self.op.hidden.div_ceil(QUAD)
    }

    fn passes(&self) -> usize {
        1 + usize::from(self.op.cell.resets_first())
    }

    pub(super) fn hidden(&self) -> Result<Buffer<T::State>, Fault> {
        self.scratch.part(self.quads() * QUAD, self.op.hidden)
    }

    pub(super) fn work(&self) -> Work {
        let Start { steps, features, .. } = self.start;
        let products = QUAD * self.op.cell.gates() / self.passes();
        let per_unit = products.saturating_mul(features + self.op.hidden + 16);
        Work { units: self.start.batch() * steps * self.passes() * self.quads(), per_unit }
    }

    /// Has `advance` do the units, and moves the state in and the results out.
    pub(super) fn run(
        &self,
        memory: &mut Memory<'_>,
        units: Range<usize>,
        advance: impl Fn(&mut Memory<'_>, Pass<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (Start { steps, features, .. }, size) = (self.start, self.op.hidden);
        let (cell, hidden) = (self.scratch.part(0, size)?, self.hidden()?);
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

#[inline(never)]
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
