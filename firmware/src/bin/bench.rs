//! Times one inference without being asked, so that any emulator or profiler can run it.
//!
//! Its size is one of the things measured, so it does without the link. It sends little-endian
//! `u64`s: the ticks to open the image, the ticks of an inference, the bytes of stack, and then for
//! each call its layer, counted from 1, and its ticks. A 0 ends them. Any failure is a fault.

#![no_std]
#![no_main]

use tazzina::Error;
use tazzina_firmware::adapter::{Adapter, Board, cpu};
use tazzina_firmware::arena::{self, Regions};
use tazzina_firmware::{measure, transmit};

#[cortex_m_rt::entry]
fn main() -> ! {
    Board::start();
    if cpu::areas::take()
        .is_none_or(|(area, mut arena)| report(area.read_only(), &mut arena).is_err())
    {
        cortex_m::asm::udf();
    }
    loop {
        cortex_m::asm::wfi();
    }
}

fn report(flash: &[u8], arena: &mut Regions<'_>) -> Result<(), Error> {
    let whole = measure::whole(flash, arena)?;
    transmit::figure(whole.opening_ticks);
    transmit::figure(whole.inference_ticks);
    transmit::figure(whole.stack_bytes as u64);

    let model = &measure::open(flash)?;
    let runner = &mut arena::runner(model, arena)?;
    measure::warm_up(runner)?;
    measure::generate_inputs(runner);
    loop {
        let (call, ticks, is_last) = measure::call(runner)?;
        if let Some(call) = call {
            transmit::figure(call.layer as u64 + 1);
            transmit::figure(ticks);
        }
        if is_last {
            transmit::figure(0);
            return Ok(());
        }
    }
}

/// Becomes a fault, which needs no code for formatting text.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    cortex_m::asm::udf()
}
