//! UART0, without DMA.

use crate::adapter::register::registers;

registers! {
    TASKS_STARTRX = 0x4000_2000;
    TASKS_STARTTX = 0x4000_2008;
    EVENTS_RXDRDY = 0x4000_2108;
    EVENTS_TXDRDY = 0x4000_211C;
    INTENSET = 0x4000_2304;
    ENABLE = 0x4000_2500;
    PSELTXD = 0x4000_250C;
    PSELRXD = 0x4000_2514;
    RXD = 0x4000_2518;
    TXD = 0x4000_251C;
    BAUDRATE = 0x4000_2524;
}

pub const INTERRUPT: u16 = 2;

const BAUD_115200: u32 = 0x01D7_E000;
const ENABLED: u32 = 4;
const RXDRDY_INTERRUPT: u32 = 1 << 2;

/// `tx` must be an output that is high, and `rx` an input.
pub fn start(tx: u32, rx: u32) {
    const { assert!(tazzina::link::BAUD == 115_200) };
    PSELTXD.write(tx);
    PSELRXD.write(rx);
    BAUDRATE.write(BAUD_115200);
    ENABLE.write(ENABLED);
    INTENSET.write(RXDRDY_INTERRUPT);
    TASKS_STARTRX.write(1);
    TASKS_STARTTX.write(1);
}

pub fn send(byte: u8) {
    EVENTS_TXDRDY.write(0);
    TXD.write(byte.into());
    while !EVENTS_TXDRDY.has(1) {}
}

pub fn receive() -> Option<u8> {
    EVENTS_RXDRDY.has(1).then(|| {
        // In this order, because reading raises the event for the next byte in the FIFO.
        EVENTS_RXDRDY.write(0);
        RXD.read() as u8
    })
}
