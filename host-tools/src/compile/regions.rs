//! Parts of a channel-last graph in which a channel can be scaled or dropped unnoticed.

use std::collections::{BTreeMap, HashMap};

use crate::ir::{Graph, Node, ValueId};

/// Values that carry the same channels, with weights on every way in and out.
///
/// Element `i` of each value belongs to channel `i % channels`. Nodes are given by their index.
#[derive(Default)]
pub struct Region {
    pub channels: usize,
    pub values: Vec<ValueId>,
    /// Layers with a row of weights for each channel.
    pub writers: Vec<usize>,
    /// Layers between two of the values.
    pub inner: Vec<usize>,
    /// Layers with weights that take the channels in.
    pub readers: Vec<usize>,
}

/// The regions, in running order. `is_inner` says which nodes keep each channel to itself.
pub fn find(graph: &Graph, is_inner: impl Fn(&Node) -> bool) -> Vec<Region> {
    let mut groups = Groups::default();
    for node in graph.nodes.iter().filter(|node| is_inner(node)) {
        graph.variable_inputs(node).for_each(|input| groups.join(input, node.output()));
    }

    let mut regions: BTreeMap<ValueId, Option<Region>> = BTreeMap::new();
    let mut note = |value, is_allowed: bool, add: &dyn Fn(&mut Region)| {
        let region = regions.entry(groups.leader(value)).or_insert_with(|| Some(Region::default()));
        match region {
            Some(region) if is_allowed => add(region),
            _ => *region = None,
        }
    };
    graph.entries().chain(graph.exits()).for_each(|value| note(value, false, &|_| ()));
    for (index, node) in graph.nodes.iter().enumerate() {
        for &output in &node.outputs {
            note(output, node.outputs.len() == 1, &|region| region.values.push(output));
        }
        if is_inner(node) {
            note(node.output(), true, &|region| region.inner.push(index));
            continue;
        }
        note(node.output(), node.weights.is_some(), &|region| region.writers.push(index));
        for &input in &node.inputs {
            note(input, node.weights.is_some(), &|region| region.readers.push(index));
        }
    }

    let aligned = |region: Region| {
        let width = |value: ValueId| graph[value].channels();
        let channels = width(graph.nodes[*region.writers.first()?].output());
        let written =
            region.writers.iter().all(|&node| width(graph.nodes[node].output()) == channels);
        let carried = region.values.iter().all(|&value| width(value).is_multiple_of(channels));
        (written && carried).then_some(Region { channels, ..region })
    };
    let mut regions: Vec<_> = regions.into_values().flatten().filter_map(aligned).collect();
    regions.sort_by_key(|region| region.writers[0]);
    regions
}

/// Disjoint sets of values.
#[derive(Default)]
pub struct Groups(HashMap<ValueId, ValueId>);

impl Groups {
    pub fn join(&mut self, one: ValueId, other: ValueId) {
        let (one, other) = (self.leader(one), self.leader(other));
        if one != other {
            // Following the earlier value keeps the paths of a long chain short.
            self.0.insert(one.max(other), one.min(other));
        }
    }

    /// The value that stands for `value`'s whole set.
    pub fn leader(&self, mut value: ValueId) -> ValueId {
        while let Some(&next) = self.0.get(&value) {
            value = next;
        }
        value
    }
}
