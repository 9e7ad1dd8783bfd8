//! Int16 activations and binary operators. Their constants are derived as TFLite Micro's are.

use tazzina::format::int16::{BinaryParams, ReluParams, SigmoidParams, Table};
use tazzina::format::sigmoid::ONE;
use tazzina::kernel::elementwise::evaluate;
use tazzina::kernel::{BINARY_I16, RELU_I16, RSQRT_I16, SIGMOID_I16, TABLE_I16};
use tazzina::op::{Binary, Clamp, Function};
use tazzina::tensor::{DType, Quantisation};

use super::binary::arithmetic;
use super::unary::rescaling;
use crate::Result;
use crate::compile::lower::Lowered;
use crate::compile::lower::fixed_point::rsqrt_multiplier;
use crate::compile::lower::lowered::{in_place, in_place_with};
use crate::ir::{Graph, Int8Rule, Node};

pub fn binary(graph: &Graph, node: &Node, op: Binary) -> Result<Lowered> {
    let zero_points = [0, 1].map(|at| graph[node.inputs[at]].encoding.affine().zero_point as i16);
    let [a, b] = zero_points.map(|zero| 32768 + i64::from(zero).abs());
    if matches!(op, Binary::Mul | Binary::PRelu) && i32::try_from(a * b).is_err() {
        refuse!("a product of int16 values with zero points {zero_points:?} may overflow 32 bits";
            "quantise the model with symmetric int16 activations");
    }
    let arithmetic = arithmetic(graph, node, op, BinaryParams::HEADROOM)?;
    in_place(BINARY_I16, &BinaryParams { zero_points, arithmetic, output: graph.int16_stage(node) })
}

pub fn unary(graph: &Graph, node: &Node, function: Function) -> Result<Lowered> {
    let [from, to] = [node.inputs[0], node.output()].map(|value| graph[value].encoding.affine());
    let relu = |slope: f32, clamp| {
        let times = |gain: f32| rescaling(from, gain, to);
        let (zero_point, output) = (from.zero_point as i16, node.rounding.int16_stage(to, clamp));
        let (positive, negative) = (times(1.0), times(slope));
        in_place(RELU_I16, &ReluParams { zero_point, positive, negative, output })
    };
    let has_usual_output = Int8Rule::of(&node.op).in_type(DType::I16) == Int8Rule::Fixed(to);
    match function {
        Function::Clamp(clamp) => relu(1.0, clamp),
        Function::LeakyRelu { slope } => relu(slope, Clamp::NONE),
        Function::Abs => relu(-1.0, Clamp::NONE),
        Function::Power { power: -0.5, scale: 1.0, shift: 0.0 }
            if (from.zero_point, to.zero_point) == (0, 0) =>
        {
            in_place(RSQRT_I16, &rsqrt_multiplier(from.scale, to.scale))
        }
        Function::Sigmoid | Function::Tanh if has_usual_output && from.zero_point == 0 => {
            in_place(SIGMOID_I16, &sigmoid(function == Function::Tanh, from.scale))
        }
        _ => {
            let real = |x: f32| {
                let mut values = [x];
                evaluate(function, &mut values);
                values[0]
            };
            in_place_with(TABLE_I16, &(), &[table(from, to, real)])
        }
    }
}

fn sigmoid(is_tanh: bool, scale: f32) -> SigmoidParams {
    // What is within a thousandth of a bit of Q3.12, or for a tanh of Q4.11, counts as that.
    let bits = scale.ln() * (1.0 / 2_f32.ln()) + 12.0;
    if let Some(left) = (0..=u8::from(is_tanh)).find(|&left| (bits - f32::from(left)).abs() < 1e-3)
    {
        return SigmoidParams { is_tanh, multiplier: 3 << left, shift: 0 };
    }
    let scaled = |shift: u8| f64::from(scale) * f64::from(ONE) * 2_f64.powi(shift.into());
    let shift = (0..31).find(|&shift| scaled(shift) > 32767.0 / 2.0).unwrap_or(31);
    SigmoidParams { is_tanh, multiplier: scaled(shift) as i32, shift }
}

/// `function` as a table. Each entry is moved by half of its chord's error at the midpoint.
pub fn table(from: Quantisation, to: Quantisation, function: impl Fn(f32) -> f32) -> Table {
    let ends = |of: Quantisation| [i16::MIN, i16::MAX].map(|end| of.dequantise(end.into()));
    let ([first, last], [least, greatest]) = (ends(from), ends(to));
    let (step, per_real) = ((last - first) / 512.0, 65536.0 / (greatest - least));
    // Infinities would make the error NaN.
    let steps = |x: f32| (function(x) * per_real).clamp(-1e9, 1e9);
    Table(std::array::from_fn(|index| {
        let entry = if index == 512 {
            steps(last).round()
        } else {
            let [x, next] = [index, index + 1].map(|index| first + index as f32 * step);
            let sample = steps(x).round();
            let error = ((steps(next) + sample) / 2.0).round() - steps(x + step / 2.0).round();
            sample - (error / 2.0).round()
        };
        (entry + to.zero_point as f32) as i16
    }))
}
