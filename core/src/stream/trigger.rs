//! Turns scores into events: a moving average, a threshold and a quiet time.

use super::Event;
use super::allocator::Allocator;
use crate::Runner;
use crate::format::Fault;
use crate::format::stream::Trigger;
use crate::kernel::Buffer;
use crate::tensor::{DType, Quantisation, TensorView};

#[derive(Clone, Copy, Debug)]
pub(super) struct Detector<'a> {
    trigger: Trigger<'a>,
    /// For each class that may fire, a ring of its last `average` scores.
    history: Buffer<f32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// The place in each ring for the next score.
    next: usize,
    is_full: bool,
    /// Answers that are still to fire nothing.
    quiet: usize,
}

fn scores(trigger: &Trigger<'_>) -> usize {
    (trigger.classes.len() / size_of::<u16>()).saturating_mul(trigger.average)
}

pub(super) fn memory_bytes(trigger: &Trigger<'_>) -> usize {
    scores(trigger).saturating_mul(size_of::<f32>())
}

impl<'a> Detector<'a> {
    pub(super) fn new(trigger: Trigger<'a>, memory: &mut Allocator) -> Result<Self, Fault> {
        match scores(&trigger) {
            0 => Err(Fault::Parameters),
            count => Ok(Self { trigger, history: memory.take(count)? }),
        }
    }

    /// Notes the answer that the runner has. Of several classes that fire, the first best is given.
    pub(super) fn observe(
        &self,
        at: &mut Position,
        runner: &mut Runner<'_>,
    ) -> Result<Option<Event>, Fault> {
        let Trigger { threshold, average, quiet, classes } = self.trigger;
        let port = runner.model().output_port(0).map_err(|_| Fault::Shape)?;
        let quantisation = port.quantisation.unwrap_or(Quantisation::IDENTITY);
        let (place, mut best) = (at.next, None::<Event>);
        at.next = if place + 1 < average { place + 1 } else { 0 };
        at.is_full |= at.next == 0;
        for (index, &class) in classes.as_chunks().0.iter().enumerate() {
            let class = u16::from_le_bytes(class).into();
            let output = runner.output_tensor(0).map_err(|_| Fault::Shape)?;
            let newest = real(output, class, quantisation).ok_or(Fault::Shape)?;
            let ring = runner.memory().write(self.history.part(index * average, average)?)?;
            *ring.get_mut(place).ok_or(Fault::Buffer)? = newest;
            let score = ring.iter().sum::<f32>() / average as f32;
            if at.is_full && at.quiet == 0 && score > best.map_or(threshold, |best| best.score) {
                best = Some(Event { class, score });
            }
        }
        at.quiet = if best.is_some() { quiet } else { at.quiet.saturating_sub(1) };
        Ok(best)
    }
}

fn real(output: TensorView<'_>, index: usize, quantisation: Quantisation) -> Option<f32> {
    let bytes = output.bytes();
    Some(quantisation.dequantise(match output.dtype() {
        DType::U8 | DType::Bool => (*bytes.get(index)?).into(),
        DType::I8 => bytes.get(index)?.cast_signed().into(),
        DType::I16 => i16::from_le_bytes(*bytes.as_chunks().0.get(index)?).into(),
        DType::F32 => return Some(f32::from_le_bytes(*bytes.as_chunks().0.get(index)?)),
        _ => return None,
    }))
}
