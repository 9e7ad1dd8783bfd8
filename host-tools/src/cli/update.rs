use std::path::PathBuf;

use clap::ArgGroup;

use super::device_args::DeviceArgs;
use crate::Result;
use crate::deploy::update;
use crate::error::Context;
use crate::image_file::ImageFile;
use crate::progress::count;

/// Replaces the model on a running board, which switches only if the new one passes its checks
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("change").args(["image", "rollback"]).required(true).requires("device"),
    after_help = "Examples:\n  \
        tazzina update kws.bin --port /dev/ttyACM0\n  \
        tazzina update --rollback --port /dev/ttyACM0\n  \
        tazzina update kws.bin --qemu microbit     (a rehearsal, on a blank board)"
)]
pub struct Args {
    /// The image to send
    image: Option<PathBuf>,
    /// Returns to the previous image instead
    #[arg(long)]
    rollback: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let image = args.image.as_deref().map(ImageFile::read).transpose()?;
    let mut link = args.device.link()?;
    let device = link.hello()?;
    say!(
        "device  {} ({}), with {} kernels, {} bytes for an image and {} of RAM",
        device.board,
        device.core,
        tazzina::kernel::ALL.iter().filter(|it| device.kernels.contains(it.id())).count(),
        count(device.image_room),
        count(device.arena_room)
    );
    match image.zip(args.image) {
        Some((image, path)) => update::expect_suited(&device, &image)
            .and_then(|()| update::send(&mut link, &device, &image))
            .in_file(path)?,
        None => update::roll_back(&mut link, &device)?,
    }
    let name = |held: Option<u32>| held.map_or("none".into(), |checksum| format!("{checksum:08x}"));
    say!("image   {}, was {}", name(link.hello()?.image), name(device.image));
    Ok(())
}
