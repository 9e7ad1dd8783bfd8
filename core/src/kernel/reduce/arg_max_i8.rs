//! The position of the greatest byte along an axis.

use core::ops::Range;

use crate::format::Fault;
use crate::kernel::slices::{part, part_mut, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{ArgMax, Tie};

pub(crate) struct Greatest {
    input: Buffer<i8>,
    output: Buffer<f32>,
    tie: Tie,
    length: usize,
    inner: usize,
}

impl Greatest {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let op @ ArgMax { axis, count: 1, tie, values: false } = layer.parameters()? else {
            return Err(Fault::Parameters);
        };
        let output = layer.output(&op.output_shape(&input.shape)?)?;
        input.buffer.expect_apart(output)?;
        let [_, length, inner] = input.shape.around(axis)?;
        Ok(Self { input: input.buffer, output, tie, length, inner })
    }
}

impl Routine for Greatest {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: self.length.saturating_mul(2) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Self { length, inner, .. } = *self;
        let (input, output) = memory.split(self.input, self.output)?;
        let margin = i32::from(self.tie == Tie::First);
        for (outer, lanes) in rows(units, inner) {
            let block = part(input, outer * length * inner, length * inner)?;
            let targets = part_mut(output, outer * inner + lanes.start, lanes.len())?;
            for (target, mut position) in targets.iter_mut().zip(lanes) {
                let (mut needed, mut best, mut index) = (i32::MIN, 0, 0_u32);
                while let Some(&x) = block.get(position) {
                    if i32::from(x) >= needed {
                        (needed, best) = (i32::from(x) + margin, index);
                    }
                    (position, index) = (position + inner, index + 1);
                }
                *target = best as f32;
            }
        }
        Ok(())
    }
}
