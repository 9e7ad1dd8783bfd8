//! Strided copies, which serve Permute, Slice and Reshape, and Gather.

use core::ops::Range;

use zerocopy::IntoBytes;

use crate::arch;
use crate::format::Fault;
use crate::format::movement::MoveParams;
use crate::format::walk::{Run, Walk};
use crate::kernel::slices::{copy, part, part_mut, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Gather;
use crate::tensor::{Element, Shape};

/// Copies the positions of one walk to those of another.
pub(crate) struct Move<T> {
    input: Buffer<T>,
    output: Buffer<T>,
    from: Walk,
    to: Walk,
}

impl<T: Element> Move<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?.buffer;
        let (from, fields) = layer.field(MoveParams::FIELDS)?;
        let (to, _) = layer.field(fields)?;
        let output = layer.output(&Shape::new(&[from.count()?])?)?;
        if to.count()? != output.len() {
            return Err(Fault::Parameters);
        }
        from.expect_within(input.len())?;
        to.expect_within(output.len())?;
        let this = Self { input, output, from, to };
        if this.is_contiguous() { Ok(this) } else { input.expect_apart(output).map(|()| this) }
    }

    fn is_contiguous(&self) -> bool {
        self.from.inner().stride == 1 && self.to.inner().stride == 1
    }
}

impl<T: Element> Routine for Move<T> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, mut units: Range<usize>) -> Result<(), Fault> {
        let runs = core::iter::from_fn(|| {
            let (from, to) = (!units.is_empty())
                .then(|| (self.from.run(units.start), self.to.run(units.start)))?;
            let from = from.at_most(units.len().min(to.axis.length));
            units.start += from.axis.length;
            Some((from, to))
        });
        if self.input.overlaps(self.output) {
            for (Run { start, axis }, to) in runs {
                memory.copy(
                    self.input.part(start, axis.length)?,
                    self.output.part(to.start, axis.length)?,
                )?;
            }
            return Ok(());
        }
        let (source, target) = memory.split(self.input, self.output)?;
        for (from @ Run { start, axis }, to) in runs {
            if self.is_contiguous() {
                let target = part_mut(target, to.start, axis.length)?;
                arch::copy(part(source, start, axis.length)?.as_bytes(), target.as_mut_bytes());
            } else {
                copy_spaced(source, from, target, to).ok_or(Fault::Buffer)?;
            }
        }
        Ok(())
    }
}

#[inline(never)] // On its own, the loop keeps everything in registers.
fn copy_spaced<T: Copy>(source: &[T], from: Run, target: &mut [T], to: Run) -> Option<()> {
    let (mut read, mut written) = (from.start, to.start);
    for _ in 0..from.axis.length {
        *target.get_mut(written)? = *source.get(read)?;
        read = read.wrapping_add_signed(from.axis.stride);
        written = written.wrapping_add_signed(to.axis.stride);
    }
    Some(())
}

pub(crate) struct Gathering<T> {
    input: Buffer<T>,
    indices: Buffer<f32>,
    output: Buffer<T>,
    /// The length of the axis that the indices choose from.
    length: usize,
    /// The elements at each position of that axis.
    inner: usize,
}

impl<T: Element> Gathering<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, indices) = (layer.input()?, layer.input()?);
        let op: Gather = layer.parameters()?;
        let output = layer.output(&op.output_shape(&input.shape, &indices.shape)?)?;
        input.buffer.expect_apart(output)?;
        indices.buffer.expect_apart(output)?;
        let [_, length, inner] = input.shape.around(op.axis)?;
        Ok(Self { input: input.buffer, indices: indices.buffer, output, length, inner })
    }
}

impl<T: Element> Routine for Gathering<T> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (others, output) = memory.around(self.output)?;
        let (input, indices) = (others.read(self.input)?, others.read(self.indices)?);
        let Self { length, inner, .. } = *self;
        for (row, columns) in rows(units, inner) {
            let (outer, choice) = (row / indices.len().max(1), row % indices.len().max(1));
            let index = *indices.get(choice).ok_or(Fault::Buffer)? as isize;
            let index =
                if index < 0 { length.saturating_add_signed(index) } else { index as usize };
            let source = (outer * length + index.min(length - 1)) * inner;
            copy(
                part(input, source + columns.start, columns.len())?,
                part_mut(output, row * inner + columns.start, columns.len())?,
            );
        }
        Ok(())
    }
}
