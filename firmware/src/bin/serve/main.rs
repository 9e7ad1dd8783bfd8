//! Serves the image in the board's flash to the host.

#![no_std]
#![no_main]

mod conversation;
mod server;
mod store;

use tazzina::link::{Page, Stop};
use tazzina_firmware::adapter::{Adapter, Board, Parts, cpu};
use tazzina_firmware::transmit;

use crate::conversation::Conversation;
use crate::server::{Hardware, Server};
use crate::store::Store;

#[cortex_m_rt::entry]
fn main() -> ! {
    let Parts { clock_hz, busy_pin, flash } = Board::start();
    let (area, arena) = cpu::areas::take().unwrap();
    let mut store = store::Chosen::new(flash, area);
    let mut hardware = Hardware { clock_hz, busy_pin, arena, image_room: store.room() };
    let mut conversation = Conversation::start();
    loop {
        let mut server = Server::new(&mut hardware, store.open());
        conversation.answer_with(|request, page| Some(server.answer(request, page)));
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    transmit::stop(Stop::Panic(Page::default().print(info)))
}
