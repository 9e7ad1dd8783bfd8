//! The compiler's back end: from a graph to a schedule, its plan and the image's sections.

use std::collections::HashMap;

use tazzina::format::model::MAX_ARENA_BYTES;
use tazzina::image::SectionTag;

use super::fit::{Budget, Fitted, Fitter};
use super::plan::Plan;
use super::schedule::{self, Operand, Schedule, stored};
use super::{chains, pack, passes};
use crate::Result;
use crate::base::image_file::Section;
use crate::ir::{Graph, ValueId};
use crate::target::Tuning;

pub struct Emitted {
    /// Without the weights and constants that `sections` now hold.
    pub schedule: Schedule,
    pub plan: Plan,
    /// Where the graph's inputs and computed values lie.
    pub operands: HashMap<ValueId, Operand>,
    pub sections: Vec<Section>,
}

/// Compiles a channel-last graph node for node. Each form of the weights is freed once the next is
/// made, so that memory holds two at most.
pub fn emit(graph: Graph, tuning: Tuning) -> Result<Emitted> {
    emit_with(graph, tuning, None, &|_| ())
}

/// As [`emit`], and fits the schedule to any budget. `amend` adds to it before it is planned.
pub fn emit_with(
    mut graph: Graph,
    tuning: Tuning,
    budget: Option<&Budget>,
    amend: &dyn Fn(&mut Schedule),
) -> Result<Emitted> {
    passes::legalise(&mut graph)?;
    if budget.is_some_and(Budget::is_given) {
        chains::order_branches(&mut graph);
    }
    let (mut schedule, operands) = schedule::build(&graph, tuning)?;
    if budget.is_some_and(|budget| budget.is_fed) {
        schedule.feed(&graph)?;
    }
    let Fitted { mut schedule, plan, offers } = match budget {
        Some(budget) => Fitter { graph: &graph, tuning, budget, amend }.fit(schedule)?,
        None => {
            amend(&mut schedule);
            Fitted { plan: Plan::new(&mut schedule), schedule, offers: Vec::new() }
        }
    };
    drop(graph);
    let plan = plan.spend_spare(&mut schedule);
    plan.expect_within(&schedule, MAX_ARENA_BYTES, "an arena can have")?;
    let mut sections = vec![
        (SectionTag::MODEL, pack::model_section(&schedule, &plan)?),
        (SectionTag::LAYER_NOTES, stored::notes_section(&schedule, &plan.ram)?),
    ];
    if !offers.is_empty() {
        sections.push((SectionTag::OFFERS, postcard::to_stdvec(&offers)?));
    }
    schedule.drop_data();
    Ok(Emitted { schedule, plan, operands, sections })
}
