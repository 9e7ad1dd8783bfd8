//! Decides which of the quantised nodes have int16 activations.

use std::collections::HashSet;

use super::Activations;
use super::precision::{Constraints, Precision, has_filters, variable_operands};
use crate::ir::{Graph, ValueId};

/// The activations that each node has, if `chosen` quantises it.
///
/// A layer gains nothing from int16 if its input was rounded to int8 on the way. So the nodes
/// before it are int16 too, back to and with the last that have filters.
pub fn choose(graph: &Graph, chosen: &[Precision], constraints: &Constraints) -> Vec<Activations> {
    let mut widths = vec![constraints.activations; graph.nodes.len()];
    let is_quantised = |index: &usize| chosen[*index] != Precision::Unchanged;
    let quantised = || (0..graph.nodes.len()).filter(is_quantised);

    let (mut wanted, mut read_as_int8) = (HashSet::<ValueId>::new(), HashSet::<ValueId>::new());
    for index in quantised().rev() {
        let node = &graph.nodes[index];
        let is_named = constraints.int16.contains(&node.name);
        if !is_named && !wanted.contains(&node.output()) {
            read_as_int8.extend(node.operands());
            continue;
        }
        widths[index] = Activations::Int16;
        // A skip connection would otherwise make a whole residual network int16.
        if is_named || !(has_filters(node) || read_as_int8.contains(&node.output())) {
            wanted.extend(node.operands());
        }
    }

    // What follows stays int16 until the next filters, unless it has an int8 input anyway.
    let mut written_as_int16 = HashSet::new();
    let is_state = |value: &ValueId| graph.state.iter().any(|state| state.before == *value);
    for index in quantised() {
        let node = &graph.nodes[index];
        let inputs: Vec<_> = variable_operands(graph, node).filter(|it| !is_state(it)).collect();
        let follows = !inputs.is_empty() && inputs.iter().all(|it| written_as_int16.contains(it));
        if follows && !has_filters(node) {
            widths[index] = Activations::Int16;
        }
        if widths[index] == Activations::Int16 {
            written_as_int16.insert(node.output());
        }
    }
    widths
}
