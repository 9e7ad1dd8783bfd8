//! A pointwise convolution with one or two filters would leave most of a tile idle. Taking a few
//! neighbouring pixels for one, with the filters repeated along a diagonal, fills it.

use tazzina::format::weights::TILE;
use tazzina::op::{Convolution, Op, Sweep, Window};
use tazzina::tensor::{DType, Shape};

use crate::ir::{Graph, Node, Value, Weights};

/// Longer filters gain too little for the flash that their zeros take.
const MOST_DEPTH: usize = 128;

/// The layer on wider pixels, in a graph of its own, if that is faster.
pub fn fold(graph: &Graph, node: &Node) -> Option<(Graph, Node)> {
    let (Op::Convolution(op), Some(Weights::Int8 { values, scales, bias })) =
        (node.op, &node.weights)
    else {
        return None;
    };
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let &[batch, height, width, depth] = &*input.shape else { return None };
    let pixels = TILE / op.outputs;
    // Only whole rows fold, so that all the pieces of a chain do, and share their weights.
    let suits = op.window == Window::square(Sweep::POINT)
        && op.groups == 1
        && output.encoding.dtype == DType::I8
        && pixels > 1
        && width.is_multiple_of(pixels)
        && pixels * depth <= MOST_DEPTH;
    suits.then_some(())?;

    let mut diagonal = vec![0; TILE * pixels * depth];
    for (index, filter) in diagonal.chunks_mut(pixels * depth).enumerate() {
        let (pixel, own) = (index / op.outputs, index % op.outputs);
        filter[pixel * depth..][..depth].copy_from_slice(&values[own * depth..][..depth]);
    }
    let scales = scales.iter().copied().cycle().take(TILE).collect();
    let weights = Weights::Int8 { values: diagonal.into(), scales, bias: bias.repeat(pixels) };

    let mut folded = Graph::new("folded");
    (folded.layout, folded.stored, folded.piece) = (graph.layout, graph.stored, graph.piece);
    let mut widened = |value: &Value| {
        let shape = Shape::new(&[batch, height, width / pixels, pixels * value.channels()]).ok()?;
        Some(vec![folded.value(shape, value.encoding)])
    };
    let node = Node {
        name: node.name.clone(),
        op: Op::Convolution(Convolution { outputs: TILE, ..op }),
        inputs: widened(input)?,
        outputs: widened(output)?,
        weights: Some(weights),
        ..*node
    };
    Some((folded, node))
}
