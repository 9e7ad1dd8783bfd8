//! Helpers for cutting ranges of elements and borrowing them.

use core::ops::Range;

use super::{Buffer, Memory};
use crate::format::Fault;
use crate::op::Sweep;
use crate::tensor::Element;

/// The elements that a kernel holds on the stack, so that it may write where it has read.
pub(crate) const BLOCK: usize = 32;

/// `range` in pieces of at most [`BLOCK`].
pub(crate) fn blocks(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(BLOCK).map(move |start| start..end.min(start + BLOCK))
}

/// Cuts `range` where rows of `width` end. Gives each piece's row and its columns.
pub(crate) fn rows(
    range: Range<usize>,
    width: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let width = width.max(1);
    let (mut row, mut column, mut left) = (range.start / width, range.start % width, range.len());
    core::iter::from_fn(move || {
        let count = left.min(width - column);
        let piece = (row, column..column + count);
        (row, column, left) = (row + 1, 0, left - count);
        (count > 0).then_some(piece)
    })
}

/// The `count` values from `start` on.
#[inline]
pub(crate) fn part<T>(values: &[T], start: usize, count: usize) -> Result<&[T], Fault> {
    values.get(start..).and_then(|rest| rest.get(..count)).ok_or(Fault::Buffer)
}

/// As [`part`], to write.
#[inline]
pub(crate) fn part_mut<T>(values: &mut [T], start: usize, count: usize) -> Result<&mut [T], Fault> {
    values.get_mut(start..).and_then(|rest| rest.get_mut(..count)).ok_or(Fault::Buffer)
}

/// Copies as many values as both have.
#[inline]
pub(crate) fn copy<T: Copy>(source: &[T], target: &mut [T]) {
    target.iter_mut().zip(source).for_each(|(target, source)| *target = *source);
}

/// An input, and an output as long that is either the same memory or apart from it.
#[derive(Clone, Copy)]
pub(crate) struct InPlace<T> {
    /// `None` if it is the output.
    input: Option<Buffer<T>>,
    pub(crate) output: Buffer<T>,
}

impl<T: Element> InPlace<T> {
    pub(crate) fn new(input: Buffer<T>, output: Buffer<T>) -> Result<Self, Fault> {
        if input.overlaps(output) && input.bytes() == output.bytes() {
            return Ok(Self { input: None, output });
        }
        input.expect_apart(output).map(|()| Self { input: Some(input), output })
    }

    /// A range of the input and of the output. The first is empty if they are one.
    #[inline]
    pub(crate) fn both<'m>(
        self,
        memory: &'m mut Memory<'_>,
        range: Range<usize>,
    ) -> Result<(&'m [T], &'m mut [T]), Fault> {
        let output = self.output.part(range.start, range.len())?;
        match self.input {
            Some(input) => memory
                .split_in_line(input.part(range.start, range.len())?, output)
                .ok_or(Fault::Overlap),
            None => Ok((&[], memory.write(output)?)),
        }
    }

    /// A range of the output, holding the input, to be changed.
    #[inline]
    pub(crate) fn take<'m>(
        self,
        memory: &'m mut Memory<'_>,
        range: Range<usize>,
    ) -> Result<&'m mut [T], Fault> {
        let (source, target) = self.both(memory, range)?;
        copy(source, target);
        Ok(target)
    }
}

/// The inputs between the first tap of some `outputs` and their last, of `length` in all.
#[inline(never)]
pub(crate) fn inputs(sweep: &Sweep, outputs: Range<usize>, length: usize) -> Range<usize> {
    sweep.inputs(outputs.start, length).start..sweep.inputs(outputs.end - 1, length).end
}
