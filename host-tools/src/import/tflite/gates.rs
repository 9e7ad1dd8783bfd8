//! The points at which TFLite Micro would end a run early.

use tazzina::op::{Concat, Gather, Op};
use tazzina::tensor::Shape;

use crate::Result;
use crate::ir::{Graph, State, ValueId, generated_name};

/// A point that a run passes only if `is_open` is 1.
pub struct Gate {
    pub is_open: ValueId,
    /// The new value of each state, as far as the run has come there.
    pub state: Vec<ValueId>,
}

/// Has the finished graph undo what lies behind a closed gate.
pub fn apply(graph: &mut Graph, gates: &[Gate]) -> Result<()> {
    if gates.is_empty() {
        return Ok(());
    }
    let first_output = graph.state.len();
    for port in graph.outputs.clone() {
        let held = graph.add_state(&port.name, graph[port.value].shape, graph[port.value].encoding);
        graph.update(held, port.value);
    }
    for gate in gates.iter().rev() {
        for index in 0..graph.state.len() {
            let State { name, before, after, .. } = graph.state[index].clone();
            let stopped = gate.state.get(index).copied().unwrap_or(before);
            if stopped != after {
                graph.state[index].after = choose(graph, &name, gate.is_open, [stopped, after])?;
            }
        }
    }
    for (port, held) in graph.outputs.iter_mut().zip(&graph.state[first_output..]) {
        port.value = held.after;
    }
    Ok(())
}

/// One of two values of any encoding.
fn choose(graph: &mut Graph, name: &str, index: ValueId, [a, b]: [ValueId; 2]) -> Result<ValueId> {
    let (name, shape) = (generated_name(name, "hold"), graph[a].shape);
    let row = Shape::new(&[1, shape.elements()])?;
    let rows = [graph.reshape(&name, a, row)?, graph.reshape(&name, b, row)?];
    let both = graph.add(&name, Op::Concat(Concat { axis: 0 }), &rows)?;
    let chosen = graph.add(&name, Op::Gather(Gather { axis: 0 }), &[both, index])?;
    graph.reshape(&name, chosen, shape)
}
