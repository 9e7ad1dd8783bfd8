//! The compiler's back end: from a graph to a schedule, its plan and the image's sections.

use std::collections::HashMap;

use tazzina::image::SectionTag;

use super::plan::Plan;
use super::schedule::{self, Operand, Schedule, stored};
use super::{pack, passes};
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
    emit_with(graph, tuning, &|_| ())
}

/// As [`emit`], and lets `amend` add to the schedule before it is planned.
pub fn emit_with(
    mut graph: Graph,
    tuning: Tuning,
    amend: &dyn Fn(&mut Schedule),
) -> Result<Emitted> {
    passes::legalise(&mut graph)?;
    let (mut schedule, operands) = schedule::build(&graph, tuning)?;
    drop(graph);
    amend(&mut schedule);
    let plan = Plan::new(&mut schedule)?;
    let sections = vec![
        (SectionTag::MODEL, pack::model_section(&schedule, &plan)?),
        (SectionTag::LAYER_NOTES, stored::notes_section(&schedule, &plan.ram)?),
    ];
    schedule.drop_data();
    Ok(Emitted { schedule, plan, operands, sections })
}
