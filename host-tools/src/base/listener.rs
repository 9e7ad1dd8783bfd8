//! Running an image's stream over a recording, here or on a device.

use tazzina::image::SectionTag;
use tazzina::stream::{Answer, Poll, Stream};
use tazzina::{Image, Model};

use super::engine::{Engine, Host};
use super::image_file::ImageFile;
use super::tensor::{AlignedBytes, Tensor};
use crate::Result;

/// One answer of a stream, with a tensor for each of the model's outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Heard {
    pub answer: Answer,
    pub outputs: Vec<Tensor>,
}

/// Runs one image's stream.
pub trait Listener {
    /// Resets the stream, pushes all of `bytes`, and gives every answer.
    fn listen(&mut self, bytes: &[u8]) -> Result<Vec<Heard>>;
}

pub fn has_stream(image: &Image<'_>) -> bool {
    image.section(SectionTag::STREAM).is_ok()
}

/// Runs a stream on the host, with the same `core` as a device.
pub struct HostListener<'a> {
    image: Image<'a>,
    model: Model<'a>,
    arena: AlignedBytes,
}

impl<'a> HostListener<'a> {
    pub fn new(file: &'a ImageFile) -> Result<Self> {
        let model = file.model()?;
        Ok(Self { image: file.image(), arena: AlignedBytes::arena(&model)?, model })
    }
}

impl Listener for HostListener<'_> {
    fn listen(&mut self, mut bytes: &[u8]) -> Result<Vec<Heard>> {
        let mut stream = Stream::open(&self.image, self.model.runner(&mut self.arena)?)?;
        let (count, mut heard) = (self.model.outputs().count(), Vec::new());
        loop {
            bytes = &bytes[stream.push_bytes(bytes)?..];
            match stream.poll(usize::MAX)? {
                Poll::NeedsInput if bytes.is_empty() => return Ok(heard),
                Poll::NeedsInput | Poll::Working => {}
                Poll::Answer(answer) => {
                    let output = |index| Ok(stream.runner().output_tensor(index)?.into());
                    let outputs = (0..count).map(output).collect::<Result<_>>()?;
                    heard.push(Heard { answer, outputs });
                }
            }
        }
    }
}

/// Takes a clip as one inference, whose outputs are those of its first event, or else its last.
pub struct ByClip<L>(pub L);

impl<L: Listener> Engine for ByClip<L> {
    /// Every clip starts afresh.
    fn reset(&mut self) {}

    fn infer(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let heard = self.0.listen(inputs[0].bytes())?;
        match heard.iter().find(|it| it.answer.event.is_some()).or(heard.last()) {
            Some(chosen) => Ok(chosen.outputs.clone()),
            None => refuse!("the clip is too short for an answer"),
        }
    }
}

/// What runs an image's examples on the host: its stream if it has one, or else its model.
pub fn on_host(file: &ImageFile) -> Result<Box<dyn Engine + '_>> {
    Ok(match has_stream(&file.image()) {
        true => Box::new(ByClip(HostListener::new(file)?)),
        false => Box::new(Host::new(file.model()?)),
    })
}
