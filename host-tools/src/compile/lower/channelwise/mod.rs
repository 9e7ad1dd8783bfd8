//! Packs the layers whose channels do not mix, for `tazzina::kernel::channelwise`.

mod depthwise;
mod pooling;
#[cfg(test)]
mod tests;

use tazzina::layer::Op;

use super::Lowered;
use crate::Result;
use crate::graph::{Graph, Node};
use crate::target::Tuning;

/// The lowered node, if it is one of this family's.
pub fn lower(graph: &Graph, node: &Node, tuning: Tuning) -> Result<Option<Lowered>> {
    let channels = graph[node.inputs[0]].shape.last().copied();
    match &node.op {
        Op::Pooling(op) => pooling::lower(graph, node, op).map(Some),
        // The filters of a lone channel share its input, which the dense kernels make use of.
        Op::Convolution(op) if op.groups > 1 && Some(op.groups) == channels => {
            depthwise::lower(graph, node, op, tuning).map(Some)
        }
        _ => Ok(None),
    }
}
