//! Lowers the operators that only quantised models have, and integer MatMul. Multipliers are derived
//! as TFLite Micro's are, in the same precision.

use tazzina::format::quantised::{
    CompareParams, CumSumParams, DivParams, LogSoftmaxParams, MatMulParams, Scaled,
    SquaredDifferenceParams, panel_words,
};
use tazzina::format::requantise::{Multiplier, rounding_shift};
use tazzina::kernel;
use tazzina::op::Quantised;
use tazzina::tensor::{DType, Quantisation};

use super::lowered::{in_place, in_place_with, rounded, with_scratch};
use super::{Lowered, fixed_point};
use crate::Result;
use crate::ir::{Graph, Node};

/// The quantisations of a node's first input, its last input and its output.
fn ends(graph: &Graph, node: &Node) -> Result<[Quantisation; 3]> {
    let ends = [node.inputs[0], node.inputs[node.inputs.len() - 1], node.output()]
        .map(|it| graph[it].encoding);
    if ends.iter().any(|end| end.dtype == DType::I16 && end.affine().zero_point != 0) {
        refuse!("in int16 its zero points must be 0");
    }
    Ok(ends.map(|end| end.affine()))
}

pub fn lower(graph: &Graph, node: &Node, op: Quantised) -> Result<Lowered> {
    use DType::{I8, I16};
    graph.verify_encodings(node)?;
    let ([a, b, y], dtype) = (ends(graph, node)?, graph[node.inputs[0]].encoding.dtype);
    let zero = |end: Quantisation| end.zero_point as i8;
    let over = |unit: f64| {
        let multiplier = |end: Quantisation| Multiplier::new(f64::from(end.scale) / unit);
        [a, b].map(|end| Scaled { zero_point: zero(end), multiplier: multiplier(end) })
    };
    match (op, dtype) {
        (Quantised::SquaredDifference, I8 | I16) => {
            let (unit, bits) = (
                2.0 * f64::from(a.scale.max(b.scale)),
                SquaredDifferenceParams::headroom(dtype.size()),
            );
            let multiplier =
                Multiplier::new(unit * unit / (f64::from(1 << (2 * bits)) * f64::from(y.scale)));
            let kernel = if dtype == I8 {
                kernel::SQUARED_DIFFERENCE_I8
            } else {
                kernel::SQUARED_DIFFERENCE_I16
            };
            in_place(
                kernel,
                &SquaredDifferenceParams { inputs: over(unit), multiplier, zero_point: zero(y) },
            )
        }
        (Quantised::Div, I8) => {
            let multiplier = Multiplier::new((a.scale / (b.scale * y.scale)).into());
            let output = graph.output_stage(node);
            in_place(
                kernel::DIV_I8,
                &DivParams { zero_points: [a, b].map(zero), multiplier, output },
            )
        }
        (Quantised::Compare(op), I8) => {
            // TFLite Micro takes no scale of 1 or more.
            let unit = f64::from(a.scale.max(b.scale)).max(1.0);
            Lowered::new(kernel::COMPARE_I8, &CompareParams { inputs: over(unit), op })
        }
        (Quantised::Select, I8) => in_place(kernel::SELECT_8, &()),
        (Quantised::Select, I16) => in_place(kernel::SELECT_16, &()),
        (Quantised::L2Normalise, I8) => in_place(kernel::L2_NORMALISE_I8, &zero(a)),
        (Quantised::LogSoftmax, I8) => {
            let fixed_point::Scaling { multiplier, radius } =
                fixed_point::Scaling::new(a.scale.into(), 26);
            let powers = fixed_point::softmax_powers(a.scale.into());
            let powers: Vec<_> =
                powers.into_iter().map(|power| rounding_shift(power, 12)).collect();
            let params = LogSoftmaxParams {
                multiplier,
                radius: radius.min(255) as u8,
                entries: powers.len(),
            };
            in_place_with(kernel::LOG_SOFTMAX_I8, &params, &powers)
        }
        (Quantised::CumSum(op), I8) => {
            let multiplier = Multiplier::new(f64::from(a.scale) / f64::from(y.scale));
            in_place(
                kernel::CUM_SUM_I8,
                &CumSumParams { op, zero_points: [a, y].map(zero), multiplier },
            )
        }
        _ => refuse!("no kernel runs {} on {dtype}", op.name()),
    }
}

pub fn matmul(graph: &Graph, node: &Node) -> Result<Lowered> {
    let (ends @ [a, b, y], left) = (ends(graph, node)?, &graph[node.inputs[0]]);
    let product = a.scale * b.scale;
    let real =
        node.rounding.choose(f64::from(product) / f64::from(y.scale), (product / y.scale).into());
    let (multiplier, depth) = (node.rounding.multiplier(real), left.channels());
    if left.encoding.dtype == DType::I16 {
        if multiplier.exponent >= 8 {
            refuse!("its output's scale is over 128 times finer than that of its products");
        }
        return with_scratch(kernel::MAT_MUL_I16, &multiplier, panel_words(depth));
    }
    if depth > i32::MAX as usize / (255 * 255) {
        refuse!("a sum of {depth} int8 products may overflow 32 bits");
    }
    let params = MatMulParams { zero_points: ends.map(|end| end.zero_point as i8), multiplier };
    with_scratch(rounded(kernel::MAT_MUL_I8, node.rounding), &params, panel_words(depth))
}
