//! What operators were like before opset 7.

use super::proto::{Attribute, Graph, Kind};
use super::step::Step;
use crate::Result;
use crate::ir::ValueId;

/// The first opset that broadcasts as numpy does.
const NUMPY_BROADCASTING: i64 = 7;

/// Cast's names of types, in the order of their numbers from 1 on.
const TYPES: [&str; 13] = [
    "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "STRING", "BOOL", "FLOAT16",
    "DOUBLE", "UINT32", "UINT64",
];

/// Gives attributes their later names, forms and defaults.
pub fn modernise(graph: &mut Graph, opset: i64) {
    if opset >= NUMPY_BROADCASTING {
        return;
    }
    for node in &mut graph.nodes {
        node.subgraphs_mut().for_each(|subgraph| modernise(subgraph, opset));
        let (operator, attributes) = (node.full_operator(), &mut node.attributes);
        attributes.retain(|it| !matches!(&*it.name, "consumed_inputs" | "output_sequence"));
        let mut take = |name: &str| attributes.extract_if(.., |it| it.name == name).next();
        let later = match &*operator {
            "BatchNormalization" if take("is_test").is_some_and(|it| it.integer != 0) => {
                node.outputs.truncate(1);
                None
            }
            "Cast" => {
                take("to").map(|to| match TYPES.iter().position(|it| it.as_bytes() == to.text) {
                    Some(index) => Attribute::of_integer("to", index as i64 + 1),
                    None => to,
                })
            }
            "Concat" => take("axis").or(Some(Attribute::of_integer("axis", 1))),
            "Gemm" => take("broadcast").and(None),
            "Pad" => take("paddings").map(|pads| Attribute { name: "pads".into(), ..pads }),
            "Upsample" => take("height_scale").zip(take("width_scale")).map(|(rows, columns)| {
                let (floats, kind) =
                    (vec![1.0, 1.0, rows.float, columns.float], Kind::Floats as i32);
                Attribute { name: "scales".into(), floats, kind, ..Attribute::default() }
            }),
            _ => None,
        };
        attributes.extend(later);
    }
}

/// The inputs of an elementwise operator, shaped for numpy's broadcasting.
///
/// Before that, the second one's axes started at the first one's `axis`, and PRelu had a slope for
/// each channel.
pub fn operands(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let mut inputs = step.inputs()?;
    if let ([a, b], ..NUMPY_BROADCASTING) = (&mut inputs[..], step.reader.opset) {
        let (rank, own) = (step[*a].shape.rank(), step[*b].shape.rank());
        let is_per_channel = step.node.operator == "PRelu" && own == 1 && rank > 1;
        let axis = step.attributes.find("axis", Kind::Integer)?.map(|it| it.integer);
        let broadcasts = step.attributes.flag("broadcast", false)?;
        if let Some(axis) = axis.filter(|_| broadcasts).or(is_per_channel.then_some(1)) {
            let after = own as i64..(rank - step.axis(*a, axis)?) as i64;
            *b = step.unsqueeze(*b, &after.collect::<Vec<_>>())?;
        }
    }
    Ok(inputs)
}

/// How often Tile repeats each axis. At first it took one count and one axis.
pub fn repeats(step: &mut Step<'_, '_>, input: ValueId) -> Result<Vec<i64>> {
    let repeats = step.list_input(1)?;
    let (&[times], &[axis]) = (&repeats[..], &step.list_input(2)?[..]) else { return Ok(repeats) };
    let mut repeats = vec![1; step[input].shape.rank()];
    repeats[step.axis(input, axis)?] = times;
    Ok(repeats)
}
