//! Arm's MPS2 and MPS3 boards: the link is CMSDK UART 0, and the busy pin is user LED 0.

use tazzina::link::BAUD;

use super::register::{Pin, registers};
use super::{Adapter, Parts};

struct Map {
    uart: usize,
    receive_interrupt: u16,
    leds: usize,
    clock_hz: u32,
}

// Armv8-M cores start in the secure state, so these are the secure aliases.
const MAP: Map = if cfg!(feature = "an505") {
    Map { uart: 0x5020_0000, receive_interrupt: 32, leds: 0x5030_2000, clock_hz: 20_000_000 }
} else if cfg!(feature = "an547") {
    Map { uart: 0x5930_3000, receive_interrupt: 33, leds: 0x5930_2000, clock_hz: 32_000_000 }
} else {
    Map { uart: 0x4000_4000, receive_interrupt: 0, leds: 0x4002_8000, clock_hz: 25_000_000 }
};

/// The AN547's peripherals run slower than its core.
const UART_CLOCK_HZ: u32 = if cfg!(feature = "an547") { 25_000_000 } else { MAP.clock_hz };

registers! {
    DATA = MAP.uart;
    STATE = MAP.uart + 0x04;
    CTRL = MAP.uart + 0x08;
    INTCLEAR = MAP.uart + 0x0C;
    BAUDDIV = MAP.uart + 0x10;
    LEDS = MAP.leds;
    CCR = 0xE000_ED14;
}

const UNALIGN_TRP: u32 = 1 << 3;

// These mean the same direction in STATE (buffer full), CTRL (enabled) and INTCLEAR.
const TX: u32 = 1 << 0;
const RX: u32 = 1 << 1;
const RX_INTERRUPT_ENABLE: u32 = 1 << 3;

pub struct Board;

impl Adapter for Board {
    type BusyPin = Pin;
    type Flash = ();

    const RECEIVE_INTERRUPT: Option<u16> = Some(MAP.receive_interrupt);

    fn start() -> Parts<Self> {
        // Code for an M0, the one core without atomics, is held to an M0's alignment.
        if cfg!(not(target_has_atomic = "ptr")) {
            CCR.modify(UNALIGN_TRP, UNALIGN_TRP);
        }
        BAUDDIV.write(UART_CLOCK_HZ / BAUD);
        CTRL.write(TX | RX | RX_INTERRUPT_ENABLE);
        // Drops any stale byte. QEMU also waits for this before it delivers more.
        DATA.read();
        Parts { clock_hz: MAP.clock_hz, busy_pin: Pin { output: LEDS, mask: 1 }, flash: () }
    }

    fn send(byte: u8) {
        while STATE.has(TX) {}
        DATA.write(byte.into());
    }

    fn receive() -> Option<u8> {
        STATE.has(RX).then(|| {
            INTCLEAR.write(RX);
            DATA.read() as u8
        })
    }
}
