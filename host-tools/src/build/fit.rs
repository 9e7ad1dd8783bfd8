//! Checks that an image fits a board, and names the largest parts if not.

use crate::base::image_file::ImageFile;
use crate::base::progress::count;
use crate::compile::schedule::stored::StoredCall;
use crate::compile::{Compiled, Fidelity, Ram, schedule};
use crate::target::board::Board;
use crate::{Error, Result};

/// Fails if even the smallest schedule is beyond the budget or the board.
pub fn expect_ram(ram: Option<Ram>, board: Option<&Board>, compiled: &Compiled) -> Result<()> {
    let Compiled { plan, schedule, fidelity, .. } = compiled;
    if let Some(board) = board {
        let fits = plan.expect_within(schedule, board.arena_room(), &format!("{} has", board.name));
        fits.map_err(|error| blame_widening(error, board, fidelity.as_ref()))?;
    }
    let Some(Ram::Bytes(bytes)) = ram else { return Ok(()) };
    let advice =
        format!("give --ram {} or more, or a smaller input with --input-shape", plan.arena_bytes);
    plan.expect_within(schedule, bytes, "--ram gives").map_err(|error| error.help_instead(advice))
}

/// Adds the cause and the choices to a model's not fitting, if it would have without widening.
fn blame_widening(error: Error, board: &Board, fidelity: Option<&Fidelity>) -> Error {
    match fidelity.and_then(|fidelity| fidelity.widening.as_ref()) {
        Some(widening)
            if widening.flash_bytes[0] <= board.mapped_room()
                && widening.ram_bytes[0] <= board.arena_room() =>
        {
            error
                .at(format!(
                    "with {}, since {} loses {}",
                    widening.layers.names("in"),
                    widening.layers.narrow,
                    widening.layers.loss
                ))
                .help_instead(format!(
                    "accept the loss with --max-loss {}, calibrate on more typical examples, \
                     or choose a larger board",
                    widening.layers.least_max_loss
                ))
        }
        _ => error,
    }
}

/// The flash that is left for datasets once all the rest, which is `mapped`, is within the budget
/// and on the board, if there is either.
pub fn room_for_data(
    budget: Option<usize>,
    board: Option<&Board>,
    mapped: &ImageFile,
    fidelity: Option<&Fidelity>,
) -> Result<Option<usize>> {
    if let Some(board) = board {
        let fits = expect_flash(mapped, board.mapped_room(), &format!("{} has", board.name));
        fits.map_err(|error| blame_widening(error, board, fidelity))?;
    }
    budget.iter().try_for_each(|&bytes| expect_flash(mapped, bytes, "--flash gives"))?;
    let room = budget.into_iter().chain(board.map(Board::image_room)).min();
    Ok(room.map(|room| room - mapped.bytes().len()))
}

fn expect_flash(mapped: &ImageFile, room: usize, whose: &str) -> Result<()> {
    let needed = mapped.bytes().len();
    if needed <= room {
        return Ok(());
    }
    let short =
        format!("the image needs {} bytes of flash, and {whose} {}", count(needed), count(room));
    let calls = schedule::stored::calls(&mapped.image());
    let weights: usize = calls.iter().map(|call| call.footprint.data_bytes).sum();
    match calls.iter().rev().max_by_key(|call| call.footprint.data_bytes) {
        Some(StoredCall { note, footprint }) if weights >= needed / 2 => refuse!(
            "{short}; the largest layer is {:?} ({}), with {} bytes", note.name, note.op, count(footprint.data_bytes);
            "make a float model int8 with --calibrate, or shrink that layer, or choose a larger board"
        ),
        _ => refuse!("{short}"; "narrow the tensors with --cast, or choose a larger board"),
    }
}
