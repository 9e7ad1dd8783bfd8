//! Makes a graph's loops the schedule's.
//!
//! Each edge that moves elements has become a call that copies them. This says which calls repeat
//! and which rows each turn copies, and drops the copies that a variable can do without.

use std::collections::{HashMap, HashSet};

use tazzina::format::control::When;
use tazzina::op::{self, Edge, TurnRows};

use super::{Buffer, BufferId, Call, Lifetime, Loop, Operand, Region, Schedule};
use crate::ir::{Graph, ValueId};

/// Where a call stands among the graph's nodes and loops.
struct Place {
    node: usize,
    /// The loops that repeat it, from the outermost on.
    nest: Vec<op::Loop>,
    edge: Option<Edge>,
}

/// `operands` says where each of the graph's values lies, before and after.
pub fn add(graph: &Graph, schedule: &mut Schedule, operands: &mut HashMap<ValueId, Operand>) {
    let mut loops: Vec<_> = graph.loops().into_values().collect();
    if loops.is_empty() {
        return;
    }
    let mut places = HashMap::new();
    for (index, (node, mut nest)) in graph.nodes.iter().zip(graph.loops_of_nodes()).enumerate() {
        let edge = node.edge().map(|(_, edge)| edge);
        // A variable gets its first value before its loop.
        nest.pop_if(|_| edge == Some(Edge::Carry));
        places.insert(node.output(), Place { node: index, nest, edge });
    }
    let mut pass = Pass { graph, schedule, operands, places };
    pass.mark_temporaries();
    pass.repeat_calls();
    loops.sort_by_key(|it| it.id);
    for own in &loops {
        pass.stage_updates(own);
        pass.update_in_place(own);
    }
    let mut scheduled: Vec<_> = loops.iter().map(|own| pass.scheduled(own)).collect();
    scheduled.sort_by_key(|it| it.calls.start);
    pass.schedule.loops = scheduled;
}

struct Pass<'a> {
    graph: &'a Graph,
    schedule: &'a mut Schedule,
    operands: &'a mut HashMap<ValueId, Operand>,
    /// By each node's output.
    places: HashMap<ValueId, Place>,
}

impl Pass<'_> {
    fn place(&self, call: usize) -> Option<&Place> {
        self.places.get(&self.schedule.calls[call].layer.output)
    }

    /// The calls of a loop and of those inside it.
    fn calls_in(&self, own: &op::Loop) -> Vec<usize> {
        let is_inside = |&call: &usize| self.place(call).is_some_and(|it| it.nest.contains(own));
        (0..self.schedule.calls.len()).filter(is_inside).collect()
    }

    /// The calls that give a loop's variables their next values. They are its last.
    fn updates(&self, own: &op::Loop) -> Vec<usize> {
        let is_update = |it: &Place| it.edge == Some(Edge::Next) && it.nest.last() == Some(own);
        let writes_variable = |call: &Call| call.output == self.operands[&call.layer.output];
        let mut calls = self.calls_in(own);
        calls.retain(|&call| {
            self.place(call).is_some_and(is_update) && writes_variable(&self.schedule.calls[call])
        });
        calls
    }

    /// A buffer lasts for one turn if every value in it does.
    fn mark_temporaries(&mut self) {
        let in_loops = self.graph.loops_of_values();
        let (mut temporary, mut lasting) = (HashSet::new(), HashSet::new());
        for (value, operand) in &*self.operands {
            let is_carried = self.places.get(value).is_some_and(|it| it.edge == Some(Edge::Carry));
            let kind = if in_loops.contains_key(value) && !is_carried {
                &mut temporary
            } else {
                &mut lasting
            };
            kind.insert(operand.buffer);
        }
        for &BufferId(buffer) in temporary.difference(&lasting) {
            let lifetime = &mut self.schedule.buffers[buffer].lifetime;
            if *lifetime == Lifetime::Inference {
                *lifetime = Lifetime::Turn;
            }
        }
    }

    /// Counts each call's work over all turns, and moves the copies of rows from turn to turn.
    fn repeat_calls(&mut self) {
        for call in &mut self.schedule.calls {
            let Some(Place { nest, edge, .. }) = self.places.get(&call.layer.output) else {
                continue;
            };
            call.layer.macs *= nest.iter().map(|it| it.turns as u64).product::<u64>();
            let (moving, rows, position) = match *edge {
                Some(Edge::Write { rows, .. }) => (&mut call.output, rows, 0),
                Some(Edge::Read(rows)) => (&mut call.inputs[0].0, rows, 1),
                _ => continue,
            };
            let TurnRows { first_turn, turns, start, step, count } = rows;
            let row_bytes = moving.bytes().len() / moving.shape[0];
            moving.offset += start * row_bytes;
            moving.shape = moving.shape.with_length(0, count).expect("it has that many rows");
            call.repeat.strides = vec![0; 2];
            call.repeat.strides[position] = step * row_bytes as isize;
            let (depth, first, count) = (nest.len() - 1, first_turn as u16, turns as u16);
            call.repeat.when = When::Turns { depth, first, count };
        }
    }

    /// All variables change at once. So a next value that lies where one of them does is first
    /// copied aside.
    fn stage_updates(&mut self, own: &op::Loop) {
        let updates = self.updates(own);
        let Schedule { calls, buffers, .. } = self.schedule;
        let variables: HashSet<_> = updates.iter().map(|&it| calls[it].output.buffer).collect();
        let mut staged = Vec::new();
        for &update in &updates {
            let next = calls[update].inputs[0].0;
            if variables.contains(&next.buffer) {
                let aside = Operand { buffer: BufferId(buffers.len()), offset: 0, ..next };
                let (region, size, lifetime) = (Region::Arena, next.bytes().len(), Lifetime::Turn);
                buffers.push(Buffer { region, offset: 0, size, lifetime, contents: None });
                staged.push(Call { output: aside, ..calls[update].clone() });
                calls[update].inputs[0].0 = aside;
            }
        }
        if let Some(&first) = updates.first() {
            calls.splice(first..first, staged);
        }
    }

    /// Has a call write a variable's next value straight into it, if the old one is dead by then.
    fn update_in_place(&mut self, own: &op::Loop) {
        for update in self.updates(own).into_iter().rev() {
            let (calls, body) = (&self.schedule.calls, self.calls_in(own));
            let (next, variable) = (calls[update].inputs[0].0, calls[update].output);
            let buffer = &self.schedule[next.buffer];
            let Some(writer) = calls.iter().position(|call| call.output.buffer == next.buffer)
            else {
                continue;
            };
            let uses_variable = |&call: &usize| {
                let mut used =
                    calls[call].inputs.iter().map(|it| &it.0).chain([&calls[call].output]);
                call >= writer && call != update && used.any(|it| it.buffer == variable.buffer)
            };
            let guard = self.guard(own).map_or(0, |(node, _)| node);
            let is_unconditional = self
                .place(writer)
                .is_some_and(|it| it.nest.last() == Some(own) && it.node >= guard);
            if buffer.lifetime == Lifetime::Turn
                && next.bytes() == (0..buffer.size)
                && is_unconditional
                && !body.iter().any(uses_variable)
            {
                self.schedule.calls.remove(update);
                self.relocate(next.buffer, variable);
            }
        }
    }

    /// Moves all that lies in a buffer to the place of `target`.
    fn relocate(&mut self, buffer: BufferId, target: Operand) {
        let of_calls = self.schedule.calls.iter_mut().flat_map(|call| {
            call.inputs.iter_mut().map(|input| &mut input.0).chain([&mut call.output])
        });
        for operand in of_calls.chain(self.operands.values_mut()).filter(|it| it.buffer == buffer) {
            (operand.buffer, operand.offset) = (target.buffer, target.offset + operand.offset);
        }
    }

    /// The index of a loop's guard among the nodes, and its flag.
    fn guard(&self, own: &op::Loop) -> Option<(usize, Operand)> {
        let index =
            self.graph.nodes.iter().position(|it| it.edge() == Some((*own, Edge::Guard)))?;
        Some((index, self.operands[&self.graph.nodes[index].output()]))
    }

    fn scheduled(&self, own: &op::Loop) -> Loop {
        let body = self.calls_in(own);
        let exit = self.guard(own).map(|(guard, flag)| {
            let before =
                body.iter().filter(|&&call| self.place(call).is_some_and(|it| it.node < guard));
            (body[0] + before.count(), flag)
        });
        Loop {
            calls: body[0]..body[0] + body.len(),
            turns: own.turns as u16,
            exits: Vec::from_iter(exit),
            overlap: None,
        }
    }
}
