use super::Lowered;
use crate::Result;
use crate::graph::{Graph, Node};
use crate::target::Tuning;

pub fn lower(_graph: &Graph, _node: &Node, _tuning: Tuning) -> Result<Option<Lowered>> {
    Ok(None)
}
