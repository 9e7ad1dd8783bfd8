//! When each working buffer is in use. Time 0 is before the first call, and call `i` is at `i + 1`.

use std::collections::{BTreeMap, HashMap};

use tazzina::format::control::When;

use super::placement::{Block, Problem, Sharing};
use crate::compile::lower::Overlap;
use crate::compile::schedule::{BufferId, Call, Lifetime, Operand, Schedule};

pub struct Liveness {
    pub problem: Problem,
    /// The buffer that each of the problem's blocks stands for.
    pub buffers: Vec<BufferId>,
}

impl Liveness {
    pub fn of(schedule: &Schedule) -> Self {
        let mut blocks = Vec::from_iter(blocks(schedule));
        blocks.sort_by_key(|(_, block)| block.first);
        let (buffers, blocks): (Vec<_>, _) = blocks.into_iter().unzip();
        let indices = buffers.iter().copied().zip(0..).collect();
        let mut overlaps =
            Overlaps { schedule, problem: Problem { blocks, ..Problem::default() }, indices };
        steps(schedule).for_each(|(time, calls)| overlaps.allow_for_calls(time, calls));
        overlaps.allow_for_loops();
        Self { problem: overlaps.problem, buffers }
    }
}

/// The calls, each with its time. Those that do one job in different turns share the first's.
fn steps(schedule: &Schedule) -> impl Iterator<Item = (usize, &[Call])> {
    let takes_over = |call: &Call, next: &Call| match (call.repeat.when, next.repeat.when) {
        (When::Turns { first, count, .. }, When::Turns { first: then, .. }) => {
            next.repeat.continues
                && then == first + count
                && call.output.buffer == next.output.buffer
        }
        _ => false,
    };
    let runs = schedule.calls.chunk_by(takes_over);
    runs.scan(1, |time, calls| Some((std::mem::replace(time, *time + calls.len()), calls)))
}

fn blocks(schedule: &Schedule) -> BTreeMap<BufferId, Block> {
    let inputs = schedule.inputs.iter().map(|input| (input.operand.buffer, 0, 0));
    let calls =
        steps(schedule).flat_map(|(time, calls)| calls.iter().map(move |call| (time, call)));
    let calls = calls.flat_map(|(time, call)| {
        let turns = if let When::Turns { count, .. } = call.repeat.when { count.into() } else { 1 };
        let operands = call.inputs.iter().map(|(input, _)| input).chain([&call.output]);
        let operands = operands.map(move |it| (it.buffer, time, it.bytes().len() as u64 * turns));
        // A layer reads its scratch memory for every few multiplications.
        let work = if call.repeat.continues { 0 } else { call.layer.macs / 4 };
        operands.chain(call.scratch.map(|scratch| (scratch, time, work)))
    });
    // A flag must outlast the call before its test, and so any loop that it comes from outside of.
    let flags = schedule.loops.iter().flat_map(|it| {
        it.exits.iter().map(|(call, flag)| (flag.buffer, (*call).max(it.calls.start + 1), 0))
    });
    let end = schedule.calls.len() + 1;
    let outputs = schedule.outputs.iter().map(|output| (output.operand.buffer, end, 0));

    let mut blocks = BTreeMap::new();
    for (id, time, traffic) in inputs.chain(calls).chain(flags).chain(outputs) {
        if schedule[id].lifetime != Lifetime::Kept {
            let only = Block { size: schedule[id].size, first: time, last: time, traffic: 0 };
            let block = blocks.entry(id).or_insert(only);
            (block.first, block.last) = (block.first.min(time), block.last.max(time));
            block.traffic += traffic;
        }
    }
    for (&id, block) in &mut blocks {
        for calls in schedule.loops.iter().rev().map(|it| &it.calls) {
            let (first, last) = (calls.start + 1, calls.end);
            let is_inside = first <= block.first && block.last <= last;
            let is_outside = block.last < first || last < block.first;
            if !is_outside && (!is_inside || schedule[id].lifetime == Lifetime::Inference) {
                (block.first, block.last) = (block.first.min(first), block.last.max(last));
            }
        }
    }
    blocks
}

/// Lets outputs overlap inputs that nothing reads later.
struct Overlaps<'s> {
    schedule: &'s Schedule,
    problem: Problem,
    indices: HashMap<BufferId, usize>,
}

impl Overlaps<'_> {
    /// As far as the kernel of each of the calls allows.
    fn allow_for_calls(&mut self, time: usize, calls: &[Call]) {
        let Self { schedule, problem, indices } = self;
        let is_in_loop = schedule.loops.iter().any(|it| it.calls.contains(&(time - 1)));
        let lifetime = if is_in_loop { Lifetime::Turn } else { Lifetime::Inference };
        let block_of = |operand: &Operand| {
            let mut flags = schedule.loops.iter().flat_map(|it| &it.exits);
            let is_flag = flags.any(|(_, flag)| flag.buffer == operand.buffer);
            let is_brief = schedule[operand.buffer].lifetime == lifetime && !is_flag;
            indices.get(&operand.buffer).copied().filter(|_| is_brief)
        };
        let Some(output) =
            block_of(&calls[0].output).filter(|&it| problem.blocks[it].first == time)
        else {
            return;
        };
        for (position, (input, _)) in calls[0].inputs.iter().enumerate() {
            let spent =
                block_of(input).filter(|&it| it != output && problem.blocks[it].last == time);
            let strictest = |a, b| match (a?, b?) {
                (Sharing::Lead(a), Sharing::Lead(b)) => Some(Sharing::Lead(a.max(b))),
                (a, b) => Some(a).filter(|_| a == b),
            };
            let sharing =
                calls.iter().map(|call| sharing(call, position)).reduce(strictest).flatten();
            problem
                .sharing
                .extend(spent.zip(sharing).map(|(input, sharing)| ((output, input), sharing)));
        }
    }

    /// As far as a loop's writing stays behind its reading.
    fn allow_for_loops(&mut self) {
        for (output, input, lead) in self.schedule.loops.iter().filter_map(|it| it.overlap) {
            let pair = (self.indices[&output], self.indices[&input]);
            self.problem.sharing.insert(pair, Sharing::Lead(lead));
        }
    }
}

/// How the buffer of a call's output may overlap that of an input.
fn sharing(call: &Call, position: usize) -> Option<Sharing> {
    let ((input, _), output) = (call.inputs.get(position)?, &call.output);
    let stride = |operand: usize| call.repeat.strides.get(operand).copied().unwrap_or(0);
    let mut sharers = call.inputs.iter().map(|it| &it.0).filter(|it| it.buffer == input.buffer);
    let is_alike = |input: &Operand| {
        (input.shape.elements(), input.offset) == (output.shape.elements(), output.offset)
            && input.dtype.size() >= output.dtype.size()
    };
    match call.overlap {
        _ if stride(0) != 0 || stride(position + 1) != 0 => None,
        Overlap::InPlace => sharers.all(is_alike).then_some(Sharing::InPlace),
        Overlap::ByPixels(bytes) => input
            .offset
            .abs_diff(output.offset)
            .is_multiple_of(bytes)
            .then_some(Sharing::Steps(bytes)),
        Overlap::Lead(bytes) if position == 0 && sharers.count() == 1 => {
            Some(Sharing::Lead((bytes + output.offset).saturating_sub(input.offset)))
        }
        Overlap::Lead(_) | Overlap::Never => None,
    }
}
