//! Boards, described as data. Fit checks, linker scripts and QEMU's arguments all follow from it.

mod flash;
mod memory;

use std::path::Path;

use serde::Deserialize;
use tazzina::link::GUARD_BYTES;
use tazzina::signing::PublicKey;

pub use flash::Flash;
pub use memory::{Memory, Region};

use super::embedded_sources;
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::target::Core;

/// The group of every kernel that is in no other. A board with less room than all may need gets it.
pub const BASIC_KERNELS: &str = "basic";
const ALL_KERNELS_BYTES: u32 = 512 << 10;

/// What a board file says. `docs/boards.md` describes each key.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    /// The file's name, without its extension.
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub core: Core,
    /// The firmware's cargo feature for this chip. Without one, the board serves only `build`.
    pub adapter: Option<String>,
    /// What probe-rs calls the chip.
    pub chip: Option<String>,
    /// The label of the USB drive that takes its firmware.
    pub drive: Option<String>,
    /// The family that its UF2 files name, if that drive takes those.
    pub uf2_family: Option<u32>,
    /// The kernels that its firmware links, if not all, beside those of the image that it comes with.
    pub kernels: Option<Vec<String>>,
    pub memory: Memory,
    /// The chip's erase sectors, if they are known.
    pub flash: Option<Flash>,
    pub slots: Option<Slots>,
    pub external_flash: Option<ExternalFlash>,
    pub qemu: Option<Qemu>,
    /// The key for which its images must be signed.
    #[serde(skip)]
    pub key: Option<PublicKey>,
}

/// Says that the image area is two slots in NOR flash.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slots {
    /// The bytes that are erased together.
    #[serde(deserialize_with = "memory::size")]
    pub page: u32,
}

/// Says that the image is on an SPI NOR chip, and that all but its datasets is copied to the image
/// area at start-up.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExternalFlash {
    #[serde(deserialize_with = "memory::size")]
    pub size: u32,
}

/// How QEMU emulates the board.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Qemu {
    pub machine: String,
    /// How fast the firmware's timer ticks there, which turns ticks into instructions.
    pub clock_hz: std::num::NonZeroU32,
    /// The index of the `mtd` drive that is the external flash.
    #[serde(default)]
    pub flash_drive: u8,
}

impl Board {
    /// The built-in board of this name, or the one that a `.toml` file describes.
    pub fn find(name_or_path: impl AsRef<Path>) -> Result<Self> {
        let path = name_or_path.as_ref();
        if files::has_suffix(path, ".toml") {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            return Self::parse(&name, &files::read_text(path)?)
                .and_then(Self::with_known_sectors)
                .help("docs/boards.md describes board files")
                .in_file(path);
        }
        let (name, boards) = (path.to_string_lossy(), Self::built_in());
        boards.iter().find(|board| board.name.eq_ignore_ascii_case(&name)).cloned().ok_or_else(
            || {
                error!("there is no board {name:?}")
                    .suggest(&name, boards.iter().map(|board| board.name.as_str()))
                    .help("`tazzina boards` lists them; a board of your own is a .toml file")
            },
        )
    }

    /// The boards in `firmware/boards`.
    pub fn built_in() -> Vec<Self> {
        let board = |&(path, bytes): &(&str, &[u8])| {
            let name = path.strip_prefix("firmware/boards/")?.strip_suffix(".toml")?;
            Some(Self::parse(name, &String::from_utf8_lossy(bytes)).expect("a test reads them all"))
        };
        embedded_sources::FILES.iter().filter_map(board).collect()
    }

    fn parse(name: &str, text: &str) -> Result<Self> {
        let board: Self = crate::base::settings::parse(text)?;
        board.memory.check()?;
        if board.slots.is_some() && board.external_flash.is_some() {
            refuse!("a board has slots or external_flash, not both");
        }
        if let Some(Slots { page }) = board.slots {
            let Region { address, size } = board.memory.image;
            if page == 0 || address % page != 0 || size / 2 % page != 0 || size / 2 == page {
                refuse!("memory.image must be two equal slots, each of two or more whole pages");
            }
        }
        board.flash.iter().try_for_each(|flash| flash.check(&board.memory, board.slots))?;
        let is_small = board.memory.program.size < ALL_KERNELS_BYTES;
        let kernels = board.kernels.or_else(|| is_small.then(|| vec![BASIC_KERNELS.to_owned()]));
        Ok(Self { name: name.to_owned(), kernels, ..board })
    }

    fn with_known_sectors(mut self) -> Result<Self> {
        if self.flash.is_none() {
            self.flash = Flash::inherited(&self);
            self.flash.iter().try_for_each(|flash| flash.check(&self.memory, self.slots))?;
        }
        Ok(self)
    }

    /// The board with firmware that checks signatures.
    pub fn with_key(self, key: PublicKey) -> Result<Self> {
        if self.external_flash.is_some() {
            refuse!(
                "{} keeps its image on an SPI chip, where it may change after any check", self.name;
                "leave out --key, or choose a board whose image is in its own flash"
            );
        }
        Ok(Self { key: Some(key), memory: self.memory.clone().for_signing()?, ..self })
    }

    /// Where a flasher puts an image: in the image area, its first slot, or the external flash.
    pub fn image_address(&self) -> u32 {
        if self.external_flash.is_some() { 0 } else { self.memory.image.address }
    }

    /// The longest image that the board can hold.
    pub fn image_room(&self) -> usize {
        self.external_flash.map_or(self.mapped_room(), |flash| flash.size as usize)
    }

    /// The room for all of an image but its datasets. It is less than
    /// [`image_room`](Self::image_room) only where the image is on external flash.
    pub fn mapped_room(&self) -> usize {
        let area = self.memory.image.size;
        self.slots.map_or(area, |slots| area / 2 - slots.page) as usize
    }

    /// How QEMU emulates it.
    pub fn emulation(&self) -> Result<&Qemu> {
        self.qemu.as_ref().ok_or_else(|| {
            error!("QEMU cannot emulate the board {}", self.name)
                .help("connect the board and use --port, or see `tazzina boards` for others")
        })
    }

    /// The most bytes that a model can have in each RAM region, fastest first.
    pub fn arena_rooms(&self) -> Vec<usize> {
        self.memory.arena.iter().map(|region| region.size as usize - 2 * GUARD_BYTES).collect()
    }

    /// The largest arena that a model can have.
    pub fn arena_room(&self) -> usize {
        self.arena_rooms().into_iter().sum()
    }
}
