//! Int8 Add, as one weighted sum.
//!
//! TensorFlow Lite Micro rounds six times on the way to a sum. There are only 65,536 pairs of
//! inputs, so the host can find a single rounding that gives the same byte for all of them.

use core::ops::Range;

use super::broadcast::Broadcast;
use crate::arch::add;
use crate::arch::args::Adder;
use crate::format::Fault;
use crate::format::elementwise::{AddEvenParams, BroadcastAddParams};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

/// An Add of equal shapes. A unit of its work is an element.
pub(crate) struct Add<const EVEN: bool> {
    /// If the output is where an input is, that one comes first.
    inputs: [Buffer<i8>; 2],
    output: Buffer<i8>,
    adder: Adder<EVEN>,
}

impl<const EVEN: bool> Add<EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (first, second) = (layer.input()?, layer.input()?);
        second.shape.expect_equal(&first.shape)?;
        let (mut inputs, output) = ([first.buffer, second.buffer], layer.output(&first.shape)?);
        let (mut sum, fields) = layer.field(AddEvenParams::FIELDS)?;
        let zero_point = if EVEN { layer.field(fields)?.0 } else { 0 };
        if second.buffer.overlaps(output) {
            inputs.reverse();
            sum.weights.reverse();
        }
        if inputs.iter().any(|input| input.overlaps(output) && input.bytes() != output.bytes()) {
            return Err(Fault::Overlap);
        }
        Ok(Self { inputs, output, adder: Adder { sum, zero_point } })
    }
}

impl<const EVEN: bool> Routine for Add<EVEN> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 4 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let part = |buffer: Buffer<i8>| buffer.part(units.start, units.len());
        let (first, second, output) =
            (part(self.inputs[0])?, part(self.inputs[1])?, part(self.output)?);
        if !first.overlaps(output) {
            memory.copy(first, output)?;
        }
        if second.overlaps(output) {
            memory
                .write(output)?
                .iter_mut()
                .for_each(|both| *both = self.adder.apply(*both, *both));
        } else {
            let (seconds, firsts) = memory.split(second, output)?;
            add::add(self.adder, firsts, seconds);
        }
        Ok(())
    }
}

/// The same for inputs that are broadcast.
pub(crate) struct BroadcastAdd {
    operands: Broadcast<i8, 2>,
    params: BroadcastAddParams,
}

impl BroadcastAdd {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let mut operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        let mut params: BroadcastAddParams = layer.parameters()?;
        if operands.commute() {
            params.sum.weights.reverse();
        }
        Ok(Self { operands, params })
    }
}

impl Routine for BroadcastAdd {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: 8 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.operands.update(memory, units, &|output, seconds| {
            let BroadcastAddParams { sum, even_from } = self.params;
            match even_from {
                None => add::add(Adder::<false> { sum, zero_point: 0 }, output, seconds),
                Some(zero_point) => add::add(Adder::<true> { sum, zero_point }, output, seconds),
            }
        })
    }
}
