//! A schedule's calls as the stages of possible chains: which can work by rows, and whose rows
//! each reads.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use tazzina::kernel::FEED;

use super::stage::{Mapping, Rows, Stage};
use crate::compile::lower::Overlap;
use crate::compile::plan::{Block, Usage};
use crate::compile::schedule::{BufferId, Call, Operand, Repeat, Schedule};
use crate::ir::Graph;
use crate::target::Tuning;

/// The most layers in a chain.
pub const MOST_STAGES: usize = 64;

/// What a schedule without chains offers them. Layers are given by their call's position.
pub struct Layers<'g> {
    pub tuning: Tuning,
    pub all: Vec<Option<Layer<'g>>>,
    pub usage: Usage,
}

pub struct Layer<'g> {
    pub stage: Stage<'g>,
    pub reach: Reach,
    /// What it needs to run all at once.
    pub whole: Needs,
    pub output: Operand,
    pub inputs: Vec<Operand>,
    /// For each input, the earlier layer that writes it.
    pub links: Vec<Option<Link>>,
    /// No chain that holds it can start before this layer.
    pub earliest: usize,
}

/// What a call needs besides its operands.
#[derive(Clone, Copy)]
pub struct Needs {
    pub scratch: usize,
    pub overlap: Overlap,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub writer: usize,
    /// The rows that a slice between the two leaves out at the top.
    pub skipped: usize,
}

/// How far a layer's input rows lie beyond those in proportion to its output rows, at most.
#[derive(Clone, Copy)]
pub struct Reach {
    pub before: isize,
    pub after: isize,
}

impl<'g> Layers<'g> {
    pub fn of(graph: &'g Graph, schedule: &Schedule, tuning: Tuning) -> Self {
        let nodes: HashMap<_, _> = graph.nodes.iter().map(|node| (node.output(), node)).collect();
        let mut this = Self { tuning, all: Vec::new(), usage: Usage::of(schedule) };
        for (index, call) in schedule.calls.iter().enumerate() {
            let is_plain = call.repeat == Repeat::default()
                && schedule.calls.get(index + 1).is_none_or(|next| !next.repeat.continues)
                && schedule.loops.iter().all(|it| !it.calls.contains(&index));
            let node = nodes.get(&call.layer.output).filter(|node| node.name == call.layer.name);
            let stage = match node {
                _ if !is_plain => None,
                _ if call.kernel == FEED.id() => Stage::feeding(graph, call.layer.output),
                Some(node) => Stage::of(graph, node, tuning).or_else(|| {
                    let mut earlier = this.all.iter().rev().take(MOST_STAGES).flatten();
                    let input = &call.inputs.first()?.0;
                    let writer = earlier.find(|layer| is_same_memory(&layer.output, input))?;
                    // The rows of a writer that accumulates are those of its input.
                    let rows =
                        writer.stage.accumulation().is_none().then_some(writer.stage.rows)?;
                    Stage::accumulating(graph, node, rows)
                }),
                None => None,
            };
            let scratch = call.scratch.map_or(0, |it| schedule[it].size);
            let layer = stage.map(|stage| this.linked(stage, call, scratch));
            this.all.push(layer);
        }
        this
    }

    fn linked(&self, stage: Stage<'g>, call: &Call, scratch: usize) -> Layer<'g> {
        let inputs: Vec<_> = call.inputs.iter().map(|(input, _)| *input).collect();
        let (own, output) = (self.all.len(), call.output);
        let mut links = vec![None; inputs.len()];
        // A layer that overwrites what it reads cannot be cut.
        let mut earliest = own;
        while earliest > own.saturating_sub(MOST_STAGES - 1)
            && !inputs.iter().any(|input| overlap(input, &output))
            && let Some(earlier) = &self.all[earliest - 1]
            && earlier.stage.accumulation().is_none()
            && !earlier.inputs.iter().chain([&earlier.output]).any(|it| overlap(it, &output))
        {
            let written = &earlier.output;
            let link = |(input, rows): (&Operand, &Option<_>)| {
                if !overlap(input, written) {
                    return Some(None);
                }
                let (rows, width): (Rows, _) = ((*rows)?, earlier.stage.rows.bytes);
                let start = input.offset.checked_sub(written.offset)?;
                let is_within = input.bytes().end <= written.bytes().end;
                (is_within && rows.bytes == width && start.is_multiple_of(width))
                    .then_some(Some(Link { writer: earliest - 1, skipped: start / width }))
            };
            let found: Option<Vec<_>> = inputs.iter().zip(&stage.inputs).map(link).collect();
            let Some(found) = found else { break };
            links.iter_mut().zip(found).for_each(|(link, found)| *link = link.or(found));
            earliest -= 1;
        }
        let is_cut = !inputs.iter().any(|input| overlap(input, &output));
        let earliest = if is_cut { earliest } else { usize::MAX };
        let whole = Needs { scratch, overlap: call.overlap };
        Layer { reach: Reach::of(&stage), whole, stage, output, inputs, links, earliest }
    }

    /// The layer at a position that a chain holds.
    pub fn at(&self, index: usize) -> &Layer<'g> {
        self.all[index].as_ref().expect("a chain holds only layers that work by rows")
    }

    /// Whether only these layers use the buffer of one's output, so that it need never be whole.
    pub fn is_inner(&self, index: usize, chain: &Range<usize>) -> bool {
        let layer = self.at(index);
        let is_inner = |block: &Block| {
            layer.output.bytes() == (0..block.size)
                && block.first == index + 1
                && block.last <= chain.end
        };
        index + 1 < chain.end && self.usage.blocks.get(&layer.output.buffer).is_some_and(is_inner)
    }

    /// The inputs that these layers use up, each with its readers and which of their inputs it is.
    pub fn spent_inputs(&self, chain: &Range<usize>) -> BTreeMap<BufferId, Vec<(usize, usize)>> {
        let mut spent = BTreeMap::<_, Vec<_>>::new();
        for index in chain.clone() {
            for (position, input) in self.at(index).inputs.iter().enumerate() {
                let block = self.usage.blocks.get(&input.buffer);
                if block.is_some_and(|it| it.first <= chain.start && it.last <= chain.end) {
                    spent.entry(input.buffer).or_default().push((index, position));
                }
            }
        }
        let is_written =
            |id: &BufferId| chain.clone().any(|index| self.at(index).output.buffer == *id);
        spent.retain(|id, readers| {
            let by_rows = |&(index, position): &(usize, usize)| {
                self.at(index).stage.inputs[position].is_some()
            };
            !is_written(id) && readers.iter().all(by_rows)
        });
        spent
    }
}

impl Layer<'_> {
    /// The bytes from one row of an input to the next, or 0 if it is taken whole.
    pub fn step(&self, input: usize) -> usize {
        match (&self.stage.mapping, self.stage.inputs[input]) {
            (Mapping::Permute(_, step), _) => *step,
            (_, rows) => rows.map_or(0, |rows| rows.bytes),
        }
    }
}

impl Reach {
    fn of(stage: &Stage<'_>) -> Self {
        let (inputs, outputs) = stage.ratio();
        let mut reach = Self { before: isize::MIN, after: isize::MIN };
        for (index, start) in (0..stage.rows.count).step_by(outputs).enumerate() {
            let needed = stage.needs(&(start..stage.rows.count.min(start + outputs)));
            if !needed.is_empty() {
                reach.before = reach.before.max((index * inputs) as isize - needed.start as isize);
                reach.after =
                    reach.after.max(needed.end as isize - ((index + 1) * inputs) as isize);
            }
        }
        if reach.before == isize::MIN { Self { before: 0, after: 0 } } else { reach }
    }
}

fn overlap(one: &Operand, other: &Operand) -> bool {
    let (ours, theirs) = (one.bytes(), other.bytes());
    one.buffer == other.buffer && ours.start < theirs.end && theirs.start < ours.end
}

fn is_same_memory(one: &Operand, other: &Operand) -> bool {
    (one.buffer, one.bytes(), one.dtype) == (other.buffer, other.bytes(), other.dtype)
}
