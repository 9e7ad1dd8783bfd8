//! Gives state its kept buffers, and the calls that fill and update them.
//!
//! The schedule comes here with each state's old and new value in buffers of their own. The new
//! value is written straight over the old one where that is safe, a [sliding] buffer moves
//! through spare room, and whatever is left is copied.

mod sliding;
mod start;
#[cfg(test)]
mod tests;

use tazzina::tensor::Shape;

use super::{Buffer, BufferId, Call, Lifetime, Operand, Origin, Region, Repeat, Schedule};
use crate::Result;
use crate::compile::lower::{self, Lowered, Overlap, Span};
use crate::ir::{Graph, ValueId, generated_name};

/// `places` has where each state's `before` and `after` lie.
pub fn keep(schedule: &mut Schedule, graph: &Graph, places: Vec<[Operand; 2]>) -> Result<()> {
    if places.is_empty() {
        return Ok(());
    }
    for [before, _] in &places {
        schedule.buffers[before.buffer.0].lifetime = Lifetime::Kept;
    }
    let mut pass = Pass { schedule, graph, places };
    let sliders = (0..graph.state.len()).map(|index| pass.make_slider(index));
    let mut sliders = sliders.collect::<Result<Vec<_>>>()?;
    let others: Vec<_> = (0..sliders.len()).filter(|&index| sliders[index].is_none()).collect();

    pass.copy_outputs_out()?;
    others.iter().try_for_each(|&index| pass.stage(index))?;
    others.iter().try_for_each(|&index| pass.update(index))?;
    sliding::set_in_motion(pass.schedule, sliders.iter_mut().flatten().collect());
    pass.start(&sliders)
}

struct Pass<'p> {
    schedule: &'p mut Schedule,
    graph: &'p Graph,
    places: Vec<[Operand; 2]>,
}

impl Pass<'_> {
    /// An output must stay in one place, and not be lost with the state.
    fn copy_outputs_out(&mut self) -> Result<()> {
        for (index, port) in self.graph.outputs.iter().enumerate() {
            let source = self.schedule.outputs[index].operand;
            if self.is_state(source.buffer) {
                self.schedule.outputs[index].operand = self.save(&port.name, port.value, source)?;
            }
        }
        Ok(())
    }

    /// Saves a new value that lies in another state, before that is updated.
    fn stage(&mut self, index: usize) -> Result<()> {
        let ([before, after], state) = (self.places[index], &self.graph.state[index]);
        if after.buffer != before.buffer && self.is_state(after.buffer) {
            self.places[index][1] = self.save(&state.name, state.after, after)?;
        }
        Ok(())
    }

    /// Copies a value to a new buffer, as soon as the calls are done with its own.
    fn save(&mut self, name: &str, value: ValueId, source: Operand) -> Result<Operand> {
        let (size, lifetime) = (source.bytes().len(), Lifetime::Inference);
        let buffer = Buffer { region: Region::Arena, offset: 0, size, lifetime, contents: None };
        let target = Operand { buffer: self.schedule.add_buffer(buffer), offset: 0, ..source };
        let call = copy(&generated_name(name, "copy"), value, source, target)?;
        self.schedule.insert(self.schedule.span_of(source.buffer).end, call);
        Ok(target)
    }

    /// Gets the new value into the old one's buffer.
    fn update(&mut self, index: usize) -> Result<()> {
        let ([before, after], state) = (self.places[index], &self.graph.state[index]);
        if after.buffer == before.buffer {
            return Ok(());
        }
        let [old, new] = [before, after].map(|it| self.schedule.span_of(it.buffer));
        let is_last_reader =
            || new.start + 1 == old.end && self.may_overwrite(new.start, before, after);
        if self.schedule.is_movable(&after) && (old.end <= new.start || is_last_reader()) {
            self.relocate(after.buffer, before.buffer, 0);
        } else {
            let call = copy(&generated_name(&state.name, "update"), state.after, after, before)?;
            self.schedule.insert(old.end.max(new.end), call);
        }
        Ok(())
    }

    /// Whether the call at `position` can write `after` over the `before` that it reads.
    fn may_overwrite(&self, position: usize, before: Operand, after: Operand) -> bool {
        let call = &self.schedule.calls[position];
        let reads = call.inputs.iter().enumerate().filter(|(_, it)| it.0.buffer == before.buffer);
        let mut reads = reads.map(|(index, (input, _))| (index, input));
        match call.overlap {
            _ if self.schedule.is_in_loop(position) => false,
            // A recurrent kernel writes the next value of its second input to its last one.
            _ if call.output.buffer != after.buffer => reads.all(|(index, _)| index == 1),
            _ if call.output.bytes() != after.bytes() => false,
            Overlap::InPlace => reads.all(|(_, input)| {
                (input.dtype, input.shape) == (call.output.dtype, call.output.shape)
            }),
            Overlap::Lead(lead) => reads.all(|(index, input)| index == 0 && lead <= input.offset),
            Overlap::Never | Overlap::ByPixels(_) => false,
        }
    }

    fn is_state(&self, buffer: BufferId) -> bool {
        let Buffer { region, lifetime, .. } = self.schedule[buffer];
        (region, lifetime) == (Region::Arena, Lifetime::Kept)
    }

    /// Makes one buffer a part of another.
    fn relocate(&mut self, part: BufferId, whole: BufferId, offset: usize) {
        let operands = self.schedule.operands_mut().chain(self.places.iter_mut().flatten());
        for operand in operands.filter(|operand| operand.buffer == part) {
            (operand.buffer, operand.offset) = (whole, operand.offset + offset);
        }
        self.schedule.buffers[part.0].size = 0;
    }
}

/// A call that copies `source`, a part of `value`, to `target`.
fn copy(name: &str, value: ValueId, source: Operand, target: Operand) -> Result<Call> {
    let whole = Span { from: 0, to: 0, length: source.bytes().len(), times: 1 };
    copy_blocks(name, value, [source, target], &[whole])
}

fn copy_blocks(
    name: &str,
    value: ValueId,
    [source, target]: [Operand; 2],
    spans: &[Span],
) -> Result<Call> {
    let Lowered { kernel, parameters, data, .. } = lower::copy_spans(spans, target.bytes().len())?;
    let (name, dtype) = (name.to_owned(), target.dtype);
    Ok(Call {
        kernel,
        parameters,
        data,
        inputs: vec![(source, Shape::new(&[source.bytes().len()])?)],
        output: target,
        rows: None,
        scratch: None,
        overlap: Overlap::Never,
        roomier: Vec::new(),
        layer: Origin { name, op: "State", output: value, dtype, macs: 0, shape: None },
        repeat: Repeat::default(),
    })
}
