//! LSTM, GRU, plain RNN and SVDF.

mod integer;
mod projection;
pub mod svdf;

use tazzina::format::recurrent::RnnScratch;
use tazzina::kernel;
use tazzina::op::Recurrent;
use tazzina::tensor::DType;

use super::lowered::{Lowered, with_scratch};
use crate::Result;
use crate::ir::{Graph, Node};

pub fn lower(graph: &Graph, node: &Node, op: Recurrent) -> Result<Lowered> {
    use DType::{F32, I8, I16};
    let types: Vec<_> = node.inputs.iter().map(|&input| graph[input].encoding.dtype).collect();
    let elements = RnnScratch::of_floats(&op).total();
    match types[..] {
        [F32, F32, F32, F32, F32, F32] => with_scratch(kernel::RNN_F32, &op, elements),
        [F32, F32, F32, I8 | F32, I8 | F32, F32, F32] => {
            // It takes both matrices as bytes.
            let mut shapes: Vec<_> = node.inputs.iter().map(|&input| graph[input].shape).collect();
            for (shape, dtype) in shapes.iter_mut().zip(&types).skip(3).take(2) {
                *shape = shape.with_length(1, shape[1] * dtype.size())?;
            }
            let lowered = with_scratch(kernel::RNN_HYBRID, &op, elements)?;
            Ok(Lowered { input_shapes: Some(shapes), ..lowered })
        }
        [I8, I16, I8, I8, I8, _, F32] | [I16, I16, I16, I8, I8, _, F32] => {
            integer::lower(graph, node, op)
        }
        _ => refuse!(
            "no kernel takes a sequence of {}, a state of {} and {}, and weights of {}",
            types[0], types[2], types[1], types[3];
            "leave the layer in float, or give it int8 weights and an int16 cell state"
        ),
    }
}
