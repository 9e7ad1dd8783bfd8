//! Loops and branches, whatever the format.
//!
//! A format says only how to read a [`Body`]. It is read once on trial, to count its turns, and once
//! more into the graph.

mod branch;
mod cells;
mod counters;
mod edges;
mod lists;
mod rolled;

pub use branch::branch;

use std::ops::DerefMut;

use super::Builder;
use crate::Result;
use crate::ir::ValueId;

/// The most turns that are unrolled, where a loop cannot stay one.
const MOST_UNROLLED: usize = 256;

/// A loop in its own format. Both functions take its variables at the start of a turn.
pub trait Body: DerefMut<Target = Builder> {
    /// Whether the turn runs.
    fn condition(&mut self, variables: &[ValueId]) -> Result<ValueId>;

    /// Some of the turn's results. The first ones are the variables' next values.
    fn results(&mut self, variables: &[ValueId], wanted: &[usize]) -> Result<Vec<ValueId>>;
}

/// What one turn hands to the next.
#[derive(Clone, Copy)]
pub struct Variable {
    pub initial: ValueId,
    /// Whether the body hands it on as it is, as exporters do with weights and sequences.
    pub is_invariant: bool,
}

/// Reads a loop. It gives the variables' last values, and then each of the results `stacked` from
/// all turns, along a new first axis.
pub fn repeat(
    body: &mut impl Body,
    variables: &[Variable],
    stacked: &[usize],
) -> Result<Vec<ValueId>> {
    let (mark, depth, layer) = (body.graph.mark(), body.loops.open.len(), body.layer.clone());
    let course = counters::foresee(body, variables);
    let bound = course.as_ref().ok().map(|course| course.turns);
    let obstacle = match course {
        Ok(course) if course.turns < 2 && !course.is_guarded => None,
        course => match course.and_then(|course| rolled::read(body, variables, stacked, &course)) {
            Ok(results) => return Ok(results),
            Err(error) => Some(error),
        },
    };
    body.loops.open.truncate(depth);
    body.graph.rewind(mark);
    body.layer.clone_from(&layer);
    match (unroll(body, variables, stacked, bound), obstacle) {
        (Ok(results), Some(obstacle)) => {
            let obstacle = obstacle.to_string();
            let reason = obstacle.lines().next().unwrap_or_default();
            log::warn!("the loop {layer:?} is unrolled, which takes more flash: {reason}");
            Ok(results)
        }
        (Err(_), Some(obstacle)) => Err(obstacle),
        (results, None) => results,
    }
}

/// Reads the body once for each turn, so that shapes may differ between them. `bound` is the most
/// turns that there are if no shape does.
fn unroll(
    body: &mut impl Body,
    variables: &[Variable],
    stacked: &[usize],
    mut bound: Option<usize>,
) -> Result<Vec<ValueId>> {
    let mut values: Vec<_> = variables.iter().map(|variable| variable.initial).collect();
    let wanted: Vec<_> = (0..values.len()).chain(stacked.iter().copied()).collect();
    let (mut stacks, layer) = (vec![Vec::new(); stacked.len()], body.layer.clone());
    for turn in 0.. {
        let condition = body.condition(&values)?;
        body.layer.clone_from(&layer);
        if bound == Some(turn) || body.number(condition).is_ok_and(|flag| flag == 0.0) {
            break;
        }
        let may_end = !body.is_constant(condition);
        if turn == MOST_UNROLLED || (may_end && (bound.is_none() || !stacked.is_empty())) {
            refuse!("its turns cannot be counted"; "{}", counters::GIVE_A_BOUND);
        }
        let mut results = branch(body, condition, |body, runs| match runs {
            true => body.results(&values, &wanted),
            false => Ok(values.clone()),
        })?;
        stacks.iter_mut().zip(results.drain(values.len()..)).for_each(|(all, one)| all.push(one));
        bound.take_if(|_| {
            values.iter().zip(&results).any(|(&a, &b)| body[a].shape != body[b].shape)
        });
        values = results;
    }
    for items in stacks {
        if items.is_empty() {
            refuse!("it has no turns, so what it collects is empty"; "leave the loop out");
        }
        values.push(body.stack(&items, 0)?);
    }
    Ok(values)
}
