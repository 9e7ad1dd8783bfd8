//! Recordings as examples for a stream: clips of one length.

use std::sync::Arc;

use tazzina::stream::Info;

use super::array::Clips;
use super::{Array, Examples, Sensor, Targets, main_array};
use crate::Result;
use crate::base::error::Context;
use crate::base::progress;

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
        let clips = Clips::new(sensor, recordings, places, frames);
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
