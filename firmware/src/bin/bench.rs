//! Times one inference without being asked, so that any emulator or profiler can run it.
//!
//! Its size is one of the things measured, so it does without the link. It sends little-endian
//! `u64`s: the ticks to open the image, the ticks of an inference, the bytes of stack, and then for
//! each call its layer, counted from 1, and its ticks. A 0 ends them. Any failure is a fault.

#![no_std]
#![no_main]

use tazzina_firmware::adapter::{Adapter, Board, cpu};
use tazzina_firmware::arena::{self, Regions};
use tazzina_firmware::{measure, transmit};

#[cortex_m_rt::entry]
fn main() -> ! {
    Board::start();
    if cpu::areas::take()
        .is_none_or(|(area, mut arena)| report(area.read_only(), &mut arena).is_none())
    {
        cortex_m::asm::udf();
    }
    loop {
        cortex_m::asm::wfi();
    }
}

fn report(flash: &[u8], arena: &mut Regions<'_>) -> Option<()> {
    let whole = measure::whole(flash, arena).ok()?;
    transmit::figure(whole.opening_ticks);
    transmit::figure(whole.inference_ticks);
    transmit::figure(whole.stack_bytes as u64);

    // Borrowed from their `Result`s, since `?` would copy them.
    let model = measure::open(flash);
    let mut runner = arena::runner(model.as_ref().ok()?, arena);
    let runner = runner.as_mut().ok()?;
    measure::warm_up(runner).ok()?;
    measure::generate_inputs(runner);
    loop {
        let (call, ticks, is_last) = measure::call(runner).ok()?;
        if let Some(call) = call {
            transmit::figure(call.layer as u64 + 1);
            transmit::figure(ticks);
        }
        if is_last {
            transmit::figure(0);
            return Some(());
        }
    }
}

/// Becomes a fault, which needs no code for formatting text.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    cortex_m::asm::udf()
}
