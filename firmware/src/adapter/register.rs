//! Memory-mapped registers, for the adapters that need too few of them to be worth a HAL.

use core::convert::Infallible;
use core::ptr;

use embedded_hal::digital::{ErrorType, OutputPin};

/// A peripheral's 32-bit register.
#[derive(Clone, Copy)]
pub struct Register(usize);

impl Register {
    /// # Safety
    /// `address` must be that of a register, and writes to it must not change memory that Rust uses.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub fn read(self) -> u32 {
        // SAFETY: `at` was promised a register.
        unsafe { ptr::with_exposed_provenance::<u32>(self.0).read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: `at` was promised a register.
        unsafe { ptr::with_exposed_provenance_mut::<u32>(self.0).write_volatile(value) }
    }

    /// Whether any bit of `mask` is set.
    pub fn has(self, mask: u32) -> bool {
        self.read() & mask != 0
    }

    /// Replaces the bits of `mask` with those of `value`.
    pub fn modify(self, mask: u32, value: u32) {
        self.write(self.read() & !mask | value);
    }
}

/// Declares a constant for each `NAME = address;`, with the address taken from the chip's manual.
macro_rules! registers {
    ($($name:ident = $address:expr;)*) => {$(
        const $name: $crate::adapter::register::Register = {
            // SAFETY: adapters list only their own chip's registers, and start no DMA with them.
            unsafe { $crate::adapter::register::Register::at($address) }
        };
    )*};
}
pub(super) use registers;

/// An output that follows some bits of a register.
pub struct Pin {
    pub(super) output: Register,
    pub(super) mask: u32,
}

impl ErrorType for Pin {
    type Error = Infallible;
}

impl OutputPin for Pin {
    fn set_low(&mut self) -> Result<(), Infallible> {
        self.output.modify(self.mask, 0);
        Ok(())
    }

    fn set_high(&mut self) -> Result<(), Infallible> {
        self.output.modify(self.mask, self.mask);
        Ok(())
    }
}
