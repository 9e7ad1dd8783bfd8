//! Every operator that is read, and those that need only a line or two.

use tazzina::op::{Binary, Clamp, Function, Op, Pool, Quantised, Reduction, Tie};
use tazzina::tensor::DType;

use super::fields::{gelu, leaky_relu, reducer, softmax};
use super::signal::typical::*;
use super::signal::{buffers, fourier, front_end};
use super::step::Read::{self, Either, Exact, Float, Parts, Typed};
use super::step::Step;
use super::{
    arrays, compressed, constants, control, detection, fixed_point, indexing, layers, recurrent,
    resources,
};
use crate::Result;
use crate::import::common::typical::*;
use crate::import::common::{Builder, Comparison, Formula, Operator, row};
use crate::ir::ValueId;

const INT8: &[DType] = &[DType::I8];
const BOTH: &[DType] = &[DType::I8, DType::I16];

/// A function of one element, which is one table in these types.
const fn tabled(types: &'static [DType], read: fn(&mut Step<'_>) -> Result<ValueId>) -> Read {
    Either(types, read, read)
}

#[rustfmt::skip]
pub const OPERATORS: &[Operator<Read>] = &[
    row("ABS", &[ABS], tabled(BOTH, |s| unary(s, Function::Abs))),
    row("ADD", &[ADD], Exact(|s| layers::activated(s, Binary::Add))),
    row("ADD_N", &[ADD], Either(INT8, fixed_point::add_all, |s| binary(s, Binary::Add))),
    row("ARG_MAX", &[ARG_MAX], Either(INT8, |s| s.in_float(|s| position(s, false)), |s| position(s, false))),
    row("ARG_MIN", &[POWER, ARG_MAX], Either(INT8, fixed_point::least_position, |s| position(s, true))),
    row("ASSIGN_VARIABLE", &[RESHAPE], Typed(resources::assign)),
    row("AVERAGE_POOL_2D", &[POOLING], Exact(|s| layers::pool(s, Pool::Average))),
    row("BATCH_MATMUL", &[MAT_MUL], Either(BOTH, fixed_point::matmul, layers::batch_matmul)),
    row("BATCH_TO_SPACE_ND", &[PERMUTE, SLICE], Exact(arrays::batch_to_space)),
    row("BIDIRECTIONAL_SEQUENCE_LSTM", &[RECURRENT], Typed(recurrent::bidirectional_lstm)),
    row("BIDIRECTIONAL_SEQUENCE_RNN", &[RECURRENT], Typed(recurrent::bidirectional_rnn)),
    row("BROADCAST_ARGS", &[], Exact(indexing::broadcast_shape)),
    row("BROADCAST_TO", &[SLICE], Exact(|s| arrays::broadcast(s, 0, 1))),
    row("CALL_ONCE", &[], Typed(resources::call_once)),
    row("CAST", &[CONVERT], Typed(|s| cast(s).map(|value| vec![value]))),
    row("CEIL", &[POWER, FLOOR], Float(|s| formula(s, Formula::Ceil))),
    row("COMPLEX_ABS", &[MAGNITUDE], Typed(fourier::magnitude)),
    row("CIRCULAR_BUFFER (custom)", &[CONCAT], Typed(super::circular_buffer::read)),
    row("CONCATENATION", &[CONCAT], Exact(arrays::concatenation)),
    row("CONV_2D", &[CONVOLUTION], Exact(layers::convolution)),
    row("COS", &[COS], tabled(INT8, |s| unary(s, Function::Cos))),
    row("CUMSUM", &[CUM_SUM], Either(INT8, fixed_point::running_sum, |s| fixed_point::summands(s).and_then(|(x, op)| s.running_sum(x, op)))),
    row("DENSIFY", &[], Typed(constants::densify)),
    row("DEPTHWISE_CONV_2D", &[CONVOLUTION], Exact(layers::depthwise_convolution)),
    row("DEPTH_TO_SPACE", &[PERMUTE], Exact(arrays::depth_to_space)),
    row("DEQUANTIZE", &[CONVERT], Exact(dequantise)),
    row("DIV", &[DIV], Either(INT8, fixed_point::divide, |s| layers::activated(s, Binary::Div))),
    row("DYNAMIC_UPDATE_SLICE", &[CONCAT, GATHER], Exact(indexing::update_slice)),
    row("ELU", &[ELU], tabled(INT8, |s| unary(s, Function::Elu { alpha: 1.0 }))),
    row("EMBEDDING_LOOKUP", &[GATHER], Exact(arrays::embedding_lookup)),
    row("EQUAL", &[EQUAL], Either(INT8, |s| fixed_point::compare(s, Binary::Equal, false), |s| binary(s, Binary::Equal))),
    row("EXP", &[EXP], tabled(BOTH, |s| formula(s, Formula::Exp))),
    row("EXPAND_DIMS", &[RESHAPE], Exact(arrays::expand_dims)),
    row("FAKE_QUANT", &[CLAMP, CONVERT], Typed(constants::fake_quantise)),
    row("FILL", &[SLICE], Exact(|s| arrays::broadcast(s, 1, 0))),
    row("FLOOR", &[FLOOR], tabled(INT8, |s| unary(s, Function::Floor))),
    row("FLOOR_DIV", &[DIV, FLOOR], Float(|s| s.pair().and_then(|(a, b)| s.floor_divide(a, b)))),
    row("FLOOR_MOD", &[DIV, FLOOR, MUL, SUB], Float(|s| s.pair().and_then(|(a, b)| s.modulo(a, b)))),
    row("FULLY_CONNECTED", &[INNER_PRODUCT], Exact(layers::fully_connected)),
    row("GATHER", &[GATHER], Exact(indexing::gather)),
    row("GATHER_ND", &[GATHER], Exact(indexing::gather_nd)),
    row("GELU", &[GELU], Either(BOTH, |s| if s.options.flag(gelu::APPROXIMATE)? { s.in_float(gelu) } else { gelu(s) }, gelu)),
    row("GREATER", &[GREATER], Either(INT8, |s| fixed_point::compare(s, Binary::Greater, false), |s| binary(s, Binary::Greater))),
    row("GREATER_EQUAL", &[GREATER_OR_EQUAL], Either(INT8, |s| fixed_point::compare(s, Binary::GreaterOrEqual, false), |s| binary(s, Binary::GreaterOrEqual))),
    row("HARD_SWISH", &[HARD_SWISH], Exact(|s| unary(s, Function::HardSwish))),
    row("IF", &[LOOP], Typed(control::branch)),
    row("IMAG", &[SLICE], Typed(|s| fourier::part(s, 1))),
    row("L2_NORMALIZATION", &[POWER, REDUCE, CLAMP, DIV], Either(INT8, |s| fixed_point::apply(s, Quantised::L2Normalise), normalise)),
    row("L2_POOL_2D", &[POWER, POOLING], Float(layers::l2_pool)),
    row("LEAKY_RELU", &[LEAKY_RELU], Exact(|s| unary(s, Function::LeakyRelu { slope: s.options.number(leaky_relu::ALPHA)? }))),
    row("LESS", &[GREATER], Either(INT8, |s| fixed_point::compare(s, Binary::Greater, true), |s| compare(s, Comparison::Less))),
    row("LESS_EQUAL", &[GREATER_OR_EQUAL], Either(INT8, |s| fixed_point::compare(s, Binary::GreaterOrEqual, true), |s| compare(s, Comparison::LessOrEqual))),
    row("LOCAL_RESPONSE_NORMALIZATION", &[LRN], Float(layers::local_response)),
    row("LOG", &[LOG], tabled(INT8, |s| formula(s, Formula::Log))),
    row("LOGICAL_AND", &[MIN], Float(|s| binary(s, Binary::Min))),
    row("LOGICAL_NOT", &[EQUAL], Float(|s| formula(s, Formula::Not))),
    row("LOGICAL_OR", &[MAX], Float(|s| binary(s, Binary::Max))),
    row("LOGISTIC", &[SIGMOID], Exact(|s| unary(s, Function::Sigmoid))),
    row("LOG_SOFTMAX", &[LOG_SOFTMAX], Either(INT8, |s| fixed_point::apply(s, Quantised::LogSoftmax), |s| softmax(s, 1.0, true))),
    row("MAXIMUM", &[MAX], Exact(|s| binary(s, Binary::Max))),
    row("MAX_POOL_2D", &[POOLING], Exact(|s| layers::pool(s, Pool::Max))),
    row("MEAN", &[REDUCE], Exact(|s| reduce(s, Reduction::Mean))),
    row("MINIMUM", &[MIN], Exact(|s| binary(s, Binary::Min))),
    row("MIRROR_PAD", &[GATHER], Exact(arrays::mirror_pad)),
    row("MUL", &[MUL], Exact(|s| layers::activated(s, Binary::Mul))),
    row("NEG", &[POWER], tabled(INT8, |s| formula(s, Formula::Line(-1.0, 0.0)))),
    row("NOT_EQUAL", &[EQUAL], Either(INT8, fixed_point::differ, |s| compare(s, Comparison::NotEqual))),
    row("PACK", &[CONCAT], Exact(arrays::pack)),
    row("PAD", &[PAD], Exact(arrays::pad)),
    row("PADV2", &[PAD], Exact(arrays::pad)),
    row("POW", &[POW], Float(|s| binary(s, Binary::Pow))),
    row("PRELU", &[PRELU], Exact(super::int16::prelu)),
    row("QUANTIZE", &[CONVERT], Typed(constants::quantise)),
    row("RANGE", &[], Exact(arrays::range)),
    row("READ_VARIABLE", &[RESHAPE], Typed(resources::read)),
    row("REAL", &[SLICE], Typed(|s| fourier::part(s, 0))),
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
    row("RFFT2D", &[FFT], Typed(fourier::rfft_2d)),
    row("ROUND", &[FLOOR, SUB, EQUAL, SELECT], Float(|s| formula(s, Formula::Round))),
    row("RSQRT", &[POWER], tabled(BOTH, |s| formula(s, Formula::Power(-0.5)))),
    row("SELECT", &[SELECT], Float(select_rows)),
    row("SELECT_V2", &[SELECT], Either(BOTH, fixed_point::select, |s| s.inputs().and_then(|inputs| s.broadcast(Op::Select, &inputs)))),
    row("SHAPE", &[], Exact(arrays::shape)),
    row("SIGN", &[THRESHOLD, POWER, SUB], Float(|s| formula(s, Formula::Sign))),
    row("SIN", &[SIN], tabled(INT8, |s| unary(s, Function::Sin))),
    row("SLICE", &[SLICE], Exact(arrays::slice)),
    row("SOFTMAX", &[SOFTMAX], Exact(|s| softmax(s, s.options.number(softmax::BETA)?, false))),
    row("SPACE_TO_BATCH_ND", &[PAD, PERMUTE], Exact(arrays::space_to_batch)),
    row("SPACE_TO_DEPTH", &[PERMUTE], Exact(arrays::space_to_depth)),
    row("SPLIT", &[SLICE], Parts(arrays::split)),
    row("SPLIT_V", &[SLICE], Parts(arrays::split_unequally)),
    row("SQRT", &[POWER], tabled(INT8, |s| formula(s, Formula::Power(0.5)))),
    row("SQUARE", &[POWER], tabled(INT8, |s| formula(s, Formula::Power(2.0)))),
    row("SQUARED_DIFFERENCE", &[SUB, POWER], Either(BOTH, |s| fixed_point::apply(s, Quantised::SquaredDifference), squared_difference)),
    row("SQUEEZE", &[RESHAPE], Exact(arrays::squeeze)),
    row("STRIDED_SLICE", &[SLICE], Exact(arrays::strided_slice)),
    row("SUB", &[SUB], Exact(|s| layers::activated(s, Binary::Sub))),
    row("SUM", &[REDUCE], Exact(|s| reduce(s, Reduction::Sum))),
    row("SVDF", &[SVDF], Typed(recurrent::svdf)),
    row("SignalDelay (custom)", &[CONCAT, SLICE], Typed(buffers::delay)),
    row("SignalEnergy (custom)", &[ENERGY], Typed(front_end::energy)),
    row("SignalFftAutoScale (custom)", &[HEADROOM, SHIFT_LEFT], Typed(front_end::auto_scale)),
    row("SignalFilterBank (custom)", &[FILTER_BANK], Typed(front_end::filter_bank)),
    row("SignalFilterBankLog (custom)", &[INTEGER_LOG], Typed(front_end::log)),
    row("SignalFilterBankSpectralSubtraction (custom)", &[NOISE_ESTIMATE, SUBTRACTION], Typed(front_end::spectral_subtraction)),
    row("SignalFilterBankSquareRoot (custom)", &[SQUARE_ROOT], Typed(front_end::square_root)),
    row("SignalFramer (custom)", &[CONCAT, SLICE], Typed(buffers::framer)),
    row("SignalIrfft (custom)", &[INVERSE_FFT], Typed(|s| fourier::transform(s, true))),
    row("SignalOverlapAdd (custom)", &[PAD, ADD, SLICE], Typed(buffers::overlap_add)),
    row("SignalPCAN (custom)", &[PCAN], Typed(front_end::pcan)),
    row("SignalRfft (custom)", &[FFT], Typed(|s| fourier::transform(s, false))),
    row("SignalStacker (custom)", &[CONCAT, SELECT], Typed(buffers::stacker)),
    row("SignalWindow (custom)", &[TAPER], Typed(front_end::window)),
    row("TANH", &[TANH], Exact(|s| unary(s, Function::Tanh))),
    row("TFLM_DECODE (custom)", &[], Typed(compressed::decode)),
    row("TFLite_Detection_PostProcess (custom)", &[SUPPRESSION], Typed(detection::post_process)),
    row("TILE", &[SLICE], Exact(arrays::tile)),
    row("TRANSPOSE", &[PERMUTE], Exact(arrays::transpose)),
    row("TRANSPOSE_CONV", &[DECONVOLUTION], Exact(layers::transposed_convolution)),
    row("UNIDIRECTIONAL_SEQUENCE_LSTM", &[RECURRENT], Typed(recurrent::sequence_lstm)),
    row("UNIDIRECTIONAL_SEQUENCE_RNN", &[RECURRENT], Typed(recurrent::sequence_rnn)),
    row("UNPACK", &[SLICE], Parts(arrays::unpack)),
    row("VAR_HANDLE", &[], Typed(resources::handle)),
    row("WHILE", &[LOOP], Typed(control::repeat)),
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

/// It converts the stored integers of a quantised tensor, not what they stand for.
fn cast(step: &mut Step<'_>) -> Result<ValueId> {
    let (x, declared) = (step.input(0)?, step.declared_output()?.encoding()?);
    let stored = step.declared(0)?.dtype;
    let excess = if stored == step[x].encoding.dtype { 0 } else { 128 };
    let stored = step.stored_integers(x, stored, excess)?;
    let cast = step.cast(stored, declared.dtype)?;
    let Some(to) = declared.quantisation else { return Ok(cast) };
    let real = step.retyped(cast, DType::F32)?;
    let real = step.formula(Formula::Line(to.scale, to.dequantise(0)), real)?;
    step.convert(real, declared)
}

/// It also widens float16 weights.
fn dequantise(step: &mut Step<'_>) -> Result<ValueId> {
    step.real(0).and_then(|x| step.retyped(x, DType::F32))
}
