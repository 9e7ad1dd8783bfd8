//! A stored [`Projection`], and the choice of its loop.

use crate::arch::{portable_projection, projection};
use crate::format::Fault;
use crate::format::recurrent::{Projection, QUAD};
use crate::kernel::LayerReader;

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
    #[inline(always)]
    pub(super) fn stage<T: Copy + Into<i16>>(&self, vector: &[T], staged: &mut [i16]) {
        match self.has_long_sums() {
            true => portable_projection::stage::<BITS, T>(vector, staged),
            false => projection::stage::<BITS, T>(vector, staged),
        }
    }

    /// The results of the tiles from `first` on.
    pub(super) fn project(
        &self,
        first: usize,
        staged: &[i16],
        results: &mut [[i16; QUAD]],
    ) -> Option<()> {
        let (tiles, depth) = (self.tiles.get(first * self.size.tile_words()..)?, self.size.depth);
        match self.high_words.get(first..).filter(|_| self.has_long_sums()) {
            Some(high) => portable_projection::project_long(tiles, high, depth, staged, results),
            None => projection::project::<BITS>(tiles, depth, staged, results),
        }
    }
}
