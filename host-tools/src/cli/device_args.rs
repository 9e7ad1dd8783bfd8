//! The flags that say where an image runs.

use std::path::PathBuf;

use crate::Result;
use crate::base::engine::{Engine, Host};
use crate::base::error::Context;
use crate::base::files;
use crate::base::image_file::ImageFile;
use crate::device::bench::{self, Benchmark};
use crate::device::link::Link;
use crate::device::{self, Device, Unit, flash_file};
use crate::target::board::Board;
use crate::toolchain::{elf, firmware};

#[derive(clap::Args)]
#[command(next_help_heading = "Running on a device")]
pub struct DeviceArgs {
    /// Run under QEMU, on a board that `tazzina boards` lists or that a .toml file describes
    #[arg(long, value_name = "BOARD", group = "device")]
    pub qemu: Option<PathBuf>,
    /// Run on the board at this serial port, which must hold the flash image
    #[arg(long, value_name = "PATH", group = "device")]
    pub port: Option<String>,
    /// The device's firmware, if this tool did not build it: QEMU runs it, and its log is decoded
    #[arg(long, value_name = "ELF", requires = "device")]
    pub firmware: Option<PathBuf>,
    /// Keeps the emulated board's flash in this file between commands; it is made if it is missing
    #[arg(long, value_name = "FILE", requires = "qemu", conflicts_with = "port")]
    pub flash_file: Option<PathBuf>,
}

impl DeviceArgs {
    /// The image's model, open on the device, or on the host if no device is named.
    pub fn engine<'a>(&self, image: &'a ImageFile) -> Result<Box<dyn Engine + 'a>> {
        Ok(match self.device(image)? {
            Some(device) => Box::new(device),
            None => Box::new(Host::of(image)?),
        })
    }

    /// The image's model, open on the device if one is named.
    pub fn device(&self, image: &ImageFile) -> Result<Option<Device>> {
        let firmware = self.firmware()?;
        match (&self.qemu, &self.port) {
            (Some(board), _) => self.emulated(&Board::find(board)?, image, firmware),
            (_, Some(port)) => {
                Device::open(device::connect(port, firmware)?, image, Unit::Cycles).in_file(port)
            }
            (None, None) => return Ok(None),
        }
        .map(Some)
    }

    fn emulated(&self, board: &Board, image: &ImageFile, elf: Option<Vec<u8>>) -> Result<Device> {
        let Some(path) = &self.flash_file else { return Device::emulated_with(board, image, elf) };
        let link = flash_file::boot(board, path, elf, Some(image))?;
        Device::open(link, image, Unit::emulated(board)?).in_file(path)
    }

    /// As [`device`](Self::device), for a command whose arguments require the group `device`.
    pub fn required_device(&self, image: &ImageFile) -> Result<Device> {
        Ok(self.device(image)?.expect("clap asks for a device"))
    }

    /// What the image's model costs on the device, if one is named.
    pub fn benchmark(&self, image: &ImageFile) -> Result<Option<Benchmark>> {
        match (&self.qemu, &self.firmware, &self.flash_file) {
            (Some(board), None, None) => bench::measure(&Board::find(board)?, image).map(Some),
            _ => self.device(image)?.map(|mut it| bench::measure_on(&mut it, image)).transpose(),
        }
    }

    /// A link to the device, whatever image it holds. Under QEMU that is the flash file's, or else
    /// the firmware's own, if any.
    pub fn link(&self) -> Result<Link> {
        let firmware = self.firmware()?;
        if let Some(port) = &self.port {
            return device::connect(port, firmware);
        }
        let board = Board::find(self.qemu.as_ref().expect("clap asks for a device"))?;
        if let Some(path) = &self.flash_file {
            return flash_file::boot(&board, path, firmware, None);
        }
        board.emulation()?;
        device::boot(&board, firmware.map_or_else(|| firmware::server(&board, None), Ok)?, None)
    }

    /// The ELF that `--firmware` names.
    pub fn firmware(&self) -> Result<Option<Vec<u8>>> {
        let read = |path: &PathBuf| {
            let elf = files::read(path)?;
            elf::code_bytes(&elf).in_file(path)?;
            Ok(elf)
        };
        self.firmware.as_ref().map(read).transpose()
    }
}
