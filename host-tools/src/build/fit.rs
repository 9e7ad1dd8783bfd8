//! Whether an image fits a board, and what is to blame if not.

use crate::Result;
use crate::board::Board;
use crate::compile::{Compiled, notes};
use crate::image_file::ImageFile;
use crate::progress::count;

pub fn expect_arena(board: &Board, compiled: &Compiled) -> Result<()> {
    compiled.plan.expect_within(&compiled.graph, board.arena_room(), &format!("{} has", board.name))
}

/// The flash that is left for datasets once all the rest, which is `mapped`, is on the board.
pub fn room_for_data(board: &Board, mapped: &ImageFile) -> Result<usize> {
    let (needed, room) = (mapped.bytes().len(), board.mapped_room());
    if needed <= room {
        return Ok(board.image_room() - needed);
    }
    let short = format!(
        "the image needs {} bytes of flash, and {} has {}",
        count(needed),
        board.name,
        count(room)
    );
    let layers =
        mapped.model().map(|model| model.footprints().collect::<Vec<_>>()).unwrap_or_default();
    let weights: usize = layers.iter().map(|layer| layer.data_bytes).sum();
    let largest = layers
        .iter()
        .zip(notes::read(&mapped.image()))
        .rev()
        .max_by_key(|(layer, _)| layer.data_bytes);
    match largest {
        Some((layer, note)) if weights >= needed / 2 => refuse!(
            "{short}; the largest layer is {:?} ({}), with {} bytes", note.name, note.op, count(layer.data_bytes);
            "make a float model int8 with --calibrate, or shrink that layer, or choose a larger board"
        ),
        _ => refuse!("{short}"; "narrow the tensors with --cast, or choose a larger board"),
    }
}
