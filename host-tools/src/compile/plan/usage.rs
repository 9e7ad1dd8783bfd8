//! What a schedule needs of the arena at each call, before any buffer is placed.

use std::collections::HashMap;

use super::liveness::Liveness;
use super::placement::Block;
use crate::compile::schedule::{BufferId, Lifetime, Region, Schedule};

pub struct Usage {
    /// When each buffer is in use, unless it is kept. Call `i` is at time `i + 1`.
    pub blocks: HashMap<BufferId, Block>,
    /// For each call, the least arena that it could run in.
    pub demand: Vec<usize>,
    /// For each call, the bytes that earlier ones have left for it and later ones.
    pub entering: Vec<usize>,
}

impl Usage {
    pub fn of(schedule: &Schedule) -> Self {
        let Liveness { problem, buffers } = Liveness::of(schedule);
        let state = schedule
            .buffers
            .iter()
            .filter(|it| (it.region, it.lifetime) == (Region::Arena, Lifetime::Kept));
        let (state, calls) = (state.map(|it| it.size).sum::<usize>(), schedule.calls.len());
        let mut changes = vec![0; calls + 2];
        for block in &problem.blocks {
            changes[block.first] += block.size as isize;
            changes[block.last] -= block.size as isize;
        }
        let entering = changes.into_iter().scan(state, |bytes, change| {
            *bytes = bytes.wrapping_add_signed(change);
            Some(*bytes)
        });
        let demand = problem.demand().into_iter().skip(1).chain(std::iter::repeat(0));
        Self {
            entering: entering.collect(),
            demand: demand.take(calls).map(|bytes| bytes + state).collect(),
            blocks: buffers.into_iter().zip(problem.blocks).collect(),
        }
    }
}
