//! Spends the RAM that calls leave unused beneath the peak on making them faster.

use std::mem::swap;

use super::{Plan, Usage};
use crate::compile::lower::{Overlap, Roomier};
use crate::compile::schedule::Schedule;

impl Plan {
    /// Gives each call the fastest of its roomier ways that the arena has room for already.
    pub fn spend_spare(self, schedule: &mut Schedule) -> Self {
        // A call that grew might leave the fastest region.
        if self.partition.boundaries.iter().any(|&start| start > 0) {
            return self;
        }
        let demand = Usage::of(schedule).demand;
        let peak = demand.iter().copied().max().unwrap_or(0);
        let ways = demand.iter().enumerate().filter_map(|(index, demand)| {
            Some((index, fastest_within(schedule, index, peak - demand)?))
        });
        let mut ways = Vec::from_iter(ways);
        if ways.is_empty() {
            return self;
        }
        let mut exchange_all = |schedule: &mut Schedule| {
            ways.iter_mut().for_each(|(index, way)| exchange(schedule, *index, way));
            Self::new(schedule)
        };
        // Placing buffers can leave gaps, which the demand does not show.
        let roomier = exchange_all(schedule);
        if roomier.arena_bytes <= self.arena_bytes { roomier } else { exchange_all(schedule) }
    }
}

fn fastest_within(schedule: &Schedule, index: usize, spare: usize) -> Option<Roomier> {
    let lead = |overlap| if let Overlap::Lead(bytes) = overlap { bytes } else { 0 };
    let call = &schedule.calls[index];
    let room = schedule[call.scratch?].size + lead(call.overlap) + spare;
    call.roomier.iter().find(|way| way.scratch + lead(way.overlap) <= room).cloned()
}

/// Makes a call go this `way`, which becomes the one that it went.
fn exchange(schedule: &mut Schedule, index: usize, way: &mut Roomier) {
    let call = &mut schedule.calls[index];
    swap(&mut call.parameters, &mut way.parameters);
    swap(&mut call.overlap, &mut way.overlap);
    if let Some(scratch) = call.scratch {
        swap(&mut schedule.buffers[scratch.0].size, &mut way.scratch);
    }
}
