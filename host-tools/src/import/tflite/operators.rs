//! Every operator that is read, and those that need only a line or two.

use tazzina::op::{Binary, Clamp, Function, Op, Pool, Reduction, Tie};

use super::fields::{gelu, leaky_relu, reducer, softmax};
use super::step::Read::{self, Exact, Float, Parts, Typed};
use super::step::Step;
use super::{arrays, layers, variables};
use crate::Result;
use crate::import::common::typical::*;
use crate::import::common::{Builder, Comparison, Formula, Operator, row};
use crate::ir::ValueId;

#[rustfmt::skip]
pub const OPERATORS: &[Operator<Read>] = &[
    row("ABS", &[ABS], Float(|s| unary(s, Function::Abs))),
    row("ADD", &[ADD], Exact(|s| layers::activated(s, Binary::Add))),
    row("ADD_N", &[ADD], Float(|s| binary(s, Binary::Add))),
    row("ARG_MAX", &[ARG_MAX], Float(|s| position(s, false))),
    row("ARG_MIN", &[POWER, ARG_MAX], Float(|s| position(s, true))),
    row("ASSIGN_VARIABLE", &[RESHAPE], Typed(variables::assign)),
    row("AVERAGE_POOL_2D", &[POOLING], Exact(|s| layers::pool(s, Pool::Average))),
    row("BATCH_MATMUL", &[MAT_MUL], Float(layers::batch_matmul)),
    row("BATCH_TO_SPACE_ND", &[PERMUTE, SLICE], Exact(arrays::batch_to_space)),
    row("BROADCAST_TO", &[SLICE], Exact(|s| arrays::broadcast(s, 0, 1))),
    row("CALL_ONCE", &[], Typed(variables::call_once)),
    row("CAST", &[CONVERT], Exact(cast)),
    row("CEIL", &[POWER, FLOOR], Float(|s| formula(s, Formula::Ceil))),
    row("CONCATENATION", &[CONCAT], Exact(arrays::concatenation)),
    row("CONV_2D", &[CONVOLUTION], Exact(layers::convolution)),
    row("DEPTHWISE_CONV_2D", &[CONVOLUTION], Exact(layers::depthwise_convolution)),
    row("DEPTH_TO_SPACE", &[PERMUTE], Exact(arrays::depth_to_space)),
    row("DEQUANTIZE", &[CONVERT], Exact(dequantise)),
    row("DIV", &[DIV], Float(|s| layers::activated(s, Binary::Div))),
    row("ELU", &[ELU], Float(|s| unary(s, Function::Elu { alpha: 1.0 }))),
    row("EMBEDDING_LOOKUP", &[GATHER], Exact(arrays::embedding_lookup)),
    row("EQUAL", &[EQUAL], Float(|s| binary(s, Binary::Equal))),
    row("EXP", &[EXP], Float(|s| formula(s, Formula::Exp))),
    row("EXPAND_DIMS", &[RESHAPE], Exact(arrays::expand_dims)),
    row("FILL", &[SLICE], Exact(|s| arrays::broadcast(s, 1, 0))),
    row("FLOOR", &[FLOOR], Float(|s| unary(s, Function::Floor))),
    row("FLOOR_DIV", &[DIV, FLOOR], Float(|s| s.pair().and_then(|(a, b)| s.floor_divide(a, b)))),
    row("FLOOR_MOD", &[DIV, FLOOR, MUL, SUB], Float(|s| s.pair().and_then(|(a, b)| s.modulo(a, b)))),
    row("FULLY_CONNECTED", &[INNER_PRODUCT], Exact(layers::fully_connected)),
    row("GATHER", &[GATHER], Exact(arrays::gather)),
    row("GELU", &[GELU], Float(gelu)),
    row("GREATER", &[GREATER], Float(|s| binary(s, Binary::Greater))),
    row("GREATER_EQUAL", &[GREATER_OR_EQUAL], Float(|s| binary(s, Binary::GreaterOrEqual))),
    row("HARD_SWISH", &[HARD_SWISH], Exact(|s| unary(s, Function::HardSwish))),
    row("L2_NORMALIZATION", &[POWER, REDUCE, CLAMP, DIV], Float(normalise)),
    row("LEAKY_RELU", &[LEAKY_RELU], Exact(|s| unary(s, Function::LeakyRelu { slope: s.options.number(leaky_relu::ALPHA)? }))),
    row("LESS", &[GREATER], Float(|s| compare(s, Comparison::Less))),
    row("LESS_EQUAL", &[GREATER_OR_EQUAL], Float(|s| compare(s, Comparison::LessOrEqual))),
    row("LOCAL_RESPONSE_NORMALIZATION", &[LRN], Float(layers::local_response)),
    row("LOG", &[LOG], Float(|s| formula(s, Formula::Log))),
    row("LOGICAL_AND", &[MIN], Float(|s| binary(s, Binary::Min))),
    row("LOGICAL_NOT", &[EQUAL], Float(|s| formula(s, Formula::Not))),
    row("LOGICAL_OR", &[MAX], Float(|s| binary(s, Binary::Max))),
    row("LOGISTIC", &[SIGMOID], Exact(|s| unary(s, Function::Sigmoid))),
    row("LOG_SOFTMAX", &[LOG_SOFTMAX], Float(|s| softmax(s, 1.0, true))),
    row("MAXIMUM", &[MAX], Exact(|s| binary(s, Binary::Max))),
    row("MAX_POOL_2D", &[POOLING], Exact(|s| layers::pool(s, Pool::Max))),
    row("MEAN", &[REDUCE], Exact(|s| reduce(s, Reduction::Mean))),
    row("MINIMUM", &[MIN], Exact(|s| binary(s, Binary::Min))),
    row("MIRROR_PAD", &[GATHER], Exact(arrays::mirror_pad)),
    row("MUL", &[MUL], Exact(|s| layers::activated(s, Binary::Mul))),
    row("NEG", &[POWER], Float(|s| formula(s, Formula::Line(-1.0, 0.0)))),
    row("NOT_EQUAL", &[EQUAL], Float(|s| compare(s, Comparison::NotEqual))),
    row("PACK", &[CONCAT], Exact(arrays::pack)),
    row("PAD", &[PAD], Exact(arrays::pad)),
    row("PADV2", &[PAD], Exact(arrays::pad)),
    row("POW", &[POW], Float(|s| binary(s, Binary::Pow))),
    row("PRELU", &[PRELU], Exact(|s| binary(s, Binary::PRelu))),
    row("QUANTIZE", &[CONVERT], Exact(quantise)),
    row("RANGE", &[], Exact(arrays::range)),
    row("READ_VARIABLE", &[RESHAPE], Typed(variables::read)),
    row("REDUCE_ALL", &[REDUCE], Float(|s| reduce(s, Reduction::Min))),
    row("REDUCE_ANY", &[REDUCE], Float(|s| reduce(s, Reduction::Max))),
    row("REDUCE_MAX", &[REDUCE], Exact(|s| reduce(s, Reduction::Max))),
    row("REDUCE_MIN", &[REDUCE], Exact(|s| reduce(s, Reduction::Min))),
    row("REDUCE_PROD", &[SLICE, MUL], Float(|s| over_axes(s, Builder::product))),
    row("RELU", &[RELU], Exact(|s| clamp(s, Clamp::RELU))),
    row("RELU6", &[CLAMP], Exact(|s| clamp(s, Clamp::RELU6))),
    row("RELU_0_TO_1", &[CLAMP], Exact(|s| clamp(s, Clamp { min: 0.0, max: 1.0 }))),
    row("RELU_N1_TO_1", &[CLAMP], Exact(|s| clamp(s, Clamp { min: -1.0, max: 1.0 }))),
    row("RESHAPE", &[RESHAPE], Exact(arrays::reshape)),
    row("RESIZE_BILINEAR", &[RESIZE], Exact(layers::resize_bilinear)),
    row("RESIZE_NEAREST_NEIGHBOR", &[RESIZE], Exact(layers::resize_nearest)),
    row("REVERSE_V2", &[SLICE], Exact(arrays::reverse)),
    row("ROUND", &[FLOOR, SUB, EQUAL, SELECT], Float(|s| formula(s, Formula::Round))),
    row("RSQRT", &[POWER], Float(|s| formula(s, Formula::Power(-0.5)))),
    row("SELECT", &[SELECT], Float(select_rows)),
    row("SELECT_V2", &[SELECT], Float(|s| s.inputs().and_then(|inputs| s.broadcast(Op::Select, &inputs)))),
    row("SHAPE", &[], Exact(arrays::shape)),
    row("SIGN", &[THRESHOLD, POWER, SUB], Float(|s| formula(s, Formula::Sign))),
    row("SLICE", &[SLICE], Exact(arrays::slice)),
    row("SOFTMAX", &[SOFTMAX], Exact(|s| softmax(s, s.options.number(softmax::BETA)?, false))),
    row("SPACE_TO_BATCH_ND", &[PAD, PERMUTE], Exact(arrays::space_to_batch)),
    row("SPACE_TO_DEPTH", &[PERMUTE], Exact(arrays::space_to_depth)),
    row("SPLIT", &[SLICE], Parts(arrays::split)),
    row("SPLIT_V", &[SLICE], Parts(arrays::split_unequally)),
    row("SQRT", &[POWER], Float(|s| formula(s, Formula::Power(0.5)))),
    row("SQUARE", &[POWER], Float(|s| formula(s, Formula::Power(2.0)))),
    row("SQUARED_DIFFERENCE", &[SUB, POWER], Float(squared_difference)),
    row("SQUEEZE", &[RESHAPE], Exact(arrays::squeeze)),
    row("STRIDED_SLICE", &[SLICE], Exact(arrays::strided_slice)),
    row("SUB", &[SUB], Exact(|s| layers::activated(s, Binary::Sub))),
    row("SUM", &[REDUCE], Exact(|s| reduce(s, Reduction::Sum))),
    row("TANH", &[TANH], Exact(|s| unary(s, Function::Tanh))),
    row("TILE", &[SLICE], Exact(arrays::tile)),
    row("TRANSPOSE", &[PERMUTE], Exact(arrays::transpose)),
    row("TRANSPOSE_CONV", &[DECONVOLUTION], Exact(layers::transposed_convolution)),
    row("UNPACK", &[SLICE], Parts(arrays::unpack)),
    row("VAR_HANDLE", &[], Typed(variables::handle)),
    row("ZEROS_LIKE", &[], Exact(arrays::zeros_like)),
];

fn unary(step: &mut Step<'_>, function: Function) -> Result<ValueId> {
    step.input(0).and_then(|x| step.unary(function, x))
}

fn clamp(step: &mut Step<'_>, clamp: Clamp) -> Result<ValueId> {
    unary(step, Function::Clamp(clamp))
}

fn formula(step: &mut Step<'_>, formula: Formula) -> Result<ValueId> {
    step.input(0).and_then(|x| step.formula(formula, x))
}

fn gelu(step: &mut Step<'_>) -> Result<ValueId> {
    if step.options.flag(gelu::APPROXIMATE)? {
        formula(step, Formula::TanhGelu)
    } else {
        unary(step, Function::Gelu)
    }
}

fn binary(step: &mut Step<'_>, op: Binary) -> Result<ValueId> {
    step.inputs().and_then(|inputs| step.combine(op, &inputs))
}

fn compare(step: &mut Step<'_>, comparison: Comparison) -> Result<ValueId> {
    step.pair().and_then(|(a, b)| step.compare(comparison, a, b))
}

/// The condition has the shape of the choices, or an element for each of their rows.
fn select_rows(step: &mut Step<'_>) -> Result<ValueId> {
    let (condition, a, b) = (step.input(0)?, step.input(1)?, step.input(2)?);
    let missing = step[condition].shape.rank() as i64..step[a].shape.rank() as i64;
    let condition = step.unsqueeze(condition, &missing.collect::<Vec<_>>())?;
    step.broadcast(Op::Select, &[condition, a, b])
}

fn squared_difference(step: &mut Step<'_>) -> Result<ValueId> {
    binary(step, Binary::Sub).and_then(|difference| step.formula(Formula::Power(2.0), difference))
}

fn softmax(step: &mut Step<'_>, beta: f32, log: bool) -> Result<ValueId> {
    step.input(0).and_then(|x| step.softmax(x, -1, beta, log))
}

fn reduce(step: &mut Step<'_>, reduction: Reduction) -> Result<ValueId> {
    over_axes(step, |builder, x, axes| builder.reduce(reduction, x, axes))
}

fn over_axes(
    step: &mut Step<'_>,
    reduce: impl Fn(&mut Builder, ValueId, &[usize]) -> Result<ValueId>,
) -> Result<ValueId> {
    let (x, axes) = (step.input(0)?, step.list_input(1)?);
    let axes = step.axes(x, &axes)?;
    let reduced = reduce(step, x, &axes)?;
    if step.options.flag(reducer::KEEP_DIMS)? { Ok(reduced) } else { step.squeeze(reduced, &axes) }
}

fn position(step: &mut Step<'_>, least: bool) -> Result<ValueId> {
    let (x, axis) = (step.input(0)?, step.integer_input(1)?);
    let axis = step.axis(x, axis)?;
    let position = step.position(x, axis, least, Tie::First)?;
    step.squeeze(position, &[axis])
}

fn normalise(step: &mut Step<'_>) -> Result<ValueId> {
    let x = step.input(0)?;
    let last = step.axis(x, -1)?;
    let norm = step.norm(x, &[last])?;
    step.divide_safely(x, norm, 1e-6)
}

fn cast(step: &mut Step<'_>) -> Result<ValueId> {
    let (x, output) = (step.input(0)?, step.declared_output()?);
    if step[x].encoding.quantisation.is_some() || !output.scales.is_empty() {
        refuse!("a cast of a quantised tensor is not supported");
    }
    step.cast(x, output.dtype)
}

fn quantise(step: &mut Step<'_>) -> Result<ValueId> {
    let (x, encoding) = (step.input(0)?, step.declared_output()?.encoding()?);
    step.convert(x, encoding)
}

/// It also widens float16 weights.
fn dequantise(step: &mut Step<'_>) -> Result<ValueId> {
    step.real(0).and_then(|x| step.retyped(x, tazzina::tensor::DType::F32))
}
