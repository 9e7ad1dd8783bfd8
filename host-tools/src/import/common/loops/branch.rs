//! A choice between two subgraphs.

use std::collections::{HashMap, HashSet};
use std::ops::DerefMut;

use tazzina::op::{Edge, Loop, Op};

use crate::Result;
use crate::import::common::{Builder, Formula};
use crate::ir::{Bounds, Encoding, ValueId};

/// The results of `side(true)` if `condition` holds, and else those of `side(false)`.
///
/// Each side is a guarded loop of one turn, which overwrites the results if it runs.
pub fn branch<Step: DerefMut<Target = Builder>>(
    step: &mut Step,
    condition: ValueId,
    mut side: impl FnMut(&mut Step, bool) -> Result<Vec<ValueId>>,
) -> Result<Vec<ValueId>> {
    let (layer, condition) = (step.layer.clone(), step.reshape(condition, &[])?);
    if step.is_constant(condition) {
        let holds = step.number(condition)? != 0.0;
        return side(step, holds);
    }
    let mut read = |step: &mut Step, holds| {
        let results = side(step, holds);
        step.layer.clone_from(&layer);
        results
    };
    if !step.can_nest() {
        let (then, otherwise) = (read(step, true)?, read(step, false)?);
        step.expect_alike(&then, &otherwise)?;
        return then
            .into_iter()
            .zip(otherwise)
            .map(|(a, b)| step.choose(condition, a, b))
            .collect();
    }

    let mut results: Option<Vec<_>> = None;
    for (holds, flag) in [(true, condition), (false, step.formula(Formula::Not, condition)?)] {
        let own = step.open_loop(1);
        let first_node = step.guard(own, flag).map(|()| step.graph.nodes.len());
        let given = first_node.and_then(|first_node| Ok((first_node, read(step, holds)?)));
        step.loops.open.pop();
        let (first_node, given) = given?;
        step.confine(own, first_node)?;
        let before = match results {
            Some(before) => before,
            None => given.iter().map(|&value| step.zeros_like(value)).collect::<Result<_>>()?,
        };
        step.expect_alike(&before, &given)?;
        let overwrite = |(before, value): (ValueId, ValueId)| {
            let whole = Bounds::of_type(step.dtype(before));
            let carried = step.carry(own, before, whole)?;
            let last = step.hand_on(own, carried, value)?;
            let (dtype, bounds) = (step.dtype(last), step.bounds(before).union(step.bounds(value)));
            Ok(step.declare(last, dtype, bounds))
        };
        results = Some(before.into_iter().zip(given).map(overwrite).collect::<Result<_>>()?);
    }
    Ok(results.unwrap_or_default())
}

impl Builder {
    /// Has the nodes from `first_node` on read earlier values through an edge of `own`, so that they
    /// run only if it does.
    fn confine(&mut self, own: Loop, first_node: usize) -> Result<()> {
        let mut nodes = self.graph.nodes.split_off(first_node);
        let inside: HashSet<_> = nodes.iter().flat_map(|node| node.outputs.clone()).collect();
        let mut entered = HashMap::new();
        for input in nodes.iter_mut().flat_map(|node| &mut node.inputs) {
            if !inside.contains(input) && !self.is_constant(*input) {
                if !entered.contains_key(input) {
                    entered.insert(*input, self.edge(own, Edge::Enter, &[*input])?);
                }
                *input = entered[input];
            }
        }
        self.graph.nodes.append(&mut nodes);
        Ok(())
    }

    fn zeros_like(&mut self, model: ValueId) -> Result<ValueId> {
        let (dtype, encoding) = (self.dtype(model), self[model].encoding);
        let zeros = self.constant(dtype, self[model].shape, [])?;
        if encoding.quantisation.is_some() {
            self.graph[zeros].encoding = encoding;
        }
        Ok(zeros)
    }

    fn expect_alike(&self, then: &[ValueId], otherwise: &[ValueId]) -> Result<()> {
        let shapes = |side: &[ValueId]| {
            side.iter().map(|&value| self[value].shape.to_string()).collect::<Vec<_>>().join(", ")
        };
        let (then, otherwise) = (shapes(then), shapes(otherwise));
        if then != otherwise {
            refuse!("one side gives {then} and the other {otherwise}, and every shape must be fixed";
                "pad the results of both sides to one shape");
        }
        Ok(())
    }

    /// One of two results, both of which are computed.
    fn choose(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> Result<ValueId> {
        let encoding = self[then].encoding;
        if encoding.quantisation.is_none() {
            return self.broadcast(Op::Select, &[condition, then, otherwise]);
        }
        let reals =
            [self.convert(then, Encoding::FLOAT)?, self.convert(otherwise, Encoding::FLOAT)?];
        let chosen = self.broadcast(Op::Select, &[condition, reals[0], reals[1]])?;
        self.convert(chosen, encoding)
    }
}
