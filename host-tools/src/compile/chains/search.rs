//! Chooses where chains begin and end, and how many rows go at a time.

use std::ops::Range;

use super::cost::{self, Estimator};
use super::layers::Layers;
use super::pace::Chain;
use crate::compile::lower::SCRATCH_BYTES;
use crate::compile::schedule::Schedule;

/// The multiples of a chain's least rate that are tried.
const RATES: [usize; 15] = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 32, 64, 128, 256, 1024];

/// How many pixels at once a chain's convolutions are tried with, besides their usual number.
const BATCHES: [usize; 3] = [32, 8, 4];

/// Chains for a whole schedule, with estimates of what they give.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub chains: Vec<Chain>,
    pub ram: usize,
    pub cycles: u64,
}

/// A way to run some neighbouring calls: one alone, or a chain.
struct Way {
    calls: Range<usize>,
    chain: Option<Chain>,
    ram: usize,
    extra_cycles: u64,
}

pub struct Search {
    /// In the order of their ends.
    ways: Vec<Way>,
    calls: usize,
    base_cycles: u64,
}

impl Search {
    /// Looks at every chain that `is_wanted` and could lower the peak. Less scratch memory is tried as
    /// long as convolutions still gather `least_pixels` at once.
    pub fn new(
        schedule: &Schedule,
        layers: &Layers<'_>,
        least_pixels: usize,
        is_wanted: impl Fn(&Range<usize>) -> bool,
    ) -> Self {
        let (mut ways, mut estimator) = (Vec::new(), Estimator::new(layers));
        let whole = &layers.usage.demand;
        let unchained = (0..whole.len()).filter(|&index| layers.all[index].is_none());
        let floor =
            unchained.map(|index| whole[index]).max().unwrap_or(0).max(layers.usage.entering[0]);
        for last in 0..whole.len() {
            ways.push(Way {
                calls: last..last + 1,
                chain: None,
                ram: whole[last],
                extra_cycles: 0,
            });
            let (mut earliest, mut peak) = (0, 0);
            for first in (0..=last).rev() {
                let Some(layer) = &layers.all[first] else { break };
                (earliest, peak) = (earliest.max(layer.earliest), peak.max(whole[first]));
                if first < earliest {
                    break;
                }
                let calls = first..last + 1;
                if peak > floor && is_wanted(&calls) {
                    let Some(least) = Chain::least_rate(layers, &calls) else { break };
                    let found = RATES.iter().flat_map(|rate| {
                        chains(layers, &mut estimator, &calls, rate * least, least_pixels)
                    });
                    ways.extend(found.filter(|way| way.ram < peak));
                }
            }
        }
        Self {
            ways,
            calls: whole.len(),
            base_cycles: schedule.calls.iter().map(cost::cycles).sum(),
        }
    }

    /// The fastest choices for ever less RAM, from none to the smallest.
    pub fn offers(&self) -> Vec<Choice> {
        let least = self.least_ram();
        let next = |last: &Choice| {
            let limit = least.max(last.ram.saturating_sub(1 + last.ram / 200));
            self.fastest_within(limit).filter(|_| last.ram > least)
        };
        std::iter::successors(self.fastest_within(usize::MAX), next).collect()
    }

    /// The fastest choice that takes at most `slack` bytes more than the smallest.
    pub fn nearly_smallest(&self, slack: usize) -> Choice {
        self.fastest_within(self.least_ram() + slack).unwrap_or_default()
    }

    fn least_ram(&self) -> usize {
        let mut least = vec![usize::MAX; self.calls + 1];
        least[0] = 0;
        for Way { calls, ram, .. } in &self.ways {
            least[calls.end] = least[calls.end].min(least[calls.start].max(*ram));
        }
        least[self.calls]
    }

    fn fastest_within(&self, limit: usize) -> Option<Choice> {
        // For the calls before each position: the least extra cycles, and the last way taken.
        let mut best: Vec<Option<(u64, Option<&Way>)>> = vec![None; self.calls + 1];
        best[0] = Some((0, None));
        for way in self.ways.iter().filter(|way| way.ram <= limit) {
            if let Some(cycles) = best[way.calls.start].map(|(before, _)| before + way.extra_cycles)
                && best[way.calls.end].is_none_or(|(least, _)| cycles < least)
            {
                best[way.calls.end] = Some((cycles, Some(way)));
            }
        }
        let (extra_cycles, last) = best[self.calls]?;
        let mut ways: Vec<_> =
            std::iter::successors(last, |way| best[way.calls.start]?.1).collect();
        ways.reverse();
        Some(Choice {
            chains: ways.iter().filter_map(|way| way.chain.clone()).collect(),
            ram: ways.iter().map(|way| way.ram).max().unwrap_or(0),
            cycles: self.base_cycles + extra_cycles,
        })
    }
}

/// The chains of these calls at this rate, from the fastest to the smallest.
fn chains(
    layers: &Layers<'_>,
    estimator: &mut Estimator<'_, '_>,
    calls: &Range<usize>,
    rate: usize,
    least_pixels: usize,
) -> Vec<Way> {
    let mut ways = Vec::<Way>::new();
    if rate >= layers.at(calls.end - 1).stage.rows.count {
        return ways;
    }
    let firsts = [rate, rate.div_ceil(2), 1].into_iter();
    let chains = firsts.filter_map(|first| Chain::new(layers, calls.clone(), rate, first));
    let Some(chain) = chains.min_by_key(|chain| estimator.extra_cycles(chain)) else { return ways };
    let patches = calls.clone().filter_map(|index| cost::patch_bytes(layers.at(index)));
    // Half a patch more leaves room for the row of padding.
    let half_patch = patches.max().unwrap_or(SCRATCH_BYTES) / 2;
    let batches = BATCHES.into_iter().filter(|&pixels| pixels >= least_pixels);
    let less = batches.map(|pixels| (2 * pixels + 1) * half_patch).filter(|&it| it < SCRATCH_BYTES);
    let least = (least_pixels == 0).then_some(0);
    for scratch_bytes in [SCRATCH_BYTES].into_iter().chain(less).chain(least) {
        let way = |always_slides| {
            let chain = Chain { always_slides, scratch_bytes, ..chain.clone() };
            let (ram, extra_cycles) = (estimator.ram(&chain)?, estimator.extra_cycles(&chain));
            Some(Way { calls: calls.clone(), chain: Some(chain), ram, extra_cycles })
        };
        let smaller = [true, false].into_iter().filter_map(way).min_by_key(|way| way.ram);
        ways.extend(smaller.filter(|way| ways.last().is_none_or(|last| way.ram < last.ram)));
    }
    ways
}
