//! The AST1030: the link is UART5, the busy pin is GPIO A0, and the flash chip is on SPI1.
//!
//! Aspeed publishes no manual. This follows QEMU's model, and leaves clocks and the pin
//! multiplexer as it finds them.

use core::ptr;

use embedded_hal::delay::DelayNs;
use embedded_hal::spi::{ErrorKind, ErrorType, Operation, SpiDevice};
use tazzina::link::BAUD;

use super::register::{Pin, registers};
use super::{Adapter, Parts};

registers! {
    // A 16550. The first two are the divisor while `DIVISOR_LATCH` is set.
    DATA = 0x7E78_4000;
    INTERRUPT_ENABLE = 0x7E78_4004;
    FIFO_CONTROL = 0x7E78_4008;
    LINE_CONTROL = 0x7E78_400C;
    LINE_STATUS = 0x7E78_4014;

    GPIO_DATA = 0x7E78_0000;
    GPIO_DIRECTION = 0x7E78_0004;

    SPI_CONFIGURATION = 0x7E63_0000;
    SPI_CHIP_CONTROL = 0x7E63_0010;
}

const CLOCK_HZ: u32 = 200_000_000;
const UART_CLOCK_HZ: u32 = 24_000_000 / 13;

const DIVISOR_LATCH: u32 = 1 << 7;
const EIGHT_BITS: u32 = 0b11;
const FIFO_ENABLED: u32 = 1;
const RECEIVED: u32 = 1;
const ROOM_TO_SEND: u32 = 1 << 5;

const CHIP_WRITABLE: u32 = 1 << 16;
const USER_MODE: u32 = 0b11;
const DESELECTED: u32 = 1 << 2;

/// In user mode, each byte read or written here is one on the bus.
const WINDOW: *mut u8 = ptr::with_exposed_provenance_mut(0x9000_0000);

pub struct Board;

impl Adapter for Board {
    type BusyPin = Pin;
    type Flash = (Spi, Delay);

    const RECEIVE_INTERRUPT: Option<u16> = Some(8);

    fn start() -> Parts<Self> {
        LINE_CONTROL.write(DIVISOR_LATCH);
        DATA.write(UART_CLOCK_HZ / 16 / BAUD);
        INTERRUPT_ENABLE.write(0);
        LINE_CONTROL.write(EIGHT_BITS);
        FIFO_CONTROL.write(FIFO_ENABLED);
        INTERRUPT_ENABLE.write(RECEIVED);

        GPIO_DIRECTION.modify(1, 1);
        SPI_CONFIGURATION.modify(CHIP_WRITABLE, CHIP_WRITABLE);
        SPI_CHIP_CONTROL.write(USER_MODE | DESELECTED);
        let busy_pin = Pin { output: GPIO_DATA, mask: 1 };
        Parts { clock_hz: CLOCK_HZ, busy_pin, flash: (Spi(()), Delay) }
    }

    fn send(byte: u8) {
        while !LINE_STATUS.has(ROOM_TO_SEND) {}
        DATA.write(byte.into());
    }

    fn receive() -> Option<u8> {
        LINE_STATUS.has(RECEIVED).then(|| DATA.read() as u8)
    }
}

/// The first chip on SPI1. The controller cannot send and receive at once.
pub struct Spi(());

impl ErrorType for Spi {
    type Error = ErrorKind;
}

impl SpiDevice for Spi {
    fn transaction(&mut self, operations: &mut [Operation<'_, u8>]) -> Result<(), ErrorKind> {
        SPI_CHIP_CONTROL.write(USER_MODE);
        let result = operations.iter_mut().try_for_each(|operation| {
            match operation {
                Operation::Read(bytes) => read(bytes),
                Operation::Write(bytes) => write(bytes),
                Operation::DelayNs(time) => Delay.delay_ns(*time),
                _ => return Err(ErrorKind::Other),
            }
            Ok(())
        });
        SPI_CHIP_CONTROL.write(USER_MODE | DESELECTED);
        result
    }
}

fn read(bytes: &mut [u8]) {
    let (words, rest) = bytes.as_chunks_mut::<4>();
    // SAFETY: the window is aligned, and is no memory that Rust uses.
    words.fill_with(|| unsafe { WINDOW.cast::<u32>().read_volatile() }.to_le_bytes());
    // SAFETY: as above.
    rest.fill_with(|| unsafe { WINDOW.read_volatile() });
}

fn write(bytes: &[u8]) {
    // SAFETY: the window is no memory that Rust uses.
    bytes.iter().for_each(|&byte| unsafe { WINDOW.write_volatile(byte) });
}

pub struct Delay;

impl DelayNs for Delay {
    fn delay_ns(&mut self, time: u32) {
        cortex_m::asm::delay(time.div_ceil(1_000_000_000 / CLOCK_HZ));
    }
}
