//! The RAM plan: where each buffer lies in the arena, and for how long.

use std::fmt::{self, Formatter};
use std::ops::Range;

use super::chart::{Band, Block, Chart};
use super::flow::{Flow, Role};
use crate::base::progress::count;

pub fn write(f: &mut Formatter<'_>, flow: &Flow) -> fmt::Result {
    writeln!(
        f,
        "<h2>RAM plan</h2>\n<p>The arena's {} bytes go upwards, and time goes to the right. A \
         buffer lasts from the layer that writes it to the last that reads it. Outlines are \
         scratch space. Where two overlap, a layer writes over input that it has finished with.",
        count(flow.arena_bytes)
    )?;
    let block = |owner, steps, values: &Range<usize>, what: &str, is_hollow| Block {
        owner,
        steps,
        values: values.clone(),
        is_hollow,
        detail: format!("{what}, {} bytes at {}", count(values.len()), count(values.start)),
    };
    let state = flow.arena_bytes - flow.state_bytes..flow.arena_bytes;
    let writers = flow.steps.iter().enumerate().filter(|(_, step)| step.role != Role::Output);
    // The band for the state stands for the step that clears it.
    let writers =
        writers.filter(|(_, it)| !(it.sources.is_empty() && state.contains(&it.buffer.start)));
    let blocks = writers.flat_map(|(index, step)| {
        let turns = step.turns_with.clone().unwrap_or(index..=index);
        // What is read after the loop is filled all through it.
        let first = if step.last_use > *turns.end() { *turns.start() } else { index };
        [
            block(index, turns, &step.totals, "totals", false),
            block(
                index,
                first..=step.last_use.max(step.read_until),
                &step.buffer,
                &step.gives,
                false,
            ),
            block(index, index..=index, &step.scratch, "scratch", true),
        ]
    });
    let mut loops = Vec::from_iter(flow.steps.iter().filter_map(|step| step.turns_with.clone()));
    loops.dedup();
    let mut bands = Vec::from_iter(loops.into_iter().map(|steps| Band {
        steps,
        values: 0..state.start,
        class: "loop",
        label: "a loop: its layers take turns, and keep rows for the next turn in the gaps".into(),
    }));
    bands.push(Band {
        steps: 0..=flow.steps.len().saturating_sub(1),
        values: state.clone(),
        class: "state",
        label: format!("state: {} bytes, kept between inferences", count(flow.state_bytes)),
    });
    Chart::new(flow, flow.arena_bytes, 340.0).write(f, &bands, blocks)
}
