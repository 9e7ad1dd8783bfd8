//! ONNX Runtime's own operators: those that its optimiser fuses others into, and the experimental
//! ones of early opsets, which it still runs. Its quantised ones are in [`qlinear`](super::qlinear).

use tazzina::op::{Binary, Clamp, Function, Reduction::Mean};

use super::proto::Kind;
use super::step::Read::{self, One, Several};
use super::step::Step;
use super::{arrays, elementwise, layers, normalisation, quantisers};
use crate::Result;
use crate::import::common::typical::*;
use crate::import::common::{Formula, Operator, row};
use crate::ir::ValueId;

#[rustfmt::skip]
pub const CONTRIB_OPERATORS: &[Operator<Read>] = &[
    row("Affine", &[POWER], One(|s| elementwise::formula(s, Formula::Line(s.attributes.float("alpha", 1.0)?, s.attributes.float("beta", 0.0)?)))),
    row("Crop", &[SLICE], One(crop)),
    row("DynamicSlice", &[SLICE], One(arrays::slice)),
    row("ImageScaler", &[POWER, ADD], One(scale_image)),
    row("ParametricSoftplus", &[POWER, SOFTPLUS], One(|s| scaled(s, Function::Softplus))),
    row("Scale", &[POWER], One(|s| elementwise::formula(s, Formula::Line(s.attributes.float("scale", 1.0)?, 0.0)))),
    row("ScaledTanh", &[POWER, TANH], One(|s| scaled(s, Function::Tanh))),
    row("SimplifiedLayerNormalization", &[POWER, REDUCE, MUL], One(normalisation::root_mean_square)),
    row("com.microsoft.BiasGelu", &[ADD, GELU], One(|s| biased(s).and_then(|x| s.unary(Function::Gelu, x)))),
    row("com.microsoft.DequantizeLinear", &[CONVERT], One(quantisers::dequantise)),
    row("com.microsoft.FastGelu", &[ADD, POWER, MUL, TANH], One(|s| biased(s).and_then(|x| s.formula(Formula::TanhGelu, x)))),
    row("com.microsoft.FusedConv", &[CONVOLUTION], One(fused_convolution)),
    row("com.microsoft.FusedGemm", &[INNER_PRODUCT], One(fused_gemm)),
    row("com.microsoft.FusedMatMul", &[MAT_MUL, POWER], One(fused_matmul)),
    row("com.microsoft.Gelu", &[GELU], One(|s| elementwise::unary(s, Function::Gelu))),
    row("com.microsoft.QuantizeLinear", &[CONVERT], One(quantisers::quantise)),
    row("com.microsoft.QuickGelu", &[POWER, SIGMOID, MUL], One(quick_gelu)),
    row("com.microsoft.SkipLayerNormalization", &[ADD, REDUCE, SUB, POWER, MUL], Several(|s| skip_normalisation(s, true))),
    row("com.microsoft.SkipSimplifiedLayerNormalization", &[ADD, POWER, REDUCE, MUL], Several(|s| skip_normalisation(s, false))),
];

/// `x` plus the input at `position`, if there is one.
fn plus_optional(step: &mut Step<'_, '_>, x: ValueId, position: usize) -> Result<ValueId> {
    step.optional(position)?.map_or(Ok(x), |term| step.binary(Binary::Add, x, term))
}

fn biased(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.input(0).and_then(|x| plus_optional(step, x, 1))
}

/// `alpha * function(beta * x)`.
fn scaled(step: &mut Step<'_, '_>, function: Function) -> Result<ValueId> {
    let (alpha, beta) = (step.attributes.float("alpha", 1.0)?, step.attributes.float("beta", 1.0)?);
    let inner = elementwise::formula(step, Formula::Line(beta, 0.0))?;
    step.unary(function, inner).and_then(|y| step.formula(Formula::Line(alpha, 0.0), y))
}

fn quick_gelu(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let scale = step.attributes.float("alpha", 1.702)?;
    elementwise::gated(
        step,
        &[Function::Power { power: 1.0, scale, shift: 0.0 }, Function::Sigmoid],
    )
}

fn scale_image(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (scale, bias) = (step.attributes.float("scale", 1.0)?, step.attributes.floats("bias")?);
    let scaled = elementwise::formula(step, Formula::Line(scale, 0.0))?;
    if bias.is_empty() {
        return Ok(scaled);
    }
    let bias =
        step.vector(bias).and_then(|list| normalisation::along_axis(step, list, scaled, 1))?;
    step.binary(Binary::Add, scaled, bias)
}

fn crop(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (mut value, size) = (step.moved(0)?, step.attributes.integers("scale")?);
    let &[left, top, right, bottom] = step.attributes.integers("border")? else {
        refuse!("its border must have four numbers");
    };
    for (axis, start, margin) in [(2, top, bottom), (3, left, right)] {
        let end = match size.get(axis - 2) {
            Some(&length) => start.saturating_add(length),
            None => (step[value].shape.length(axis)? as i64).saturating_sub(margin),
        };
        value = step.stride(value, axis, [start, end, 1])?;
    }
    Ok(value)
}

/// Applies the operator that the attribute `activation` names, whose own attributes are `first`
/// and `second`.
fn activate(
    step: &mut Step<'_, '_>,
    x: ValueId,
    [first, second]: [Option<f32>; 2],
) -> Result<ValueId> {
    let clamp =
        Clamp { min: first.unwrap_or(Clamp::NONE.min), max: second.unwrap_or(Clamp::NONE.max) };
    let line = |scale| Function::Power { power: 1.0, scale, shift: 0.0 };
    let (alpha, beta) = (first.unwrap_or(1.0), second.unwrap_or(1.0));
    let threshold = [Function::Threshold { threshold: alpha }];
    let softsign = [Function::Abs, Function::Power { power: -1.0, scale: 1.0, shift: 1.0 }];
    // Each is a chain of functions, and whether that is a gate to multiply `x` by.
    let meanings: [(_, (&[_], _)); 15] = [
        ("", (&[], false)),
        ("Clip", (&[Function::Clamp(clamp)], false)),
        ("Elu", (&[Function::Elu { alpha }], false)),
        (
            "HardSigmoid",
            (
                &[Function::HardSigmoid {
                    scale: first.unwrap_or(0.2),
                    shift: second.unwrap_or(0.5),
                }],
                false,
            ),
        ),
        ("HardSwish", (&[Function::HardSwish], false)),
        ("LeakyRelu", (&[Function::LeakyRelu { slope: first.unwrap_or(0.01) }], false)),
        ("ParametricSoftplus", (&[line(beta), Function::Softplus, line(alpha)], false)),
        ("Relu", (&[Function::Clamp(Clamp::RELU)], false)),
        ("ScaledTanh", (&[line(beta), Function::Tanh, line(alpha)], false)),
        (
            "Selu",
            (
                &[
                    Function::Elu { alpha: first.unwrap_or(1.673_263_2) },
                    line(second.unwrap_or(1.050_701)),
                ],
                false,
            ),
        ),
        ("Sigmoid", (&[Function::Sigmoid], false)),
        ("Softplus", (&[Function::Softplus], false)),
        ("Softsign", (&softsign, true)),
        ("Tanh", (&[Function::Tanh], false)),
        ("ThresholdedRelu", (&threshold, true)),
    ];
    let (chain, is_gate) = step.attributes.choice("activation", &meanings)?;
    let y = chain.iter().try_fold(x, |y, &function| step.unary(function, y))?;
    if is_gate { step.binary(Binary::Mul, x, y) } else { Ok(y) }
}

fn fused_convolution(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let sums = layers::convolution(step).and_then(|sums| plus_optional(step, sums, 3))?;
    let parameters = step.attributes.floats("activation_params")?;
    activate(step, sums, [0, 1].map(|index| parameters.get(index).copied()))
}

fn fused_gemm(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let given = |name| step.attributes.find(name, Kind::Float).map(|it| it.map(|it| it.float));
    let parameters =
        [given("activation_alpha")?, given("activation_beta")?.or(given("activation_gamma")?)];
    layers::gemm(step).and_then(|sums| activate(step, sums, parameters))
}

fn fused_matmul(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let mut operand = |position, [batch, matrices]: [&'static str; 2]| {
        let mut value = step.input(position)?;
        let rank = step[value].shape.rank();
        // With this flag, the matrices' rows are on the first axis.
        if step.attributes.flag(batch, false)? && rank > 2 {
            value = step.move_axis(value, 0, rank - 2)?;
        }
        match step.attributes.flag(matrices, false)? && rank > 1 {
            true => step.transpose_matrices(value),
            false => Ok(value),
        }
    };
    let (a, b) = (operand(0, ["transBatchA", "transA"])?, operand(1, ["transBatchB", "transB"])?);
    let (product, alpha) = (step.matmul(a, b)?, step.attributes.float("alpha", 1.0)?);
    step.formula(Formula::Line(alpha, 0.0), product)
}

/// Normalises the sum of its first two inputs and a bias. It gives the result, the mean, the inverse
/// deviation and that sum.
fn skip_normalisation(step: &mut Step<'_, '_>, is_centred: bool) -> Result<Vec<ValueId>> {
    let sum = biased(step).and_then(|x| plus_optional(step, x, if is_centred { 4 } else { 3 }))?;
    let last = [step.axis(sum, -1)?];
    let mean = step.reduce(Mean, sum, &last)?;
    let centred = if is_centred { step.binary(Binary::Sub, sum, mean)? } else { sum };
    let squares = step.formula(Formula::Power(2.0), centred)?;
    let (variance, shift) =
        (step.reduce(Mean, squares, &last)?, step.attributes.float("epsilon", 1e-12)?);
    let factor = step.unary(Function::Power { power: -0.5, scale: 1.0, shift }, variance)?;
    let gain = step.input(2)?;
    let scaled = step.combine(Binary::Mul, &[centred, factor, gain])?;
    let result = if is_centred { plus_optional(step, scaled, 3)? } else { scaled };
    Ok(vec![result, mean, factor, sum])
}
