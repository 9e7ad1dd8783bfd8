//! Tree ensembles and support vector machines.

mod probabilities;
mod svm;
mod trees;

pub(crate) use {probabilities::Coupling, svm::Decisions, trees::Forest};

use super::slices::part_mut;
use super::{Buffer, LayerReader, Memory, Operand};
use crate::format::Fault;
use crate::op::Classical;

/// An input and an output that are apart, and have as many rows.
struct Rows {
    input: Buffer<f32>,
    output: Buffer<f32>,
    count: usize,
    inputs: usize,
    outputs: usize,
}

impl Rows {
    #[inline(never)]
    fn new(
        layer: &mut LayerReader<'_>,
        input: &Operand<f32>,
        op: Classical,
    ) -> Result<Self, Fault> {
        let shape = op.output_shape(&input.shape)?;
        let (output, [count, outputs, _]) = (layer.output(&shape)?, shape.around(1)?);
        input.buffer.expect_apart(output)?;
        Ok(Self { input: input.buffer, output, count, inputs: input.shape.length(1)?, outputs })
    }

    /// The units of a layer that has so many for each row.
    fn units(&self, in_row: usize) -> Result<usize, Fault> {
        self.count.checked_mul(in_row).filter(|&units| units > 0).ok_or(Fault::Parameters)
    }

    #[inline(never)]
    fn get<'m>(
        &self,
        memory: &'m mut Memory<'_>,
        row: usize,
    ) -> Result<(&'m [f32], &'m mut [f32]), Fault> {
        let input = self.input.part(row * self.inputs, self.inputs)?;
        let (input, output) = memory.split(input, self.output)?;
        Ok((input, part_mut(output, row * self.outputs, self.outputs)?))
    }
}
