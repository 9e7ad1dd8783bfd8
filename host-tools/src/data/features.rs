//! What an image of a preparation alone makes of recordings, for training and for calibration.

use std::sync::Arc;

use tazzina::tensor::{Permutation, Shape};

use super::array::padded;
use super::{Array, Examples, Sensor};
use crate::Result;
use crate::base::engine::{Engine, Host};
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::base::progress;
use crate::base::tensor::Tensor;
use crate::import::tensors::Rows;

/// More windows than this hardly move a range.
const CALIBRATION_WINDOWS: usize = 1000;

/// An image whose one output is the features.
pub struct Extractor<'a> {
    pub sensor: Sensor,
    /// Whether an answer is a whole example, and not just one frame of features.
    pub has_windows: bool,
    host: Host<'a>,
}

impl<'a> Extractor<'a> {
    pub fn new(file: &'a ImageFile) -> Result<Self> {
        let model = file.model()?;
        let sensor = Sensor::of(&file.image(), &model)?.expect("it was built with a stream");
        let has_windows = model.outputs().any(|port| port.shape.rank() > 2);
        Ok(Self { sensor, has_windows, host: Host::of(file)? })
    }

    /// The features of each answer. Silence lengthens a recording to at least `frames`.
    pub fn answers(&mut self, recording: &Tensor, frames: usize) -> Result<Vec<Tensor>> {
        let heard = self.host.listen(padded(recording, frames, &self.sensor)?.bytes())?;
        Ok(heard.into_iter().flat_map(|heard| heard.outputs).collect())
    }
}

/// Tensors of one form, each in the place of the `shape` after a first axis that counts them.
pub fn stack(tensors: &[Tensor], shape: &[usize]) -> Result<Tensor> {
    let shape = Shape::collect([tensors.len()].into_iter().chain(shape.iter().copied()))?;
    let pieces = Vec::from_iter(tensors.iter().map(Tensor::bytes));
    Tensor::from_bytes(tensors[0].dtype(), shape, &pieces.concat())
}

impl Examples {
    /// One example, whole, as the frames that `sensor` gives.
    pub fn recording(&self, index: usize, sensor: &Sensor) -> Result<Tensor> {
        self.main().recording(index, sensor).in_file(&self.origin)
    }

    /// The same, with silence after sound that is too short for an answer.
    pub fn padded_recording(&self, index: usize, sensor: &Sensor) -> Result<Tensor> {
        padded(&self.recording(index, sensor)?, 0, sensor)
    }

    /// Whether the examples are numbers that an input of this shape takes with no preparation.
    pub fn are_prepared(&self, input: &Shape) -> bool {
        let is_numbers = matches!(self.main(), Array::Numbers(_) | Array::Levels(_));
        is_numbers && self.main().natural().is_ok_and(|(_, it)| it.elements() == input.elements())
    }

    /// A sample of the recordings' windows, as a model's `input`, whose axes the stream fills in `order`.
    pub fn windows(
        self,
        extractor: &mut Extractor,
        input: &Shape,
        order: &Permutation,
    ) -> Result<Self> {
        let (count, mut windows) = (self.len.min(CALIBRATION_WINDOWS), Vec::new());
        let share = CALIBRATION_WINDOWS.div_ceil(count);
        // The classes of a folder take turns, so its first files are a fair sample.
        for index in progress::bar("Preparing", count).wrap_iter(0..count) {
            let all = extractor.answers(&self.recording(index, &extractor.sensor)?, 0)?;
            let step = if extractor.sensor.is_stateful() { 1 } else { all.len().div_ceil(share) };
            for window in all.into_iter().step_by(step) {
                windows.push((
                    index,
                    window.reshaped(order.apply(input)?)?.permuted(&order.inverse())?,
                ));
            }
        }
        let (origins, windows): (Vec<_>, Vec<_>) = windows.into_iter().unzip();
        let rows = Rows::new(stack(&windows, input)?.into(), 0)?;
        let arrays = vec![("x".to_owned(), Array::Numbers(Arc::new(rows)))];
        Ok(Self {
            len: windows.len(),
            arrays,
            targets: self.targets_of(origins.into_iter()),
            ..self
        })
    }
}
