//! Pushing a whole recording to a device's stream.

use tazzina::link::{CHUNK_BYTES, Pushed, Request};
use tazzina::tensor::{DType, Shape};

use super::link::{Link, TIMEOUT, unexpected};
use super::replies::{page, read_outputs};
use crate::Result;
use crate::base::stream::Heard;

/// `forms` are those of the model's outputs.
pub(super) fn listen(
    link: &mut Link,
    mut rest: &[u8],
    forms: &[(DType, Shape)],
) -> Result<Vec<Heard>> {
    let (mut is_first, mut heard) = (true, Vec::new());
    loop {
        let bytes = &rest[..rest.len().min(CHUNK_BYTES)];
        let request = Request::Push { is_first: std::mem::take(&mut is_first), bytes };
        let Pushed { taken, answer } = page(link, request, TIMEOUT)?[0];
        rest = rest.get(taken..).ok_or_else(unexpected)?;
        match answer {
            Some(answer) => heard.push(Heard { answer, outputs: read_outputs(link, forms)? }),
            None if taken != bytes.len() => return Err(unexpected()),
            None if rest.is_empty() => return Ok(heard),
            None => {}
        }
    }
}
