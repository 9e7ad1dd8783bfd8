//! Recurrent layers in int8 and int16.

use tazzina::format::recurrent::{CellScales, IntegerRnn, ProductScale, RnnScratch};
use tazzina::format::sigmoid;
use tazzina::kernel;
use tazzina::op::{Activation, Cell, Clamp, Recurrent};
use tazzina::tensor::DType;
use zerocopy::IntoBytes;

use super::projection::{self, Packed, Tile};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::lower::Lowered;
use crate::ir::{Encoding, Graph, Node};

/// The scale of a gate after its activation.
const GATE: f64 = 1.0 / 32768.0;

pub fn lower(graph: &Graph, node: &Node, op: Recurrent) -> Result<Lowered> {
    if !op.has_integer_form() {
        refuse!("its activations are supported in float only");
    }
    let [input, cell, hidden] = [0, 1, 2].map(|index| &graph[node.inputs[index]]);
    if hidden.encoding != graph[node.output()].encoding {
        refuse!("its first hidden vector does not have its output's scale and zero point");
    }
    let constant = |index: usize| {
        let tensor = graph[node.inputs[index]].constant.as_ref();
        tensor.ok_or_else(|| error!("its weights must be constants"))
    };
    let (bias, scales) = (constant(5)?, constant(6)?.values::<f32>()?);
    let sum_scale = sum_scale(&op, bias, hidden.encoding);
    let matrix = |side: usize, vector: Encoding, depth: usize| -> Result<Packed> {
        let rows = side * op.rows()..(side + 1) * op.rows();
        let products: Vec<_> = scales[rows.clone()]
            .iter()
            .map(|scale| f64::from(vector.affine().scale * scale))
            .collect();
        let biases: Vec<i64> = match bias.values::<f32>() {
            Ok(reals) => {
                let reals = reals[rows].iter().zip(&products);
                reals.map(|(&real, product)| (f64::from(real) / product).round() as i64).collect()
            }
            Err(_) => bias.values()?[rows].to_vec(),
        };
        let weights = constant(3 + side)?.values()?;
        let mut tiles = Vec::new();
        for rows in op.tiles() {
            if products[rows.clone()].iter().any(|&it| it != products[rows.start]) {
                refuse!("each gate's weights must have one scale"; "convert the model with its float weights");
            }
            tiles.push(Tile {
                weights: &weights[rows.start * depth..rows.end * depth],
                multiplier: products[rows.start] / sum_scale,
                biases: &biases[rows],
            });
        }
        projection::pack(tiles.into_iter(), depth, vector)
    };
    let matrices =
        [matrix(0, input.encoding, input.channels())?, matrix(1, hidden.encoding, op.hidden)?];
    let has_long_sums = matrices.iter().any(|matrix| matrix.needs_long_sums);

    let mut data = cell_scales(&op, sum_scale, cell.encoding, hidden.encoding)?.as_bytes().to_vec();
    for Packed { tiles, high_words, .. } in matrices {
        data.extend(tiles);
        data.extend(high_words.into_iter().filter(|_| has_long_sums));
    }
    let kernel = if input.encoding.dtype == DType::I8 { kernel::RNN_I8 } else { kernel::RNN_I16 };
    Ok(Lowered {
        input_shapes: Some(vec![input.shape, cell.shape, hidden.shape]),
        data,
        scratch: RnnScratch::of_integers(&op, input.channels()).total() * size_of::<i16>(),
        ..Lowered::new(kernel, &IntegerRnn { op, has_long_sums })?
    })
}

/// The scale of the gates' sums. A model with integer biases was quantised for TFLite's Q3.12.
/// Others get more room, since the input's part and the hidden vector's may be large and cancel.
fn sum_scale(op: &Recurrent, bias: &Tensor, hidden: Encoding) -> f64 {
    let levels = if hidden.dtype == DType::I8 { 256.0 } else { 32768.0 };
    match op.activation {
        Activation::Clamp(_) => f64::from(hidden.affine().scale) * levels / 8192.0,
        _ if bias.dtype() == DType::F32 => 1.0 / 1024.0,
        _ => 1.0 / 4096.0,
    }
}

fn cell_scales(
    op: &Recurrent,
    sum_scale: f64,
    cell: Encoding,
    hidden: Encoding,
) -> Result<CellScales> {
    let (cell_scale, output) = (f64::from(cell.affine().scale), hidden.affine());
    let scale = |real: f64| {
        ProductScale::new(real).ok_or_else(|| error!("the scale of its state is too small"))
    };
    let (result_scale, clamp) = match op.activation {
        Activation::Clamp(clamp) => (sum_scale, clamp),
        _ => (GATE, Clamp::NONE),
    };
    let limit = if hidden.dtype == DType::I8 { 128 } else { 32768 };
    // As TFLite Micro does, this takes the cell's scale for a power of two.
    let from_cell = match cell_scale.log2().round() as i32 + 12 {
        _ if op.cell != Cell::Lstm => ProductScale { mantissa: 0, half: 0, shift: 0 },
        left @ 0..=12 => ProductScale { mantissa: 3 << left, half: 0, shift: 0 },
        left @ -16..0 => ProductScale { mantissa: 3, half: 1 << (-left - 1), shift: -left as u32 },
        _ => refuse!("a cell state cannot have the scale {cell_scale}"),
    };
    let clip = |real: f32| (f64::from(real) / cell_scale).clamp(-32767.0, 32767.0) as i32;
    Ok(CellScales {
        gate_factor: (sum_scale * f64::from(sigmoid::ONE)) as i32,
        to_cell: scale(GATE * GATE / cell_scale)?,
        cell_bounds: match op.cell_clip {
            Clamp::NONE => [-32768, 32767],
            Clamp { min, max } => [clip(min), clip(max)],
        },
        from_cell,
        to_hidden: scale(GATE * result_scale / f64::from(output.scale))?,
        zero_point: output.zero_point,
        hidden_bounds: [clamp.min, clamp.max]
            .map(|real| output.quantise(real).clamp(-limit, limit - 1)),
    })
}
