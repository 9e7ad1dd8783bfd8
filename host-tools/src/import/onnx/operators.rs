//! Every operator that is read.

use std::collections::HashMap;
use std::sync::LazyLock;

use tazzina::op::{Binary, Clamp, Function, Reduction};

use super::elementwise::{self, binary, formula, unary};
use super::reductions::{self, over_axes};
use super::step::Plan;
use super::step::Read::{self, One, Several};
use super::{
    CONTRIB_OPERATORS, arrays, classical, control, detection, einsum, indexing, integer_layers,
    layers, normalisation, pools, proto, quantisers, recurrent, resize, sequences,
};
use crate::Result;
use crate::import::common::typical::*;
use crate::import::common::{self, Builder, Comparison, Formula, Operator, row};

#[rustfmt::skip]
pub const OPERATORS: &[Operator<Read>] = &[
    row("Abs", &[ABS], One(|s| unary(s, Function::Abs))),
    row("Add", &[ADD], One(|s| binary(s, Binary::Add))),
    row("And", &[MIN], One(|s| binary(s, Binary::Min))),
    row("ArgMax", &[ARG_MAX], One(|s| reductions::position(s, false))),
    row("ArgMin", &[POWER, ARG_MAX], One(|s| reductions::position(s, true))),
    row("ArrayFeatureExtractor", &[GATHER], One(classical::extractor)),
    row("AveragePool", &[POOLING], One(pools::average)),
    row("BatchNormalization", &[MUL, ADD], One(normalisation::batch)),
    row("Binarizer", &[THRESHOLD], One(classical::binariser)),
    row("Cast", &[CONVERT], One(elementwise::cast)),
    row("CastLike", &[CONVERT], One(elementwise::cast_like)),
    row("Ceil", &[POWER, FLOOR], One(|s| formula(s, Formula::Ceil))),
    row("Celu", &[ELU, POWER], One(elementwise::celu)),
    row("Clip", &[CLAMP], One(elementwise::clip)),
    row("Concat", &[CONCAT], One(arrays::concat)),
    row("ConcatFromSequence", &[PERMUTE], One(sequences::join)),
    row("Constant", &[], One(arrays::constant)),
    row("ConstantOfShape", &[], One(arrays::constant_of_shape)),
    row("Conv", &[CONVOLUTION], One(layers::convolution)),
    row("ConvInteger", &[SUB, CONVOLUTION], One(integer_layers::convolution_integer)),
    row("ConvTranspose", &[DECONVOLUTION], One(layers::deconvolution)),
    row("Cos", &[COS], One(|s| unary(s, Function::Cos))),
    row("CumSum", &[CUM_SUM], One(reductions::running_sum)),
    row("DepthToSpace", &[PERMUTE], One(arrays::depth_to_space)),
    row("DequantizeLinear", &[CONVERT], One(quantisers::dequantise)),
    row("Div", &[DIV], One(|s| binary(s, Binary::Div))),
    row("Dropout", &[], One(arrays::dropout)),
    row("DynamicQuantizeLinear", &[REDUCE, DIV, FLOOR, CLAMP], Several(integer_layers::quantise_dynamically)),
    row("Einsum", &[MAT_MUL], One(einsum::einsum)),
    row("Elu", &[ELU], One(|s| unary(s, Function::Elu { alpha: s.attributes.float("alpha", 1.0)? }))),
    row("Equal", &[EQUAL], One(|s| binary(s, Binary::Equal))),
    row("Erf", &[ERF], One(|s| unary(s, Function::Erf))),
    row("Exp", &[EXP], One(|s| formula(s, Formula::Exp))),
    row("Expand", &[SLICE], One(arrays::expand)),
    row("FeatureVectorizer", &[CONCAT], One(classical::vectoriser)),
    row("Flatten", &[RESHAPE], One(arrays::flatten)),
    row("Floor", &[FLOOR], One(|s| unary(s, Function::Floor))),
    row("Gather", &[GATHER], One(arrays::gather)),
    row("GatherElements", &[GATHER], One(indexing::gather_elements)),
    row("GatherND", &[GATHER], One(indexing::gather_nd)),
    row("Gelu", &[GELU], One(elementwise::gelu)),
    row("Gemm", &[INNER_PRODUCT], One(layers::gemm)),
    row("GlobalAveragePool", &[REDUCE], One(|s| reductions::global_pool(s, Reduction::Mean))),
    row("GlobalMaxPool", &[REDUCE], One(|s| reductions::global_pool(s, Reduction::Max))),
    row("Greater", &[GREATER], One(|s| binary(s, Binary::Greater))),
    row("GreaterOrEqual", &[GREATER_OR_EQUAL], One(|s| binary(s, Binary::GreaterOrEqual))),
    row("GroupNormalization", &[REDUCE, SUB, POWER, MUL, ADD], One(normalisation::group)),
    row("GRU", &[RECURRENT], Several(recurrent::gru)),
    row("HardSigmoid", &[HARD_SIGMOID], One(elementwise::hard_sigmoid)),
    row("HardSwish", &[HARD_SWISH], One(|s| unary(s, Function::HardSwish))),
    row("Identity", &[], One(|s| s.moved(0))),
    row("If", &[LOOP], Several(control::branch)),
    row("Imputer", &[EQUAL, SELECT], One(classical::imputer)),
    row("InstanceNormalization", &[REDUCE, SUB, POWER, MUL, ADD], One(normalisation::instance)),
    row("IsNaN", &[EQUAL], One(elementwise::is_nan)),
    row("LabelEncoder", &[EQUAL, MUL, REDUCE, GATHER], One(classical::label_encoder)),
    row("LayerNormalization", &[REDUCE, SUB, POWER, MUL, ADD], Several(normalisation::layer)),
    row("LeakyRelu", &[LEAKY_RELU], One(|s| unary(s, Function::LeakyRelu { slope: s.attributes.float("alpha", 0.01)? }))),
    row("Less", &[GREATER], One(|s| elementwise::compare(s, Comparison::Less))),
    row("LessOrEqual", &[GREATER_OR_EQUAL], One(|s| elementwise::compare(s, Comparison::LessOrEqual))),
    row("LinearClassifier", &[INNER_PRODUCT, ARG_MAX, GATHER], Several(classical::linear_classifier)),
    row("LinearRegressor", &[INNER_PRODUCT], One(classical::linear_regressor)),
    row("Log", &[LOG], One(|s| formula(s, Formula::Log))),
    row("LogSoftmax", &[LOG_SOFTMAX], One(|s| reductions::softmax(s, true))),
    row("Loop", &[LOOP], Several(control::repeat)),
    row("LpNormalization", &[POWER, REDUCE, CLAMP, DIV], One(normalisation::unit_length)),
    row("LRN", &[LRN], One(normalisation::local_response)),
    row("LSTM", &[RECURRENT], Several(recurrent::lstm)),
    row("MatMul", &[INNER_PRODUCT], One(|s| s.pair().and_then(|(a, b)| s.matmul(a, b)))),
    row("MatMulInteger", &[SUB, INNER_PRODUCT], One(integer_layers::matmul_integer)),
    row("Max", &[MAX], One(|s| binary(s, Binary::Max))),
    row("MaxPool", &[POOLING], One(pools::max)),
    row("Mean", &[ADD, POWER], One(elementwise::mean)),
    row("Min", &[MIN], One(|s| binary(s, Binary::Min))),
    row("Mish", &[SOFTPLUS, TANH, MUL], One(|s| elementwise::gated(s, &[Function::Softplus, Function::Tanh]))),
    row("Mod", &[DIV, FLOOR, MUL, SUB], One(elementwise::modulo)),
    row("Mul", &[MUL], One(|s| binary(s, Binary::Mul))),
    row("Neg", &[POWER], One(|s| formula(s, Formula::Line(-1.0, 0.0)))),
    row("NonMaxSuppression", &[SUPPRESSION, CONCAT], One(detection::suppression)),
    row("Normalizer", &[ABS, REDUCE, CLAMP, DIV], One(classical::normaliser)),
    row("Not", &[EQUAL], One(|s| formula(s, Formula::Not))),
    row("OneHotEncoder", &[EQUAL], One(classical::one_hot_encoder)),
    row("Or", &[MAX], One(|s| binary(s, Binary::Max))),
    row("Pad", &[PAD], One(arrays::pad)),
    row("Pow", &[POWER], One(elementwise::power)),
    row("PRelu", &[PRELU], One(|s| binary(s, Binary::PRelu))),
    row("QuantizeLinear", &[CONVERT], One(quantisers::quantise)),
    row("Range", &[], One(arrays::range)),
    row("Reciprocal", &[POWER], One(|s| formula(s, Formula::Power(-1.0)))),
    row("ReduceL1", &[ABS, REDUCE], One(|s| over_axes(s, reductions::sum_of_sizes))),
    row("ReduceL2", &[POWER, REDUCE], One(|s| over_axes(s, Builder::norm))),
    row("ReduceLogSum", &[REDUCE, LOG], One(|s| over_axes(s, reductions::log_of_sum))),
    row("ReduceLogSumExp", &[REDUCE, SUB, EXP, LOG, ADD], One(|s| over_axes(s, reductions::log_of_powers))),
    row("ReduceMax", &[REDUCE], One(|s| reductions::reduce(s, Reduction::Max))),
    row("ReduceMean", &[REDUCE], One(|s| reductions::reduce(s, Reduction::Mean))),
    row("ReduceMin", &[REDUCE], One(|s| reductions::reduce(s, Reduction::Min))),
    row("ReduceProd", &[SLICE, MUL], One(|s| over_axes(s, Builder::product))),
    row("ReduceSum", &[REDUCE], One(|s| reductions::reduce(s, Reduction::Sum))),
    row("ReduceSumSquare", &[POWER, REDUCE], One(|s| over_axes(s, reductions::sum_of_squares))),
    row("Relu", &[RELU], One(|s| unary(s, Function::Clamp(Clamp::RELU)))),
    row("Reshape", &[RESHAPE], One(arrays::reshape)),
    row("Resize", &[RESIZE], One(resize::resize)),
    row("ReverseSequence", &[SLICE], One(sequences::reverse)),
    row("RMSNormalization", &[POWER, REDUCE, MUL], One(normalisation::root_mean_square)),
    row("RNN", &[RECURRENT], Several(recurrent::rnn)),
    row("Round", &[FLOOR, SUB, EQUAL, SELECT], One(|s| formula(s, Formula::Round))),
    row("Scan", &[LOOP], Several(control::scan)),
    row("SVMClassifier", &[SVM, THRESHOLD, INNER_PRODUCT, ARG_MAX], Several(classical::svm_classifier)),
    row("SVMRegressor", &[SVM], One(classical::svm_regressor)),
    row("Scaler", &[SUB, MUL], One(classical::scaler)),
    row("ScatterND", &[CONCAT, GATHER], One(indexing::scatter_nd)),
    row("Selu", &[ELU, POWER], One(elementwise::selu)),
    row("Shape", &[], One(arrays::shape)),
    row("Sigmoid", &[SIGMOID], One(|s| unary(s, Function::Sigmoid))),
    row("Sign", &[THRESHOLD, POWER, SUB], One(|s| formula(s, Formula::Sign))),
    row("Sin", &[SIN], One(|s| unary(s, Function::Sin))),
    row("Size", &[], One(arrays::size)),
    row("Slice", &[SLICE], One(arrays::slice)),
    row("Softmax", &[SOFTMAX], One(|s| reductions::softmax(s, false))),
    row("Softplus", &[SOFTPLUS], One(|s| unary(s, Function::Softplus))),
    row("Softsign", &[ABS, POWER, MUL], One(elementwise::softsign)),
    row("SpaceToDepth", &[PERMUTE], One(arrays::space_to_depth)),
    row("Split", &[SLICE], Several(arrays::split)),
    row("Sqrt", &[POWER], One(|s| formula(s, Formula::Power(0.5)))),
    row("Squeeze", &[RESHAPE], One(arrays::squeeze)),
    row("Sub", &[SUB], One(|s| binary(s, Binary::Sub))),
    row("Sum", &[ADD], One(|s| binary(s, Binary::Add))),
    row("Swish", &[SIGMOID, MUL], One(elementwise::swish)),
    row("Tanh", &[TANH], One(|s| unary(s, Function::Tanh))),
    row("ThresholdedRelu", &[THRESHOLD, MUL], One(elementwise::thresholded_relu)),
    row("Tile", &[SLICE], One(arrays::tile)),
    row("TopK", &[ARG_MAX], Several(reductions::top)),
    row("Transpose", &[PERMUTE], One(arrays::transpose)),
    row("TreeEnsemble", &[TREE_ENSEMBLE], One(classical::tree_ensemble)),
    row("TreeEnsembleClassifier", &[TREE_ENSEMBLE, ARG_MAX], Several(classical::tree_classifier)),
    row("TreeEnsembleRegressor", &[TREE_ENSEMBLE], One(classical::tree_regressor)),
    row("Trilu", &[SELECT], One(arrays::triangle)),
    row("Unsqueeze", &[RESHAPE], One(arrays::unsqueeze)),
    row("Upsample", &[RESIZE], One(resize::resize)),
    row("Where", &[SELECT], One(elementwise::select)),
    row("Xor", &[EQUAL], One(|s| elementwise::compare(s, Comparison::NotEqual))),
    row("ZipMap", &[], One(|s| s.moved(0))),
];

static BY_NAME: LazyLock<HashMap<&str, &Operator<Read>>> = LazyLock::new(|| {
    OPERATORS.iter().chain(CONTRIB_OPERATORS).map(|row| (row.name, row)).collect()
});

fn needed<'m>(nodes: &'m [proto::Node], outputs: &[&'m String]) -> Vec<&'m proto::Node> {
    common::needed(nodes, outputs.iter().copied(), |node| (&node.inputs, &node.outputs))
}

/// The nodes that `outputs` depend on, each with its operator. If one has none, this refuses all
/// that are `unsupported` in the model.
pub fn plan<'m>(
    nodes: &'m [proto::Node],
    outputs: &[&'m String],
    unsupported: &[(String, String)],
) -> Result<Plan<'m>> {
    let with_operator = |node: &'m proto::Node| Some((node, *BY_NAME.get(&*node.full_operator())?));
    let steps: Option<_> = needed(nodes, outputs).into_iter().map(with_operator).collect();
    if steps.is_none() {
        common::refuse_unsupported(unsupported.iter().cloned())?;
    }
    steps.ok_or_else(|| error!("an operator is not supported"))
}

/// Each operator that has no reader, with its node, here and in all subgraphs. Those in a branch
/// that is never taken do no harm.
pub fn unsupported(nodes: &[proto::Node], outputs: &[&String]) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for node in needed(nodes, outputs) {
        let name = node.full_operator();
        if !BY_NAME.contains_key(&*name) {
            found.push((with_way_out(name), node.label().to_owned()));
        }
        for graph in node.subgraphs() {
            let outputs: Vec<_> = graph.outputs.iter().map(|port| &port.name).collect();
            found.extend(unsupported(&graph.nodes, &outputs));
        }
    }
    found
}

/// An unsupported operator's name, with advice if a tool has put it there.
fn with_way_out(name: String) -> String {
    match &*name {
        "DynamicQuantizeLinear" => name + " (build the float model with --calibrate instead)",
        _ if name.starts_with("com.microsoft.") => {
            name + " (build the model as it was before ONNX Runtime optimised it)"
        }
        _ => name,
    }
}
