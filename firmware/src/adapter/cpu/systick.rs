//! A cycle counter of any length, from the 24 bits of SysTick. Unlike the DWT's counter, it is
//! there on Armv6-M and under QEMU.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use cortex_m_rt::exception;

use crate::adapter::register::registers;

registers! {
    CONTROL = 0xE000_E010;
    RELOAD = 0xE000_E014;
    CURRENT = 0xE000_E018;
}

const BITS: u32 = 24;
const MASK: u32 = (1 << BITS) - 1;
const ENABLE_WITH_INTERRUPT_ON_CORE_CLOCK: u32 = 0b111;

static WRAPS: AtomicU32 = AtomicU32::new(0);

#[exception]
fn SysTick() {
    WRAPS.store(WRAPS.load(SeqCst).wrapping_add(1), SeqCst);
}

#[inline(never)]
pub fn restart() {
    CONTROL.write(0);
    RELOAD.write(MASK);
    CURRENT.write(0);
    WRAPS.store(0, SeqCst);
    CONTROL.write(ENABLE_WITH_INTERRUPT_ON_CORE_CLOCK);
}

#[inline(never)]
pub fn ticks() -> u64 {
    loop {
        let wraps = WRAPS.load(SeqCst);
        // It counts down from zero, and interrupts on reaching zero again.
        let since_wrap = CURRENT.read().wrapping_neg() & MASK;
        if wraps == WRAPS.load(SeqCst) {
            return u64::from(wraps) << BITS | u64::from(since_wrap);
        }
    }
}
