//! Spreads an arena over several RAM regions.

use tazzina::format::control::MAX_REGIONS;
use tazzina::image::ALIGNMENT;

use super::placement::{Problem, Solution};

/// Solves the problem again, with the busiest blocks in the first regions and room for the state at
/// the end. Gives where each further region starts.
pub fn spread(
    problem: &mut Problem,
    solution: &mut Solution,
    regions: &[usize],
    state_bytes: usize,
) -> [usize; MAX_REGIONS - 1] {
    let ends = regions.iter().scan(0, |end, size| {
        *end += size / ALIGNMENT * ALIGNMENT;
        Some(*end)
    });
    let ends: Vec<_> = ends.collect();
    let (last, mut boundaries) = (ends.len() - 1, [0; MAX_REGIONS - 1]);
    problem.region_ends = ends.clone();
    problem.region_ends[last] = ends[last].saturating_sub(state_bytes).max(ends[last - 1]);
    *solution = problem.solve();
    if state_bytes > 0
        && solution.size + state_bytes
            > ends[ends.partition_point(|&end| end < solution.size).min(last)]
    {
        solution.size = solution.size.max(ends[last - 1]);
    }
    if solution.size + state_bytes > ends[last] {
        return boundaries;
    }

    // Each region is cut to the bytes that it needs, so later ones move down.
    let (placed, size, mut unused) = (solution.offsets.clone(), solution.size + state_bytes, 0);
    for (region, &end) in ends.iter().enumerate().take_while(|&(_, &end)| end < size) {
        let start = region.checked_sub(1).map_or(0, |before| ends[before]);
        let within =
            placed.iter().zip(&problem.blocks).filter(|(offset, _)| (start..end).contains(offset));
        let top = within.map(|(offset, block)| offset + block.size).max().unwrap_or(start + 1);
        let gap = end - top.next_multiple_of(ALIGNMENT);
        let later = solution.offsets.iter_mut().zip(&placed).filter(|(_, offset)| **offset >= end);
        later.for_each(|(offset, _)| *offset -= gap);
        unused += gap;
        boundaries[region] = end - unused;
    }
    solution.size -= unused;
    boundaries
}
