//! Gives each buffer of a schedule its offset. Those in the arena share bytes where their lifetimes allow.

mod liveness;
mod placement;
mod regions;
mod spare;
mod usage;

use std::cmp::Reverse;

use tazzina::format::control::{COUNTER_BYTES, Partition};
use tazzina::image::ALIGNMENT;
use tazzina::tensor::DType;

use super::schedule::{BufferId, Lifetime, Region, Schedule};
use crate::Result;
use crate::base::progress::count;
use liveness::Liveness;
pub use placement::Block;
pub use usage::Usage;

/// What a schedule needs of the arena.
pub struct Plan {
    pub arena_bytes: usize,
    pub partition: Partition,
    /// For each layer, the least arena in which it, and all that must outlive it, could lie.
    pub ram: Vec<usize>,
}

impl Plan {
    pub fn new(schedule: &mut Schedule) -> Self {
        Self::in_regions(schedule, &[])
    }

    /// Spreads the arena over RAM regions of these sizes, unless the first holds it all. If they
    /// cannot hold it, its size is more than theirs.
    pub fn in_regions(schedule: &mut Schedule, regions: &[usize]) -> Self {
        place_kept(schedule, Region::Constants, 0);
        let kept = place_kept(schedule, Region::Arena, 0);
        let state_bytes = if kept > 0 { kept + COUNTER_BYTES } else { 0 };
        let Liveness { mut problem, buffers } = Liveness::of(schedule);
        let mut solution = problem.solve();
        let mut partition = Partition { state_bytes, ..Partition::default() };
        if regions.len() > 1 && solution.size + state_bytes > regions[0] {
            partition.boundaries =
                regions::spread(&mut problem, &mut solution, regions, state_bytes);
        }
        for (BufferId(buffer), offset) in buffers.into_iter().zip(solution.offsets) {
            schedule.buffers[buffer].offset = offset;
        }
        place_kept(schedule, Region::Arena, solution.size);
        let mut demand = solution.demand.into_iter();
        let ram = schedule.layers().map(|calls| demand.by_ref().take(calls.len()).max());
        Self {
            arena_bytes: solution.size + state_bytes,
            partition,
            ram: ram.map(|bytes| bytes.unwrap_or(0) + state_bytes).collect(),
        }
    }

    /// Fails, naming the layer where RAM peaks, if the arena is larger than `limit`.
    pub fn expect_within(&self, schedule: &Schedule, limit: usize, whose: &str) -> Result<()> {
        if self.arena_bytes <= limit {
            return Ok(());
        }
        let calls = schedule.layers().zip(&self.ram);
        let peak = calls.min_by_key(|(_, ram)| Reverse(**ram)).map(|(calls, _)| &calls[0].layer);
        let place =
            peak.map(|layer| format!(", at its peak in layer {:?} ({})", layer.name, layer.op));
        let is_float = peak.is_some_and(|layer| layer.dtype == DType::F32);
        let narrow = if is_float { "make it int8 with --calibrate, or " } else { "" };
        refuse!(
            "the model needs {} bytes of RAM{}, and {whose} {}", count(self.arena_bytes), place.unwrap_or_default(), count(limit);
            "{narrow}give it a smaller input with --input-shape, or choose a larger board"
        )
    }
}

/// Puts a region's kept buffers one after another from `start` on, and gives their bytes.
fn place_kept(schedule: &mut Schedule, region: Region, start: usize) -> usize {
    let mut end = start;
    for buffer in &mut schedule.buffers {
        if (buffer.region, buffer.lifetime) == (region, Lifetime::Kept) {
            buffer.offset = end;
            end += buffer.size.next_multiple_of(ALIGNMENT);
        }
    }
    end - start
}

#[cfg(test)]
mod tests {
    use tazzina::op::{Function, Op};

    use super::*;
    use crate::compile::schedule;
    use crate::compile::testing::shape;
    use crate::ir::{Encoding, Graph};
    use crate::target::Tuning;

    #[test]
    fn a_kept_buffer_shares_no_byte() {
        let mut graph = Graph::new("chain");
        let x = graph.input("x", shape(&[1, 16]), Encoding::FLOAT);
        let y = (0..4).fold(x, |x, _| graph.add("tanh", Op::Unary(Function::Tanh), &[x]).unwrap());
        graph.output("y", y);
        let (mut schedule, _) = schedule::build(&graph, Tuning::Portable).unwrap();
        assert_eq!(Plan::new(&mut schedule).arena_bytes, 64);

        let kept = schedule.calls[1].output.buffer;
        schedule.buffers[kept.0].lifetime = Lifetime::Kept;
        assert_eq!(Plan::new(&mut schedule).arena_bytes, 128 + COUNTER_BYTES);
        let sharing = schedule.buffers.iter().filter(|it| it.offset == schedule[kept].offset);
        assert_eq!(sharing.count(), 1);
    }
}
