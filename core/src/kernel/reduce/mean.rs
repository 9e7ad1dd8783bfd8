//! Int8 Mean over adjacent axes, with the summing loops of average pooling.

use core::ops::Range;

use crate::arch::args::SUM_BLOCK;
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::reduce::{ReduceParams, Requantise};
use crate::kernel::pool::int8::each_block;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Reduce;

/// A Mean layer, whose input is read as `[outer, terms, inner]`. A unit of its work is a block of
/// the inner axis.
pub(crate) struct Mean<const EVEN: bool> {
    input: Buffer<i8>,
    output: Buffer<i8>,
    terms: usize,
    inner: usize,
    finish: Requantise,
}

/// The elements from one term of a reduction to the next, if its axes are adjacent.
pub fn term_step(op: &Reduce, lengths: &[usize]) -> Option<usize> {
    let axes = u32::from(op.axes);
    let adjacent = (axes.checked_shr(axes.trailing_zeros())? + 1).is_power_of_two();
    adjacent.then(|| lengths.iter().skip(axes.ilog2() as usize + 1).product())
}

impl<const EVEN: bool> Mean<EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (op, fields) = layer.field(ReduceParams::FIELDS)?;
        let output = layer.output(&op.output_shape(&input.shape)?)?;
        input.buffer.expect_apart(output)?;
        Ok(Self {
            input: input.buffer,
            output,
            terms: input.buffer.len() / output.len().max(1),
            inner: term_step(&op, &input.shape).ok_or(Fault::Parameters)?,
            finish: layer.field(fields)?.0,
        })
    }

    fn blocks(&self) -> usize {
        self.inner.div_ceil(SUM_BLOCK).max(1)
    }
}

impl<const EVEN: bool> Routine for Mean<EVEN> {
    fn work(&self) -> Work {
        let outer = self.output.len() / self.inner.max(1);
        Work { units: outer * self.blocks(), per_unit: self.terms * self.inner.min(SUM_BLOCK) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Self { terms, inner, finish, .. } = *self;
        let cells = Strided2d { rows: 1, columns: terms, row_step: 0, column_step: inner };
        let (input, output) = memory.split(self.input, self.output)?;
        for unit in units {
            let (start, first) = (unit / self.blocks() * inner, unit % self.blocks() * SUM_BLOCK);
            let source = input.get(start * terms + first..);
            let target = output.get_mut(start + first..start + inner.min(first + SUM_BLOCK));
            let (source, target) = source.zip(target).ok_or(Fault::Buffer)?;
            each_block(source, &cells, target, |sums, target| {
                target
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(mean, &sum)| *mean = finish.apply::<EVEN>(sum));
            })?;
        }
        Ok(())
    }
}
