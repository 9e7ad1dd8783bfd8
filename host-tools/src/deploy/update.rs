//! Replacing the image of a running device.

use std::cell::Cell;
use std::time::Duration;

use tazzina::SelfTest;
use tazzina::image::Header;
use tazzina::link::{CHUNK_BYTES, Reply, Request, Update};

use crate::Result;
use crate::device::link::{Identity, Link, PATIENCE, unexpected};
use crate::device::{expect_able, patience_for};
use crate::image_file::ImageFile;
use crate::progress;

/// Refuses an image that the device has said it cannot take, before it gives up its previous one.
pub fn expect_suited(device: &Identity, image: &ImageFile) -> Result<()> {
    image.model()?;
    if SelfTest::open(&image.image()).is_err() {
        refuse!("the image has no self-test, which an update needs"; "use `tazzina flash`");
    }
    expect_able(device, image)
}

/// Sends the image and makes it current. After a reset, it starts again unless the image is there.
pub fn send(link: &mut Link, device: &Identity, image: &ImageFile) -> Result<()> {
    let (bytes, patience) = (image.bytes(), PATIENCE + patience_for(&image.model()?));
    let checksum = Header::parse(bytes)?.checksum;
    until(
        link,
        device,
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
        device,
        |held| held != device.image,
        |link| perform(link, Update::RollBack, SLOWEST_SELF_TEST),
    )
}

/// Does `change` unless the device's image `is_wanted` already, as it may be after a reset.
fn until(
    link: &mut Link,
    device: &Identity,
    is_wanted: impl Fn(Option<u32>) -> bool,
    change: impl Fn(&mut Link) -> Result<()>,
) -> Result<()> {
    let held = Cell::new(device.image);
    let note = |restarted: &Identity| {
        held.set(restarted.image);
        Ok(())
    };
    link.surviving_resets(note, |link| if is_wanted(held.get()) { Ok(()) } else { change(link) })
}

fn perform(link: &mut Link, step: Update<'_>, patience: Duration) -> Result<()> {
    if link.ask(Request::Update(step), patience)? == Reply::Done {
        Ok(())
    } else {
        Err(unexpected())
    }
}
