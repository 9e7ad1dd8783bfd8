//! From bytes to bytes, with no floating point.

use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::InPlace;
use super::cycle::Cycle;
use crate::kernel::{Fault, Layer, Memory, Routine, Work};

fn buffers(layer: &mut Layer<'_>) -> Result<InPlace<u8>, Fault> {
    let input = layer.input()?;
    InPlace::new(input.buffer, layer.output(&input.shape)?)
}

pub(super) struct Table<'a> {
    buffers: InPlace<u8>,
    tables: Cycle<'a, [u8; 256]>,
}

impl<'a> Table<'a> {
    pub(super) fn prepare(layer: &mut Layer<'a>) -> Result<Self, Fault> {
        Ok(Self { buffers: buffers(layer)?, tables: Cycle::new(layer.parameters()?, layer)? })
    }
}

impl Routine for Table<'_> {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let bytes = self.buffers.take(memory, units.clone())?;
        self.tables.apply(units.start, bytes, |byte, table| {
            table.get(usize::from(byte)).copied().unwrap_or_default()
        });
        Ok(())
    }
}

/// `(gain * x + offset) >> shift`, from and to 0..=255. A signed byte's top bit is flipped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Line {
    pub input_flip: u8,
    pub output_flip: u8,
    pub gain: i32,
    pub shift: u8,
}

pub(super) struct Centre<'a> {
    buffers: InPlace<u8>,
    line: Line,
    offsets: Cycle<'a, i32>,
}

impl<'a> Centre<'a> {
    pub(super) fn prepare(layer: &mut Layer<'a>) -> Result<Self, Fault> {
        let (buffers, line) = (buffers(layer)?, layer.parameters()?);
        Ok(Self { buffers, line, offsets: Cycle::new(layer.parameters()?, layer)? })
    }
}

impl Routine for Centre<'_> {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: 2 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Line { input_flip, output_flip, gain, shift } = self.line;
        let bytes = self.buffers.take(memory, units.clone())?;
        self.offsets.apply(units.start, bytes, move |byte, &offset| {
            let sum = gain.wrapping_mul((byte ^ input_flip).into()).wrapping_add(offset);
            sum.wrapping_shr(shift.into()).clamp(0, 255) as u8 ^ output_flip
        });
        Ok(())
    }
}
