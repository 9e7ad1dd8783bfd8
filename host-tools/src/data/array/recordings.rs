//! Arrays of recordings, and clips of them that are read when they are needed.

use std::sync::{Mutex, PoisonError};

use tazzina::tensor::Shape;

use super::Array;
use crate::Result;
use crate::base::engine::Engine;
use crate::base::error::Context;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::data::{Sensor, values};

#[derive(Debug)]
pub struct Clips {
    pub sensor: Sensor,
    recordings: Array,
    /// Each clip's recording, and the answer whose window it is, unless it is the whole recording.
    places: Vec<(usize, Option<usize>)>,
    frames: usize,
    /// The recording that was read last, since its other clips come next.
    last: Mutex<Option<(usize, Tensor)>>,
}

impl Clips {
    pub(in crate::data) fn new(
        sensor: Sensor,
        recordings: Array,
        places: Vec<(usize, Option<usize>)>,
        frames: usize,
    ) -> Self {
        Self { sensor, recordings, places, frames, last: Mutex::default() }
    }

    pub fn shape(&self) -> Result<Shape> {
        Ok(Shape::new(&[self.frames, self.sensor.info.frame_elements])?)
    }

    /// A clip. Silence follows a recording that is too short.
    pub fn get(&self, index: usize) -> Result<Tensor> {
        let (number, step) = self.places[index];
        let start = step.unwrap_or(0) * self.sensor.info.every;
        excerpt(&self.recording(number)?, start, self.frames, &self.sensor)
    }

    /// The outputs for this clip and the later ones of its recording, which is streamed from its
    /// start. A whole recording has those of its first event, or else its last answer.
    pub fn outputs_from(&self, index: usize, engine: &mut dyn Engine) -> Result<Vec<Vec<Tensor>>> {
        let (number, _) = self.places[index];
        let heard = engine.listen(padded(&self.recording(number)?, 0, &self.sensor)?.bytes())?;
        let outputs = |&(_, step): &(_, Option<usize>)| {
            let decisive = || heard.iter().find(|it| it.answer.event.is_some()).or(heard.last());
            let answer = step.map_or_else(decisive, |step| heard.get(step));
            answer
                .map(|it| it.outputs.clone())
                .ok_or_else(|| error!("the stream has missed an answer"))
        };
        self.places[index..].iter().take_while(|place| place.0 == number).map(outputs).collect()
    }

    fn recording(&self, number: usize) -> Result<Tensor> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let recording = match last.take().filter(|(held, _)| *held == number) {
            Some((_, recording)) => recording,
            None => self.recordings.recording(number, &self.sensor)?,
        };
        Ok(last.insert((number, recording)).1.clone())
    }
}

/// A recording, which silence lengthens to `frames` and to what an answer needs.
pub fn padded(whole: &Tensor, frames: usize, sensor: &Sensor) -> Result<Tensor> {
    excerpt(whole, 0, whole.shape()[0].max(frames).max(sensor.info.first), sensor)
}

/// `frames` of a recording from `start` on, with zeros where it has ended.
fn excerpt(whole: &Tensor, start: usize, frames: usize, sensor: &Sensor) -> Result<Tensor> {
    let (dtype, channels) = (whole.dtype(), whole.shape()[1]);
    let zero = values::numbers(Tensor::new(&[], &[0f32])?, &sensor.input)?;
    let rest = whole.bytes().iter().skip(start * channels * dtype.size());
    let mut bytes = AlignedBytes::try_zeroed(frames * channels * dtype.size())?;
    bytes
        .iter_mut()
        .zip(rest.chain(zero.bytes().iter().cycle()))
        .for_each(|(to, from)| *to = *from);
    Tensor::from_aligned(dtype, Shape::new(&[frames, channels])?, bytes)
}

impl Array {
    /// One file or row, as the frames that `sensor` gives. Only sound may be too short for an answer.
    pub(in crate::data) fn recording(&self, index: usize, sensor: &Sensor) -> Result<Tensor> {
        let checked = |frames: Tensor| match sensor.is_audio() {
            true => Ok(frames),
            false => sensor.expect_answer(&frames).map(|()| frames),
        };
        let row = match self {
            Self::Recordings(paths) | Self::Pictures(paths) => {
                return sensor.read(&paths[index]).and_then(checked).in_file(&paths[index]);
            }
            _ => self.row(index)?,
        };
        let row = match self.quantisation().filter(|&own| Some(own) != sensor.input.quantisation) {
            own @ Some(_) => Tensor::new(row.shape(), &values::reals(&row, own))?,
            _ => row,
        };
        // A row has lost its batch axis, from which the axis of time is counted.
        let shape = Shape::collect([1].into_iter().chain(row.shape().iter().copied()))?;
        let row = if matches!(self, Self::Stored(_)) { row } else { row.reshaped(shape)? };
        sensor.frames(row).and_then(checked).at(|| format!("example {index}"))
    }
}
