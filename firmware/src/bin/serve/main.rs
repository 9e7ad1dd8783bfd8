//! Serves the image in the board's flash to the host.

#![no_std]
#![no_main]

mod conversation;
mod server;
mod store;
#[cfg(feature = "stream")]
mod stream;

use tazzina::link::{Page, Request, Stop};
use tazzina_firmware::adapter::{Adapter, Board, Parts, cpu};
use tazzina_firmware::arena::Arena;
use tazzina_firmware::transmit;

use crate::conversation::Conversation;
use crate::server::{Hardware, Server};
use crate::store::Store;

#[cortex_m_rt::entry]
fn main() -> ! {
    let Parts { clock_hz, busy_pin, flash } = Board::start();
    let (area, arena) = cpu::areas::take().unwrap();
    let arena = Arena::new(arena);
    let mut store = store::Chosen::new(flash, area);
    store.start();
    let mut hardware = Hardware { clock_hz, busy_pin, arena, image_room: store.room() };
    let mut conversation = Conversation::start();
    loop {
        serve(&mut conversation, &mut hardware, &mut store);
        store.verify(&mut conversation);
        update(&mut conversation, &mut hardware.arena, &mut store);
    }
}

/// Opens the image, and answers requests until one for an update.
#[inline(never)] // An update needs the stack that this takes.
fn serve(conversation: &mut Conversation, hardware: &mut Hardware, store: &mut impl Store) {
    let mut server = Server::new(hardware, store.standing(), store.open());
    conversation.answer_with(|request, page| {
        (!matches!(request, Request::Update(_) | Request::Verify(_)))
            .then(|| server.answer(request, page))
    });
}

/// Answers requests for an update until another comes. Flash may change only while no image is open.
#[inline(never)] // Inference needs the stack that this takes.
fn update(conversation: &mut Conversation, arena: &mut Arena, store: &mut impl Store) {
    conversation.answer_with(|request, page| match request {
        Request::Update(step) => Some(store.update(step, arena, page)),
        _ => None,
    });
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    transmit::stop(Stop::Panic(Page::default().print(info)))
}
