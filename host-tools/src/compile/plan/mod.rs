//! The static RAM plan: which nodes cost nothing, and where every other value lies in the arena.

mod placement;
mod views;

use std::collections::HashMap;

use tazzina::model::stored::MAX_ARENA_BYTES;

use super::lower::{Lowered, Overlap};
use crate::Result;
use crate::graph::{Encoding, Graph, Node, ValueId};
use crate::progress::count;
use placement::{Block, Problem, Sharing};
use views::Views;

/// A node that runs on the device.
pub struct Step {
    /// Its index in the graph.
    pub node: usize,
    pub lowered: Lowered,
    pub scratch_offset: usize,
    /// The least arena in which this step, and all that must outlive it, could lie.
    pub ram: usize,
}

pub struct Plan {
    pub steps: Vec<Step>,
    pub arena_bytes: usize,
    views: Views,
    /// Where each value that owns its memory starts.
    offsets: HashMap<ValueId, usize>,
}

impl Plan {
    pub fn new<'g>(graph: &'g Graph, lower: impl Fn(&'g Node) -> Result<Lowered>) -> Result<Self> {
        let (views, working) = Views::find(graph);
        let step = |node| {
            Ok(Step { node, lowered: lower(&graph.nodes[node])?, scratch_offset: 0, ram: 0 })
        };
        let mut steps = working.into_iter().map(step).collect::<Result<Vec<_>>>()?;

        let mut lifetimes =
            Lifetimes { graph, views: &views, problem: Problem::default(), blocks: HashMap::new() };
        let scratch_blocks = lifetimes.follow(&steps);
        let Lifetimes { problem, blocks, .. } = lifetimes;
        let solution = problem.solve();
        for ((step, scratch), &ram) in steps.iter_mut().zip(scratch_blocks).zip(&solution.demand) {
            (step.scratch_offset, step.ram) =
                (scratch.map_or(0, |block| solution.offsets[block]), ram);
        }
        let offsets =
            blocks.into_iter().map(|(owner, block)| (owner, solution.offsets[block])).collect();
        let plan = Self { steps, arena_bytes: solution.size, views, offsets };
        plan.expect_within(graph, MAX_ARENA_BYTES, "an arena can have")?;
        Ok(plan)
    }

    /// Where a value that is not a constant lies.
    pub fn offset(&self, value: ValueId) -> usize {
        let (owner, offset) = self.views.resolve(value);
        self.offsets[&owner] + offset
    }

    /// Fails, naming the layer where RAM peaks, if the arena is larger than `limit`.
    pub fn expect_within(&self, graph: &Graph, limit: usize, whose: &str) -> Result<()> {
        if self.arena_bytes <= limit {
            return Ok(());
        }
        let peak =
            self.steps.iter().rev().max_by_key(|step| step.ram).map(|step| &graph.nodes[step.node]);
        let place =
            peak.map(|node| format!(", at its peak in layer {:?} ({})", node.name, node.op.name()));
        let is_float = peak.is_some_and(|node| graph[node.output].encoding == Encoding::FLOAT);
        let narrow = if is_float { "make it int8 with --calibrate, or " } else { "" };
        refuse!(
            "the model needs {} bytes of RAM{}, and {whose} {}", count(self.arena_bytes), place.unwrap_or_default(), count(limit);
            "{narrow}give it a smaller input with --input-shape, or choose a larger board"
        )
    }
}

/// Turns steps into blocks of memory with lifetimes.
struct Lifetimes<'a> {
    graph: &'a Graph,
    views: &'a Views,
    problem: Problem,
    /// The block of each value that owns its memory.
    blocks: HashMap<ValueId, usize>,
}

impl Lifetimes<'_> {
    /// Gives each step's scratch block. Time 0 is before the first step, and step `i` is at `i + 1`.
    fn follow(&mut self, steps: &[Step]) -> Vec<Option<usize>> {
        let graph = self.graph;
        graph.inputs.iter().for_each(|port| self.touch(port.value, 0));
        let mut scratch = Vec::new();
        for (time, step) in (1..).zip(steps) {
            let node = &graph.nodes[step.node];
            node.inputs.iter().chain([&node.output]).for_each(|&value| self.touch(value, time));
            let size = step.lowered.scratch;
            scratch.push(
                (size > 0).then(|| self.problem.add(Block { size, first: time, last: time })),
            );
        }
        graph.outputs.iter().for_each(|port| self.touch(port.value, steps.len() + 1));
        (1..).zip(steps).for_each(|(time, step)| self.allow_overlap(time, step));
        scratch
    }

    fn touch(&mut self, value: ValueId, time: usize) {
        let (owner, _) = self.views.resolve(value);
        if self.graph[owner].constant.is_none() {
            let block = Block { size: self.graph[owner].bytes(), first: time, last: time };
            let index = *self.blocks.entry(owner).or_insert_with(|| self.problem.add(block));
            self.problem.blocks[index].last = time;
        }
    }

    /// The block that `value` fills, if it is not just a part of one.
    fn whole_block(&self, value: ValueId) -> Option<usize> {
        let block = *self.blocks.get(&self.views.resolve(value).0)?;
        (self.problem.blocks[block].size == self.graph[value].bytes()).then_some(block)
    }

    fn allow_overlap(&mut self, time: usize, step: &Step) {
        let node = &self.graph.nodes[step.node];
        let Some(output) = self.whole_block(node.output) else { return };
        let (result, views) = (&self.graph[node.output], self.views);
        let sharers = |value: ValueId| {
            let owner = views.resolve(value).0;
            node.inputs.iter().copied().filter(move |&other| views.resolve(other).0 == owner)
        };
        let twin = |value: ValueId| {
            self.graph[value].shape == result.shape && self.graph[value].bytes() >= result.bytes()
        };
        let (candidates, sharing) = match step.lowered.overlap {
            Overlap::Never => return,
            Overlap::InPlace => (&node.inputs[..], Sharing::InPlace),
            Overlap::Lead(bytes) => (&node.inputs[..1], Sharing::Lead(bytes)),
        };
        let allowed = |&&input: &&ValueId| match sharing {
            Sharing::InPlace => sharers(input).all(twin),
            Sharing::Lead(_) => sharers(input).count() == 1,
        };
        let spent = candidates.iter().filter(allowed).filter_map(|&input| self.whole_block(input));
        let spent: Vec<_> =
            spent.filter(|&block| self.problem.blocks[block].last == time).collect();
        self.problem.sharing.extend(spent.into_iter().map(|input| ((output, input), sharing)));
    }
}
