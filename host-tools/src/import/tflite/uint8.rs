//! TensorFlow 1's uint8 models. Their layers run in int8, on the same bytes less 128.

use tazzina::op::{Function, Op, Pool, Pooling};
use tazzina::tensor::{DType, Quantisation};

use super::step::Step;
use crate::Result;
use crate::import::common::Builder;
use crate::ir::{Encoding, Graph, Rounding, ValueId, Weights};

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

/// The weights in input 1, with their axes in `order`.
pub fn weights(step: &mut Step<'_>, order: &[usize], bias: usize) -> Result<Weights> {
    let Some(quantisation) = step.declared(1)?.encoding()?.quantisation else {
        refuse!("its weights have no scale")
    };
    let rows = step.stored(1).and_then(|values| step.transpose(values, order))?;
    let outputs = step[rows].shape[0];
    step.reserve(outputs)?;
    let bias = if step.has_input(bias) { step.list_input(bias)? } else { vec![0; outputs] };
    Ok(Weights::Uint8 { values: step.tensor(rows)?.shared()?, quantisation, bias })
}

/// The parts of a concatenation. Only in uint8 may they have other scales than their result.
pub fn parts(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    const RESCALE: Function = Function::Power { power: 1.0, scale: 1.0, shift: 0.0 };
    let (parts, output) = (step.inputs()?, step.declared_output()?.encoding()?);
    let rescaled = |part: ValueId| match signed(output) {
        wanted if wanted == output || wanted == step[part].encoding => Ok(part),
        _ => step.unary(RESCALE, part),
    };
    parts.into_iter().map(rescaled).collect()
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
