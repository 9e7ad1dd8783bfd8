//! An example of each operator, for the readers' tables to say what a row becomes. Only names and
//! [facts](crate::ir::Facts) are taken from them.

use tazzina::op::*;
use tazzina::tensor::{Permutation, Shape};

const POINT: Window = Window::square(Sweep::POINT);
const SIZE: Pair = Pair { height: 1, width: 1 };

pub const ABS: Op = Op::Unary(Function::Abs);
pub const CLAMP: Op = Op::Unary(Function::Clamp(Clamp::RELU6));
pub const RELU: Op = Op::Unary(Function::Clamp(Clamp::RELU));
pub const ELU: Op = Op::Unary(Function::Elu { alpha: 1.0 });
pub const ERF: Op = Op::Unary(Function::Erf);
pub const EXP: Op = Op::Unary(Function::Exp { scale: 1.0, shift: 0.0 });
pub const FLOOR: Op = Op::Unary(Function::Floor);
pub const GELU: Op = Op::Unary(Function::Gelu);
pub const HARD_SIGMOID: Op = Op::Unary(Function::HardSigmoid { scale: 0.2, shift: 0.5 });
pub const HARD_SWISH: Op = Op::Unary(Function::HardSwish);
pub const LEAKY_RELU: Op = Op::Unary(Function::LeakyRelu { slope: 0.01 });
pub const LOG: Op = Op::Unary(Function::Log { gain: 1.0, scale: 1.0, shift: 0.0 });
pub const POWER: Op = Op::Unary(Function::Power { power: 2.0, scale: 1.0, shift: 0.0 });
pub const SIGMOID: Op = Op::Unary(Function::Sigmoid);
pub const SOFTPLUS: Op = Op::Unary(Function::Softplus);
pub const TANH: Op = Op::Unary(Function::Tanh);
pub const THRESHOLD: Op = Op::Unary(Function::Threshold { threshold: 0.0 });

pub const ADD: Op = Op::Binary(Binary::Add);
pub const SUB: Op = Op::Binary(Binary::Sub);
pub const MUL: Op = Op::Binary(Binary::Mul);
pub const DIV: Op = Op::Binary(Binary::Div);
pub const MAX: Op = Op::Binary(Binary::Max);
pub const MIN: Op = Op::Binary(Binary::Min);
pub const POW: Op = Op::Binary(Binary::Pow);
pub const PRELU: Op = Op::Binary(Binary::PRelu);
pub const EQUAL: Op = Op::Binary(Binary::Equal);
pub const GREATER: Op = Op::Binary(Binary::Greater);
pub const GREATER_OR_EQUAL: Op = Op::Binary(Binary::GreaterOrEqual);

pub const CONVOLUTION: Op = Op::Convolution(Convolution { outputs: 1, groups: 1, window: POINT });
pub const DECONVOLUTION: Op =
    Op::Deconvolution(Deconvolution { outputs: 1, groups: 1, window: POINT, extra: SIZE });
pub const INNER_PRODUCT: Op = Op::InnerProduct(InnerProduct { outputs: 1 });
pub const MAT_MUL: Op = Op::MatMul(MatMul);
pub const RECURRENT: Op = Op::Recurrent(Recurrent::new(Cell::Lstm, 1, 1));
pub const SVDF: Op = Op::Svdf(Svdf { outputs: 1, rank: 1, memory: 1 });
pub const TREE_ENSEMBLE: Op = Op::Classical(Classical::TreeEnsemble(TreeEnsemble {
    outputs: 1,
    aggregate: Aggregate::Sum,
    trees: 1,
    depth: 0,
    words: 1,
}));
pub const SVM: Op = Op::Classical(Classical::Svm(Svm {
    classes: Classes(2),
    vectors: 1,
    kernel: SvmKernel::Rbf { gamma: 1.0 },
}));
pub const POOLING: Op =
    Op::Pooling(Pooling { pool: Pool::Max, window: POINT, rounding: Rounding::Down });
pub const UNPOOLING: Op = Op::Unpooling(Unpooling { size: SIZE });
pub const RESIZE: Op =
    Op::Resize(Resize { size: SIZE, interpolation: Interpolation::Nearest, grid: Grid::Origin });
pub const LRN: Op =
    Op::Lrn(Lrn { region: LrnRegion::AcrossChannels, size: 1, alpha: 1.0, beta: 1.0, bias: 1.0 });
pub const SOFTMAX: Op = Op::Softmax(Softmax { axis: 0, beta: 1.0, log: false });
pub const LOG_SOFTMAX: Op = Op::Softmax(Softmax { axis: 0, beta: 1.0, log: true });
pub const REDUCE: Op = Op::Reduce(Reduce { reduction: Reduction::Sum, axes: 1 });
pub const ARG_MAX: Op = Op::ArgMax(ArgMax { axis: 0, count: 1, tie: Tie::First, values: false });
pub const SELECT: Op = Op::Select;
pub const CONVERT: Op = Op::Convert;
pub const CONCAT: Op = Op::Concat(Concat { axis: 0 });
pub const SLICE: Op = Op::Slice(Slice { axis: 0, start: 0, step: 1, count: 1 });
pub const PAD: Op = Op::Pad(Pad { axis: 0, before: 0, after: 0, value: 0.0 });
pub const GATHER: Op = Op::Gather(Gather { axis: 0 });
pub const PERMUTE: Op = Op::Permute(Permutation::SCALAR);
pub const RESHAPE: Op = Op::Reshape(Shape::SCALAR);

pub const SIN: Op = Op::Unary(Function::Sin);
pub const COS: Op = Op::Unary(Function::Cos);
pub const CUM_SUM: Op = Op::CumSum(CumSum { axis: 0, exclusive: false, reverse: false });
pub const SUPPRESSION: Op = Op::Suppression(Suppression {
    coding: BoxCoding::Corners,
    rivals: Rivals::All { rows_per_box: 1 },
    detections: 1,
    min_score: 0.0,
    max_overlap: 0.5,
    background: None,
    class_offset: 0,
    filler: 0.0,
});
pub const LOOP: Op = Op::Loop(Loop { id: 0, outer: None, turns: 1 }, Edge::Enter);
