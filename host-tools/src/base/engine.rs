//! Running an image's model, here or on a device.

use std::ops::Range;

use tazzina::Model;
use tazzina::dataset::Label;
use tazzina::model::Progress;

use super::tensor::{AlignedBytes, Tensor};
use crate::Result;

/// Runs inferences of one model.
pub trait Engine {
    /// One inference. There is a tensor for each input and output, in its port's type and shape.
    fn infer(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>>;

    /// The classes of examples in the image's own split, if the engine scores them by itself.
    /// `split` counts the split sections.
    fn classify(&mut self, _split: usize, _examples: Range<usize>) -> Result<Option<Vec<Label>>> {
        Ok(None)
    }
}

/// Runs a model on the host, with the same `core` as a device.
pub struct Host<'a> {
    model: Model<'a>,
    arena: AlignedBytes,
}

impl<'a> Host<'a> {
    pub fn new(model: Model<'a>) -> Self {
        Self { model, arena: AlignedBytes::default() }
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
}
