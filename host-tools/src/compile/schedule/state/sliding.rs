//! Sliding buffers: state that is the last rows of itself with some new rows appended.
//!
//! The concat becomes no call. Its output is the kept buffer, whose front holds the old rows, and
//! the new ones are written behind them. In each inference of a period all that use the buffer
//! start one step further on. Only when the period ends do the kept rows move back.

use tazzina::format::control::When;
use tazzina::format::model::WORD;
use tazzina::op::Op;

use super::{Pass, copy};
use crate::Result;
use crate::compile::schedule::{BufferId, Call, Lifetime, Operand, Schedule};
use crate::ir::{Graph, Node, State, ValueId};

/// A period is long enough once moving back costs this many bytes for each new one. The spare room
/// is then less than half the kept bytes.
const MOVED_FOR_EACH_NEW: usize = 4;
const LONGEST_PERIOD: usize = 64;

pub struct Slider {
    buffer: BufferId,
    kept: usize,
    /// The bytes that each inference appends.
    step: usize,
    period: u16,
}

impl Slider {
    /// Where the kept rows are when a period ends.
    pub fn travel(&self) -> usize {
        usize::from(self.period) * self.step
    }

    /// When they move back.
    pub fn returns(&self) -> When {
        match self.period {
            1 => When::Always,
            period => When::Inferences { period, first: 0, count: 1 },
        }
    }
}

impl Pass<'_> {
    /// Takes out the calls that would copy a state's rows, if it is a sliding buffer.
    pub(super) fn make_slider(&mut self, index: usize) -> Result<Option<Slider>> {
        let Some([concat, slice]) = sliding_nodes(self.graph, &self.graph.state[index]) else {
            return Ok(None);
        };
        let Some(position) = self.position_of(concat) else { return Ok(None) };
        let Call { output: whole, layer, inputs, .. } = self.schedule.calls[position].clone();
        if whole.bytes() != (0..self.schedule[whole.buffer].size) || self.is_state(whole.buffer) {
            return Ok(None);
        }
        self.schedule.remove(position);
        self.schedule.buffers[whole.buffer.0].lifetime = Lifetime::Kept;

        let before = self.places[index][0];
        let (kept, mut offset) = (before.bytes().len(), before.bytes().len());
        self.relocate(before.buffer, whole.buffer, 0);
        for (part, _) in &inputs[1..] {
            let is_alone = inputs.iter().filter(|it| it.0.buffer == part.buffer).count() == 1;
            // Tuned kernels are quickest on whole words.
            if is_alone && self.schedule.is_movable(part) && offset.is_multiple_of(WORD) {
                self.relocate(part.buffer, whole.buffer, offset);
            } else {
                let buffer = if part.buffer == before.buffer { whole.buffer } else { part.buffer };
                let (source, target) = (
                    Operand { buffer, ..*part },
                    Operand { buffer: whole.buffer, offset, ..*part },
                );
                self.schedule.insert(position, copy(&layer.name, layer.output, source, target)?);
            }
            offset += part.bytes().len();
        }
        self.drop_if_unread(index, slice);
        Ok(Some(Slider { buffer: whole.buffer, kept, step: offset - kept, period: 1 }))
    }

    fn position_of(&self, node: &Node) -> Option<usize> {
        let mut calls = self.schedule.calls.iter();
        let position = calls.position(|call| call.layer.output == node.output())?;
        (!self.schedule.is_in_loop(position)).then_some(position)
    }

    /// A slice that starts within a word is a call, which only this state may have needed.
    fn drop_if_unread(&mut self, index: usize, slice: &Node) {
        let Some(position) = self.position_of(slice) else { return };
        let output = self.schedule.calls[position].output;
        let mut others = self.places.iter().enumerate().filter(|(other, _)| *other != index);
        if self.schedule.is_movable(&output)
            && self.schedule.span_of(output.buffer).len() == 1
            && others.all(|(_, [_, after])| after.buffer != output.buffer)
        {
            self.schedule.remove(position);
        }
    }
}

/// The concat that appends to a state, and the slice that takes its last rows as the next.
fn sliding_nodes<'g>(graph: &'g Graph, state: &State) -> Option<[&'g Node; 2]> {
    let source = |mut value: ValueId| {
        while let Some(Node { op: Op::Reshape(_), inputs, .. }) = graph.producer(value) {
            value = inputs[0];
        }
        value
    };
    let slice = graph.producer(source(state.after))?;
    let concat = graph.producer(source(slice.inputs[0]))?;
    let (Op::Slice(cut), Op::Concat(join)) = (slice.op, concat.op) else { return None };
    let [outer, length, _] = graph[slice.inputs[0]].shape.around(cut.axis).ok()?;
    let is_tail = outer == 1 && cut.step == 1 && cut.start > 0 && cut.start + cut.count == length;
    let appends = graph[concat.output()].shape.around(join.axis).ok()?[0] == 1
        && source(concat.inputs[0]) == state.before;
    (is_tail && appends).then_some([concat, slice])
}

/// Gives spare room to the buffers that gain by it, and has their calls move through it. A call
/// has one period, so all such buffers share one.
pub fn set_in_motion(schedule: &mut Schedule, mut sliders: Vec<&mut Slider>) {
    sliders.retain(|slider| slider.step.is_multiple_of(WORD) && can_move(schedule, slider.buffer));
    let [kept, step] = sliders.iter().fold([0, 0], |[k, s], it| [k + it.kept, s + it.step]);
    let period = kept.div_ceil(MOVED_FOR_EACH_NEW * step.max(1)).next_power_of_two();
    let period = period.min(LONGEST_PERIOD);
    sliders.retain(|slider| period > 1 && (period - 1) * slider.step <= slider.kept);

    let period = period as u16;
    for slider in &mut sliders {
        slider.period = period;
        schedule.buffers[slider.buffer.0].size = slider.travel() + slider.kept;
    }
    let stride = |operand: &Operand| {
        sliders.iter().find(|it| it.buffer == operand.buffer).map_or(0, |it| it.step as isize)
    };
    for call in &mut schedule.calls {
        let strides: Vec<_> = call.operands().map(stride).collect();
        if strides.iter().any(|&stride| stride != 0) {
            call.repeat.strides = strides;
            call.repeat.when = When::Inferences { period, first: 0, count: period };
        }
    }
}

/// A call that already moves with a loop cannot move with the inferences too.
fn can_move(schedule: &Schedule, buffer: BufferId) -> bool {
    let mut users = schedule.calls.iter().filter(|it| it.operands().any(|it| it.buffer == buffer));
    let mut flags = schedule.loops.iter().flat_map(|it| &it.exits);
    users.all(|call| call.repeat.when == When::Always) && flags.all(|it| it.1.buffer != buffer)
}
