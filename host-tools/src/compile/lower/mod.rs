//! From a node to a kernel, its parameters and its packed weights.
//!
//! Each module of `tazzina::kernel` that needs a packer has it here, under the same name.

mod classical;
mod depthwise;
mod detection;
mod elementwise;
mod fixed_point;
mod gemm;
mod int16_filter;
mod lowered;
mod movement;
mod narrow;
mod pool;
mod quantised;
mod recurrent;
mod reduce;
mod signal;
#[cfg(test)]
mod tests;

pub use elementwise::unary::function_table;
pub use gemm::SCRATCH_BYTES;
pub use int16_filter::Filter as Int16Filter;
pub use lowered::{Lowered, Overlap, Roomier, feed};
pub use movement::blocks::{Span, copy_spans};
pub use movement::walk;

use tazzina::kernel;
use tazzina::op::{Op, Reduction};
use tazzina::tensor::DType;

use crate::Result;
use crate::ir::{Graph, Node};
use crate::target::Tuning;
use lowered::{in_place, with_scratch};

/// Lowers a node of a channel-last graph.
pub fn lower(graph: &Graph, node: &Node, tuning: Tuning) -> Result<Lowered> {
    let is_int16 = graph[node.inputs[0]].encoding.dtype == DType::I16;
    match node.op {
        Op::Convolution(op) if depthwise::suits(graph, node, &op) => {
            depthwise::lower(graph, node, &op, tuning)
        }
        Op::Convolution(_) | Op::Deconvolution(_) | Op::InnerProduct(_) => {
            gemm::lower(graph, node, tuning)
        }
        Op::Pooling(op) if !graph.dequantises(node) => pool::lower(graph, node, &op),
        Op::Signal(op) => signal::lower(graph, node, op),
        Op::Quantised(op) => quantised::lower(graph, node, op),
        Op::Suppression(op) => detection::lower(&graph[node.inputs[0]], op),
        Op::ArgMax(op) if graph.dequantises(node) => Lowered::new(kernel::ARG_MAX_I8, &op),
        Op::Classical(op) => classical::lower(graph, node, op),
        Op::Loop(_, edge) => movement::loop_edge(graph, node, edge),
        Op::Recurrent(op) => recurrent::lower(graph, node, op),
        Op::Svdf(op) => recurrent::svdf::lower(graph, node, op),
        Op::Convert => elementwise::convert::lower(graph, node),
        Op::Softmax(op) if graph.widens_softmax(node) => {
            reduce::int16::widening_softmax(&graph[node.inputs[0]], op)
        }
        Op::Reduce(op) if is_int16 => {
            reduce::int16::reduce(&graph[node.inputs[0]], &graph[node.output()], op)
        }
        Op::Reduce(op) if graph.dequantises(node) => {
            reduce::dequantising(&graph[node.inputs[0]], &graph[node.output()], op)
        }
        _ => lower_in_one_type(graph, node),
    }
}

/// Lowers a node without weights whose inputs have the type of its output.
fn lower_in_one_type(graph: &Graph, node: &Node) -> Result<Lowered> {
    use DType::{F32, I8, I16, I64};
    graph.verify_encodings(node)?;
    let (input, output, rounding) = (&graph[node.inputs[0]], &graph[node.output()], node.rounding);
    match (node.op, output.encoding.dtype) {
        (Op::Unary(function), I8) => elementwise::unary::table(function, input, output, rounding),
        (Op::Unary(function), I16) => elementwise::int16::unary(graph, node, function),
        (Op::Unary(function), F32) => elementwise::unary_float(function),
        (Op::Binary(op), I8) => elementwise::binary_int8(graph, node, op),
        (Op::Binary(op), I16) => elementwise::int16::binary(graph, node, op),
        (Op::Binary(op), F32) => elementwise::binary_float(op, node.clamp),
        (Op::Binary(op), I64) => in_place(kernel::BINARY_I64, &op),
        (Op::Select, F32) => in_place(kernel::SELECT_F32, &()),

        (Op::Permute(order), _) => movement::permute(input, &order),
        (Op::Slice(op), _) => movement::slice(input, op),
        (Op::Reshape(_), _) => movement::reshape(input),
        (Op::Concat(op), _) => movement::concat(graph, node, op),
        (Op::Gather(op), _) => movement::gather(input, &graph[node.inputs[1]], op),
        (Op::Pad(op), I8 | I16 | F32) => movement::pad(input, output, op),
        (Op::Resize(op), I8 | I16 | F32) => movement::resize::lower(input, op, rounding),

        (Op::Reduce(op), I8) => reduce::int8(input, output, op, rounding),
        (Op::Reduce(op), F32) => reduce::overwriting::<f32>(kernel::REDUCE_F32, op, ()),
        (Op::Reduce(op), I64) if op.reduction != Reduction::Mean => {
            reduce::overwriting::<i64>(kernel::REDUCE_I64, op, ())
        }
        (Op::Softmax(op), I8) if !op.log => reduce::softmax(input, op, rounding),
        (Op::Softmax(op), I16) if !op.log => reduce::int16::softmax(input, op),
        (Op::Softmax(op), F32) => in_place(kernel::SOFTMAX_F32, &op),
        (Op::ArgMax(op), F32) => with_scratch(kernel::ARG_MAX_F32, &op, 1),
        (Op::ArgMax(op), I64) => with_scratch(kernel::ARG_MAX_I64, &op, 1),

        (Op::PoolingMask(op), F32) => Lowered::new(kernel::POOLING_MASK_F32, &op),
        (Op::Unpooling(op), F32) => Lowered::new(kernel::UNPOOLING_F32, &op),
        (Op::Lrn(op), F32) => Lowered::new(kernel::LRN_F32, &op),
        (Op::CumSum(op), F32) => in_place(kernel::CUM_SUM_F32, &op),
        (Op::MatMul(_), I8 | I16) => quantised::matmul(graph, node),
        (Op::MatMul(op), F32) => Lowered::new(kernel::MAT_MUL_F32, &op),
        (op, dtype) => refuse!("no kernel runs {} on {dtype}", op.name()),
    }
}
