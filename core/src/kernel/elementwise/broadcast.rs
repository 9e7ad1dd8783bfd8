//! Inputs that are stretched to the shape of their output.

use core::ops::Range;

use crate::format::Fault;
use crate::format::walk::Walk;
use crate::kernel::slices::{BLOCK, blocks, copy, part};
use crate::kernel::{Buffer, LayerReader, Memory, Operand};
use crate::tensor::{Element, Shape};

/// `N` inputs, broadcast to the output's shape. The output may alias any input of its own shape.
pub(crate) struct Broadcast<T, const N: usize, U = T> {
    inputs: [Operand<T>; N],
    shape: Shape,
    pub(crate) output: Buffer<U>,
}

impl<T: Element, const N: usize, U: Element> Broadcast<T, N, U> {
    #[inline(never)] // Keeps its copies off the stack while the layer runs.
    pub(crate) fn new(inputs: [Operand<T>; N], layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let mut shape = inputs.first().ok_or(Fault::Shape)?.shape;
        for input in &inputs {
            shape = shape.broadcast(&input.shape)?;
        }
        Ok(Self { inputs, shape, output: layer.output(&shape)? })
    }

    /// Has `combine` fill each block of the output from the inputs' values there.
    #[inline(never)] // Keeps its blocks off the stack while the layer is decoded.
    pub(crate) fn run(
        &self,
        memory: &mut Memory<'_>,
        units: Range<usize>,
        combine: impl Fn(&mut [U], &[[T; BLOCK]; N]),
    ) -> Result<(), Fault> {
        let mut values = [[T::default(); BLOCK]; N];
        let mut walks = [Walk::SINGLE; N];
        for (walk, input) in walks.iter_mut().zip(&self.inputs) {
            *walk = Walk::broadcast(&input.shape, &self.shape);
        }
        for range in blocks(units) {
            for ((input, walk), block) in self.inputs.iter().zip(&walks).zip(&mut values) {
                let (input, mut room) = (memory.read(input.buffer)?, block.as_mut_slice());
                for run in walk.runs(range.clone()) {
                    let target = room.split_off_mut(..run.axis.length).ok_or(Fault::Buffer)?;
                    if run.axis.stride == 0 {
                        target.fill(*input.get(run.start).ok_or(Fault::Buffer)?);
                    } else {
                        copy(part(input, run.start, target.len())?, target);
                    }
                }
            }
            combine(memory.write(self.output.part(range.start, range.len())?)?, &values);
        }
        Ok(())
    }
}

impl Broadcast<i8, 2> {
    /// Swaps the inputs if [`update`](Self::update) is faster so, and says whether it did.
    pub(super) fn commute(&mut self) -> bool {
        let [first, second] = &self.inputs;
        let is_faster =
            second.buffer.overlaps(self.output) || first.buffer.len() < second.buffer.len();
        if is_faster {
            self.inputs.reverse();
        }
        is_faster
    }

    /// Has `combine` replace runs of the first input's values by their results with the second's.
    #[inline(never)]
    pub(super) fn update(
        &self,
        memory: &mut Memory<'_>,
        units: Range<usize>,
        combine: &dyn Fn(&mut [i8], &[i8]),
    ) -> Result<(), Fault> {
        let ([first, second], output) = (&self.inputs, self.output);
        let walk = Walk::broadcast(&second.shape, &self.shape);
        if first.buffer.len() < output.len()
            || second.buffer.overlaps(output)
            || walk.inner().stride != 1
        {
            return self.run(memory, units, |output, [firsts, seconds]| {
                copy(firsts, output);
                combine(output, seconds);
            });
        }
        // Mostly the first has the output's shape, and the second's rows can be read where they lie.
        let output = output.part(units.start, units.len())?;
        if !first.buffer.overlaps(output) {
            memory.copy(first.buffer.part(units.start, units.len())?, output)?;
        }
        let (seconds, mut firsts) = memory.split(second.buffer, output)?;
        for run in walk.runs(units) {
            let firsts = firsts.split_off_mut(..run.axis.length).ok_or(Fault::Buffer)?;
            combine(firsts, part(seconds, run.start, firsts.len())?);
        }
        Ok(())
    }
}
