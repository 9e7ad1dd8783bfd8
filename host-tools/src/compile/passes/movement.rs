//! Rules that spare moving elements.

use tazzina::op::{Clamp, Convolution, Function, Op, Pool, Sweep, Window};
use tazzina::tensor::{Permutation, Shape};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Encoding, Node, Weights};

/// Drops a node whose output is its input, and joins two reshapes.
pub fn drop_no_op(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    if let (Op::Reshape(_), Some(Node { op: Op::Reshape(_), inputs, .. })) =
        (node.op, rewriter.producer(node.inputs[0]))
    {
        node.inputs = inputs.clone();
    }
    let (input, output) = (&rewriter.graph[node.inputs[0]], &rewriter.graph[node.output()]);
    let alike = node.inputs.len() == 1
        && input.shape == output.shape
        && input.encoding == output.encoding
        && node.clamp == Clamp::NONE;
    let changes_nothing = match node.op {
        Op::Reshape(_)
        | Op::Convert
        | Op::Concat(_)
        | Op::Pad(_)
        | Op::Resize(_)
        | Op::Reduce(_) => true,
        Op::Slice(slice) => slice.step == 1,
        Op::Pooling(pooling) => pooling.window == Window::square(Sweep::POINT),
        Op::Unary(function) => {
            [Function::Clamp(Clamp::NONE), Function::Power { power: 1.0, scale: 1.0, shift: 0.0 }]
                .contains(&function)
        }
        _ => false,
    };
    Ok(if alike && changes_nothing { Verdict::Replace(node.inputs[0]) } else { Verdict::Keep })
}

/// Makes borders of zeros the padding of the convolution, or the average, that reads them.
pub fn fold_padding(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let is_float = rewriter.graph[node.output()].encoding == Encoding::FLOAT;
    let window = match &mut node.op {
        Op::Convolution(Convolution { window, .. }) => window,
        Op::Pooling(pooling)
            if is_float
                && pooling.pool == Pool::PaddedAverage
                && pooling.rounding == tazzina::op::Rounding::Down =>
        {
            &mut pooling.window
        }
        _ => return Ok(Verdict::Keep),
    };
    let (mut input, mut shape) = (node.inputs[0], rewriter.graph[node.inputs[0]].shape);
    while let Some(source @ Node { op: Op::Pad(pad), .. }) = rewriter.source(input) {
        let padded = rewriter.graph[source.output()].shape.around(pad.axis);
        let Some(axis) =
            [1, 2].into_iter().find(|&axis| pad.value == 0.0 && shape.around(axis) == padded)
        else {
            break;
        };
        let sweep = if axis == 1 { &mut window.rows } else { &mut window.columns };
        sweep.pad_before += pad.before;
        sweep.pad_after += pad.after;
        (input, shape) =
            (source.inputs[0], shape.with_length(axis, shape[axis] - pad.before - pad.after)?);
    }
    node.inputs[0] = rewriter.graph.reshape(&node.name, input, shape)?;
    Ok(Verdict::Keep)
}

/// Reorders an inner product's weights instead of its input.
pub fn fold_permute(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let (Op::InnerProduct(_), Some(weights)) = (node.op, &mut node.weights) else {
        return Ok(Verdict::Keep);
    };
    let Some(permute @ Node { op: Op::Permute(order), .. }) = rewriter.source(node.inputs[0])
    else {
        return Ok(Verdict::Keep);
    };
    let (source, permuted) = (permute.inputs[0], rewriter.graph[permute.output()].shape);

    // The permutation must stay inside the elements that one row of weights covers.
    let fixed = order.iter().enumerate().take_while(|(to, from)| to == *from).count();
    let moved: usize = permuted[fixed..].iter().product();
    if !weights.depth().is_multiple_of(moved) {
        return Ok(Verdict::Keep);
    }
    let blocks = Shape::collect(
        [weights.count() / moved].into_iter().chain(permuted[fixed..].iter().copied()),
    )?;
    let back = Permutation::collect(
        [0].into_iter().chain(order.inverse()[fixed..].iter().map(|axis| axis + 1 - fixed)),
    )?;
    match weights {
        Weights::Float { values, .. } => {
            *values = Tensor::from_shared(blocks, values)?.permuted(&back)?.shared()?
        }
        Weights::Uint8 { values, .. } => {
            *values = Tensor::from_shared(blocks, values)?.permuted(&back)?.shared()?
        }
        Weights::Int8 { values, .. } => {
            *values = Tensor::from_shared(blocks, values)?.permuted(&back)?.shared()?
        }
    }
    node.inputs[0] =
        rewriter.graph.reshape(&node.name, source, rewriter.graph[node.inputs[0]].shape)?;
    Ok(Verdict::Keep)
}
