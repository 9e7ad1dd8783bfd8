//! A ring buffer of the latest samples, which is copied to the model's input for each inference.
//!
//! It lies apart from that input, so the next block can arrive while the model runs.

use zerocopy::IntoBytes;

use super::allocator::Allocator;
use super::{Info, Poll};
use crate::format::Fault;
use crate::format::stream::Samples;
use crate::kernel::{Buffer, Memory};

#[derive(Clone, Copy, Debug)]
pub(super) struct Ring {
    /// Longer than `lead`.
    bytes: Buffer<u8>,
    lead: usize,
    advance: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// Where the oldest byte lies, and the next one goes.
    oldest: usize,
    /// How many bytes the next inference still lacks.
    lacking: usize,
}

/// What one inference takes, if the input has `span` bytes.
pub(super) fn info(samples: Samples, span: usize) -> Result<Info, Fault> {
    let Samples { dtype, channels, rate, lead, advance } = samples;
    let frame_bytes = channels.saturating_mul(dtype.size());
    let frames = |bytes: usize| match bytes.checked_div(frame_bytes) {
        Some(frames @ 1..) if frames * frame_bytes == bytes => Ok(frames),
        _ => Err(Fault::Parameters),
    };
    let (first, every) = (frames(span.saturating_sub(lead))?, frames(advance)?);
    Ok(Info { dtype, frame_elements: channels, rate: (rate > 0).then_some(rate), first, every })
}

impl Ring {
    pub(super) fn new(
        samples: Samples,
        span: usize,
        memory: &mut Allocator,
    ) -> Result<Self, Fault> {
        let Samples { lead, advance, .. } = samples;
        if lead >= span {
            return Err(Fault::Parameters);
        }
        Ok(Self { bytes: memory.take(span)?, lead, advance })
    }

    pub(super) fn clear(&self, memory: &mut Memory<'_>) -> Result<Position, Fault> {
        memory.write(self.bytes)?.fill(0);
        Ok(Position { oldest: 0, lacking: self.bytes.len() - self.lead })
    }

    pub(super) fn push(
        &self,
        at: &mut Position,
        memory: &mut Memory<'_>,
        bytes: &[u8],
    ) -> Result<usize, Fault> {
        let (ring, taken) = (memory.write(self.bytes)?, bytes.len().min(at.lacking));
        let mut rest = bytes.get(..taken).unwrap_or_default();
        while let count @ 1.. = rest.len().min(ring.len().saturating_sub(at.oldest)) {
            let (piece, room) = (rest.split_off(..count), ring.get_mut(at.oldest..));
            piece.zip(room).and_then(|(piece, room)| piece.write_to_prefix(room).ok());
            at.oldest = if at.oldest + count < ring.len() { at.oldest + count } else { 0 };
        }
        at.lacking -= taken;
        Ok(taken)
    }

    /// Fills the whole of `input`, if enough has been pushed.
    pub(super) fn fill(
        &self,
        at: &mut Position,
        memory: &mut Memory<'_>,
        input: &mut Buffer<u8>,
    ) -> Result<Poll, Fault> {
        if at.lacking > 0 {
            return Ok(Poll::NeedsInput);
        }
        let (ring, target) = memory.split(self.bytes, *input)?;
        let (newer, older) = ring.split_at_checked(at.oldest).ok_or(Fault::Buffer)?;
        let copies = [older.write_to_prefix(target).is_ok(), newer.write_to_suffix(target).is_ok()];
        (at.lacking, *input) = (self.advance, input.part(0, 0)?);
        if copies == [true; 2] { Ok(Poll::Working) } else { Err(Fault::Buffer) }
    }
}
