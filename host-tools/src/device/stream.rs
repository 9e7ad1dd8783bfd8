//! A stream on a device, to which the host pushes a recording.

use tazzina::link::{CHUNK_BYTES, Pushed, Request};

use super::Device;
use super::link::{TIMEOUT, unexpected};
use super::session::{page, read_outputs};
use crate::Result;
use crate::base::listener::{Heard, Listener};

impl Listener for Device {
    fn listen(&mut self, recording: &[u8]) -> Result<Vec<Heard>> {
        let forms = self.outputs.clone();
        self.attempt(|link| {
            let (mut rest, mut is_first, mut heard) = (recording, true, Vec::new());
            loop {
                let bytes = &rest[..rest.len().min(CHUNK_BYTES)];
                let request = Request::Push { is_first: std::mem::take(&mut is_first), bytes };
                let Pushed { taken, answer } = page(link, request, TIMEOUT)?[0];
                rest = rest.get(taken..).ok_or_else(unexpected)?;
                match answer {
                    Some(answer) => {
                        heard.push(Heard { answer, outputs: read_outputs(link, &forms)? })
                    }
                    None if taken != bytes.len() => return Err(unexpected()),
                    None if rest.is_empty() => return Ok(heard),
                    None => {}
                }
            }
        })
    }
}
