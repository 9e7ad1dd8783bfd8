//! TensorFlow 1's uint8 models. Their layers run in int8, on the same bytes less 128.

use tazzina::op::{Function, Op, Pool, Pooling};
use tazzina::tensor::{DType, Quantisation};

use crate::Result;
use crate::import::common::Builder;
use crate::ir::{Encoding, Graph, Rounding, ValueId};

/// The same numbers in int8, if these are quantised uint8.
pub fn signed(encoding: Encoding) -> Encoding {
    match encoding {
        Encoding { dtype: DType::U8, quantisation: Some(own) } => {
            Encoding::int8(Quantisation { zero_point: own.zero_point - 128, ..own })
        }
        other => other,
    }
}

/// `value` as layers take it. It is converted once at most, and never between two layers.
pub fn as_signed(builder: &mut Builder, value: ValueId) -> Result<ValueId> {
    let wanted = signed(builder[value].encoding);
    if wanted == builder[value].encoding || builder.is_constant(value) {
        return builder.convert(value, wanted);
    }
    let conversions = builder.graph.nodes.iter().rev().filter(|node| node.op == Op::Convert);
    let mut ends = conversions.map(|node| [node.inputs[0], node.output()]);
    let twin = ends.find_map(|ends| {
        ends.into_iter().find(|&end| ends.contains(&value) && builder[end].encoding == wanted)
    });
    twin.map_or_else(|| builder.convert(value, wanted), Ok)
}

/// Has the nodes from `first` on round as TensorFlow Lite's uint8 kernels do, where its int8 ones
/// do otherwise.
pub fn match_rounding(graph: &mut Graph, first: usize) -> Result<()> {
    for mut node in graph.nodes.split_off(first) {
        match node.op {
            Op::Unary(Function::Sigmoid | Function::Tanh) => node.rounding = Rounding::NearestEven,
            Op::Pooling(Pooling { pool: Pool::Average, .. }) => {
                let (output, encoding) = (node.output(), graph[node.output()].encoding);
                let own = encoding.affine();
                let quantisation = Some(Quantisation { zero_point: own.zero_point + 128, ..own });
                let unsigned = Encoding { dtype: DType::U8, quantisation };
                node.inputs[0] = graph.convert(&node.name, node.inputs[0], unsigned)?;
                node.outputs[0] = graph.value(graph[output].shape, unsigned);
                let (name, average) = (node.name.clone(), node.output());
                graph.nodes.push(node);
                graph.convert(&name, average, encoding)?;
                graph.last_node().outputs[0] = output;
                continue;
            }
            _ => {}
        }
        graph.nodes.push(node);
    }
    Ok(())
}
