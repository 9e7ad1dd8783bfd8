//! How many rows each layer of a chain makes in a turn, and how far it is ahead of the others.
//!
//! The last layer sets the pace. Each earlier one makes just the rows that its readers need in that
//! turn. Row numbers go on below 0 and beyond the last row, so that all turns are alike but for
//! what those ends cut off.

use std::ops::Range;

use super::layers::{Layer, Layers};
use crate::compile::lower::SCRATCH_BYTES;
use crate::compile::schedule::BufferId;

#[derive(Clone, Debug)]
pub struct Chain {
    /// The positions of its layers' calls in the schedule without chains.
    pub layers: Range<usize>,
    pub turns: usize,
    pub paces: Vec<Pace>,
    /// Whether every layer's kept rows slide within its buffer. Otherwise only long runs do.
    pub always_slides: bool,
    /// What a convolution may take to gather several pixels at once.
    pub scratch_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The rows that it makes in a turn.
    pub rate: usize,
    /// The end of those in turn 0.
    end: isize,
    /// How many earlier rows its readers still need.
    pub kept: usize,
    pub last_reader: usize,
}

impl Chain {
    /// The chain whose last layer makes `rate` rows a turn, and `first` in the first of its turns.
    /// There is none if some layer's readers go at different paces, or a piece is all padding.
    pub fn new(all: &Layers<'_>, layers: Range<usize>, rate: usize, first: usize) -> Option<Self> {
        let mut paces = paces(all, &layers, rate, first)?;
        let outward = layers.clone().filter(|&index| !all.is_inner(index, &layers));
        let turn_of =
            |pace: &Pace, row: usize| (row as isize - pace.end).div_euclid(pace.rate as isize) + 1;
        let start = paces.iter().map(|pace| turn_of(pace, 0)).min()?;
        let last = |index: usize| {
            turn_of(&paces[index - layers.start], all.at(index).stage.rows.count - 1)
        };
        let turns = (outward.map(last).max()? + 1 - start) as usize;
        paces.iter_mut().for_each(|pace| pace.end += start * pace.rate as isize);

        let chain =
            Self { layers, turns, paces, always_slides: false, scratch_bytes: SCRATCH_BYTES };
        let has_inputs = |index: usize| {
            let (turns, stage) = (chain.turns_of(all, index), &all.at(index).stage);
            let needs = |turn| !stage.needs(&chain.rows(all, index, turn)).is_empty();
            !turns.is_empty() && needs(turns.start) && needs(turns.end - 1)
        };
        ((2..=u16::MAX.into()).contains(&turns) && chain.layers.clone().all(has_inputs))
            .then_some(chain)
    }

    /// The fewest rows a turn at which the last of these layers keeps all the others' rows whole.
    pub fn least_rate(all: &Layers<'_>, layers: &Range<usize>) -> Option<usize> {
        let most = all.at(layers.end - 1).stage.rows.count.min(MOST_GRANULE);
        (1..=most).find(|&rate| paces(all, layers, rate, rate).is_some())
    }

    pub fn pace(&self, index: usize) -> &Pace {
        &self.paces[index - self.layers.start]
    }

    /// The rows that a layer makes in a turn. They may be none.
    pub fn rows(&self, all: &Layers<'_>, index: usize, turn: usize) -> Range<usize> {
        let (pace, count) = (self.pace(index), all.at(index).stage.rows.count as isize);
        let end = pace.end + (turn * pace.rate) as isize;
        (end - pace.rate as isize).clamp(0, count) as usize..end.clamp(0, count) as usize
    }

    /// The turns in which it makes some.
    pub fn turns_of(&self, all: &Layers<'_>, index: usize) -> Range<usize> {
        let pace = self.pace(index);
        let turn =
            |row: usize| ((row as isize - pace.end).div_euclid(pace.rate as isize) + 1) as usize;
        turn(0)..self.turns.min(turn(all.at(index).stage.rows.count - 1) + 1)
    }

    /// Where a row lies among the kept and new rows of a turn.
    pub fn position(&self, index: usize, turn: usize, row: usize) -> usize {
        let pace = self.pace(index);
        let end = pace.end + (turn * pace.rate) as isize;
        ((row + pace.rate + pace.kept) as isize - end) as usize
    }

    /// Whether a layer's kept rows slide within a buffer of their own. If not, they wait apart,
    /// and its buffer serves other layers for the rest of the turn.
    pub fn slides(&self, index: usize) -> bool {
        let Pace { rate, kept, .. } = *self.pace(index);
        kept > 0 && (self.always_slides || kept > 2 * rate)
    }

    /// The output that can overwrite most of an input, that input, and how many bytes earlier it
    /// must start. Only every `stride`th turn and the last are looked at.
    pub fn overlap(&self, all: &Layers<'_>, stride: usize) -> Option<(BufferId, BufferId, usize)> {
        let (spent, blocks) = (all.spent_inputs(&self.layers), &all.usage.blocks);
        let is_new = |&index: &usize| {
            let (layer, id) = (all.at(index), all.at(index).output.buffer);
            let writers = self.layers.clone().filter(|&other| all.at(other).output.buffer == id);
            !all.is_inner(index, &self.layers)
                && layer.stage.accumulation().is_none()
                && blocks.get(&id).is_some_and(|block| block.first == index + 1)
                && writers.count() == 1
        };
        let pairs = self.layers.clone().filter(is_new).flat_map(|index| {
            let lead = move |readers: &Vec<_>| self.lead(all, index, readers, stride);
            spent
                .iter()
                .map(move |(&input, readers)| (all.at(index).output.buffer, input, lead(readers)))
        });
        pairs.max_by_key(|(output, input, lead)| {
            blocks[output].size.saturating_sub(*lead).min(blocks[input].size)
        })
    }

    fn lead(
        &self,
        all: &Layers<'_>,
        writer: usize,
        readers: &[(usize, usize)],
        stride: usize,
    ) -> usize {
        let Layer { output, stage, .. } = all.at(writer);
        let lead = |turn: usize| {
            // The first byte that a reader has yet to read, once the writer starts this turn.
            let unread = |&(index, input): &(usize, usize)| {
                let (turns, layer) = (self.turns_of(all, index), all.at(index));
                let turn = turns.start.max(turn + usize::from(index < writer));
                let row = |turn| layer.stage.needs(&self.rows(all, index, turn)).start;
                turns
                    .contains(&turn)
                    .then(|| layer.inputs[input].offset + row(turn) * layer.step(input))
            };
            let written = output.offset + self.rows(all, writer, turn).end * stage.rows.bytes;
            written.saturating_sub(readers.iter().filter_map(unread).min().unwrap_or(usize::MAX))
        };
        let turns = self.turns_of(all, writer);
        turns.clone().step_by(stride).chain(turns.rev().take(3)).map(lead).max().unwrap_or(0)
    }
}

/// The most rows that a chain's last layer may need in a turn, for earlier ones to make whole rows.
const MOST_GRANULE: usize = 32;

fn paces(all: &Layers<'_>, layers: &Range<usize>, rate: usize, first: usize) -> Option<Vec<Pace>> {
    // For each layer: its rate, and the start and end of what its readers need in turn 0.
    let mut wanted = vec![None; layers.len()];
    let (first, last) = (first as isize, layers.end - 1);
    wanted[last - layers.start] = Some((rate, first - rate as isize, first, last));
    let mut paces = Vec::with_capacity(layers.len());
    for index in layers.clone().rev() {
        let (layer, (rate, start, end, last_reader)) =
            (all.at(index), wanted[index - layers.start]?);
        let (inputs, outputs) = layer.stage.ratio();
        if !rate.is_multiple_of(outputs) {
            return None;
        }
        let (steps, last_step) =
            (rate / outputs, (end + outputs as isize - 1).div_euclid(outputs as isize));
        let end = last_step * outputs as isize;
        let kept = (end - rate as isize - start).max(0) as usize;
        paces.push(Pace { rate, end, kept, last_reader });

        for link in layer.links.iter().flatten().filter(|link| link.writer >= layers.start) {
            let row = |step: isize| step * inputs as isize + link.skipped as isize;
            let (rate, start) =
                (steps * inputs, row(last_step - steps as isize) - layer.reach.before);
            let end = row(last_step) + layer.reach.after;
            let so_far =
                wanted[link.writer - layers.start].get_or_insert((rate, start, end, index));
            if so_far.0 != rate {
                return None;
            }
            (so_far.1, so_far.2) = (so_far.1.min(start), so_far.2.max(end));
        }
    }
    paces.reverse();
    Some(paces)
}
