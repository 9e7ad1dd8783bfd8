//! Reshapes, slices and concats that need not run, because one value can lie inside another.

use std::collections::{HashMap, HashSet};

use tazzina::format::model::WORD;
use tazzina::op::{Edge, Op};

use crate::ir::{Graph, Node, ValueId};

/// Values that are a part of another, each with that other and its byte offset there.
#[derive(Default)]
pub struct Views {
    parents: HashMap<ValueId, (ValueId, usize)>,
    /// State, and the concats that append to it. Each may get a kept buffer, so it is no part of another.
    kept: HashSet<ValueId>,
}

impl Views {
    /// Finds the views, and the indices of the nodes that still have to run.
    pub fn find(graph: &Graph) -> (Self, Vec<usize>) {
        let kept = graph.state.iter().map(|state| state.before).collect();
        let mut views = Self { kept, ..Self::default() };
        let working = (0..graph.nodes.len())
            .filter(|&index| !views.absorb(graph, &graph.nodes[index]))
            .collect();
        (views, working)
    }

    /// The value that owns `value`'s memory, and `value`'s offset in it.
    pub fn resolve(&self, mut value: ValueId) -> (ValueId, usize) {
        let mut offset = 0;
        while let Some(&(parent, within)) = self.parents.get(&value) {
            (value, offset) = (parent, offset + within);
        }
        (value, offset)
    }

    fn absorb(&mut self, graph: &Graph, node: &Node) -> bool {
        // An exit gives its variable's buffer, into which it still has to copy.
        if let (Op::Loop(..), &[_, variable]) = (node.op, &node.inputs[..]) {
            self.parents.insert(node.output(), (variable, 0));
        }
        if node.inputs.iter().any(|&input| graph[input].constant.is_some()) {
            return false;
        }
        let (input, output) = (node.inputs[0], &graph[node.output()]);
        let is_outermost = |axis: usize| output.shape[..axis].iter().all(|&length| length == 1);
        let offset = match node.op {
            Op::Reshape(_) | Op::Loop(_, Edge::Enter | Edge::Guard) => 0,
            Op::Slice(slice)
                if is_outermost(slice.axis) && (slice.step == 1 || slice.count == 1) =>
            {
                slice.start * output.bytes() / slice.count
            }
            Op::Concat(concat) if is_outermost(concat.axis) => return self.gather(graph, node),
            _ => return false,
        };
        // Tuned kernels are quickest on whole words.
        let free = offset.is_multiple_of(WORD);
        if free {
            let (owner, start) = self.resolve(input);
            self.parents.insert(node.output(), (owner, start + offset));
        }
        free
    }

    /// Has the inputs of a concat written straight into its output, if none is placed otherwise.
    fn gather(&mut self, graph: &Graph, node: &Node) -> bool {
        if self.kept.contains(&self.resolve(node.inputs[0]).0) {
            self.kept.insert(node.output());
        }
        let (mut parts, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0usize);
        for &input in &node.inputs {
            let (owner, _) = self.resolve(input);
            if graph[owner].bytes() != graph[input].bytes()
                || !offset.is_multiple_of(WORD)
                || self.kept.contains(&owner)
                || !seen.insert(owner)
            {
                return false;
            }
            parts.push((owner, (node.output(), offset)));
            offset += graph[input].bytes();
        }
        self.parents.extend(parts);
        true
    }
}
