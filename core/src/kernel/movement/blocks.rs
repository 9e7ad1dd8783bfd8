//! Copies a list of blocks of bytes, which fills and moves all of a model's state in one call.

use core::ops::Range;

use crate::format::Fault;
use crate::format::movement::{Block, BlocksParams};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

pub(crate) struct Blocks<'a> {
    input: Buffer<u8>,
    output: Buffer<u8>,
    blocks: &'a [Block],
    /// The most bytes that a block writes.
    longest: usize,
}

impl<'a> Blocks<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = layer.input()?.buffer;
        let BlocksParams { output_bytes, blocks } = layer.parameters()?;
        let (output, blocks) = (layer.output_of(output_bytes)?, layer.data::<Block>(blocks)?);
        let mut longest = 0;
        for &Block { from, to, length, times } in blocks {
            let written = length.checked_mul(times).filter(|&it| it > 0).ok_or(Fault::Data)?;
            input.part(from as usize, length as usize)?;
            longest = longest.max(output.part(to as usize, written as usize)?.len());
        }
        Ok(Self { input, output, blocks, longest })
    }
}

impl Routine for Blocks<'_> {
    fn work(&self) -> Work {
        Work { units: self.blocks.len(), per_unit: self.longest }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for &Block { from, to, length, times } in self.blocks.get(units).unwrap_or_default() {
            let source = self.input.part(from as usize, length as usize)?;
            for start in (0..times).map(|time| to + time * length) {
                memory.copy(source, self.output.part(start as usize, source.len())?)?;
            }
        }
        Ok(())
    }
}
