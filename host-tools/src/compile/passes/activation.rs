//! Rules that fuse activations and pooling into the layer before them.

use tazzina::op::{Clamp, Function, Op, Pool, Pooling, Sweep};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::{Facts, Node};

/// Has the layer before a ReLU, or any other clamp, apply it as it writes.
pub fn fuse_clamp(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let input = node.inputs[0];
    if let Op::Unary(Function::Clamp(clamp)) = node.op
        && rewriter.graph[input].encoding == rewriter.graph[node.output()].encoding
        && clamp_source(rewriter, node, clamp)
    {
        return Ok(Verdict::Replace(input));
    }
    Ok(Verdict::Keep)
}

/// A clamp commutes with a maximum. Ahead of it, it narrows the range that int8 has to cover.
pub fn clamp_before_max_pooling(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let never_empty = |sweep: Sweep| {
        sweep.stride <= sweep.size && sweep.pad_before.max(sweep.pad_after) < sweep.size
    };
    if let Op::Pooling(Pooling { pool: Pool::Max, window, .. }) = node.op
        && never_empty(window.rows)
        && never_empty(window.columns)
        && clamp_source(rewriter, node, node.clamp)
    {
        node.clamp = Clamp::NONE;
    }
    Ok(Verdict::Keep)
}

/// Adds `clamp` to the layer before `node`, if that can be done.
fn clamp_source(rewriter: &mut Rewriter<'_>, node: &Node, clamp: Clamp) -> bool {
    let source =
        rewriter.private_source(node.inputs[0]).map(|index| &mut rewriter.graph.nodes[index]);
    let Some(source) = source.filter(|source| Facts::of(&source.op).takes_clamp) else {
        return false;
    };
    source.clamp = source.clamp.then(clamp);
    true
}
