//! Timing one answer of a stream in its steady state, with all its preparation.

use tazzina::format::control::COUNTER_BYTES;
use tazzina::image::SectionTag;
use tazzina::stream::Poll;
use tazzina::{Error, Image, Model, Runner, Stream};

use crate::adapter::cpu::{bench_start, bench_stop};
use crate::adapter::{Adapter, Board};
use crate::arena;
use crate::measure::{Trial, noise, read_output};
use crate::settings::KERNELS;

/// What is pushed, over and over, as a DMA interrupt might deliver it.
static PIECE: [[u8; 4]; 80] = {
    let (mut words, mut index, mut state) = ([[0; 4]; _], 0, 1);
    while index < words.len() {
        words[index] = noise(&mut state).to_le_bytes();
        index += 1;
    }
    words
};

/// Says whether the image has a stream to measure.
#[inline(never)]
pub(crate) fn answer(trial: &mut Trial<'_, '_>) -> Result<bool, Error> {
    Board::restart_clock();
    let image = Image::open(trial.flash)?;
    if image.section(SectionTag::STREAM).is_err() {
        return Ok(false);
    }
    // Borrowed from its `Result`: `?` would leave a second copy on the stack.
    match &Model::open(&image, KERNELS) {
        Ok(model) => steady_answer(&image, model, trial).map(|()| true),
        Err(error) => Err(*error),
    }
}

/// Times the dearest answer after the warm-up: the one that moves the sliding buffers back.
#[inline(never)]
fn steady_answer(
    image: &Image<'_>,
    model: &Model<'_>,
    trial: &mut Trial<'_, '_>,
) -> Result<(), Error> {
    let mut stream = Stream::open(image, arena::runner(model, trial.arena)?);
    let stream = stream.as_mut().map_err(|error| *error)?;
    trial.opening_ticks = Board::ticks();
    let rest = &mut PIECE.as_flattened();
    let period = model.period().max(1);
    for _ in 0..period {
        feed(stream, rest)?;
        if inferences(stream.runner())?.is_multiple_of(period) {
            break;
        }
    }
    Board::restart_clock();
    bench_start();
    feed(stream, rest)?;
    bench_stop();
    trial.inference_ticks = Board::ticks();
    read_output(stream.runner())
}

/// How many have finished since the reset. The end of the state counts them.
fn inferences(runner: &Runner<'_>) -> Result<usize, Error> {
    let end = runner.model().arena_bytes();
    let counter = runner.bytes(end.saturating_sub(COUNTER_BYTES)..end)?;
    Ok(counter.first_chunk().map_or(0, |&bytes| usize::from_le_bytes(bytes)))
}

/// Pushes only when the stream needs more, so that it takes just what one answer needs.
#[inline(never)]
fn feed(stream: &mut Stream<'_>, rest: &mut &[u8]) -> Result<(), Error> {
    loop {
        match stream.poll(usize::MAX)? {
            Poll::Answer(_) => return Ok(()),
            Poll::Working => {}
            Poll::NeedsInput => {
                let left = rest.get(stream.push_bytes(rest)?..).filter(|left| !left.is_empty());
                *rest = left.unwrap_or(PIECE.as_flattened());
            }
        }
    }
}
