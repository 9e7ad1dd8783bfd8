//! The inverse square root in int16, which is too steep near 0 for an interpolated table.

use core::ops::Range;

use super::fixed_point::rsqrt;
use crate::format::Fault;
use crate::format::requantise::Multiplier;
use crate::kernel::slices::InPlace;
use crate::kernel::{LayerReader, Memory, Routine, Work};

pub(crate) struct Rsqrt {
    buffers: InPlace<i16>,
    multiplier: Multiplier,
}

impl Rsqrt {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, multiplier) = (layer.input()?, layer.parameters()?);
        Ok(Self { buffers: InPlace::new(input.buffer, layer.output(&input.shape)?)?, multiplier })
    }
}

impl Routine for Rsqrt {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: 128 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for x in self.buffers.take(memory, units)? {
            *x = rsqrt((*x).into(), self.multiplier) as i16;
        }
        Ok(())
    }
}
