//! Running an image's model, here or on a device.

use std::ops::Range;

use tazzina::dataset::Label;
use tazzina::image::SectionTag;
use tazzina::model::{Bookmark, Progress};
use tazzina::{Image, Model, Stream};

use super::image_file::ImageFile;
use super::stream::{self, Heard};
use super::tensor::{AlignedBytes, Tensor};
use crate::Result;

/// Runs inferences of one model.
pub trait Engine {
    /// One inference. There is a tensor for each input and output, in its port's type and shape.
    /// Any state is what the last one left.
    fn infer(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>>;

    /// Makes the next inference start from the model's initial state.
    fn reset(&mut self);

    /// Resets the image's stream, pushes all of a recording to it, and gives every answer.
    fn listen(&mut self, recording: &[u8]) -> Result<Vec<Heard>>;

    /// The classes of examples in the image's own split, if the engine scores them by itself.
    /// `split` counts the split sections.
    fn classify(&mut self, _split: usize, _examples: Range<usize>) -> Result<Option<Vec<Label>>> {
        Ok(None)
    }
}

/// Runs a model on the host, with the same `core` as a device.
pub struct Host<'a> {
    model: Model<'a>,
    /// The model's image, which a stream needs too.
    image: Option<Image<'a>>,
    arena: AlignedBytes,
    /// Whether the arena holds the state of an earlier inference.
    goes_on: bool,
}

impl<'a> Host<'a> {
    pub fn new(model: Model<'a>) -> Self {
        Self { model, image: None, arena: AlignedBytes::default(), goes_on: false }
    }

    pub fn of(file: &'a ImageFile) -> Result<Self> {
        Ok(Self { image: Some(file.image()), ..Self::new(file.model()?) })
    }

    pub fn model(&self) -> &Model<'a> {
        &self.model
    }

    /// As [`Engine::infer`], showing `observe` the layer and the output of each call.
    pub fn trace(
        &mut self,
        inputs: &[Tensor],
        mut observe: impl FnMut(usize, &[u8]),
    ) -> Result<Vec<Tensor>> {
        if self.arena.is_empty() {
            self.arena = AlignedBytes::arena(&self.model)?;
        }
        let mut runner = self.model.runner(&mut self.arena)?;
        if std::mem::replace(&mut self.goes_on, true) {
            runner.resume(Bookmark::default());
        }
        for (index, input) in inputs.iter().enumerate() {
            runner.input_bytes(index)?.copy_from_slice(input.bytes());
        }
        let (mut progress, mut finished) = (Progress::WithinLayer, None);
        while progress != Progress::Done {
            progress = runner.advance(usize::MAX, Some(&mut finished))?;
            if let Some(call) = finished.take() {
                observe(call.layer, runner.bytes(call.output)?);
            }
        }
        (0..self.model.outputs().count())
            .map(|index| Ok(runner.output_tensor(index)?.into()))
            .collect()
    }
}

impl Engine for Host<'_> {
    fn infer(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.trace(inputs, |_, _| ())
    }

    fn reset(&mut self) {
        self.goes_on = false;
    }

    fn listen(&mut self, recording: &[u8]) -> Result<Vec<Heard>> {
        let image = self.image.ok_or(tazzina::Error::Missing(SectionTag::STREAM))?;
        let mut arena = AlignedBytes::arena(&self.model)?;
        stream::listen(Stream::open(&image, self.model.runner(&mut arena)?)?, recording)
    }
}
