//! The image's stream, which the host feeds in place of a sensor.

use tazzina::link::Pushed;
use tazzina::model::Bookmark;
use tazzina::stream::{Driver, Poll, Position};
use tazzina::{Error, Image, Runner};

use crate::conversation::keep_alive;
use crate::server::STEP_WORK;

/// How far the stream has got. It may wait for more in the middle of an inference.
#[derive(Default)]
pub struct Place(Option<(Position, Bookmark)>);

impl Place {
    /// Pushes and polls until there is an answer, or all of `bytes` is used up.
    #[inline(never)]
    pub fn push(
        &mut self,
        image: &Image<'_>,
        runner: &mut Runner<'_>,
        is_first: bool,
        bytes: &[u8],
    ) -> Result<Pushed, Error> {
        let driver = &mut Driver::open(image, runner.model());
        let driver = driver.as_mut().map_err(|error| *error)?;
        match self.0.take().filter(|_| !is_first) {
            Some((position, bookmark)) => {
                driver.position = position;
                runner.resume(bookmark);
            }
            None => driver.reset(runner)?,
        }
        let mut taken = 0;
        let answer = loop {
            taken += driver.push(runner, &bytes[taken..])?;
            match driver.poll(runner, STEP_WORK)? {
                Poll::Answer(answer) => break Some(answer),
                Poll::NeedsInput if taken == bytes.len() => break None,
                Poll::NeedsInput | Poll::Working => keep_alive(),
            }
        };
        self.0 = Some((driver.position, runner.bookmark()));
        Ok(Pushed { taken, answer })
    }
}
