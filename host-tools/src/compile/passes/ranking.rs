//! Lets the operators that rank scores read them as bytes.

use tazzina::op::{ArgMax, Op};
use tazzina::tensor::DType;

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::{Encoding, Node};

/// Dequantising keeps the order, so no result changes, and the scores are never stored as floats.
pub fn rank_bytes(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let ranks =
        matches!(node.op, Op::ArgMax(ArgMax { count: 1, values: false, .. }) | Op::Suppression(_));
    if ranks
        && let floats = &rewriter.graph[node.inputs[0]]
        && let Some(Node { op: Op::Convert, inputs, .. }) = rewriter.source(node.inputs[0])
        && let [bytes] = inputs[..]
        && let Encoding { dtype: DType::I8, quantisation: Some(_) } = rewriter.graph[bytes].encoding
        && floats.encoding == Encoding::FLOAT
    {
        let shape = floats.shape;
        node.inputs[0] = rewriter.graph.reshape(&node.name, bytes, shape)?;
    }
    Ok(Verdict::Keep)
}
