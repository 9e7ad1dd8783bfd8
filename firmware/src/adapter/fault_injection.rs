//! An MPS2 that injects a fault as an inference starts, to test how the host reports it.
//! The first byte of the arena selects the fault.

use core::convert::Infallible;

use embedded_hal::digital::{ErrorType, OutputPin};
use tazzina::link::GUARD_BYTES;

use super::{Adapter, Parts, cpu, mps};

pub struct Board;

impl Adapter for Board {
    type BusyPin = Self;
    type Flash = ();

    const RECEIVE_INTERRUPT: Option<u16> = mps::Board::RECEIVE_INTERRUPT;

    fn start() -> Parts<Self> {
        Parts { clock_hz: mps::Board::start().clock_hz, busy_pin: Self, flash: () }
    }

    fn send(byte: u8) {
        mps::Board::send(byte);
    }

    fn receive() -> Option<u8> {
        mps::Board::receive()
    }
}

impl ErrorType for Board {
    type Error = Infallible;
}

impl OutputPin for Board {
    fn set_low(&mut self) -> Result<(), Infallible> {
        Ok(())
    }

    fn set_high(&mut self) -> Result<(), Infallible> {
        let arena = cpu::areas::arena(0).cast::<u8>().wrapping_add(GUARD_BYTES);
        // SAFETY: the bytes exist, and the core has nothing else under way. That Rust has lent
        // them to others is the point.
        match unsafe { arena.read_volatile() } {
            b'f' => cortex_m::asm::udf(),
            b'p' => panic!("injected"),
            b'h' => loop {
                cortex_m::asm::wfi();
            },
            // SAFETY: as above.
            b'g' => unsafe { arena.sub(1).write_volatile(0) },
            _ => {}
        }
        Ok(())
    }
}
