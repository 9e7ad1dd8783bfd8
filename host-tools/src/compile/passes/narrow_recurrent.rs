//! Keeps a float recurrent layer's matrices in int8, where its model stored them so.

use tazzina::op::Op;

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::grid::Grid;
use crate::ir::{Node, Value};

pub fn to_int8(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let graph = &mut *rewriter.graph;
    if let (Op::Recurrent(op), &[_, _, _, weights, recurrent, _]) = (node.op, &node.inputs[..])
        && graph.stored.hybrid
        && let narrow @ ([Some(_), _] | [_, Some(_)]) =
            [weights, recurrent].map(|it| symmetric(&graph[it]))
    {
        let mut scales = vec![1.0; 2 * op.rows()];
        let sides = node.inputs[3..].iter_mut().zip(scales.chunks_mut(op.rows()));
        for ((input, scales), narrow) in sides.zip(narrow) {
            let Some((bytes, own)) = narrow else { continue };
            *input = graph.constant(Tensor::new(&graph[*input].shape, &bytes)?);
            scales.copy_from_slice(&own);
        }
        node.inputs.push(graph.constant(Tensor::new(&[2, op.rows()], &scales)?));
    }
    Ok(Verdict::Keep)
}

/// A constant matrix as int8 without a zero point, and the scale of each row.
fn symmetric(matrix: &Value) -> Option<(Vec<i8>, Vec<f32>)> {
    let (values, depth) = (matrix.constant.as_ref()?.values::<f32>().ok()?, matrix.channels());
    let grids = Grid::of_rows(values, depth, u8::MAX)?;
    let byte = |(index, &weight): (usize, _)| i8::try_from(grids[index / depth].steps(weight)).ok();
    let bytes = values.iter().enumerate().map(byte).collect::<Option<_>>()?;
    Some((bytes, grids.iter().map(|grid| grid.scale).collect()))
}
