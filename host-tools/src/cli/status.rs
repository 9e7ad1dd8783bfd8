use serde_json::{Value, json};

use super::device_args::DeviceArgs;
use super::output;
use crate::Result;
use crate::base::progress::count;
use crate::device::deploy::status::{Installed, Snapshot};

/// Says what a board runs, what it holds in reserve, and what its firmware has room for
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("device").required(true),
    after_help = "Examples:\n  \
        tazzina status --port /dev/ttyACM0\n  \
        tazzina status --qemu microbit --flash-file board.flash --json"
)]
pub struct Args {
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let device = Snapshot::take(&mut args.device.link()?)?;
    if device.is_old_firmware() {
        log::warn!(
            "the firmware is too old to tell of names, sequence numbers or a spare image; \
             `tazzina flash` replaces it"
        );
    }
    let Snapshot { spare, floor, has_slots, .. } = &device;
    if args.json {
        output::json(&json(&device));
        return Ok(());
    }
    print_device(&device);
    print_running(&device);
    match (spare, has_slots) {
        (Some(Installed { image, trial: true }), _) => {
            say!("spare    {image}; its trial ended unconfirmed")
        }
        (Some(Installed { image, .. }), _) => say!("spare    {image}"),
        (None, Some(true)) => say!("spare    none"),
        (None, Some(false)) => say!("spare    none: the board has no slots"),
        (None, None) => say!("spare    unknown"),
    }
    if let Some(floor) = floor {
        say!("key      takes signed images with sequence number {floor} or higher");
    }
    say!("kernels  {}", kernels(&device).join(", "));
    Ok(())
}

pub fn json(device: &Snapshot) -> Value {
    let Snapshot { identity, running, spare, floor, has_slots } = device;
    json!({
        "board": identity.board,
        "core": identity.core,
        "running": running,
        "spare": spare,
        "slots": has_slots,
        "floor": floor,
        "kernels": kernels(device),
        "image_room": identity.image_room,
        "arena_room": identity.arena_room,
    })
}

pub fn print_device(device: &Snapshot) {
    say!(
        "device   {} ({}), with {} kernels, {} bytes for an image and {} of RAM",
        device.identity.board,
        device.identity.core,
        kernels(device).len(),
        count(device.identity.image_room),
        count(device.identity.arena_room)
    );
}

pub fn print_running(device: &Snapshot) {
    match &device.running {
        Some(Installed { image, trial: true }) => say!("running  {image}; on trial"),
        Some(Installed { image, .. }) => say!("running  {image}"),
        None => say!("running  none"),
    }
}

fn kernels(device: &Snapshot) -> Vec<String> {
    let ids = (0..=u8::MAX).map(|number| tazzina::kernel::KernelId(number.into()));
    ids.filter(|&id| device.identity.kernels.contains(id)).map(|id| id.to_string()).collect()
}
