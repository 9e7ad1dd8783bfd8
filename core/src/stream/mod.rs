//! From a sensor's samples or a camera's rows to answers and events.
//!
//! An image that was built with `--prep` holds all that comes before and after its model. The
//! application pushes data in pieces of any length, and polls. No answer depends on where the data
//! was cut.
//!
//! ```
//! use tazzina::stream::{Poll, Stream};
//!
//! /// Takes one buffer from the microphone, and gives the class that it set off, if any.
//! fn listen(stream: &mut Stream, mut samples: &[i16]) -> Result<Option<usize>, tazzina::Error> {
//!     let mut heard = None;
//!     loop {
//!         samples = &samples[stream.push(samples)?..];
//!         match stream.poll(10_000)? {
//!             Poll::NeedsInput if samples.is_empty() => return Ok(heard),
//!             Poll::Answer(answer) => heard = answer.event.map(|event| event.class).or(heard),
//!             Poll::NeedsInput | Poll::Working => {}
//!         }
//!     }
//! }
//! ```

mod allocator;
mod camera;
#[expect(missing_docs, reason = "its methods are those of `Stream`")]
mod driver;
mod pixel;
mod samples;
mod taps;
mod trigger;

#[doc(hidden)]
pub use driver::{Driver, Position, memory_bytes};
#[doc(hidden)]
pub use pixel::colour;
use serde::{Deserialize, Serialize};
use zerocopy::IntoBytes;

use crate::tensor::{DType, Element, TensorError};
use crate::{Error, Image, Runner};

/// What [`Stream::poll`] did.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Poll {
    /// Nothing can be done until more is pushed.
    NeedsInput,
    /// It did some work, and there may be more.
    Working,
    /// The model's outputs are ready, and stay so until the next poll.
    Answer(Answer),
}

/// One set of the model's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Answer {
    /// How many answers came before it since the last reset. It wraps round.
    pub step: u32,
    /// What the image's trigger made of it.
    pub event: Option<Event>,
}

/// A class whose recent scores are above the trigger's threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Event {
    /// Its position in the model's first output.
    pub class: usize,
    /// The mean of those scores, as real values.
    pub score: f32,
}

/// What a stream takes. A frame is one sample of sound, one reading of all a sensor's channels, or
/// one picture from a camera.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Info {
    /// The type of its elements. A camera's are `u8`.
    pub dtype: DType,
    /// The elements in one frame.
    pub frame_elements: usize,
    /// Frames in a second, if the image says.
    pub rate: Option<u32>,
    /// The frames that the first answer needs.
    pub first: usize,
    /// The frames that each later answer needs.
    pub every: usize,
}

/// A model with its preparation and its trigger. All its buffers are in the runner's arena.
#[derive(Debug)]
pub struct Stream<'r> {
    runner: Runner<'r>,
    driver: Driver<'r>,
}

impl<'r> Stream<'r> {
    /// Checks the image's stream against the runner's model, and starts it.
    pub fn open(image: &Image<'r>, mut runner: Runner<'r>) -> Result<Self, Error> {
        let mut driver = Driver::open(image, runner.model())?;
        driver.reset(&mut runner)?;
        Ok(Self { runner, driver })
    }

    /// What it takes, and how often it answers.
    pub fn info(&self) -> Info {
        self.driver.info()
    }

    /// Copies as many of the next elements as there is room for, and says how many those were. Once
    /// [`poll`](Self::poll) says that it needs input, there is room.
    pub fn push<T: Element>(&mut self, elements: &[T]) -> Result<usize, Error> {
        let expected = self.info().dtype;
        if expected != T::DTYPE {
            return Err(TensorError::Type { expected, found: T::DTYPE }.into());
        }
        Ok(self.push_bytes(elements.as_bytes())? / size_of::<T>())
    }

    /// As [`push`](Self::push), for little-endian bytes, which may stop inside an element. The rest
    /// of that element must then come this way too.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        self.driver.push(&mut self.runner, bytes)
    }

    /// Does about `work` multiply-accumulates or element moves, as [`Runner::step`] does.
    pub fn poll(&mut self, work: usize) -> Result<Poll, Error> {
        self.driver.poll(&mut self.runner, work)
    }

    /// Forgets all that was pushed, as after a gap in the data. A camera's next byte starts a frame.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.driver.reset(&mut self.runner)
    }

    /// The runner, which has the outputs of the last answer.
    pub fn runner(&self) -> &Runner<'r> {
        &self.runner
    }
}
