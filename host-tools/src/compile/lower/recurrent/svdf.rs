//! SVDF.

use tazzina::format::recurrent::{Projection, QUAD, SvdfScales};
use tazzina::format::requantise::Multiplier;
use tazzina::kernel;
use tazzina::op::Svdf;
use tazzina::tensor::DType;
use zerocopy::IntoBytes;

use super::projection::{self, Tile};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::lower::Lowered;
use crate::ir::{Graph, Node};

pub fn lower(graph: &Graph, node: &Node, op: Svdf) -> Result<Lowered> {
    use DType::{F32, I8, I16, I32};
    let values = [0, 1, 2, 3, 4].map(|index| &graph[node.inputs[index]]);
    let [Some(features), Some(times), Some(bias)] =
        [2, 3, 4].map(|it| values[it].constant.as_ref())
    else {
        refuse!("its weights must be constants");
    };
    let size = Projection { tiles: op.filters().div_ceil(QUAD), depth: values[0].channels() };
    let lowered = match values.map(|value| value.encoding.dtype) {
        [F32, F32, F32, F32, F32] => Lowered {
            data: [features, bias, times].map(Tensor::bytes).concat(),
            scratch: size.tiles * QUAD * size_of::<f32>(),
            ..Lowered::new(kernel::SVDF_F32, &(op, node.clamp))?
        },
        [I8, I8, I8, I8, I32] | [I8, I16, I8, I16, I32] => {
            integer(graph, node, op, size, [features, times, bias])?
        }
        [input, state, features, times, _] => refuse!(
            "no kernel takes an input of {input}, a state of {state}, and weights of {features} and {times}";
            "leave the layer in float, or give its state and its time weights one type"
        ),
    };
    Ok(Lowered { input_shapes: Some(vec![values[0].shape, values[1].shape]), ..lowered })
}

/// TFLite Micro derives both multipliers in single precision.
fn integer(
    graph: &Graph,
    node: &Node,
    op: Svdf,
    size: Projection,
    [features, times, bias]: [&Tensor; 3],
) -> Result<Lowered> {
    let [input, state, feature, time] = [0, 1, 2, 3].map(|it| graph[node.inputs[it]].encoding);
    let (state_zero_point, state_scale) = (state.affine().zero_point, state.affine().scale);
    let multiplier = f64::from(input.affine().scale * feature.affine().scale / state_scale);
    let tiles = features.values()?.chunks(QUAD * size.depth);
    let tiles = tiles.map(|weights| Tile { weights, biases: &[0; QUAD], multiplier });
    let mut data = projection::pack(tiles, size.depth, input)?.tiles;

    let widened = times.cast(DType::I32)?;
    for (bias, weights) in
        bias.values::<i32>()?.iter().zip(widened.values()?.chunks(op.rank * op.memory))
    {
        let sum = weights.iter().copied().fold(0, i32::wrapping_add);
        data.extend(bias.wrapping_sub(sum.wrapping_mul(state_zero_point)).as_bytes());
    }
    data.extend(times.bytes());

    let output_scale = graph[node.output()].encoding.affine().scale;
    let scales = SvdfScales {
        state_zero_point: state_zero_point as i16,
        multiplier: Multiplier::new((state_scale * time.affine().scale / output_scale).into()),
        output: graph.output_stage(node),
    };
    let kernel = if state.dtype == DType::I8 { kernel::SVDF_I8 } else { kernel::SVDF_I8_I16 };
    let scratch = (size.staged() + size.tiles * QUAD) * size_of::<i16>();
    Ok(Lowered { data, scratch, ..Lowered::new(kernel, &(op, scales))? })
}
