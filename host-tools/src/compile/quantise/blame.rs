//! Where the int8 model departs from the float one.

use std::collections::{HashMap, HashSet};

use tazzina::op::Op;

use super::calibration::Calibration;
use super::fidelity::relative_error;
use super::probe::Probe;
use crate::Result;
use crate::ir::{Graph, ValueId};

/// How many layers are named.
const WORST_LAYERS: usize = 3;

/// Runs both models side by side, and finds where the error grows most.
pub fn worst_layers(
    float: &Graph,
    int8: &Graph,
    data: &Calibration,
    runs: &[usize],
) -> Result<Vec<(String, f64)>> {
    let probes = [Probe::new(float)?, Probe::new(int8)?];
    let (mut exact, mut rounded) = (probes[0].start()?, probes[1].start()?);
    let mut errors: HashMap<ValueId, f64> = HashMap::new();
    let written: HashSet<_> = float.nodes.iter().map(|node| node.output()).collect();
    for &run in runs {
        let mut expected = HashMap::new();
        exact.run(data, run, |value, elements| _ = expected.insert(value, elements.reals()))?;
        rounded.run(data, run, |value, elements| {
            // The two may not take as many turns of a loop.
            if let Some(expected) = expected.get(&value).filter(|_| written.contains(&value))
                && let found = elements.reals()
                && found.len() == expected.len()
            {
                *errors.entry(value).or_default() +=
                    relative_error(expected, &found) / runs.len() as f64;
            }
        })?;
    }
    let error = |value: &ValueId| errors.get(value).copied().unwrap_or(0.0);
    let computing = float
        .nodes
        .iter()
        .filter(|node| !matches!(node.op, Op::Permute(_) | Op::Reshape(_) | Op::Loop(..)));
    let added = computing.map(|node| {
        (
            node.name.clone(),
            error(&node.output()) - node.inputs.iter().map(error).fold(0.0, f64::max),
        )
    });
    let mut layers: Vec<_> = added.filter(|&(_, added)| added >= 5e-5).collect();
    layers.sort_by(|a, b| b.1.total_cmp(&a.1));
    layers.truncate(WORST_LAYERS);
    Ok(layers)
}
