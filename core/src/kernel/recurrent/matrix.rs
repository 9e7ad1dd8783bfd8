//! A stored [`Projection`], and the choice of its loop.

use crate::arch::{portable_projection, projection};
use crate::format::Fault;
use crate::format::recurrent::{Projection, QUAD};
use crate::kernel::{Buffer, LayerReader, Memory};
use crate::tensor::Element;

/// Its inputs have `BITS` bits.
pub(super) struct Matrix<'a, const BITS: u32> {
    size: Projection,
    tiles: &'a [u32],
    /// Of the biases, if sums have 64 bits.
    high_words: &'a [[i32; QUAD]],
}

impl<'a, const BITS: u32> Matrix<'a, BITS> {
    pub(super) fn read(
        layer: &mut LayerReader<'a>,
        size: Projection,
        has_long_sums: bool,
    ) -> Result<Self, Fault> {
        let tiles = layer.data(size.words())?;
        let high_words = if BITS == 16 && has_long_sums { layer.data(size.tiles)? } else { &[] };
        Ok(Self { size, tiles, high_words })
    }

    fn has_long_sums(&self) -> bool {
        BITS == 16 && !self.high_words.is_empty()
    }

    /// Copies a vector into the form that [`project`](Self::project) reads.
    pub(super) fn stage<T: Element + Into<i16>>(
        &self,
        memory: &mut Memory<'_>,
        vector: Buffer<T>,
        staged: Buffer<i16>,
    ) -> Result<(), Fault> {
        let (vector, staged) = memory.split(vector, staged)?;
        match self.has_long_sums() {
            true => portable_projection::stage::<BITS, T>(vector, staged),
            false => projection::stage::<BITS, T>(vector, staged),
        }
        Ok(())
    }

    /// The results of the tiles from `first` on.
    pub(super) fn project(
        &self,
        first: usize,
        staged: &[i16],
        results: &mut [[i16; QUAD]],
    ) -> Result<(), Fault> {
        let tiles = self.tiles.get(first * self.size.tile_words()..).ok_or(Fault::Data)?;
        let done = match self.high_words.get(first..).filter(|_| self.has_long_sums()) {
            Some(high) => {
                portable_projection::project_long(tiles, high, self.size.depth, staged, results)
            }
            None => projection::project::<BITS>(tiles, self.size.depth, staged, results),
        };
        done.ok_or(Fault::Buffer)
    }
}
