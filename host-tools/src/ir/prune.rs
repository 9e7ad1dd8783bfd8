//! Dead code elimination.

use std::collections::{HashMap, HashSet};

use super::{Graph, ValueId};

impl Graph {
    /// Drops the nodes and the state that no output depends on, in this inference or a later one,
    /// and the elements of the constants among them.
    pub fn prune(&mut self) {
        let needed = self.needed();
        self.nodes.retain(|node| node.outputs.iter().any(|output| needed.contains(output)));
        self.state.retain(|state| needed.contains(&state.before));
        for (index, value) in self.values.iter_mut().enumerate() {
            value.constant.take_if(|_| !needed.contains(&ValueId(index)));
        }
    }

    fn needed(&self) -> HashSet<ValueId> {
        let mut sources: HashMap<ValueId, &[ValueId]> = HashMap::new();
        for node in &self.nodes {
            sources.extend(node.outputs.iter().map(|&output| (output, &node.inputs[..])));
        }
        sources.extend(self.state.iter().map(|it| (it.before, std::slice::from_ref(&it.after))));

        let (mut needed, through_loops) = (HashSet::new(), self.loop_dependencies());
        let mut pending: Vec<_> = self.outputs.iter().map(|port| port.value).collect();
        while let Some(value) = pending.pop() {
            if needed.insert(value) {
                pending.extend(sources.get(&value).copied().unwrap_or_default());
                pending.extend(through_loops.get(&value));
            }
        }
        needed
    }
}
