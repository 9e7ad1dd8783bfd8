//! Moves a stream's data to the model, steps that, and picks the inferences that are answers.

use core::ops::Range;

use super::allocator::Allocator;
use super::camera::{self, Resizer};
use super::samples::{self, Ring};
use super::trigger::{self, Detector};
use super::{Answer, Info, Poll};
use crate::format::model::Place;
use crate::format::stream::{Cadence, Head, Source, Trigger};
use crate::format::{Fault, SectionTag};
use crate::kernel::{self, Buffer};
use crate::model::Progress;
use crate::wire::Reader;
use crate::{Error, Image, Model, Runner};

const MALFORMED: Error = Error::Section(SectionTag::STREAM);

/// A stream without its runner, for callers that cannot keep one between calls.
///
/// Holding one proves that its buffers lie inside the model's arena, and that its tables suit them.
#[derive(Clone, Copy, Debug)]
pub struct Driver<'a> {
    reader: SourceReader<'a>,
    detector: Option<Detector<'a>>,
    /// What is filled before each inference. A camera's model asks for its rows as it runs.
    input: Option<Buffer<u8>>,
    cadence: Cadence,
    info: Info,
    pub position: Position,
}

#[derive(Clone, Copy, Debug)]
enum SourceReader<'a> {
    Samples(Ring),
    Camera(Resizer<'a>),
}

/// All that changes as a stream runs, but for its arena.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    samples: samples::Position,
    camera: camera::Position,
    trigger: trigger::Position,
    /// The part of the input that must be filled before the model goes on.
    unfilled: Option<Buffer<u8>>,
    /// Inferences that are still to come before the next answer's.
    unanswered: usize,
    step: u32,
}

/// The bytes of arena that a stream keeps for itself, if its model's input has `input_bytes`.
pub fn memory_bytes(
    source: &Source<'_>,
    trigger: Option<&Trigger<'_>>,
    input_bytes: usize,
) -> usize {
    let source_bytes = match source {
        Source::Samples(_) => input_bytes,
        Source::Camera(camera) => camera::memory_bytes(camera),
    };
    source_bytes.saturating_add(trigger.map_or(0, trigger::memory_bytes))
}

fn in_arena(bytes: Range<usize>, model: &Model<'_>) -> Result<Buffer<u8>, Fault> {
    Buffer::new(Place::arena(bytes.start), bytes.len(), model.arena_bytes())
}

impl<'a> Driver<'a> {
    /// It must be [reset](Self::reset), or given another's position, before it is used.
    #[inline(never)] // Keeps its locals off the stack during inference.
    pub fn open(image: &Image<'a>, model: &Model<'_>) -> Result<Self, Error> {
        let head = Reader::new(image.section(SectionTag::STREAM)?).read().ok_or(MALFORMED)?;
        Self::check(&head, model).map_err(|_| MALFORMED)
    }

    fn check(head: &Head<'a>, model: &Model<'_>) -> Result<Self, Fault> {
        let arena_bytes = model.arena_bytes();
        if head.memory > arena_bytes {
            return Err(Fault::Buffer);
        }
        let memory = &mut Allocator { next: head.memory, arena_bytes };
        let detector = head.trigger.map(|it| Detector::new(it, memory)).transpose()?;
        let (reader, mut info, input) = match (head.source, model.input_port(0)) {
            (Source::Samples(samples), Ok(port)) if samples.dtype == port.dtype => {
                let input = in_arena(port.range(), model)?;
                let ring = Ring::new(samples, input.len(), memory)?;
                (SourceReader::Samples(ring), samples::info(samples, input.len())?, Some(input))
            }
            (Source::Camera(camera), Err(_)) => {
                (SourceReader::Camera(Resizer::new(camera, memory)?), camera::info(&camera)?, None)
            }
            _ => return Err(Fault::Shape),
        };
        let cadence @ Cadence { warm_up, between } = head.cadence;
        info.first = info.first.saturating_add(info.every.saturating_mul(warm_up));
        info.every = info.every.saturating_mul(between.saturating_add(1));
        Ok(Self { reader, detector, input, cadence, info, position: Position::default() })
    }

    pub fn info(&self) -> Info {
        self.info
    }

    pub fn reset(&mut self, runner: &mut Runner<'_>) -> Result<(), Error> {
        runner.reset();
        let (unfilled, unanswered) = (self.input, self.cadence.warm_up);
        self.position = Position { unfilled, unanswered, ..Position::default() };
        if let SourceReader::Samples(ring) = &self.reader {
            self.position.samples = ring.clear(runner.memory()).map_err(|_| MALFORMED)?;
        }
        Ok(())
    }

    pub fn push(&mut self, runner: &mut Runner<'_>, bytes: &[u8]) -> Result<usize, Error> {
        let (memory, at) = (runner.memory(), &mut self.position);
        let taken = match &self.reader {
            SourceReader::Samples(ring) => ring.push(&mut at.samples, memory, bytes),
            SourceReader::Camera(resizer) => resizer.push(&mut at.camera, memory, bytes),
        };
        taken.map_err(|_| MALFORMED)
    }

    pub fn poll(&mut self, runner: &mut Runner<'_>, work: usize) -> Result<Poll, Error> {
        if let Some(unfilled) = self.position.unfilled {
            return self.fill(runner, unfilled, work).map_err(|_| MALFORMED);
        }
        runner.want_outputs(self.position.unanswered == 0);
        let mut call = None;
        let progress = runner.advance(work, Some(&mut call))?;
        if let Some(feed) =
            call.filter(|call| call.kernel == const { kernel::FEED.id() } && self.input.is_none())
        {
            let rows = in_arena(feed.output, runner.model()).map_err(|_| MALFORMED)?;
            self.position.unfilled = Some(rows);
        }
        if progress == Progress::Done { self.finish(runner) } else { Ok(Poll::Working) }
    }

    #[inline(never)] // Keeps its locals off the stack during inference.
    fn fill(
        &mut self,
        runner: &mut Runner<'_>,
        mut unfilled: Buffer<u8>,
        work: usize,
    ) -> Result<Poll, Fault> {
        let (memory, at) = (runner.memory(), &mut self.position);
        let poll = match &self.reader {
            SourceReader::Samples(ring) => ring.fill(&mut at.samples, memory, &mut unfilled),
            SourceReader::Camera(it) => it.fill(&mut at.camera, memory, &mut unfilled, work),
        };
        at.unfilled = (unfilled.len() > 0).then_some(unfilled);
        poll
    }

    /// Ends an inference.
    #[inline(never)] // As above.
    fn finish(&mut self, runner: &mut Runner<'_>) -> Result<Poll, Error> {
        let at = &mut self.position;
        at.unfilled = self.input;
        if let SourceReader::Camera(resizer) = &self.reader {
            resizer.end_frame(&mut at.camera).map_err(|_| MALFORMED)?;
        }
        if let Some(fewer) = at.unanswered.checked_sub(1) {
            at.unanswered = fewer;
            return Ok(Poll::Working);
        }
        let step = at.step;
        (at.unanswered, at.step) = (self.cadence.between, step.wrapping_add(1));
        let event = match &self.detector {
            Some(detector) => detector.observe(&mut at.trigger, runner).map_err(|_| MALFORMED)?,
            None => None,
        };
        Ok(Poll::Answer(Answer { step, event }))
    }
}
