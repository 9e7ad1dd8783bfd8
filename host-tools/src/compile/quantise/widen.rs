//! Finds as few layers as it can that, in int16 or else in float, bring the loss within its bound.

use std::collections::HashSet;

use tazzina::tensor::DType;

use super::fidelity::Fidelity;
use super::precision::{self, Constraints, Precision};
use super::{Activations, Quantiser, Widened};
use crate::Result;
use crate::base::progress;
use crate::ir::{Graph, Node};

/// A deeper model is tried in this many runs of neighbouring layers.
const MOST_CANDIDATES: usize = 64;

/// How many examples rank the candidates.
const RANKING_EXAMPLES: usize = 24;

/// A graph that loses no more than is allowed.
pub struct Found {
    constraints: Constraints,
    pub graph: Graph,
    pub fidelity: Fidelity,
}

/// Widens layers, if `unwidened` loses too much.
///
/// Layers go to float only if int16 throughout is not enough. Then as few of the others as can be
/// stay in int16.
pub fn search(
    quantiser: &Quantiser,
    unwidened: &Fidelity,
    max_loss: Option<f64>,
) -> Result<Option<(Widened, Found)>> {
    let Some(loss) = unwidened.excess(max_loss) else { return Ok(None) };
    let Quantiser { float, constraints, .. } = quantiser;
    let nodes = float.nodes.iter().zip(precision::choose(float, constraints));
    let layers: Vec<_> = nodes
        .filter(|(node, chosen)| {
            *chosen != Precision::Unchanged && precision::starts_int8(float, node)
        })
        .map(|(node, _)| node.name.clone())
        .collect();
    let search = Search { quantiser, max_loss };

    let is_int8 = constraints.activations == Activations::Int8;
    let int16 = layers.iter().filter(|_| is_int8).cloned().collect();
    let all_int16 = Constraints { int16, ..constraints.clone() };
    let in_int16 = if is_int8 { search.attempt(all_int16.clone())? } else { None };
    let mut found = match in_int16 {
        Some(found) => found,
        None => search
            .fewest(&layers, &all_int16, |widened| Constraints { widened, ..all_int16.clone() })?
            .ok_or_else(|| {
                error!("no choice of layers in float brings the loss within its bound")
                    .help("raise --max-loss")
            })?,
    };
    if is_int8 {
        let int8 = Constraints { int16: HashSet::new(), ..found.constraints.clone() };
        let others: Vec<_> =
            layers.iter().filter(|&it| !int8.widened.contains(it)).cloned().collect();
        let mut fewer =
            if int8.widened.is_empty() { None } else { search.attempt(int8.clone())? };
        if fewer.is_none() {
            fewer = search.fewest(&others, &int8, |int16| Constraints { int16, ..int8.clone() })?;
        }
        found = fewer.unwrap_or(found);
    }

    let in_order =
        |set: &HashSet<_>| layers.iter().filter(|&it| set.contains(it)).cloned().collect();
    let allows = |points: &u8| unwidened.excess(Some((*points).into())).is_none();
    let widened = Widened {
        int16: in_order(&(&found.constraints.int16 - &found.constraints.widened)),
        float: in_order(&found.constraints.widened),
        narrow: constraints.activations,
        loss,
        least_max_loss: (0..100).find(allows).unwrap_or(100),
        shares: [DType::I16, DType::F32].map(|dtype| share_of_work(&found.graph, dtype)),
    };
    Ok(Some((widened, found)))
}

struct Search<'q> {
    quantiser: &'q Quantiser<'q>,
    max_loss: Option<f64>,
}

impl Search<'_> {
    fn attempt(&self, constraints: Constraints) -> Result<Option<Found>> {
        let graph = self.quantiser.graph(&constraints)?;
        let fidelity = self.quantiser.fidelity(&graph)?;
        let is_allowed = fidelity.excess(self.max_loss).is_none();
        Ok(is_allowed.then_some(Found { constraints, graph, fidelity }))
    }

    /// The fewest of `layers` that must be widened from `base`, in the way that `widen` does it.
    ///
    /// The worst are widened, twice as many each time, until the loss is allowed. Then each that is
    /// not needed goes back.
    fn fewest(
        &self,
        layers: &[String],
        base: &Constraints,
        widen: impl Fn(HashSet<String>) -> Constraints,
    ) -> Result<Option<Found>> {
        let mut candidates = self.ranked(layers, base)?;
        let attempt = |some: &[&[String]]| self.attempt(widen(some.concat().into_iter().collect()));
        let mut taken = 0;
        let mut best = loop {
            if taken == candidates.len() {
                return Ok(None);
            }
            taken = (2 * taken).clamp(1, candidates.len());
            if let Some(found) = attempt(&candidates[..taken])? {
                break found;
            }
        };
        candidates.truncate(taken);
        for index in (0..taken).rev() {
            let others = [&candidates[..index], &candidates[index + 1..]].concat();
            if !others.is_empty()
                && let Some(found) = attempt(&others)?
            {
                (candidates, best) = (others, found);
            }
        }
        Ok(Some(best))
    }

    /// Runs of `layers`, by the error that each causes as the only one that is quantised.
    fn ranked<'l>(&self, layers: &'l [String], base: &Constraints) -> Result<Vec<&'l [String]>> {
        let candidates = layers.chunks(layers.len().div_ceil(MOST_CANDIDATES).max(1));
        let mut errors = Vec::new();
        for candidate in progress::bar("Widening", candidates.len()).wrap_iter(candidates) {
            let mut alone = base.clone();
            alone.kept.extend(layers.iter().filter(|&name| !candidate.contains(name)).cloned());
            let graph = self.quantiser.graph(&alone)?;
            errors.push((self.quantiser.error(&graph, RANKING_EXAMPLES)?, candidate));
        }
        errors.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(errors.into_iter().map(|(_, candidate)| candidate).collect())
    }
}

/// The percentage of all multiply-accumulates whose inputs are of this type.
fn share_of_work(graph: &Graph, dtype: DType) -> f64 {
    let has_type = |node: &&Node| graph[node.inputs[0]].encoding.dtype == dtype;
    let part: u64 = graph.nodes.iter().filter(has_type).map(|node| graph.macs(node)).sum();
    let all: u64 = graph.nodes.iter().map(|node| graph.macs(node)).sum();
    100.0 * part as f64 / all.max(1) as f64
}
