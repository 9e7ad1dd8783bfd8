//! A driver for 25-series SPI NOR flash, such as Winbond's W25Q and Macronix's MX25.
//!
//! ```
//! use embedded_hal::{delay::DelayNs, spi::SpiDevice};
//! use tazzina::dataset::{Dataset, ExternalImage};
//! use tazzina::spi_nor::SpiNor;
//!
//! fn test_examples(spi: impl SpiDevice, delay: impl DelayNs) -> Option<usize> {
//!     let mut image = ExternalImage::open(SpiNor::new(spi, delay).ok()?, 0).ok()?;
//!     Some(image.split("test").ok()?.len())
//! }
//! ```

#[cfg(test)]
mod tests;

use embedded_hal::delay::DelayNs;
use embedded_hal::spi::{Operation, SpiDevice};
use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashError, NorFlashErrorKind, ReadNorFlash,
};

const READ_STATUS: u8 = 0x05;
const WRITE_ENABLE: u8 = 0x06;
const READ_ID: u8 = 0x9F;
const WAKE: u8 = 0xAB;

/// A command's codes for an address of three bytes and of four. The second kind needs no mode to
/// be switched, so the chip stays as a boot ROM expects it.
type Addressed = [u8; 2];

const READ: Addressed = [0x03, 0x13];
const PROGRAM_PAGE: Addressed = [0x02, 0x12];
const ERASE_SECTOR: Addressed = [0x20, 0x21];

const STATUS_BUSY: u8 = 1 << 0;

const PAGE_BYTES: usize = 256;
const WAKING_US: u32 = 100;
const POLL_US: u32 = 50;
/// Five seconds: several times a sector's longest erase.
const MOST_POLLS: u32 = 5_000_000 / POLL_US;

/// Why the chip did not do as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum SpiNorError<E> {
    #[error("the SPI bus failed")]
    Bus(E),
    #[error("no known flash chip answers on the SPI bus: the JEDEC id is {0:#08x}")]
    UnknownChip(u32),
    #[error("the flash chip stays busy")]
    Timeout,
    #[error("the address is beyond the end of the flash chip")]
    OutOfBounds,
    #[error("an erase must start and end at a multiple of 4 KiB")]
    NotAligned,
}

impl<E: core::fmt::Debug> NorFlashError for SpiNorError<E> {
    fn kind(&self) -> NorFlashErrorKind {
        match self {
            Self::OutOfBounds => NorFlashErrorKind::OutOfBounds,
            Self::NotAligned => NorFlashErrorKind::NotAligned,
            _ => NorFlashErrorKind::Other,
        }
    }
}

/// A chip of 64 KiB to 256 MiB with 4 KiB sectors, on a bus in SPI mode 0 or 3.
#[derive(Debug)]
pub struct SpiNor<S, D> {
    spi: S,
    delay: D,
    capacity: usize,
}

impl<S: SpiDevice, D: DelayNs> SpiNor<S, D> {
    /// Wakes the chip, waits for any work that a reset left it with, and asks it for its size.
    pub fn new(spi: S, delay: D) -> Result<Self, SpiNorError<S::Error>> {
        let mut chip = Self { spi, delay, capacity: 0 };
        chip.send(WAKE)?;
        chip.delay.delay_us(WAKING_US);
        // A bus with nothing on it reads as all ones, which would pass for busy.
        if chip.ask(READ_STATUS)? != [0xFF] {
            chip.wait()?;
        }
        let [maker, kind, size] = chip.ask(READ_ID)?;
        let id = u32::from_be_bytes([0, maker, kind, size]);
        chip.capacity = 1 << size_bits(size).ok_or(SpiNorError::UnknownChip(id))?;
        Ok(chip)
    }

    /// Gives the bus and the delay back.
    pub fn release(self) -> (S, D) {
        (self.spi, self.delay)
    }

    fn send(&mut self, command: u8) -> Result<(), SpiNorError<S::Error>> {
        self.spi.write(&[command]).map_err(SpiNorError::Bus)
    }

    fn ask<const N: usize>(&mut self, command: u8) -> Result<[u8; N], SpiNorError<S::Error>> {
        let mut answer = [0; N];
        let operations = &mut [Operation::Write(&[command]), Operation::Read(&mut answer)];
        self.spi.transaction(operations).map_err(SpiNorError::Bus)?;
        Ok(answer)
    }

    fn at(
        &mut self,
        [short, long]: Addressed,
        address: u32,
        data: Operation<'_, u8>,
    ) -> Result<(), SpiNorError<S::Error>> {
        let [a, b, c, d] = address.to_be_bytes();
        let head: &[u8] =
            if self.capacity > 1 << 24 { &[long, a, b, c, d] } else { &[short, b, c, d] };
        self.spi.transaction(&mut [Operation::Write(head), data]).map_err(SpiNorError::Bus)
    }

    fn change(
        &mut self,
        command: Addressed,
        address: u32,
        data: &[u8],
    ) -> Result<(), SpiNorError<S::Error>> {
        self.send(WRITE_ENABLE)?;
        self.at(command, address, Operation::Write(data))?;
        self.wait()
    }

    fn wait(&mut self) -> Result<(), SpiNorError<S::Error>> {
        for _ in 0..MOST_POLLS {
            let [status] = self.ask(READ_STATUS)?;
            if status & STATUS_BUSY == 0 {
                return Ok(());
            }
            self.delay.delay_us(POLL_US);
        }
        Err(SpiNorError::Timeout)
    }

    fn expect_inside(&self, address: u32, length: usize) -> Result<(), SpiNorError<S::Error>> {
        let room = self.capacity.checked_sub(address as usize);
        if room.is_some_and(|room| length <= room) { Ok(()) } else { Err(SpiNorError::OutOfBounds) }
    }
}

/// The logarithm of the size that the last byte of a JEDEC id stands for.
fn size_bits(code: u8) -> Option<u8> {
    match code {
        0x10..=0x1C => Some(code),
        // Winbond and Micron go from 0x19 straight to 0x20.
        0x20..=0x22 => Some(code - 6),
        // Macronix's 1.8 V chips.
        0x32..=0x3C => Some(code - 0x20),
        _ => None,
    }
}

impl<S: SpiDevice, D: DelayNs> ErrorType for SpiNor<S, D> {
    type Error = SpiNorError<S::Error>;
}

impl<S: SpiDevice, D: DelayNs> ReadNorFlash for SpiNor<S, D> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        self.expect_inside(address, bytes.len())?;
        self.at(READ, address, Operation::Read(bytes))
    }

    fn capacity(&self) -> usize {
        self.capacity
    }
}

impl<S: SpiDevice, D: DelayNs> NorFlash for SpiNor<S, D> {
    const WRITE_SIZE: usize = 1;
    const ERASE_SIZE: usize = 4096;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.expect_inside(from, to.checked_sub(from).ok_or(SpiNorError::OutOfBounds)? as usize)?;
        if !((from | to) as usize).is_multiple_of(Self::ERASE_SIZE) {
            return Err(SpiNorError::NotAligned);
        }
        let mut sectors = (from..to).step_by(Self::ERASE_SIZE);
        sectors.try_for_each(|sector| self.change(ERASE_SECTOR, sector, &[]))
    }

    fn write(&mut self, mut address: u32, mut bytes: &[u8]) -> Result<(), Self::Error> {
        self.expect_inside(address, bytes.len())?;
        while !bytes.is_empty() {
            // What goes beyond the end of a page would wrap round to its start.
            let length = bytes.len().min(PAGE_BYTES - address as usize % PAGE_BYTES);
            self.change(PROGRAM_PAGE, address, bytes.split_off(..length).unwrap_or_default())?;
            address += length as u32;
        }
        Ok(())
    }
}
