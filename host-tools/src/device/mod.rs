//! Running images on a Cortex-M: under QEMU, or at the end of a serial port.

pub mod bench;
pub mod deploy;
mod device_log;
mod fit;
pub mod flash_file;
mod gdb;
pub mod link;
mod process_guard;
mod qemu;
mod replies;
mod serial;
mod session;
mod stream;
pub mod verify;

use std::fmt;

pub use fit::{expect_fit, expect_runnable};
pub use session::{Cost, Device, timeout_for};

use crate::Result;
use crate::base::image_file::ImageFile;
use crate::target::board::Board;
use crate::toolchain::elf;
use link::Link;
use qemu::Emulator;

/// A link to the board at a serial port. `firmware` is its ELF, if the cache may lack that.
pub fn connect(port: &str, firmware: Option<Vec<u8>>) -> Result<Link> {
    Ok(Link::new(Box::new(serial::Serial::open(port)?), firmware))
}

/// A link to `firmware` under QEMU, with `image` where a flasher would put it.
pub fn emulate(board: &Board, firmware: Vec<u8>, image: &ImageFile) -> Result<Link> {
    if board.external_flash.is_some() {
        return boot(board, firmware, Some(image.bytes()));
    }
    boot(board, elf::with_image(&firmware, board.image_address(), image.bytes())?, None)
}

/// A link to an ELF under QEMU, with `external` on the board's external flash.
pub fn boot(board: &Board, program: Vec<u8>, external: Option<&[u8]>) -> Result<Link> {
    Ok(Link::new(Box::new(Emulator::start(board, &program, external)?), Some(program)))
}

/// What a device's timer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Under QEMU, where each takes a nanosecond and the timer ticks at this rate.
    Instructions { clock_hz: u32 },
    /// On a board.
    Cycles,
}

impl Unit {
    pub fn emulated(board: &Board) -> Result<Self> {
        Ok(Self::Instructions { clock_hz: board.emulation()?.clock_hz.get() })
    }

    fn of_ticks(self, ticks: u64) -> u64 {
        match self {
            Self::Instructions { clock_hz } => {
                (u128::from(ticks) * 1_000_000_000 / u128::from(clock_hz)) as u64
            }
            Self::Cycles => ticks,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Cycles { "cycles" } else { "instructions" })
    }
}
