//! The driver of the kernels that turn each row of their input into a row of their output.

use core::ops::Range;

use super::Rows;
use crate::format::Fault;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::tensor::Element;

/// What a stage's second input holds.
pub(crate) enum Second {
    Absent,
    OnePerRow,
    OnePerElement,
}

/// The arithmetic of one row.
pub(crate) trait Stage<'a>: Sized {
    type Input: Element;
    type Second: Element;
    type Output: Element;
    const SECOND: Second = Second::Absent;

    /// Reads its parameters and tables, and gives the width of an output row.
    fn prepare(layer: &mut LayerReader<'a>, width: usize) -> Result<(Self, usize), Fault>;

    fn row(&self, input: &[Self::Input], second: &[Self::Second], output: &mut [Self::Output]);
}

/// A unit is one row.
pub(crate) struct Rowwise<'a, S: Stage<'a>> {
    input: Rows<S::Input>,
    second: Option<Rows<S::Second>>,
    output: Rows<S::Output>,
    stage: S,
}

impl<'a, S: Stage<'a>> Rowwise<'a, S> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = Rows::input(layer)?;
        let second = match S::SECOND {
            Second::Absent => None,
            Second::OnePerRow => Some(Rows { buffer: layer.input()?.buffer, width: 1 }),
            Second::OnePerElement => {
                Some(Rows { buffer: layer.input()?.buffer, width: input.width })
            }
        };
        let (stage, width) = S::prepare(layer, input.width)?;
        let output = Rows::output(layer, input.count(), width)?;
        input.buffer.expect_apart(output.buffer)?;
        if let Some(second) = &second {
            second.buffer.expect_apart(output.buffer)?;
            if second.buffer.len() != input.count() * second.width {
                return Err(Fault::Shape);
            }
        }
        Ok(Self { input, second, output, stage })
    }
}

impl<'a, S: Stage<'a>> Routine for Rowwise<'a, S> {
    fn work(&self) -> Work {
        Work { units: self.input.count(), per_unit: self.input.width.saturating_mul(8) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for row in units {
            let (others, output) = memory.around(self.output.row(row)?)?;
            let second = match (&self.second, S::SECOND) {
                (None, _) | (_, Second::Absent) => &[],
                (Some(second), _) => others.read(second.row(row)?)?,
            };
            self.stage.row(others.read(self.input.row(row)?)?, second, output);
        }
        Ok(())
    }
}
