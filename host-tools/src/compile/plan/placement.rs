//! Packing blocks with lifetimes into the smallest arena that a short search finds.
//!
//! Blocks are placed in some order, each as low as it can go. Some order gives the best packing,
//! so the search is over orders. It is seeded, and the same problem always gives the same answer.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use rand_mt::Mt;
use tazzina::image::ALIGNMENT;

/// Memory that is in use from one time to another, both included.
#[derive(Clone, Copy)]
pub struct Block {
    pub size: usize,
    pub first: usize,
    pub last: usize,
    /// Roughly the bytes that are read from it and written to it.
    pub traffic: u64,
}

/// How an output may overlap the input that it replaces.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// By starting at the same byte.
    InPlace,
    /// By starting any multiple of this many bytes apart.
    Steps(usize),
    /// By starting at least this many bytes earlier.
    Lead(usize),
}

#[derive(Default)]
pub struct Problem {
    pub blocks: Vec<Block>,
    /// By output block and input block.
    pub sharing: HashMap<(usize, usize), Sharing>,
    /// The end of each RAM region, fastest first, if there are several. No block crosses one.
    pub region_ends: Vec<usize>,
}

pub struct Solution {
    pub offsets: Vec<usize>,
    pub size: usize,
    /// For each time from 1 on, a lower bound on the size.
    pub demand: Vec<usize>,
}

/// A block that is in use at the same time as the one being placed.
struct Neighbour {
    block: usize,
    /// The least distance between the two starts, if the neighbour is above, and if it is below.
    above: usize,
    below: usize,
    /// The two may overlap if they start a multiple of this apart.
    step: Option<usize>,
}

/// How many placements of a block the search may try in all, and how many orders at most.
const BUDGET: usize = 300_000;
const MAX_ORDERS: usize = 5_000;

/// With more pairs of blocks in use together than this, even one order would take long.
const MAX_PAIRS: usize = 200_000;

impl Problem {
    pub fn solve(&self) -> Solution {
        let demand = self.demand();
        let offsets = match self.neighbours() {
            Some(neighbours) => self.search(&neighbours, demand.iter().copied().max().unwrap_or(0)),
            None => self.sweep(),
        };
        Solution {
            size: self.size(&offsets),
            offsets,
            demand: demand.into_iter().skip(1).collect(),
        }
    }

    /// The best offsets that turn up, or the first that need no more than `bound`.
    fn search(&self, neighbours: &[Vec<Neighbour>], bound: usize) -> Vec<usize> {
        let attempt = |order: Vec<usize>| {
            let offsets = self.place(&order, neighbours);
            (self.cost(&offsets), order, offsets)
        };

        let forwards: Vec<_> = (0..self.blocks.len()).collect();
        let backwards: Vec<_> = forwards.iter().copied().rev().collect();
        let mut largest_first = backwards.clone();
        largest_first.sort_by_key(|&block| Reverse(self.blocks[block].size));
        let mut busiest_first = largest_first.clone();
        busiest_first.sort_by_key(|&it| {
            Reverse(self.blocks[it].traffic / self.blocks[it].size.max(1) as u64)
        });
        let starts = [largest_first, backwards, forwards, busiest_first].map(attempt);
        let mut best = starts.into_iter().min_by_key(|(cost, ..)| *cost).expect("there are four");

        let mut random = Mt::new(1);
        let mut below = |limit: usize| random.next_u32() as usize % limit;
        let cost = self.blocks.len() + neighbours.iter().map(Vec::len).sum::<usize>() / 4;
        for _ in 0..(BUDGET / cost.max(1)).min(MAX_ORDERS) {
            if best.0 <= (bound, 0) && self.region_ends.is_empty() {
                break;
            }
            // Taking equal results too lets the search cross the plateaus between improvements.
            let mut order = best.1.clone();
            let block = order.remove(below(order.len()));
            order.insert(below(order.len() + 1), block);
            let next = attempt(order);
            if next.0 <= best.0 {
                best = next;
            }
        }
        best.2
    }

    /// Gives each block the smallest place that another has left, or else a new one at the top.
    fn sweep(&self) -> Vec<usize> {
        let (mut taken, mut free, mut top) = (BTreeSet::new(), BTreeSet::new(), 0);
        let offset_of = |block: &Block| {
            let ended = taken.extract_if(..(block.first, (0, 0)), |_| true);
            free.extend(ended.map(|(_, place)| place));
            let size = padded(block.size);
            let fresh = self.crossing(size).fold(top, past);
            let place = free.extract_if((size, 0).., |_| true).next().unwrap_or((size, fresh));
            top = top.max(place.1 + size);
            taken.insert((block.last, place));
            place.1
        };
        self.blocks.iter().map(offset_of).collect()
    }

    /// The size, or in regions the bytes beyond the last and the traffic outside the first.
    fn cost(&self, offsets: &[usize]) -> (usize, u64) {
        let Some(&end) = self.region_ends.last() else { return (self.size(offsets), 0) };
        let region =
            |&offset: &usize| self.region_ends.partition_point(|&end| end <= offset) as u64;
        let traffic =
            offsets.iter().zip(&self.blocks).map(|(offset, block)| region(offset) * block.traffic);
        (self.size(offsets).saturating_sub(end), traffic.sum())
    }

    /// The offsets at which a block of this size would lie in two regions.
    fn crossing(&self, size: usize) -> impl Iterator<Item = (usize, usize)> {
        let inner = self.region_ends.iter().rev().skip(1).rev();
        inner.map(move |&end| ((end + ALIGNMENT).saturating_sub(padded(size)), end))
    }

    fn size(&self, offsets: &[usize]) -> usize {
        offsets
            .iter()
            .zip(&self.blocks)
            .map(|(offset, block)| offset + padded(block.size))
            .max()
            .unwrap_or(0)
    }

    /// How far above the start of `lower` the block `upper` must start.
    fn clearance(&self, lower: usize, upper: usize) -> usize {
        let size = self.blocks[lower].size;
        padded(match self.sharing.get(&(lower, upper)) {
            Some(&Sharing::Lead(lead)) => lead.min(size),
            _ => size,
        })
    }

    /// The neighbours of each block, unless there are too many.
    fn neighbours(&self) -> Option<Vec<Vec<Neighbour>>> {
        let neighbour = |of, block| Neighbour {
            block,
            above: self.clearance(of, block),
            below: self.clearance(block, of),
            step: [(of, block), (block, of)].iter().find_map(|pair| {
                match self.sharing.get(pair)? {
                    Sharing::InPlace | Sharing::Lead(0) => Some(usize::MAX),
                    Sharing::Steps(bytes) => Some(*bytes),
                    Sharing::Lead(_) => None,
                }
            }),
        };
        let mut neighbours: Vec<Vec<_>> = self.blocks.iter().map(|_| Vec::new()).collect();
        let (mut live, mut pairs_left) = (Vec::<usize>::new(), MAX_PAIRS);
        // Blocks are added in the order of their first use.
        for (index, block) in self.blocks.iter().enumerate() {
            live.retain(|&other| self.blocks[other].last >= block.first);
            pairs_left = pairs_left.checked_sub(live.len())?;
            for &other in &live {
                neighbours[index].push(neighbour(index, other));
                neighbours[other].push(neighbour(other, index));
            }
            live.push(index);
        }
        Some(neighbours)
    }

    /// For each time, the bytes in use, less the most that overlapping can save.
    pub fn demand(&self) -> Vec<usize> {
        let end = self.blocks.iter().map(|block| block.last + 1).max().unwrap_or(0);
        let (mut demand, mut saved) = (vec![0; end], vec![[0; 2]; end]);
        let (mut ending, mut in_use) = (vec![0; end], 0);
        for block in &self.blocks {
            demand[block.first] += padded(block.size);
            ending[block.last] += padded(block.size);
        }
        for (bytes, ending) in demand.iter_mut().zip(ending) {
            *bytes += in_use;
            in_use = *bytes - ending;
        }
        for (&(output, input), sharing) in &self.sharing {
            let lead =
                if matches!(sharing, Sharing::Lead(_)) { self.clearance(output, input) } else { 0 };
            let (output, input) = (self.blocks[output], self.blocks[input]);
            let bytes = (padded(output.size) - lead).min(padded(input.size));
            // A loop's overlap lasts throughout it, and adds to those of its calls.
            let kind = usize::from(output.first < input.last);
            saved[output.first..=input.last]
                .iter_mut()
                .for_each(|it| it[kind] = it[kind].max(bytes));
        }
        demand.iter().zip(saved).map(|(bytes, [call, chain])| bytes - call - chain).collect()
    }

    /// Puts each block in turn at the lowest offset that its placed neighbours allow.
    fn place(&self, order: &[usize], neighbours: &[Vec<Neighbour>]) -> Vec<usize> {
        let mut offsets: Vec<Option<usize>> = vec![None; order.len()];
        let mut forbidden = Vec::new();
        for &block in order {
            forbidden.clear();
            forbidden.extend(self.crossing(self.blocks[block].size).map(|range| (range, None)));
            for &Neighbour { block, above, below, step } in &neighbours[block] {
                let Some(start) = offsets[block] else { continue };
                let range = ((start + ALIGNMENT).saturating_sub(above), start + below);
                forbidden.push((range, step.map(|step| (start, step))));
            }
            forbidden.sort_unstable();
            offsets[block] = Some(lowest(&forbidden));
        }
        offsets.into_iter().flatten().collect()
    }
}

fn padded(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

/// Some offsets, but perhaps for those that are a multiple of a step from an origin.
type Forbidden = ((usize, usize), Option<(usize, usize)>);

/// The lowest aligned offset that is not forbidden.
fn lowest(forbidden: &[Forbidden]) -> usize {
    let skip = |offset: usize, &(range, exception): &Forbidden| {
        let end = past(offset, range);
        let Some((origin, step)) = exception else { return end };
        let step =
            (1..=ALIGNMENT).map(|times| step.saturating_mul(times)).find(|it| it % ALIGNMENT == 0);
        let step = step.unwrap_or(usize::MAX);
        end.min(match offset.checked_sub(origin) {
            Some(above) => origin.saturating_add(above.div_ceil(step).saturating_mul(step)),
            None => offset + (origin - offset) % step,
        })
    };
    let mut offset = 0;
    loop {
        match forbidden.iter().fold(offset, skip) {
            next if next == offset => return offset,
            next => offset = next,
        }
    }
}

/// `offset`, or the end of a range that it may not lie in.
fn past(offset: usize, (from, to): (usize, usize)) -> usize {
    if from <= offset { offset.max(to) } else { offset }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compile::testing::seeded;

    fn chain(sizes: &[usize], sharing: Sharing) -> Problem {
        let mut problem = Problem::default();
        for (time, &size) in sizes.iter().enumerate() {
            problem.blocks.push(Block { size, first: time, last: time + 1, traffic: 0 });
        }
        problem.sharing.extend((1..sizes.len()).map(|output| ((output, output - 1), sharing)));
        problem
    }

    #[test]
    fn leads_add_up_along_a_chain() {
        assert_eq!(chain(&[8000; 5], Sharing::Lead(400)).solve().size, 8000 + 4 * 400);
        assert_eq!(chain(&[8000; 5], Sharing::InPlace).solve().size, 8000);
    }

    proptest! {
        #![proptest_config(seeded(64))]
        #[test]
        fn blocks_overlap_only_as_allowed(shapes in prop::collection::vec((1..500usize, 1..4usize, 0..300usize), 1..12), is_swept: bool) {
            let mut problem = Problem::default();
            for (time, &(size, life, lead)) in shapes.iter().enumerate() {
                let block = problem.blocks.len();
                problem.blocks.push(Block { size, first: time, last: time + life, traffic: 0 });
                if block > 0 && problem.blocks[block - 1].last == time {
                    problem.sharing.insert((block, block - 1), [Sharing::InPlace, Sharing::Steps(lead / 8 + 1), Sharing::Lead(lead), Sharing::Lead(lead)][lead % 4]);
                }
            }
            let Solution { offsets, demand, .. } = problem.solve();
            let offsets = if is_swept { problem.sweep() } else { offsets };
            let size = problem.size(&offsets);
            prop_assert!(demand.iter().all(|&bytes| bytes <= size));
            for (later, block) in problem.blocks.iter().enumerate() {
                prop_assert!(offsets[later] + block.size <= size);
                for (earlier, other) in problem.blocks[..later].iter().enumerate() {
                    let (ours, theirs) = (offsets[later], offsets[earlier]);
                    let apart = other.last < block.first || ours + block.size <= theirs || theirs + other.size <= ours;
                    prop_assert!(apart || match problem.sharing.get(&(later, earlier)) {
                        Some(Sharing::InPlace) => ours == theirs,
                        Some(Sharing::Lead(lead)) => ours + lead <= theirs,
                        Some(Sharing::Steps(step)) => ours.abs_diff(theirs) % step == 0,
                        None => false,
                    }, "blocks {earlier} and {later}");
                }
            }
        }
    }
}
