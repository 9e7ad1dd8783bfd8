//! Fits a schedule to a RAM budget, by running chains of its layers row by row.

use std::ops::Range;
use std::str::FromStr;

use tazzina::op::Op;

use super::chains::{self, Choice, Layers, Search};
use super::plan::Plan;
use super::schedule::Schedule;
use super::schedule::stored::Offer;
use crate::base::size::parse_bytes;
use crate::ir::Graph;
use crate::target::Tuning;
use crate::{Error, Result};

/// With no budget, so few bytes are not worth any time, and nor is gathering fewer pixels at once.
const SLACK_BYTES: usize = 384;
const LEAST_PIXELS: usize = 8;

/// How many of the smallest choices are planned for the least RAM, since their sizes are estimates.
const SMALLEST: usize = 6;

/// How many choices are planned for a budget, before the smallest is taken.
const ATTEMPTS: usize = 16;

/// Beyond so many layers or bytes of weights, only a build with a budget looks for one.
const QUICK_LAYERS: usize = 128;
const QUICK_BYTES: usize = 1 << 20;

/// The most offers that an image keeps for its report.
const MOST_OFFERS: usize = 8;

/// The RAM that a model may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ram {
    /// The fastest schedule within so many bytes.
    Bytes(usize),
    /// The smallest schedule.
    Min,
}

impl FromStr for Ram {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "min" { Ok(Self::Min) } else { parse_bytes(text).map(Self::Bytes) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub ram: Option<Ram>,
    /// The bytes of a board's RAM regions, fastest first.
    pub regions: Vec<usize>,
    /// Whether the first input's rows come from outside while the model runs.
    pub is_fed: bool,
}

impl Budget {
    pub fn is_given(&self) -> bool {
        self.ram.is_some() || !self.regions.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let asked = match self.ram {
            Some(Ram::Bytes(bytes)) => bytes,
            Some(Ram::Min) => 0,
            None => usize::MAX,
        };
        if self.regions.is_empty() { asked } else { asked.min(self.regions.iter().sum()) }
    }
}

pub struct Fitted {
    pub schedule: Schedule,
    pub plan: Plan,
    /// What other budgets would give.
    pub offers: Vec<Offer>,
}

pub struct Fitter<'f> {
    pub graph: &'f Graph,
    pub tuning: Tuning,
    pub budget: &'f Budget,
    /// Adds to each schedule before it is planned.
    pub amend: &'f dyn Fn(&mut Schedule),
}

impl Fitter<'_> {
    /// The fastest schedule within the budget, or else the smallest.
    pub fn fit(&self, whole: Schedule) -> Result<Fitted> {
        let (layers, limit) = (Layers::of(self.graph, &whole, self.tuning), self.budget.bytes());
        let weights: usize = whole.calls.iter().map(|call| call.data.len()).sum();
        let is_quick = whole.calls.len() <= QUICK_LAYERS && weights <= QUICK_BYTES;
        let search = |whole: &Schedule| Search::new(whole, &layers, 0, |_| true).offers();
        let mut choices =
            if is_quick || self.budget.ram.is_some() { search(&whole) } else { Vec::new() };

        if self.budget.ram.is_none() {
            let pooled = Search::new(&whole, &layers, LEAST_PIXELS, |it| is_pooled(&layers, it))
                .nearly_smallest(SLACK_BYTES);
            if !self.budget.is_given() || pooled.ram <= limit / 2 {
                return self.realise(whole, &layers, &pooled, &choices);
            }
            let fitted = self.realise(whole.clone(), &layers, &pooled, &choices)?;
            if fitted.plan.arena_bytes <= limit {
                return Ok(fitted);
            }
            if !is_quick {
                choices = search(&whole);
            }
        }

        // An estimate is seldom more than a tenth too high. What is too low is skipped by as much.
        let (mut estimate, mut attempts) = (limit.saturating_add(limit / 10), 0);
        for choice in &choices {
            if choice.ram <= estimate && attempts < ATTEMPTS {
                let fitted = self.realise(whole.clone(), &layers, choice, &choices)?;
                let Some(excess @ 1..) = fitted.plan.arena_bytes.checked_sub(limit) else {
                    return self.unchain(&whole, &layers, choice, &choices, fitted);
                };
                (estimate, attempts) = (choice.ram.saturating_sub(excess / 2), attempts + 1);
            }
        }
        let mut smallest: Option<Fitted> = None;
        for choice in &choices[choices.len().saturating_sub(SMALLEST)..] {
            let fitted = self.realise(whole.clone(), &layers, choice, &choices)?;
            if smallest.as_ref().is_none_or(|it| {
                limit < it.plan.arena_bytes && fitted.plan.arena_bytes < it.plan.arena_bytes
            }) {
                smallest = Some(fitted);
            }
        }
        Ok(smallest.expect("running every layer whole is always a choice"))
    }

    /// Drops the chains of a choice that the budget does not need. It may have some, since aiming
    /// lower for one layer's sake chains others too.
    fn unchain(
        &self,
        whole: &Schedule,
        layers: &Layers<'_>,
        choice: &Choice,
        all: &[Choice],
        mut fitted: Fitted,
    ) -> Result<Fitted> {
        let (mut choice, limit) = (choice.clone(), self.budget.bytes());
        for index in (0..choice.chains.len()).rev() {
            let mut fewer = choice.clone();
            if layers.usage.demand[fewer.chains.remove(index).layers].iter().all(|&it| it <= limit)
            {
                let tried = self.realise(whole.clone(), layers, &fewer, all)?;
                if tried.plan.arena_bytes <= limit {
                    (choice, fitted) = (fewer, tried);
                }
            }
        }
        Ok(fitted)
    }

    fn realise(
        &self,
        mut schedule: Schedule,
        layers: &Layers<'_>,
        choice: &Choice,
        all: &[Choice],
    ) -> Result<Fitted> {
        chains::apply(&mut schedule, self.graph, layers, &choice.chains)?;
        (self.amend)(&mut schedule);
        let plan = Plan::in_regions(&mut schedule, &self.budget.regions);
        Ok(Fitted { schedule, plan, offers: offers(all) })
    }
}

/// Whether these calls are a convolution and the pooling of its rows. That costs next to no time, so
/// it is done unasked wherever it lowers the peak.
fn is_pooled(layers: &Layers<'_>, calls: &Range<usize>) -> bool {
    let op = |index| layers.at(index).stage.node.op;
    calls.len() == 2
        && matches!((op(calls.start), op(calls.start + 1)), (Op::Convolution(it), Op::Pooling(_)) if it.groups == 1)
        && layers.at(calls.start + 1).stage.accumulation().is_none()
}

/// The first and last choices and a few evenly between, if there is more than one.
fn offers(choices: &[Choice]) -> Vec<Offer> {
    let [fastest, .., smallest] = choices else { return Vec::new() };
    let limit = |step| fastest.ram - (fastest.ram - smallest.ram) * step / (MOST_OFFERS - 1);
    let found = (0..MOST_OFFERS).filter_map(|step| choices.iter().find(|it| it.ram <= limit(step)));
    let offer = |it: &Choice| Offer {
        ram: it.ram,
        percent_of_time: (100 * it.cycles).div_ceil(fastest.cycles),
    };
    let mut offers: Vec<_> = found.map(offer).collect();
    offers.dedup();
    offers
}
