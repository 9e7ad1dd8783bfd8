//! Concat and Pad. Each row of their output, from the axis inwards, is some parts side by side.

use core::ops::Range;

use serde::de::DeserializeOwned;

use crate::arch::args::Im2colBlock;
use crate::arch::im2col;
use crate::format::Fault;
use crate::format::movement::PadParams;
use crate::kernel::slices::rows;
use crate::kernel::{Buffer, Inputs, LayerReader, Memory, Routine, Work};
use crate::op::{Concat, Pad};
use crate::tensor::{Element, Shape};

/// The elements from `axis` inwards.
fn row_width(shape: &Shape, axis: usize) -> Result<usize, Fault> {
    let [_, length, inner] = shape.around(axis)?;
    Ok(length * inner)
}

/// What two ranges share.
fn shared(a: &Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The rows and columns of a range's first row, of its whole rows, and of its last. Any may be empty.
fn rectangles(range: Range<usize>, width: usize) -> [(Range<usize>, Range<usize>); 3] {
    let width = width.max(1);
    let (first, last) = (range.start / width, range.end / width);
    let (start, end) = (range.start % width, range.end % width);
    if first == last {
        [(first..first + 1, start..end), (0..0, 0..0), (0..0, 0..0)]
    } else {
        [(first..first + 1, start..width), (first + 1..last, 0..width), (last..last + 1, 0..end)]
    }
}

pub(crate) struct Concatenation<'a, T> {
    inputs: Inputs<'a>,
    output: Buffer<T>,
    axis: usize,
    width: usize,
}

impl<'a, T: Element> Concatenation<'a, T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let inputs = layer.inputs::<T>()?;
        let op: Concat = layer.parameters()?;
        let mut each = inputs.iter::<T>();
        let mut shape = each.next().ok_or(Fault::Shape)??.shape;
        for input in each {
            shape = op.output_shape(&shape, &input?.shape)?;
        }
        let output = layer.output(&shape)?;
        inputs.iter::<T>().try_for_each(|input| input?.buffer.expect_apart(output))?;
        Ok(Self { inputs, output, axis: op.axis, width: row_width(&shape, op.axis)? })
    }
}

impl<T: Element> Routine for Concatenation<'_, T> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let mut first = 0;
        for input in self.inputs.iter::<T>() {
            let input = input?;
            let width = row_width(&input.shape, self.axis)?;
            let (source, target) = memory.split(input.buffer, self.output)?;
            for (rows, columns) in rectangles(units.clone(), self.width) {
                let columns = shared(&columns, first..first + width);
                if rows.is_empty() || columns.is_empty() {
                    continue;
                }
                // To im2col, each row of the output is a patch.
                let block = Im2colBlock {
                    length: columns.len(),
                    pixel_step: width,
                    patch: rows.start,
                    offset: columns.start,
                    ..Im2colBlock::patches(rows.len(), self.width)
                };
                let source = source.get(rows.start * width + columns.start - first..);
                source
                    .and_then(|source| im2col::copy(&block, source, target))
                    .ok_or(Fault::Buffer)?;
            }
            first += width;
        }
        Ok(())
    }
}

pub(crate) struct Padding<T> {
    input: Buffer<T>,
    output: Buffer<T>,
    width: usize,
    /// The columns that the input fills.
    inside: Range<usize>,
    value: T,
}

impl<T: Element + DeserializeOwned> Padding<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let PadParams { axis, before, after, value } = layer.parameters()?;
        let shape = Pad { axis, before, after, value: 0.0 }.output_shape(&input.shape)?;
        let [_, length, inner] = input.shape.around(axis)?;
        Ok(Self {
            input: input.buffer,
            output: layer.output(&shape)?,
            width: row_width(&shape, axis)?,
            inside: before * inner..(before + length) * inner,
            value,
        })
    }
}

impl<T: Element> Routine for Padding<T> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Range { start, end } = self.inside;
        for (row, columns) in rows(units, self.width) {
            let target =
                |at: &Range<usize>| self.output.part(row * self.width + at.start, at.len());
            // The copy comes first, because the output may be catching up with the input.
            let inside = shared(&columns, start..end);
            if !inside.is_empty() {
                let first = row * self.inside.len() + inside.start - start;
                memory.copy(self.input.part(first, inside.len())?, target(&inside)?)?;
            }
            for border in [shared(&columns, 0..start), shared(&columns, end..self.width)] {
                if !border.is_empty() {
                    memory.write(target(&border)?)?.fill(self.value);
                }
            }
        }
        Ok(())
    }
}
