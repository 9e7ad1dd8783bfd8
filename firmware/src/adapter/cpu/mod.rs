//! What every Cortex-M has in common.

#[cfg(feature = "prebuilt")]
pub(crate) mod appendix;
pub mod areas;
#[cfg(not(feature = "bench"))]
mod log;
pub mod stack;
pub(super) mod systick;

use core::hint::black_box;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use cortex_m_rt::{ExceptionFrame, exception};

use super::{Adapter, Board};
use crate::transmit;

#[derive(Clone, Copy)]
struct Interrupt(u16);

// SAFETY: each adapter gives a constant number of its own chip.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self.0
    }
}

/// The next byte from the host. The core sleeps until it comes.
pub fn wait_for_byte() -> u8 {
    let interrupt = Board::RECEIVE_INTERRUPT.map(Interrupt);
    loop {
        // Cleared before polling, so that a byte which arrives in between still wakes the core.
        interrupt.into_iter().for_each(NVIC::unpend);
        match (Board::receive(), interrupt) {
            (Some(byte), _) => return byte,
            (None, Some(interrupt)) => critical_section::with(|_| {
                Board::prepare_to_sleep();
                // SAFETY: it is masked again before the critical section ends, so no handler runs.
                unsafe { NVIC::unmask(interrupt) };
                cortex_m::asm::wfi();
                NVIC::mask(interrupt);
            }),
            (None, None) => {}
        }
    }
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    transmit::fault(frame.pc(), frame.lr())
}

/// Marks the start of the timed inference, for tools that count cycles between two symbols.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn bench_start() {
    black_box(1);
}

/// Marks its end. The body differs, or the two would share an address.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn bench_stop() {
    black_box(2);
}
