//! Recordings as examples for a stream: clips of one length, which are read when they are needed.

use std::sync::{Arc, Mutex, PoisonError};

use tazzina::stream::Info;
use tazzina::tensor::Shape;

use super::{Array, Examples, Sensor, Targets, main_array, values};
use crate::Result;
use crate::base::engine::Engine;
use crate::base::error::Context;
use crate::base::progress;
use crate::base::tensor::{AlignedBytes, Tensor};

#[derive(Debug)]
pub(super) struct Clips {
    pub sensor: Sensor,
    recordings: Array,
    /// Each clip's recording, and the answer whose window it is, unless it is the whole recording.
    places: Vec<(usize, Option<usize>)>,
    frames: usize,
    /// The recording that was read last, since its other clips come next.
    last: Mutex<Option<(usize, Tensor)>>,
}

impl Clips {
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
pub(super) fn padded(whole: &Tensor, frames: usize, sensor: &Sensor) -> Result<Tensor> {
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
    pub(super) fn recording(&self, index: usize, sensor: &Sensor) -> Result<Tensor> {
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

impl Examples {
    /// The array that holds the examples themselves.
    pub(super) fn main(&self) -> &Array {
        &self.arrays[main_array(&self.arrays).unwrap_or_default()].1
    }

    /// The same examples as clips for a stream.
    ///
    /// A file gives as many windows as it holds without overlap, round its middle. For a model with
    /// state it is one clip, as a row of an array always is.
    pub(super) fn into_clips(self, sensor: Sensor) -> Result<Self> {
        let recordings = self.main().clone();
        let length = |index| Ok(recordings.recording(index, &sensor)?.shape()[0]);
        let is_cut = matches!(recordings, Array::Recordings(_));
        let lengths: Result<Vec<usize>> = match is_cut {
            true => progress::bar("Reading", self.len).wrap_iter(0..self.len).map(length).collect(),
            false => length(0).map(|frames| vec![frames; self.len]),
        };
        let (lengths, Info { first, every, .. }) = (lengths.in_file(&self.origin)?, sensor.info);
        let is_cut = is_cut && !sensor.is_stateful();
        let frames = if is_cut { first } else { lengths.iter().fold(first, |a, &b| a.max(b)) };
        let clips = |(number, length): (usize, &usize)| {
            let last = if is_cut { length.saturating_sub(first) / every } else { 0 };
            let stride = first.div_ceil(every);
            let steps = (last % stride / 2..=last).step_by(stride);
            steps.map(move |step| (number, is_cut.then_some(step)))
        };
        let places = Vec::from_iter(lengths.iter().enumerate().flat_map(clips));
        let targets = self.targets_of(places.iter().map(|&(number, _)| number));
        let (len, name) = (places.len(), sensor.input.name.clone());
        let clips = Clips { sensor, recordings, places, frames, last: Mutex::default() };
        Ok(Self { len, arrays: vec![(name, Array::Clips(Arc::new(clips)))], targets, ..self })
    }

    /// The targets of new examples, each of which comes from one of these.
    pub(super) fn targets_of(&self, origins: impl Iterator<Item = usize> + Clone) -> Targets {
        match self.targets.codes() {
            _ if origins.clone().eq(0..self.len) => self.targets.clone(),
            Some(codes) => Targets::classes(origins.map(|number| codes[number]).collect()),
            None => Targets::default(),
        }
    }
}
