//! The multipliers of quantised binary operators. Those that round twice are TFLite Micro's.

use tazzina::format::elementwise::{Arithmetic, BinaryI8Params, Term};
use tazzina::kernel::BINARY_I8;
use tazzina::op::Binary;

use crate::Result;
use crate::compile::lower::Lowered;
use crate::compile::lower::lowered::{in_place, rounded};
use crate::ir::{Graph, Node};

pub fn int8(graph: &Graph, node: &Node, op: Binary) -> Result<Lowered> {
    let arithmetic = arithmetic(graph, node, op, Term::HEADROOM)?;
    let zero_points = [0, 1].map(|at| graph[node.inputs[at]].encoding.affine().zero_point as i8);
    let kernel = match op {
        Binary::Max | Binary::Min => BINARY_I8,
        _ => rounded(BINARY_I8, node.rounding),
    };
    in_place(kernel, &BinaryI8Params { zero_points, arithmetic, output: graph.output_stage(node) })
}

/// The inputs of Add and Sub gain `headroom` bits of fraction.
pub fn arithmetic(graph: &Graph, node: &Node, op: Binary, headroom: u32) -> Result<Arithmetic> {
    let [a, b, y] =
        [node.inputs[0], node.inputs[1], node.output()].map(|id| graph[id].encoding.affine());
    let [scale_a, scale_b, scale_y] = [a, b, y].map(|value| f64::from(value.scale));
    let common = 2.0 * scale_a.max(scale_b);
    let sum_ratios =
        [scale_a / common, scale_b / common, common / (f64::from(1 << headroom) * scale_y)];
    let product = node.rounding.multiplier(scale_a * scale_b / scale_y);
    let [left, right, sum] = sum_ratios.map(|ratio| node.rounding.multiplier(ratio));
    Ok(match op {
        Binary::Add => Arithmetic::Add(Term(left), Term(right), sum),
        Binary::Sub => Arithmetic::Sub(Term(left), Term(right), sum),
        Binary::Mul => Arithmetic::Mul(product),
        Binary::PRelu => Arithmetic::PRelu(node.rounding.multiplier(scale_a / scale_y), product),
        Binary::Max => Arithmetic::Max,
        Binary::Min => Arithmetic::Min,
        _ => refuse!("no kernel runs {} on {}", op.name(), graph[node.output()].encoding.dtype),
    })
}
