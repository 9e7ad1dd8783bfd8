//! Orders a graph's branches so that the fewest bytes are in use at once.

use std::collections::{BTreeSet, HashMap, HashSet};

use tazzina::op::Op;

use crate::ir::{Graph, ValueId};

/// How many partial orders are followed up, and the most layers for which that is quick.
const BEAM: usize = 64;
const MOST_LAYERS: usize = 1024;

/// Some nodes that can run first, in an order.
#[derive(Clone)]
struct Start {
    order: Vec<usize>,
    done: Vec<bool>,
    ready: BTreeSet<usize>,
    in_use: usize,
    peak: usize,
}

struct Dependencies<'g> {
    graph: &'g Graph,
    writers: HashMap<ValueId, usize>,
    readers: HashMap<ValueId, Vec<usize>>,
    exits: HashSet<ValueId>,
}

/// Keeps the order that the graph has, unless another has a lower peak.
pub fn order_branches(graph: &mut Graph) {
    if graph.nodes.len() > MOST_LAYERS || !graph.loops().is_empty() {
        return;
    }
    let dependencies = Dependencies::of(graph);
    let own =
        (0..graph.nodes.len()).fold(dependencies.start(), |it, node| dependencies.then(&it, node));
    let mut starts = vec![dependencies.start()];
    for _ in &graph.nodes {
        let longer = |start: &Start| {
            Vec::from_iter(start.ready.iter().map(|&node| dependencies.then(start, node)))
        };
        starts = starts.iter().flat_map(longer).collect();
        starts.sort_by_key(|start| (start.peak, start.in_use));
        let mut seen = HashSet::new();
        starts.retain(|start| seen.len() < BEAM && seen.insert(start.done.clone()));
    }
    if let Some(best) = starts.first().filter(|best| best.peak < own.peak) {
        let mut nodes: Vec<_> = graph.nodes.drain(..).map(Some).collect();
        graph.nodes = best.order.iter().filter_map(|&index| nodes[index].take()).collect();
    }
}

impl<'g> Dependencies<'g> {
    fn of(graph: &'g Graph) -> Self {
        let (mut writers, mut readers) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, node) in graph.nodes.iter().enumerate() {
            writers.extend(node.outputs.iter().map(|&output| (output, index)));
            graph
                .variable_inputs(node)
                .for_each(|input| readers.entry(input).or_default().push(index));
        }
        Self { graph, writers, readers, exits: graph.exits().collect() }
    }

    fn start(&self) -> Start {
        let done = vec![false; self.graph.nodes.len()];
        let ready = (0..done.len()).filter(|&node| self.is_ready(&done, node)).collect();
        let in_use = self.graph.entries().map(|value| self.graph[value].bytes()).sum();
        Start { order: Vec::new(), done, ready, in_use, peak: in_use }
    }

    fn is_ready(&self, done: &[bool], node: usize) -> bool {
        let mut writers =
            self.graph.nodes[node].inputs.iter().filter_map(|it| self.writers.get(it));
        writers.all(|&writer| done[writer])
    }

    fn then(&self, start: &Start, index: usize) -> Start {
        let (graph, node, mut next) = (self.graph, &self.graph.nodes[index], start.clone());
        next.order.push(index);
        next.done[index] = true;
        next.ready.remove(&index);
        let readers = node.outputs.iter().filter_map(|output| self.readers.get(output)).flatten();
        next.ready.extend(readers.filter(|&&reader| self.is_ready(&next.done, reader)));

        let is_spent = |input: &ValueId| {
            !self.exits.contains(input) && self.readers[input].iter().all(|&it| next.done[it])
        };
        let spent: BTreeSet<_> = graph.variable_inputs(node).filter(is_spent).collect();
        let during = start.in_use + node.outputs.iter().map(|&it| graph[it].bytes()).sum::<usize>();
        next.in_use = during - spent.into_iter().map(|it| graph[it].bytes()).sum::<usize>();
        // These work in place.
        let is_in_place = matches!(node.op, Op::Reshape(_) | Op::Unary(_) | Op::Binary(_));
        next.peak = start.peak.max(if is_in_place { next.in_use } else { during });
        next
    }
}
