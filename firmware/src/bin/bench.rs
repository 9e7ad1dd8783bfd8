//! Times one inference without being asked, so that any emulator or profiler can run it.
//!
//! It links nothing that it can do without, since its size is one of the things measured.

#![no_std]
#![no_main]

use tazzina::link::{Page, Reply};
use tazzina::{Error, Image, Model};
use tazzina_firmware::adapter::{Adapter, Board, cpu};
use tazzina_firmware::arena::Arena;
use tazzina_firmware::settings::KERNELS;
use tazzina_firmware::{measure, transmit};

#[cortex_m_rt::entry]
fn main() -> ! {
    Board::start();
    let (area, mut arena) = cpu::areas::take().unwrap();
    let reported = report(area.read_only(), &mut arena);
    transmit::notice(&reported.map_or(Reply::Refused(&[]), |()| Reply::Done));
    loop {
        cpu::wait_for_byte();
    }
}

fn report(flash: &[u8], arena: &mut Arena) -> Result<(), Error> {
    let model = Model::open(&Image::open(flash)?, KERNELS)?;
    arena.resize(model.arena_bytes());
    transmit::notice(&Reply::Measured(arena.lend(|arena| measure::whole(flash, arena))?));
    arena.lend(|arena| {
        let mut runner = model.runner(arena)?;
        measure::generate_inputs(&mut runner)?;
        measure::layers(&mut runner, |_, layer| {
            let mut page = Page::default();
            page.push(&layer);
            transmit::notice(&Reply::Data(page.bytes()));
            true
        })
    })
}

/// Becomes a fault, which needs no code for formatting text.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    cortex_m::asm::udf()
}
