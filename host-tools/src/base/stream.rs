//! Pushing a whole recording to an image's stream.

use tazzina::Image;
use tazzina::image::SectionTag;
use tazzina::stream::{Answer, Poll, Stream};

use super::tensor::Tensor;
use crate::Result;

/// One answer of a stream, with a tensor for each of the model's outputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Heard {
    pub answer: Answer,
    pub outputs: Vec<Tensor>,
}

pub fn has_stream(image: &Image<'_>) -> bool {
    image.section(SectionTag::STREAM).is_ok()
}

pub(super) fn listen(mut stream: Stream<'_>, mut bytes: &[u8]) -> Result<Vec<Heard>> {
    let (count, mut heard) = (stream.runner().model().outputs().count(), Vec::new());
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
