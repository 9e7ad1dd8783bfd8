use std::path::PathBuf;

use clap::ArgGroup;
use serde_json::json;
use tazzina::slots::Options;

use super::device_args::DeviceArgs;
use super::{output, status};
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::device::deploy::status::Snapshot;
use crate::device::deploy::update;

/// Replaces the model on a running board, which switches only if the new one passes its checks
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("change")
        .args(["image", "rollback", "confirm"])
        .required(true)
        .requires("device"),
    after_help = "Examples:\n  \
        tazzina update kws.bin --port /dev/ttyACM0\n  \
        tazzina update kws.bin --trial --port /dev/ttyACM0\n  \
        tazzina update --confirm --port /dev/ttyACM0\n  \
        tazzina update --rollback --port /dev/ttyACM0\n  \
        tazzina update kws.bin --qemu microbit --flash-file board.flash     (a rehearsal)"
)]
pub struct Args {
    /// The flash image to send
    image: Option<PathBuf>,
    /// It runs now and after the next start; unless it is confirmed, the start after that goes back
    #[arg(long, conflicts_with_all = ["rollback", "confirm"])]
    trial: bool,
    /// Allows inputs and outputs that differ from the running model's in number, type or shape
    #[arg(long, conflicts_with_all = ["rollback", "confirm"])]
    new_interface: bool,
    /// Keeps the flash image that is on trial, instead of sending one
    #[arg(long)]
    confirm: bool,
    /// Returns to the previous flash image, instead of sending one
    #[arg(long)]
    rollback: bool,
    /// Prints JSON: what `status --json` would afterwards, and what ran before
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let image = args.image.as_deref().map(ImageFile::read).transpose()?;
    let mut link = args.device.link()?;
    let before = Snapshot::take(&mut link)?;
    if !args.json {
        status::print_device(&before);
    }
    let options = Options { trial: args.trial, new_interface: args.new_interface };
    match image.as_ref().zip(args.image) {
        Some((image, path)) => update::send(&mut link, &before, image, options).in_file(path)?,
        None if args.confirm => update::confirm(&mut link, &before)?,
        None => update::roll_back(&mut link, &before)?,
    }

    let after = Snapshot::take(&mut link)?;
    let [now, was] = [&after, &before]
        .map(|it| it.identity.image.map_or("none".into(), |checksum| format!("{checksum:08x}")));
    if after.running.as_ref().is_some_and(|running| running.trial) {
        log::info!("keep it with `tazzina update --confirm`, before the device starts twice");
    }
    if args.json {
        let mut report = status::json(&after);
        report["previous"] = json!(before.running);
        output::json(&report);
        return Ok(());
    }
    say!("image    {now}, was {was}");
    status::print_running(&after);
    Ok(())
}
