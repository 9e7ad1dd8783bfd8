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
        let mut problem = Problem { blocks, ..Problem::default() };
        let indices = buffers.iter().copied().zip(0..).collect();
        for (time, call) in (1..).zip(&schedule.calls) {
            allow_overlap(&mut problem, schedule, &indices, time, call);
        }
        Self { problem, buffers }
    }
}

fn blocks(schedule: &Schedule) -> BTreeMap<BufferId, Block> {
    let inputs = schedule.inputs.iter().map(|input| (input.operand.buffer, 0));
    let calls = (1..).zip(&schedule.calls).flat_map(|(time, call)| {
        let operands = call.inputs.iter().map(|(input, _)| input).chain([&call.output]);
        operands.map(|operand| operand.buffer).chain(call.scratch).map(move |id| (id, time))
    });
    // A flag must outlast the call before its test, and so any loop that it comes from outside of.
    let flags = schedule.loops.iter().flat_map(|it| {
        it.exits.iter().map(|(call, flag)| (flag.buffer, (*call).max(it.calls.start + 1)))
    });
    let end = schedule.calls.len() + 1;
    let outputs = schedule.outputs.iter().map(|output| (output.operand.buffer, end));

    let mut blocks = BTreeMap::new();
    for (id, time) in inputs.chain(calls).chain(flags).chain(outputs) {
        if schedule[id].lifetime != Lifetime::Kept {
            let only = Block { size: schedule[id].size, first: time, last: time };
            let block = blocks.entry(id).or_insert(only);
            (block.first, block.last) = (block.first.min(time), block.last.max(time));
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

/// Lets a call's output overlap an input that nothing reads later, as far as its kernel allows.
fn allow_overlap(
    problem: &mut Problem,
    schedule: &Schedule,
    indices: &HashMap<BufferId, usize>,
    time: usize,
    call: &Call,
) {
    let is_in_loop = schedule.loops.iter().any(|it| it.calls.contains(&(time - 1)));
    // The block that an operand fills, if another may take over its bytes.
    let whole_block = |operand: &Operand| {
        let buffer = &schedule[operand.buffer];
        let is_spent = if is_in_loop { Lifetime::Turn } else { Lifetime::Inference };
        let is_whole = buffer.lifetime == is_spent && operand.bytes() == (0..buffer.size);
        let mut flags = schedule.loops.iter().flat_map(|it| &it.exits);
        let is_flag = flags.any(|(_, flag)| flag.buffer == operand.buffer);
        indices.get(&operand.buffer).copied().filter(|_| is_whole && !is_flag)
    };
    let is_new = |&block: &usize| problem.blocks[block].first == time;
    let Some(output) = whole_block(&call.output).filter(is_new) else { return };
    let inputs = || call.inputs.iter().map(|(input, _)| input);
    let (candidates, sharing) = match call.overlap {
        _ if call.repeat.when != When::Always => return,
        Overlap::Never => return,
        Overlap::InPlace => (call.inputs.len(), Sharing::InPlace),
        Overlap::Lead(bytes) => (1, Sharing::Lead(bytes)),
    };
    let is_alike = |input: &Operand| {
        input.shape == call.output.shape && input.dtype.size() >= call.output.dtype.size()
    };
    let is_allowed = |input: &&Operand| {
        let mut sharers = inputs().filter(|other| other.buffer == input.buffer);
        match sharing {
            Sharing::InPlace => sharers.all(is_alike),
            Sharing::Lead(_) => sharers.count() == 1,
        }
    };
    let blocks = inputs().take(candidates).filter(is_allowed).filter_map(whole_block);
    let spent: Vec<_> = blocks.filter(|&block| problem.blocks[block].last == time).collect();
    problem.sharing.extend(spent.into_iter().map(|input| ((output, input), sharing)));
}
