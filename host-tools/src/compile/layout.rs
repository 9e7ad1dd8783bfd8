//! Gives spatial operators their layout with as few permutes as it can.
//!
//! The pass remembers in which order each value's axes really lie in memory. A permute only changes
//! that record, and most operators work in whatever order they find. Elements move only where an
//! operator needs an order that is not there.

use std::collections::HashMap;

use tazzina::op::Op;
use tazzina::tensor::{Layout, Permutation, Shape};

use crate::Result;
use crate::ir::{Axes, Facts, Graph, Node, State, ValueId, with_axes_moved};

/// The same function, with its spatial operators in the layout `target`.
pub fn assign(mut graph: Graph, target: Layout) -> Result<Graph> {
    let spatial = graph.layout.permutation_to(target, 4)?;
    let nodes = std::mem::take(&mut graph.nodes);
    graph.layout = target;

    let mut pass = Pass { graph, copies: HashMap::new(), spatial };
    nodes.into_iter().try_for_each(|node| pass.place(node))?;
    for index in 0..pass.graph.outputs.len() {
        let port = pass.graph.outputs[index].clone();
        let order = Permutation::identity(&pass.graph[port.value].shape);
        pass.graph.outputs[index].value = pass.in_order(&port.name, port.value, order)?;
    }
    for index in 0..pass.graph.state.len() {
        let State { name, after, .. } = pass.graph.state[index].clone();
        let order = Permutation::identity(&pass.graph[after].shape);
        pass.graph.state[index].after = pass.in_order(&name, after, order)?;
    }
    pass.graph.prune();
    pass.graph.verify_after("layout")?;
    Ok(pass.graph)
}

/// A new value whose memory is an old value permuted by `order`. Its own shape does not matter.
#[derive(Clone, Copy)]
struct Held {
    value: ValueId,
    order: Permutation,
}

struct Pass {
    graph: Graph,
    /// For each old value, the copy that its node made, then any that readers needed.
    copies: HashMap<ValueId, Vec<Held>>,
    spatial: Permutation,
}

impl Pass {
    fn place(&mut self, node: Node) -> Result<()> {
        let (input, old) = (node.inputs[0], node.output());
        let copy = match node.op {
            Op::Permute(permutation) => {
                let Held { value, order } = self.first_copy(input);
                Held { value, order: renamed(&order, &permutation)? }
            }
            Op::Reshape(shape) => {
                let (from, Held { value, order }) =
                    (self.graph[input].shape, self.first_copy(input));
                match order_after_reshape(&from, &order, &shape) {
                    Some(order) => Held { value, order },
                    None => Held {
                        value: self.in_order(&node.name, input, Permutation::identity(&from))?,
                        order: Permutation::identity(&shape),
                    },
                }
            }
            _ => {
                let order = self.order_for(&node)?;
                return self.append(node, order);
            }
        };
        self.copies.insert(old, vec![copy]);
        Ok(())
    }

    /// The order in which a node gets its inputs and gives its output.
    fn order_for(&self, node: &Node) -> Result<Permutation> {
        let found = self.first_copy(node.inputs[0]).order;
        Ok(match Facts::of(&node.op).axes {
            Axes::Spatial => self.spatial,
            Axes::LastInnermost => {
                let last = found.len() - 1;
                Permutation::collect(
                    found.iter().copied().filter(|&axis| axis != last).chain([last]),
                )?
            }
            Axes::AsDeclared => Permutation::identity(&self.graph[node.output()].shape),
            Axes::Any => {
                // A broadcast input says little about the order, so the largest goes first.
                let mut inputs = node.operands().to_vec();
                inputs.sort_by_key(|&input| {
                    (
                        self.graph[input].constant.is_some(),
                        std::cmp::Reverse(self.graph[input].shape.elements()),
                    )
                });
                let mut orders: Vec<_> =
                    inputs.iter().map(|&input| self.first_copy(input).order).collect();
                orders.dedup();
                let moved = |order: &Permutation| -> usize {
                    let missing = |&&input: &&ValueId| {
                        self.graph[input].constant.is_none() && self.find(input, order).is_none()
                    };
                    inputs
                        .iter()
                        .filter(missing)
                        .map(|&input| self.graph[input].shape.elements())
                        .sum()
                };
                orders.into_iter().min_by_key(moved).unwrap_or(found)
            }
        })
    }

    fn append(&mut self, mut node: Node, order: Permutation) -> Result<()> {
        for input in &mut node.inputs {
            // Indices and recurrent weights have another rank, and keep their own order.
            let shape = self.graph[*input].shape;
            let order =
                if shape.rank() == order.len() { order } else { Permutation::identity(&shape) };
            *input = self.in_order(&node.name, *input, order)?;
        }
        for output in &mut node.outputs {
            let old = &self.graph[*output];
            let value = self.graph.value(order.apply(&old.shape)?, old.encoding);
            self.copies.insert(std::mem::replace(output, value), vec![Held { value, order }]);
        }
        node.op = with_axes_moved(node.op, &order.inverse())?;
        self.graph.nodes.push(node);
        Ok(())
    }

    /// A new value that is `old` permuted by `order`, in shape as well as in memory.
    fn in_order(&mut self, reader: &str, old: ValueId, order: Permutation) -> Result<ValueId> {
        let shape = self.graph[old].shape;
        if let Some(copy) = self.find(old, &order) {
            return self.graph.reshape(reader, copy.value, order.apply(&shape)?);
        }
        let first = self.first_copy(old);
        let source = self.graph.reshape(reader, first.value, first.order.apply(&shape)?)?;
        let value = self.graph.permute(reader, source, first.order.inverse().then(&order)?)?;
        self.copies.entry(old).or_insert_with(|| vec![first]).push(Held { value, order });
        Ok(value)
    }

    /// Inputs and constants are their own first copies.
    fn first_copy(&self, old: ValueId) -> Held {
        let itself = || Held { value: old, order: Permutation::identity(&self.graph[old].shape) };
        self.copies.get(&old).map_or_else(itself, |copies| copies[0])
    }

    fn find(&self, old: ValueId, order: &Permutation) -> Option<Held> {
        let shape = &self.graph[old].shape;
        let mut copies = [self.first_copy(old)]
            .into_iter()
            .chain(self.copies.get(&old).into_iter().flatten().copied());
        copies.find(|copy| long_axes(shape, &copy.order).eq(long_axes(shape, order)))
    }
}

/// The axes whose place in memory matters, in their order there.
fn long_axes<'a>(shape: &'a Shape, order: &'a Permutation) -> impl Iterator<Item = usize> + 'a {
    order.iter().copied().filter(|&axis| shape[axis] > 1)
}

/// `order` in the axis numbers that a tensor has after `permutation`.
fn renamed(order: &Permutation, permutation: &Permutation) -> Result<Permutation> {
    Ok(permutation.inverse().then(order)?)
}

/// The order of a reshaped tensor's axes, if its elements can stay where they are.
///
/// A reshape turns runs of axes into runs with as many elements. Each source run must be together
/// and in order in memory; the new runs then lie where the old ones did.
fn order_after_reshape(from: &Shape, order: &Permutation, to: &Shape) -> Option<Permutation> {
    let in_memory: Vec<_> = long_axes(from, order).collect();
    let mut old_axes = (0..from.rank()).filter(|&axis| from[axis] > 1);
    let (mut old_elements, mut new_elements) = (1, 1);
    let (mut run, mut next_position) = (0, 0);
    let mut runs = Vec::new();
    for &length in to.iter() {
        let mut starts_run = old_elements == new_elements;
        new_elements *= length;
        while old_elements < new_elements {
            let axis = old_axes.next()?;
            let position = in_memory.iter().position(|&other| other == axis)?;
            if starts_run {
                run = position;
            } else if position != next_position {
                return None;
            }
            (old_elements, next_position, starts_run) =
                (old_elements * from[axis], position + 1, false);
        }
        runs.push(run);
    }
    // Axes of length 1 go first, which leaves the last place to the channels.
    let mut axes: Vec<_> = (0..to.rank()).collect();
    if !in_memory.is_sorted() {
        axes.sort_by_key(|&axis| (to[axis] > 1).then_some(runs[axis]));
    }
    Permutation::new(&axes).ok()
}
