//! State in a quantised graph. It is quantised if its writer and all its readers are.

use super::precision::Precision;
use crate::ir::{Graph, State};

/// `chosen` has the precision of each node.
pub fn is_quantised(graph: &Graph, chosen: &[Precision], state: &State) -> bool {
    let nodes = || graph.nodes.iter().zip(chosen);
    let mut writers = nodes().filter(|(node, _)| node.output() == state.after);
    let mut readers = nodes().filter(|(node, _)| node.inputs.contains(&state.before));
    writers.any(|(_, &precision)| precision == Precision::Quantised)
        && readers.all(|(node, &precision)| {
            precision != Precision::Unchanged && !node.indices().contains(&state.before)
        })
        && graph.exits().all(|exit| exit != state.before)
}
