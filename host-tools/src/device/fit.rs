//! Refusing an image that was built for another board.

use super::link::Identity;
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::count;
use crate::compile::schedule;
use crate::target::board::Board;

/// Refuses an image for which a board's file has no room.
pub fn expect_fit(board: &Board, image: &ImageFile) -> Result<()> {
    expect_room(&board.name, board.image_room(), board.arena_room(), image)?;
    // The board's last region takes all that the earlier ones do not.
    let (Ok(model), rooms) = (image.model(), board.arena_rooms()) else { return Ok(()) };
    let mut needs = model.region_bytes();
    for (index, &room) in rooms.iter().enumerate() {
        let needed =
            needs.by_ref().take(if index + 1 < rooms.len() { 1 } else { usize::MAX }).sum();
        if needed > room {
            let name = &board.name;
            refuse!(
                "the image needs {} bytes of RAM region {}, and {name} has {}", count(needed), index + 1, count(room);
                "build it with this board as --board, which spreads it over the regions"
            );
        }
    }
    Ok(())
}

/// Refuses a model for which a running device has no room, or lacks kernels.
pub fn expect_runnable(device: &Identity, image: &ImageFile) -> Result<()> {
    expect_room(&device.board, device.image_room, device.arena_room, image)?;
    let needed = schedule::stored::kernels(&image.model()?).into_iter();
    let absent = needed.filter(|&id| !device.kernels.contains(id)).map(|id| id.to_string());
    match Vec::from_iter(absent).join(", ").as_str() {
        "" => Ok(()),
        names => refuse!(
            "the {}'s firmware lacks the kernels {names}", device.board;
            "put the image on with `tazzina flash`, which builds firmware that has them"
        ),
    }
}

fn expect_room(name: &str, flash: usize, ram: usize, image: &ImageFile) -> Result<()> {
    let arena_bytes = image.model().map_or(0, |model| model.arena_bytes());
    for (what, needed, room) in [("flash", image.bytes().len(), flash), ("RAM", arena_bytes, ram)] {
        if needed > room {
            refuse!(
                "the image needs {} bytes of {what}, and {name} has {}", count(needed), count(room);
                "build it with `--board {name}` to see what is too large"
            );
        }
    }
    Ok(())
}
