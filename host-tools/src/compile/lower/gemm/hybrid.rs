//! Packs the filters of a float layer as the integers that its model stored.

use tazzina::format::model::WORD;
use tazzina::format::weights::TILE;
use tazzina::kernel::forms;
use tazzina::kernel::gemm::{Form, Kind};
use tazzina::op::Clamp;
use zerocopy::IntoBytes;

use super::{Packed, Piece};
use crate::compile::grid::Grid;
use crate::compile::lower::narrow::{hybrid_head, nibbles};
use crate::ir::Stored;

/// `None` if that would lose something, or save nothing.
pub fn pack(
    stored: Stored,
    values: &[f32],
    biases: &[f32],
    pieces: &[Piece],
    kind: Kind,
    clamp: Clamp,
) -> Option<Packed<f32>> {
    let depth = values.len() / biases.len();
    let words = |form: &Form<f32>| {
        let packing = form.packing(kind);
        let size = |piece: &Piece| packing.size(piece.filters.len(), piece.depth());
        pieces.iter().filter_map(size).map(|size| packing.words(size)).sum::<usize>()
    };
    let choices = [(forms::HYBRID_INT4, 15, stored.int4), (forms::HYBRID, u8::MAX, true)];
    let (form, grids, are_nibbles) =
        choices.into_iter().find_map(|(form, greatest, is_wanted)| {
            let suits = stored.hybrid && is_wanted && form.kernel(kind).is_some();
            (suits && words(&form) < words(&forms::FLOAT)).then_some(())?;
            Some((form, Grid::of_rows(values, depth, greatest)?, greatest < u8::MAX))
        })?;

    let mut data = Vec::new();
    for piece in pieces {
        for first in piece.filters.clone().step_by(TILE) {
            let tile = first..piece.filters.end.min(first + TILE);
            data.extend(hybrid_head(&grids[tile.clone()], &biases[tile.clone()]).as_bytes());
            let mut inputs = vec![[0; TILE]; piece.depth()];
            for (lane, row) in tile.enumerate() {
                for (input, weight) in inputs.iter_mut().zip(piece.weights(values, depth, row)) {
                    input[lane] = grids[row].stored(weight);
                }
            }
            let bytes = inputs.into_flattened();
            data.extend(if are_nibbles { nibbles(&bytes) } else { bytes });
            data.resize(data.len().next_multiple_of(WORD), 0);
        }
    }
    Some(Packed { form, quant: clamp, data })
}
