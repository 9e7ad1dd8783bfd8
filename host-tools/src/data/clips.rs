//! Recordings as examples for a stream: clips of one length, which are read when they are needed.

use std::sync::{Arc, Mutex, PoisonError};

use tazzina::tensor::Shape;

use super::{Array, Examples, Sensor, Targets, main_array, values};
use crate::Result;
use crate::base::error::Context;
use crate::base::progress;
use crate::base::tensor::{AlignedBytes, Tensor};

#[derive(Debug)]
pub(super) struct Clips {
    pub sensor: Sensor,
    recordings: Array,
    /// Each clip's recording, and its first frame there.
    starts: Vec<(usize, usize)>,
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
        let (number, start) = self.starts[index];
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let recording = match last.take().filter(|(held, _)| *held == number) {
            Some((_, recording)) => recording,
            None => self.recordings.recording(number, &self.sensor)?,
        };
        excerpt(&last.insert((number, recording)).1, start, self.frames, &self.sensor)
    }
}

/// `frames` of a recording from `start` on, with zeros where it has ended.
pub(super) fn excerpt(
    whole: &Tensor,
    start: usize,
    frames: usize,
    sensor: &Sensor,
) -> Result<Tensor> {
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
    /// A file is cut into as many whole windows as it holds. But a model with state needs all that
    /// came before, so for that each file is one clip, as each row of an array always is.
    pub(super) fn into_clips(self, sensor: Sensor) -> Result<Self> {
        let recordings = self.main().clone();
        let length = |index| Ok(recordings.recording(index, &sensor)?.shape()[0]);
        let is_cut = matches!(recordings, Array::Recordings(_));
        let lengths: Result<Vec<usize>> = match is_cut {
            true => progress::bar("Reading", self.len).wrap_iter(0..self.len).map(length).collect(),
            false => length(0).map(|frames| vec![frames; self.len]),
        };
        let (lengths, first) = (lengths.in_file(&self.origin)?, sensor.info.first);
        let is_cut = is_cut && (!sensor.is_stateful() || sensor.camera().is_some());
        let frames = if is_cut { first } else { lengths.iter().fold(first, |a, &b| a.max(b)) };
        let clips = |(number, &length): (usize, &usize)| {
            let margin = if length < frames { 0 } else { length % frames / 2 };
            (0..(length / frames).max(1)).map(move |clip| (number, margin + clip * frames))
        };
        let starts = Vec::from_iter(lengths.iter().enumerate().flat_map(clips));
        let targets = self.targets_of(starts.iter().map(|&(number, _)| number));
        let (len, name) = (starts.len(), sensor.input.name.clone());
        let clips = Clips { sensor, recordings, starts, frames, last: Mutex::default() };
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
