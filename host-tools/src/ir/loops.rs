//! Which nodes run in which loop.
//!
//! A body's nodes are in the graph's one list, and belong to their loop only because they depend on
//! one of its [edges](Edge). So a pass needs to know nothing of loops, and whatever is the same in
//! every turn runs once, before the loop.

use std::collections::HashMap;

use tazzina::op::{Edge, Loop, Op};

use super::{Graph, Node, ValueId};
use crate::Result;
use crate::base::names::UniqueNames;

/// A graph's nodes at some time, to go back to.
pub struct Mark {
    nodes: usize,
    names: UniqueNames,
}

impl Node {
    /// Its loop and its role there, if it is an edge of one.
    pub fn edge(&self) -> Option<(Loop, Edge)> {
        if let Op::Loop(own, edge) = self.op { Some((own, edge)) } else { None }
    }
}

impl Graph {
    pub fn mark(&self) -> Mark {
        Mark { nodes: self.nodes.len(), names: self.names.clone() }
    }

    /// Drops the nodes that were added since `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        self.nodes.truncate(mark.nodes);
        self.names = mark.names;
    }

    /// The loops, by their ids.
    pub fn loops(&self) -> HashMap<usize, Loop> {
        self.nodes.iter().filter_map(Node::edge).map(|(own, _)| (own.id, own)).collect()
    }

    /// For each value that changes from turn to turn, the innermost loop that it lies in.
    pub fn loops_of_values(&self) -> HashMap<ValueId, usize> {
        let mut loops = HashMap::new();
        for node in &self.nodes {
            let id = match node.edge() {
                Some((own, edge)) if edge.is_exit() => own.outer,
                _ => innermost(node, &loops),
            };
            loops.extend(node.outputs.iter().filter_map(|&output| Some((output, id?))));
        }
        loops
    }

    /// For each node, the loops that it runs in, from the outermost on.
    pub fn loops_of_nodes(&self) -> Vec<Vec<Loop>> {
        let (loops, values) = (self.loops(), self.loops_of_values());
        let nest = |node: &Node| {
            let find = |id: Option<usize>| loops.get(&id?).copied();
            let outwards =
                std::iter::successors(find(innermost(node, &values)), |it| find(it.outer));
            let mut nest: Vec<_> = outwards.collect();
            nest.reverse();
            nest
        };
        self.nodes.iter().map(nest).collect()
    }

    /// Puts the nodes in the order in which they run. A loop's come together, from those that start
    /// its variables to those that update them, and any others among them move out.
    pub fn group_loops(&mut self) {
        let [start, body, update, after] = [0, 1, 2, 3];
        let nests = self.loops_of_nodes();
        let members = nests.iter().enumerate();
        let ends: HashMap<_, _> =
            members.flat_map(|(index, nest)| nest.iter().map(move |it| (it.id, index))).collect();
        // A place has the end of each loop round a node and the phase there, then the node's index.
        let (mut placed, mut ready) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (index, (node, nest)) in self.nodes.drain(..).zip(nests).enumerate() {
            let in_phase = |phase| {
                let mut place: Vec<_> = nest.iter().flat_map(|it| [ends[&it.id], body]).collect();
                place.last_mut().into_iter().for_each(|last| *last = phase);
                place.push(index);
                place
            };
            let edge = node.edge().map(|(_, edge)| edge);
            let mut place = in_phase(match edge {
                Some(Edge::Carry) => start,
                Some(Edge::Next) => update,
                _ => body,
            });
            let latest = node.inputs.iter().filter_map(|input| ready.get(input)).max();
            if let Some(later) = latest.filter(|&later| *later > place) {
                place = [&later[..later.len() - 1], &[index]].concat();
            }
            let done =
                if edge.is_some_and(|it| it.is_exit()) { in_phase(after) } else { place.clone() };
            ready.extend(node.outputs.iter().map(|&output| (output, done.clone())));
            placed.push((place, node));
        }
        placed.sort_by(|a, b| a.0.cmp(&b.0));
        self.nodes = placed.into_iter().map(|(_, node)| node).collect();
    }

    /// What values need besides their nodes' inputs. A carried value needs its next one, and an exit
    /// needs its loop's guard.
    pub(super) fn loop_dependencies(&self) -> HashMap<ValueId, ValueId> {
        let (mut guards, mut needs) = (HashMap::new(), HashMap::new());
        for node in &self.nodes {
            let Some((own, edge)) = node.edge() else { continue };
            match edge {
                Edge::Guard => _ = guards.insert(own.id, node.output()),
                Edge::Next => _ = needs.insert(node.inputs[1], node.output()),
                _ => {}
            }
            let guard = guards.get(&own.id).filter(|_| edge.is_exit());
            needs.extend(guard.map(|&guard| (node.output(), guard)));
        }
        needs
    }

    /// Fails unless values leave loops only by their exits, which update only their own variables.
    pub(super) fn verify_loops(&self) -> Result<()> {
        let (values, mut carried) = (self.loops_of_values(), HashMap::new());
        for (node, nest) in self.nodes.iter().zip(self.loops_of_nodes()) {
            let mut sources = node.inputs.iter().filter_map(|input| values.get(input));
            if sources.any(|&id| nest.iter().all(|it| it.id != id)) {
                refuse!("layer {:?} reads a value of a loop that it is not in", node.name);
            }
            let Some((own, edge)) = node.edge() else { continue };
            if node.inputs.iter().any(|&it| self[it].encoding != self[node.output()].encoding) {
                refuse!("layer {:?} does not have its inputs' encoding", node.name);
            }
            if node.inputs.get(1).is_some_and(|variable| carried.remove(variable) != Some(own)) {
                refuse!("layer {:?} updates a value that its loop does not carry", node.name);
            }
            carried.extend((edge == Edge::Carry).then_some((node.output(), own)));
        }
        if self.exits().any(|value| values.contains_key(&value)) {
            refuse!("an output or a state lies inside a loop");
        }
        Ok(())
    }
}

/// The id of the innermost loop that a node runs in. An inner loop has the greater one.
fn innermost(node: &Node, values: &HashMap<ValueId, usize>) -> Option<usize> {
    let inherited = || node.inputs.iter().filter_map(|input| values.get(input)).max().copied();
    node.edge().map(|(own, _)| own.id).or_else(inherited)
}
