//! The first layer of a model with state. It fills the state after a reset, and moves sliding
//! buffers back. All state lies in one buffer, so that either takes one call.

use tazzina::format::control::When;
use tazzina::image::ALIGNMENT;
use tazzina::tensor::{DType, Shape};

use super::sliding::Slider;
use super::{Pass, copy_blocks};
use crate::Result;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::compile::lower::Span;
use crate::compile::schedule::{Buffer, Call, Lifetime, Operand, Region, Repeat};

/// A run of equal bytes is stored as only this many.
const PATTERN_BYTES: usize = 64;

impl Pass<'_> {
    pub(super) fn start(&mut self, sliders: &[Option<Slider>]) -> Result<()> {
        let whole = self.join_buffers()?;
        let mut initial = AlignedBytes::try_zeroed(whole.bytes().len())?;
        let mut moves: Vec<(When, Vec<Span>)> = Vec::new();
        for ((state, [before, _]), slider) in self.graph.state.iter().zip(&self.places).zip(sliders)
        {
            let (to, length) = (before.offset, before.bytes().len());
            let from = to + slider.as_ref().map_or(0, Slider::travel);
            let contents = self.graph.initial(state)?;
            // Spare room is filled too, since `verify` takes the checksum of it all.
            initial[to..].fill(contents.bytes()[0]);
            initial[from..][..length].copy_from_slice(contents.bytes());
            if let Some(when) = slider.as_ref().map(Slider::returns) {
                let span = Span { from, to, length, times: 1 };
                match moves.iter_mut().find(|(known, _)| *known == when) {
                    Some((_, spans)) => spans.push(span),
                    None => moves.push((when, vec![span])),
                }
            }
        }
        let (stored, spans) = compressed(&initial);
        let fill = (When::AfterReset, self.constant(&stored)?, spans);
        let moves = moves.into_iter().map(|(when, spans)| (when, whole, spans));
        for (index, (when, source, spans)) in [fill].into_iter().chain(moves).enumerate() {
            let call = copy_blocks("state", self.graph.state[0].before, [source, whole], &spans)?;
            let repeat = Repeat { when, continues: index > 0, ..Repeat::default() };
            self.schedule.insert(index, Call { repeat, ..call });
        }
        Ok(())
    }

    /// Puts each state's buffer behind the one before, and gives them all as bytes.
    fn join_buffers(&mut self) -> Result<Operand> {
        let buffer = self.places[0][0].buffer;
        for index in 1..self.places.len() {
            let (next, end) = (self.places[index][0].buffer, self.schedule[buffer].size);
            let offset = end.next_multiple_of(ALIGNMENT);
            self.schedule.buffers[buffer.0].size = offset + self.schedule[next].size;
            self.relocate(next, buffer, offset);
        }
        let shape = Shape::new(&[self.schedule[buffer].size])?;
        Ok(Operand { buffer, offset: 0, dtype: DType::U8, shape })
    }

    fn constant(&mut self, bytes: &[u8]) -> Result<Operand> {
        let tensor = Tensor::new(&[bytes.len()], bytes)?;
        let (shape, size) = (*tensor.shape(), bytes.len());
        let (region, lifetime, contents) = (Region::Constants, Lifetime::Kept, Some(tensor));
        let buffer =
            self.schedule.add_buffer(Buffer { region, offset: 0, size, lifetime, contents });
        Ok(Operand { buffer, offset: 0, dtype: DType::U8, shape })
    }
}

/// The bytes to store, and the spans of those that make up `bytes`.
fn compressed(bytes: &[u8]) -> (Vec<u8>, Vec<Span>) {
    let (mut stored, mut spans, mut to) = (Vec::new(), Vec::<Span>::new(), 0);
    for run in bytes.chunk_by(|a, b| a == b) {
        let (from, times) = (stored.len(), run.len() / PATTERN_BYTES);
        let (length, rest) = (PATTERN_BYTES, run.len() % PATTERN_BYTES);
        stored.extend(run.iter().take(length));
        match spans.last_mut() {
            _ if times > 0 => {
                spans.push(Span { from, to, length, times });
                let tail = Span { from, to: to + times * length, length: rest, times: 1 };
                spans.extend((rest > 0).then_some(tail));
            }
            Some(last) if last.times == 1 && last.from + last.length == from => last.length += rest,
            _ => spans.push(Span { from, to, length: rest, times: 1 }),
        }
        to += run.len();
    }
    (stored, spans)
}
