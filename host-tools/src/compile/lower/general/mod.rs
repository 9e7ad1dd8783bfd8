use super::Lowered;
use crate::Result;
use crate::graph::{Graph, Node};

pub fn lower(graph: &Graph, node: &Node) -> Result<Lowered> {
    refuse!("no kernel runs {} on {}", node.op.name(), graph[node.inputs[0]].encoding.dtype)
}
