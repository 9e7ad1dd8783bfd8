//! Applies a rule to every node in one forward sweep.
//!
//! A rule looks back at the nodes that it has let through, so a whole chain folds into its first
//! layer in one sweep, and the time is linear in the graph.

use std::collections::HashMap;

use tazzina::op::Op;

use crate::Result;
use crate::base::error::Context;
use crate::ir::{Graph, Node, ValueId};

/// What becomes of a node.
pub enum Verdict {
    /// It stays, as the rule has left it.
    Keep,
    /// It has one output and goes, and its readers read this value instead.
    Replace(ValueId),
}

pub type Rule = fn(&mut Rewriter<'_>, &mut Node) -> Result<Verdict>;

pub struct Rewriter<'g> {
    /// Its nodes are those before the one at hand. A rule may append more.
    pub graph: &'g mut Graph,
    producers: HashMap<ValueId, usize>,
    /// How many nodes and outputs read each value: never too few.
    readers: HashMap<ValueId, usize>,
}

pub fn rewrite(graph: &mut Graph, rule: Rule) -> Result<()> {
    let mut nodes = std::mem::take(&mut graph.nodes);
    let mut readers = HashMap::new();
    for value in nodes.iter().flat_map(|node| &node.inputs).copied().chain(graph.exits()) {
        *readers.entry(value).or_default() += 1;
    }
    let mut rewriter = Rewriter { graph, producers: HashMap::new(), readers };
    let mut replaced = HashMap::new();
    for mut node in nodes.drain(..) {
        node.inputs.iter_mut().for_each(|input| *input = *replaced.get(input).unwrap_or(input));
        if let Some((old, new)) = rewriter.apply(rule, node)? {
            replaced.insert(old, new);
        }
    }
    graph.exits_mut().for_each(|value| *value = *replaced.get(value).unwrap_or(value));
    graph.prune();
    Ok(())
}

impl Rewriter<'_> {
    /// Gives the node's output and its replacement, if it has one.
    fn apply(&mut self, rule: Rule, mut node: Node) -> Result<Option<(ValueId, ValueId)>> {
        let (old_inputs, old_output, first_new) =
            (node.inputs.clone(), node.output(), self.graph.nodes.len());
        let replacement = match rule(self, &mut node).at(|| format!("layer {:?}", node.name))? {
            Verdict::Keep => {
                self.graph.nodes.push(node);
                None
            }
            Verdict::Replace(value) => {
                *self.readers.entry(value).or_default() +=
                    self.readers.get(&old_output).copied().unwrap_or(0);
                Some((old_output, value))
            }
        };
        for (index, node) in self.graph.nodes.iter().enumerate().skip(first_new) {
            self.producers.extend(node.outputs.iter().map(|&output| (output, index)));
            node.inputs.iter().for_each(|&input| *self.readers.entry(input).or_default() += 1);
        }
        old_inputs.iter().for_each(|&input| *self.readers.entry(input).or_insert(1) -= 1);
        Ok(replacement)
    }

    /// The node that writes `value`.
    pub fn producer(&self, value: ValueId) -> Option<&Node> {
        self.producers.get(&value).map(|&index| &self.graph.nodes[index])
    }

    /// The same, if only one node reads `value`.
    pub fn private_producer(&self, value: ValueId) -> Option<&Node> {
        self.producer(value).filter(|_| self.readers.get(&value) == Some(&1))
    }

    /// The node that writes `value`'s elements, looking through reshapes.
    pub fn source(&self, value: ValueId) -> Option<&Node> {
        std::iter::successors(self.producer(value), |node| self.producer(node.inputs[0]))
            .find(|node| !matches!(node.op, Op::Reshape(_)))
    }

    /// The index of that node, if only the node at hand sees its result, so that it may be changed.
    pub fn private_source(&self, mut value: ValueId) -> Option<usize> {
        loop {
            let index =
                *self.producers.get(&value).filter(|_| self.readers.get(&value) == Some(&1))?;
            match &self.graph.nodes[index] {
                Node { op: Op::Reshape(_), inputs, .. } => value = inputs[0],
                _ => return Some(index),
            }
        }
    }
}
