//! Turns a model of whole windows into one that takes only each window's new frames.
//!
//! When the window moves on, most rows of a layer's output only move up. Those are kept as state.
//! Each answer computes the new rows, and the rows at either end that padding has touched, since
//! they depend on where the window lies.

mod motion;
mod pieces;
#[cfg(test)]
mod tests;

use tazzina::op::Op;

use crate::Result;
use crate::ir::{Graph, Node};

/// Kept rows cost RAM and calls, so they must cut the multiply-accumulates to this share.
const WORTHWHILE: f64 = 0.9;

/// Makes the first input, `[1, frames, ..]`, take `block` new frames in each inference.
///
/// The outputs are those of the last `frames` frames, once that many have come. With `reuses_rows`
/// the layers keep their rows if that saves work; otherwise only the frames are kept.
pub fn slide(graph: &mut Graph, block: usize, reuses_rows: bool) -> Result<()> {
    let shape = graph[graph.inputs[0].value].shape;
    if !graph.state.is_empty() || shape.rank() < 2 || shape[0] != 1 {
        refuse!("only a model without state, and with a batch of 1, can have a sliding window");
    }
    if !(1..=shape[1]).contains(&block) {
        refuse!("a window of {} frames cannot move on by {block}", shape[1]);
    }
    if block == shape[1] {
        return Ok(());
    }
    if reuses_rows {
        let reusing = slid(graph.clone(), block, |_, _| true)?;
        if macs(&reusing) < WORTHWHILE * macs(graph) {
            *graph = reusing;
            return graph.verify_after("slide");
        }
    }
    *graph = slid(graph.clone(), block, takes_no_more_room)?;
    graph.verify_after("slide")
}

/// `may_move` says which nodes may be computed a few rows at a time.
fn slid(graph: Graph, block: usize, may_move: fn(&Graph, &Node) -> bool) -> Result<Graph> {
    let motions = motion::find(&graph, block, may_move);
    pieces::rebuild(graph, &motions)
}

/// The frames are kept behind any such nodes, which is as int8 if the model is.
fn takes_no_more_room(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Convert | Op::Reshape(_))
        && graph[node.output()].bytes() <= graph[node.inputs[0]].bytes()
}

fn macs(graph: &Graph) -> f64 {
    graph.nodes.iter().map(|node| graph.macs(node) as f64).sum()
}
