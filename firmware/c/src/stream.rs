//! A `tazzina_stream`: from a sensor's data to answers and events.

use core::mem::MaybeUninit;

use tazzina::stream::{self, Driver, Poll};
use tazzina::{Error, Runner};

use crate::handle::{Handle, HandleError};
use crate::header;
use crate::inference::Inference;
use crate::object::{Object, State};
use crate::pointer::{self, Out};
use crate::status::{Failure, Status};

type Stream = Object<OpenStream>;

struct OpenStream {
    inference: Inference,
    driver: Driver<'static>,
}

impl State for OpenStream {
    type Failure = StreamError;
    const NOT_OPEN: StreamError = StreamError::NotOpen;
    const BYTES: usize = header::STREAM_BYTES;
}

impl OpenStream {
    fn with<T>(
        &mut self,
        call: impl FnOnce(&mut Driver, &mut Runner) -> Result<T, Error>,
    ) -> Result<T, StreamError> {
        let result = self.inference.with_runner(|runner| call(&mut self.driver, runner))?;
        Ok(result.map_err(HandleError::Core)?)
    }
}

#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error("no stream is open: call tazzina_stream_open")]
    NotOpen,
    #[error(transparent)]
    Handle(#[from] HandleError),
}

impl Failure for StreamError {
    fn status(&self) -> Status {
        match self {
            Self::NotOpen => header::ERROR_NOT_READY,
            Self::Handle(error) => error.status(),
        }
    }
}

/// The header's `tazzina_stream_info`.
#[repr(C)]
struct Info {
    dtype: i32,
    frame_bytes: usize,
    rate: u32,
    first: usize,
    every: usize,
    reserved: [u32; 7],
}

/// The header's `tazzina_poll`.
#[derive(Default)]
#[repr(C)]
struct Polled {
    needs_input: bool,
    has_answer: bool,
    has_event: bool,
    step: u32,
    event_class: usize,
    event_score: f32,
    reserved: [u32; 4],
}

#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<Info>() == 48 && size_of::<Polled>() == 32);

impl From<Poll> for Polled {
    fn from(poll: Poll) -> Self {
        let Poll::Answer(answer) = poll else {
            return Self { needs_input: poll == Poll::NeedsInput, ..Self::default() };
        };
        let (event_class, event_score) = answer.event.map_or((0, 0.0), |it| (it.class, it.score));
        let (step, has_event) = (answer.step, answer.event.is_some());
        Self { has_answer: true, has_event, step, event_class, event_score, ..Self::default() }
    }
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_stream_open(stream: &mut MaybeUninit<Stream>, handle: &Handle) -> Status {
    Stream::open(stream, || {
        let open = handle.state()?;
        let mut inference = open.inference()?.clone();
        let driver = inference.with_runner(|runner| Driver::open(&open.image, runner.model()))?;
        let mut stream = OpenStream { inference, driver: driver.map_err(HandleError::Core)? };
        stream.with(|driver, runner| driver.reset(runner)).map(|()| stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_stream_describe(stream: &mut Stream, info: Out<Info>) -> Status {
    stream.answer(info, |open| {
        let stream::Info { dtype, frame_elements, rate, first, every, .. } = open.driver.info();
        let (frame_bytes, rate) = (frame_elements * dtype.size(), rate.unwrap_or(0));
        Ok(Info { dtype: dtype as i32, frame_bytes, rate, first, every, reserved: [0; _] })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_stream_push(
    stream: &mut Stream,
    data: *const u8,
    bytes: usize,
    taken: Out<usize>,
) -> Status {
    // SAFETY: `data` has that many bytes, and lies outside the arena.
    let data = unsafe { pointer::bytes(data, bytes) };
    stream.answer(taken, |open| open.with(|driver, runner| driver.push(runner, data)))
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_stream_poll(stream: &mut Stream, work: usize, result: Out<Polled>) -> Status {
    stream.answer(result, |open| {
        open.with(|driver, runner| driver.poll(runner, work)).map(Into::into)
    })
}

#[unsafe(no_mangle)]
extern "C" fn tazzina_stream_reset(stream: &mut Stream) -> Status {
    stream.attempt(|open| open.with(|driver, runner| driver.reset(runner)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tazzina_stream_error_text(
    stream: &Stream,
    text: *mut u8,
    size: usize,
) -> *mut u8 {
    // SAFETY: `text` has room for `size` bytes.
    unsafe { stream.describe(text, size) }
}
