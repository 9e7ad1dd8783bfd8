//! A model as one list of steps in running order: its inputs, its layers, then its outputs.

mod loops;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use tazzina::kernel::Footprint;
use tazzina::model::{Finished, Port};
use tazzina::{Image, Model};

use crate::compile::schedule::stored::{self, Note, Source, StoredCall};

/// The page's style sheet has this many colours for operators, from `c1`. Ports take `c0`.
pub const COLOURS: usize = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Input,
    #[default]
    Layer,
    Output,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub role: Role,
    pub name: String,
    pub op: String,
    pub kernel: String,
    /// The type and shape of what it gives.
    pub gives: String,
    /// Where that lies in the arena.
    pub buffer: Range<usize>,
    pub scratch: Range<usize>,
    /// The steps of its loop, and the sums that it adds each turn's rows to.
    pub turns_with: Option<RangeInclusive<usize>>,
    pub totals: Range<usize>,
    /// The earlier steps that it reads.
    pub sources: Vec<usize>,
    /// The last step that reads it, or else itself.
    pub last_use: usize,
    /// The end of the last loop that reads it in every turn, or else 0.
    pub read_until: usize,
    pub data_bytes: usize,
    pub macs: u64,
    /// In the unit of the device that measured it.
    pub cost: usize,
    pub colour: usize,
}

pub struct Flow {
    pub steps: Vec<Step>,
    pub arena_bytes: usize,
    pub state_bytes: usize,
}

impl Flow {
    /// `costs` has a figure for each layer, or none. `calls` are those of an inference, or none.
    pub fn new(image: &Image, model: &Model, costs: &[u64], calls: &[Finished]) -> Self {
        let mut steps: Vec<_> = model.inputs().map(|port| Step::port(Role::Input, port)).collect();
        let (inputs, mut colours) = (steps.len(), HashMap::new());
        for (index, StoredCall { note, footprint }) in stored::calls(image).into_iter().enumerate()
        {
            // Nothing has checked the notes, so they may point anywhere.
            let source = |source: &Source| match *source {
                Source::Input(input) => (input < inputs).then_some(input),
                Source::Call(layer) => (layer < index).then(|| inputs + layer),
            };
            let next_colour = 1 + colours.len() % COLOURS;
            steps.push(Step {
                sources: note.sources.iter().filter_map(source).collect(),
                cost: costs.get(index).map_or(0, |&cost| cost as usize),
                colour: *colours.entry(note.op.clone()).or_insert(next_colour),
                ..Step::layer(note, footprint)
            });
        }
        let output = |port: Port| Step {
            sources: last_writers(&steps, port.range()),
            ..Step::port(Role::Output, port)
        };
        let outputs: Vec<_> = model.outputs().map(output).collect();
        steps.extend(outputs);
        for index in 0..steps.len() {
            for used in steps[index].sources.clone().into_iter().chain([index]) {
                steps[used].last_use = index;
            }
        }
        loops::adjust(&mut steps, inputs, calls);
        Self { steps, arena_bytes: model.arena_bytes(), state_bytes: model.state_bytes() }
    }

    pub fn layers(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.role == Role::Layer)
    }
}

impl Step {
    fn port(role: Role, port: Port) -> Self {
        Self {
            role,
            name: port.name.to_owned(),
            op: format!("{role:?}"),
            gives: format!("{} {}", port.dtype, port.shape),
            buffer: port.range(),
            ..Self::default()
        }
    }

    fn layer(note: Note, footprint: Footprint) -> Self {
        Self {
            name: note.name,
            op: note.op,
            kernel: footprint.kernel.to_string(),
            gives: format!("{} {}", note.dtype, note.shape),
            buffer: footprint.output,
            scratch: footprint.scratch,
            data_bytes: footprint.data_bytes,
            macs: note.macs,
            ..Self::default()
        }
    }
}

/// The steps whose bytes are left in `range` at the end.
fn last_writers(steps: &[Step], range: Range<usize>) -> Vec<usize> {
    let (mut unwritten, mut writers) = (vec![range], Vec::new());
    for (index, Step { buffer, .. }) in steps.iter().enumerate().rev() {
        if unwritten.iter().any(|part| part.start.max(buffer.start) < part.end.min(buffer.end)) {
            writers.push(index);
            let around = |Range { start, end }: Range<usize>| {
                [start..end.min(buffer.start), start.max(buffer.end)..end]
            };
            unwritten = unwritten.into_iter().flat_map(around).filter(|p| !p.is_empty()).collect();
        }
    }
    writers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_comes_from_whatever_wrote_its_bytes_last() {
        let steps = [0..16, 0..4, 16..32, 4..8].map(|buffer| Step { buffer, ..Step::default() });
        assert_eq!(last_writers(&steps, 0..8), [3, 1]);
        assert_eq!(last_writers(&steps, 6..12), [3, 0]);
    }
}
