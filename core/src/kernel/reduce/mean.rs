//! Int8 Mean over adjacent axes, with the summing loops of average pooling.

use core::ops::Range;

use crate::arch::args::SUM_BLOCK;
use crate::arch::strided::Strided2d;
use crate::arithmetic::quotient;
use crate::format::Fault;
use crate::format::reduce::{ReduceParams, Requantise};
use crate::kernel::pool::int8::sum;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work, unhoisted};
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

/// The axes that a reduction has, if they are adjacent.
pub fn adjacent_axes(op: &Reduce) -> Option<Range<usize>> {
    let axes = u32::from(op.axes);
    let (first, last) = (axes.trailing_zeros(), axes.checked_ilog2()?);
    (axes + (1 << first) == 2 << last).then_some(first as usize..last as usize + 1)
}

impl<const EVEN: bool> Mean<EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let ((input, axes), (op, fields)) =
            (layer.input_axes()?, layer.field(ReduceParams::FIELDS)?);
        let (terms, inner) =
            axes.over(adjacent_axes(&op).ok_or(Fault::Parameters)?).ok_or(Fault::Shape)?;
        let output = layer.output_of(quotient(input.len(), terms))?;
        input.expect_apart(output)?;
        Ok(Self { input, output, terms, inner, finish: layer.field(fields)?.0 })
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
        let mut sums = [0; SUM_BLOCK];
        for unit in units {
            let this @ &Self { input, output, terms, inner, .. } = unhoisted(self);
            let (start, first) = (unit / this.blocks() * inner, unit % this.blocks() * SUM_BLOCK);
            let output = output.part(start + first, SUM_BLOCK.min(inner - first))?;
            let (source, means) = memory.split(input, output)?;
            let cells = Strided2d { rows: 1, columns: terms, row_step: 0, column_step: inner };
            let source = source.get(start * terms + first..).ok_or(Fault::Buffer)?;
            sum(source, &cells, means.len(), &mut sums)?;
            means
                .iter_mut()
                .zip(&sums)
                .for_each(|(mean, &sum)| *mean = this.finish.apply::<EVEN>(sum));
        }
        Ok(())
    }
}
