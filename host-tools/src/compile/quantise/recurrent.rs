//! The state and the weights of a quantised LSTM, GRU or plain RNN.

use tazzina::op::{Cell, Op, Recurrent};
use tazzina::tensor::{DType, Quantisation};

use super::observations::Observations;
use super::weights::{greatest_bias, peak};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Encoding, Graph, Node};

/// The least that an LSTM's cell state can reach, unless it is known to stay below. Calibration sees
/// only its last value in each run.
const CELL_REACH: f32 = 32.0;
const MOST_CELL_REACH: f32 = 4096.0;

/// Whether the node is a recurrent layer whose weights are not known on the host.
pub fn has_computed_weights(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Recurrent(_))
        && node.inputs[3..].iter().any(|&input| graph[input].constant.is_none())
}

/// The encoding of the cell state of a node of the float graph.
pub fn cell_encoding(float: &Graph, node: &Node, op: &Recurrent, seen: &Observations) -> Encoding {
    let reach = if op.cell == Cell::Lstm {
        // No step adds more than 1.
        let first = float[node.inputs[1]].constant.as_ref().and_then(|it| it.values().ok());
        let proven = first.map_or(f32::MAX, |it| peak(it) + float[node.inputs[0]].shape[1] as f32);
        let last = seen.range(node.outputs[1]);
        let likely = CELL_REACH.max(2.0 * peak(&[last.min, last.max]));
        likely.min(proven).min(op.cell_clip.max).clamp(1.0, MOST_CELL_REACH)
    } else {
        1.0
    };
    Encoding::int16(Quantisation { scale: reach.log2().ceil().exp2() / 32768.0, zero_point: 0 })
}

/// Gives a node whose sequence and state are quantised int8 weights, with a scale for each tile.
/// Its biases stay floats until it is lowered.
pub fn quantise_weights(graph: &mut Graph, node: &mut Node, op: &Recurrent) -> Result<()> {
    let reals = |index: usize| -> Result<Vec<f32>> {
        let tensor = graph[node.inputs[index]].constant.as_ref().expect("they are not computed");
        Ok(tensor.cast(DType::F32)?.values()?.to_vec())
    };
    let ones = vec![1.0; 2 * op.rows()];
    let (bias, old_scales) = (reals(5)?, if node.inputs.len() > 6 { reals(6)? } else { ones });
    let (mut tensors, mut scales) = (Vec::new(), Vec::new());
    for (side, vector) in [node.inputs[0], node.inputs[2]].into_iter().enumerate() {
        let (depth, own) = (graph[vector].channels(), side * op.rows()..(side + 1) * op.rows());
        let mut weights = reals(3 + side)?;
        for (row, scale) in weights.chunks_mut(depth).zip(&old_scales[own.clone()]) {
            row.iter_mut().for_each(|weight| *weight *= scale);
        }
        let (bias, most) = (&bias[own], greatest_bias(graph[vector].encoding));
        let mut row_scales = vec![0.0; op.rows()];
        for rows in op.tiles() {
            let needed = peak(&weights[rows.start * depth..rows.end * depth]) / 127.0;
            let scale = needed.max(peak(&bias[rows.clone()]) / most).max(1e-20);
            row_scales[rows].fill(scale);
        }
        let rows = weights.chunks(depth).zip(&row_scales);
        let integers =
            rows.flat_map(|(row, scale)| row.iter().map(move |x| (x / scale).round() as i8));
        tensors.push(Tensor::new(&[op.rows(), depth], &integers.collect::<Vec<_>>())?);
        scales.extend(row_scales);
    }
    let mut constants = tensors.into_iter().map(|tensor| graph.constant(tensor));
    node.inputs[3..5].fill_with(|| constants.next().expect("there is one for each side"));
    node.inputs.truncate(6);
    node.inputs.push(graph.constant(Tensor::new(&[2, op.rows()], &scales)?));
    Ok(())
}
