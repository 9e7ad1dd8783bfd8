//! Checks that an image fits a board, and names the largest parts if not.

use tazzina::image::SectionTag;

use crate::base::image_file::ImageFile;
use crate::base::progress::count;
use crate::compile::schedule::stored::{Note, StoredCall};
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
    let expect_within = |room: usize, whose: &str, more_room: &str| {
        let needed = mapped.bytes().len();
        if needed <= room {
            return Ok(());
        }
        let (largest, remedies) = flash_remedies(mapped, fidelity.is_some());
        refuse!(
            "the image needs {} bytes of flash, and {whose} {}{largest}", count(needed), count(room);
            "{}{more_room}", String::from_iter(remedies.iter().map(|it| format!("{it}, or ")))
        )
    };
    if let Some(board) = board {
        expect_within(board.mapped_room(), &format!("{} has", board.name), "choose a larger board")
            .map_err(|error| blame_widening(error, board, fidelity))?;
    }
    budget
        .iter()
        .try_for_each(|&it| expect_within(it, "--flash gives", "give a larger --flash"))?;
    let room = budget.into_iter().chain(board.map(Board::image_room)).min();
    Ok(room.map(|room| room - mapped.bytes().len()))
}

/// A clause that names the largest layer, if the weights matter, and what would shrink the image.
fn flash_remedies(mapped: &ImageFile, is_calibrated: bool) -> (String, Vec<&'static str>) {
    let (image, calls) = (mapped.image(), schedule::stored::calls(&mapped.image()));
    let matters = |bytes: usize| bytes >= image.bytes().len() / 5;
    let bytes = |call: &StoredCall| call.footprint.data_bytes;
    let (mut clause, mut remedies) = (String::new(), Vec::new());
    if !is_calibrated && matters(calls.iter().filter(|it| has_float_weights(it)).map(bytes).sum()) {
        remedies.push("make the model int8 with --calibrate");
    }
    if let Some(largest) = calls.iter().rev().max_by_key(|it| bytes(it))
        && matters(calls.iter().map(bytes).sum())
    {
        let (Note { name, op, .. }, size) = (&largest.note, bytes(largest));
        clause = format!("; the largest layer is {name:?} ({op}), with {} bytes", count(size));
        remedies.push(if matters(size) {
            "shrink that layer"
        } else {
            "use fewer or narrower layers"
        });
    }
    if image.section(SectionTag::TENSORS).is_ok_and(|it| matters(it.len())) {
        remedies.push("narrow the tensors with --cast");
    }
    (clause, remedies)
}

/// Of the kinds that calibration narrows. Only a kernel's name tells how it stores them.
fn has_float_weights(StoredCall { footprint, .. }: &StoredCall) -> bool {
    let name = footprint.kernel.name().unwrap_or_default();
    name.ends_with("_F32") && !["_TO_", "TREE", "SVM"].iter().any(|word| name.contains(word))
}
