//! Replacing the image of a running device.

use std::time::Duration;

use tazzina::SelfTest;
use tazzina::image::Header;
use tazzina::link::{CHUNK_BYTES, Reply, Request, Update};

use crate::Result;
use crate::compile::notes;
use crate::device::link::{Identity, Link, PATIENCE, unexpected};
use crate::device::patience_for;
use crate::image_file::ImageFile;
use crate::progress::{self, count};

/// Refuses an image that the device has said it cannot take, before it gives up its previous one.
pub fn expect_suited(device: &Identity, image: &ImageFile) -> Result<()> {
    let (name, model) = (&device.board, image.model()?);
    if SelfTest::open(&image.image()).is_err() {
        refuse!("the image has no self-test, which an update needs"; "use `tazzina flash`");
    }
    let needs = [
        ("flash", image.bytes().len(), device.image_room),
        ("RAM", model.arena_bytes(), device.arena_room),
    ];
    if let Some((what, needed, room)) = needs.into_iter().find(|(_, needed, room)| needed > room) {
        refuse!(
            "the image needs {} bytes of {what}, and the {name} has {}", count(needed), count(room);
            "build it with `--board {name}` to see what is too large"
        );
    }
    let absent = notes::kernels(&model).into_iter().filter(|&id| !device.kernels.contains(id));
    match absent.map(|id| id.to_string()).collect::<Vec<_>>().join(", ").as_str() {
        "" => Ok(()),
        names => refuse!(
            "the {name}'s firmware lacks the kernels {names}";
            "put the image on with `tazzina flash`, which builds firmware that has them"
        ),
    }
}

/// Sends the image and makes it current. After a reset, it starts again unless the image is there.
pub fn send(link: &mut Link, image: &ImageFile) -> Result<()> {
    let (bytes, patience) = (image.bytes(), PATIENCE + patience_for(&image.model()?));
    let checksum = Header::parse(bytes)?.checksum;
    until(
        link,
        |held| held == Some(checksum),
        |link| {
            let bar = progress::bar("Sending", bytes.len());
            for (index, chunk) in bytes.chunks(CHUNK_BYTES).enumerate() {
                let step = if index == 0 { Update::Begin(chunk) } else { Update::Append(chunk) };
                perform(link, step, PATIENCE)?;
                bar.inc(chunk.len() as u64);
            }
            drop(bar);
            let _spinner = progress::spinner("Checking");
            perform(link, Update::Commit, patience)
        },
    )
}

/// Makes the previous image current.
pub fn roll_back(link: &mut Link, device: &Identity) -> Result<()> {
    // Nothing here says how long that image's self-test takes.
    const SLOWEST_SELF_TEST: Duration = Duration::from_secs(120);
    until(
        link,
        |held| held != device.image,
        |link| perform(link, Update::RollBack, SLOWEST_SELF_TEST),
    )
}

/// Does `change` unless the device's image `is_wanted` already, as it may be after a reset.
fn until(
    link: &mut Link,
    is_wanted: impl Fn(Option<u32>) -> bool,
    change: impl Fn(&mut Link) -> Result<()>,
) -> Result<()> {
    link.surviving_resets(
        |_| Ok(()),
        |link| {
            if is_wanted(link.hello()?.image) { Ok(()) } else { change(link) }
        },
    )
}

fn perform(link: &mut Link, step: Update<'_>, patience: Duration) -> Result<()> {
    if link.ask(Request::Update(step), patience)? == Reply::Done {
        Ok(())
    } else {
        Err(unexpected())
    }
}
