//! Spots words in a recording. `cargo run` starts it in QEMU.

#![no_std]
#![no_main]

use semihosting::{println, process};
use tazzina::model::Classes;
use tazzina::stream::Poll;
use tazzina::{Aligned, Error, Image, Model, Stream};

include!(concat!(env!("OUT_DIR"), "/words.rs"));

static RECORDING: &[u8] = include_bytes!("../recording.wav");
const WAV_HEADER_BYTES: usize = 44;
const DMA_BYTES: usize = 256;

/// The most multiply-accumulates before the main loop gets its turn again.
const WORK: usize = 5000;

fn listen() -> Result<(), Error> {
    let image = Image::open(words::IMAGE)?;
    let (model, classes) = (Model::open(&image, words::KERNELS)?, Classes::open(&image)?);
    let mut arena = Aligned([0; words::ARENA_BYTES]);
    let mut stream = Stream::open(&image, model.runner(&mut arena.0)?)?;

    // A microphone's DMA interrupt would hand over each of these.
    for mut piece in RECORDING[WAV_HEADER_BYTES..].chunks(DMA_BYTES) {
        loop {
            piece = &piece[stream.push_bytes(piece)?..];
            match stream.poll(WORK)? {
                Poll::NeedsInput if piece.is_empty() => break,
                Poll::NeedsInput | Poll::Working => {}
                Poll::Answer(answer) => {
                    if let Some(word) = answer.event.and_then(|event| classes.get(event.class)) {
                        println!("{word} in answer {}", answer.step);
                    }
                }
            }
        }
    }
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    listen().unwrap();
    process::exit(0)
}
