//! The flags that say where an image runs.

use std::path::PathBuf;

use crate::Result;
use crate::engine::{Engine, Host};
use crate::image_file::ImageFile;

#[derive(clap::Args)]
#[command(next_help_heading = "Running on a device")]
pub struct DeviceArgs {
    /// Run under QEMU, on a board that `tazzina boards` lists or that a .toml file describes
    #[arg(long, value_name = "BOARD", group = "device")]
    pub qemu: Option<PathBuf>,
    /// Run on the board at this serial port, which must hold the image
    #[arg(long, value_name = "PATH", group = "device")]
    pub port: Option<String>,
    /// The device's firmware, if this tool did not build it: QEMU runs it, and its log is decoded
    #[arg(long, value_name = "ELF", requires = "device")]
    pub firmware: Option<PathBuf>,
}

impl DeviceArgs {
    /// The image's model, open on the device, or on the host if no device is named.
    pub fn engine<'a>(&self, image: &'a ImageFile) -> Result<Box<dyn Engine + 'a>> {
        if self.qemu.is_some() || self.port.is_some() {
            refuse!("devices are not built yet");
        }
        Ok(Box::new(Host::new(image.model()?)))
    }
}
