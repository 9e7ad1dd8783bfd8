//! What the compiler must know of each operator, besides the shape rule in `core`.
//!
//! No match here has a wildcard, so a new operator does not compile until it answers each question.

use tazzina::op::{
    Activation, ArgMax, Binary, Concat, Convolution, CumSum, Edge, Function, Gather, Op, Pad,
    Pooling, Quantised, Recurrent, Reduce, Reduction, Rounding, Slice, Softmax, Sweep, TopK,
    Window,
};
use tazzina::tensor::{DType, Permutation, Quantisation};

use crate::Result;

/// An operator's facts.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub int8: Int8Rule,
    pub axes: Axes,
    pub rows: Rows,
    pub outputs: usize,
    /// Whether its last input is indices, which stay floats whatever the type of the others.
    pub takes_indices: bool,
    /// Whether its second output is its second input's next value. Its kernels take that as a last
    /// input to write to, which may be where the second input lies.
    pub updates_state: bool,
    /// Whether its kernels apply a fused activation as they write.
    pub takes_clamp: bool,
}

/// Whether an operator has int8 and int16 kernels, and what they ask of its output's quantisation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Int8Rule {
    /// It runs in float only.
    Never,
    /// Its output may have any quantisation.
    Free,
    /// It works on the stored integers, so its operands and output share one quantisation.
    Shared,
    /// Its output has this quantisation.
    Fixed(Quantisation),
}

/// The order in which an operator needs the axes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axes {
    /// Any, once [`with_axes_moved`] has renumbered those that it names.
    Any,
    /// That of a map, in the graph's layout.
    Spatial,
    /// Any that keeps the last axis last.
    LastInnermost,
    /// As its shape has them.
    AsDeclared,
}

/// Which input rows an operator needs for some output rows. A row is one position of axis 1, in a
/// channel-last tensor of three axes or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// The same ones, of each input that is not broadcast along them.
    Same,
    /// Those under this window.
    Window(Sweep),
    /// All of them, as far as the compiler knows.
    All,
}

const UNIT: Quantisation = Quantisation { scale: 1.0 / 256.0, zero_point: -128 };
const LOG_SHARE: Quantisation = Quantisation { scale: 1.0 / 16.0, zero_point: 127 };
const SIGNED_UNIT: Quantisation = Quantisation { scale: 1.0 / 128.0, zero_point: 0 };

impl Facts {
    pub fn of(op: &Op) -> Self {
        use Axes::{Any, AsDeclared, LastInnermost, Spatial};
        use Int8Rule::{Fixed, Free, Never, Shared};
        let facts = |int8, axes, rows| Self {
            int8,
            axes,
            rows,
            outputs: 1,
            takes_indices: false,
            updates_state: false,
            takes_clamp: false,
        };
        let clamping = |int8, axes, rows| Self { takes_clamp: true, ..facts(int8, axes, rows) };
        let stateful = |facts| Self { outputs: 2, updates_state: true, ..facts };
        match *op {
            Op::Recurrent(op) => stateful(facts(recurrent_in_int8(&op), AsDeclared, Rows::All)),
            Op::Svdf(_) => stateful(clamping(Never, AsDeclared, Rows::All)),
            Op::Convolution(op) => clamping(Free, Spatial, Rows::Window(op.window.rows)),
            Op::Deconvolution(_) => clamping(Free, Spatial, Rows::All),
            Op::InnerProduct(_) => clamping(Free, LastInnermost, Rows::Same),
            Op::MatMul(_) => facts(Free, AsDeclared, Rows::All),
            Op::Suppression(_) | Op::Signal(_) => facts(Never, AsDeclared, Rows::All),
            Op::Pooling(Pooling { rounding: Rounding::Down, window, .. }) => {
                clamping(Shared, Spatial, Rows::Window(window.rows))
            }
            Op::Pooling(_) => clamping(Shared, Spatial, Rows::All),
            Op::PoolingMask(_) | Op::Unpooling(_) | Op::Lrn(_) => facts(Never, Spatial, Rows::All),
            Op::Resize(_) => facts(Shared, Spatial, Rows::All),
            Op::Unary(function) => facts(function_in_int8(function), Any, Rows::Same),
            Op::Binary(binary) => clamping(binary_in_int8(binary), Any, Rows::Same),
            Op::Select | Op::Convert => facts(Never, Any, Rows::Same),
            Op::Softmax(Softmax { log: false, .. }) => facts(Fixed(UNIT), Any, Rows::All),
            Op::Softmax(_) | Op::ArgMax(_) => facts(Never, Any, Rows::All),
            Op::CumSum(_) => facts(Never, Any, Rows::All),
            Op::Quantised(op) => match op {
                Quantised::Div => clamping(Free, Any, Rows::Same),
                Quantised::SquaredDifference | Quantised::Compare(_) | Quantised::Select => {
                    facts(Free, Any, Rows::Same)
                }
                Quantised::L2Normalise => facts(Fixed(SIGNED_UNIT), LastInnermost, Rows::Same),
                Quantised::LogSoftmax => facts(Fixed(LOG_SHARE), LastInnermost, Rows::Same),
                Quantised::CumSum(_) => facts(Free, AsDeclared, Rows::All),
            },
            Op::TopK(_) => Self { outputs: 2, ..facts(Never, Any, Rows::All) },
            Op::Reduce(Reduce { reduction, .. }) => match reduction {
                Reduction::Max | Reduction::Min => facts(Shared, Any, Rows::All),
                Reduction::Mean | Reduction::Sum => facts(Free, Any, Rows::All),
            },
            Op::Classical(_) => facts(Never, AsDeclared, Rows::All),
            Op::Loop(_, edge) => match edge {
                Edge::Enter => facts(Shared, Any, Rows::All),
                Edge::Read(_) | Edge::Write { .. } => facts(Shared, AsDeclared, Rows::All),
                // Rounding a variable would add an error in every turn.
                Edge::Carry | Edge::Next => facts(Never, AsDeclared, Rows::All),
                Edge::Guard => Self { takes_indices: true, ..facts(Never, AsDeclared, Rows::All) },
            },
            Op::Gather(_) => Self { takes_indices: true, ..facts(Shared, Any, Rows::All) },
            Op::Concat(_) | Op::Slice(_) | Op::Pad(_) | Op::Permute(_) | Op::Reshape(_) => {
                facts(Shared, Any, Rows::All)
            }
        }
    }

    /// How many of an operator's `inputs` have its own type. Any others are indices, or state and weights.
    pub fn operands(&self, inputs: usize) -> usize {
        if self.updates_state { 1 } else { inputs - usize::from(self.takes_indices) }
    }
}

impl Int8Rule {
    pub fn of(op: &Op) -> Self {
        Facts::of(op).int8
    }

    /// The rule for operands of `dtype`. In int16 a fixed output covers the same numbers as in
    /// int8, and is symmetric.
    pub fn in_type(self, dtype: DType) -> Self {
        match self {
            Self::Fixed(bytes) if dtype == DType::I16 => {
                let reach = bytes.dequantise(128).max(-bytes.dequantise(-128));
                Self::Fixed(Quantisation {
                    scale: reach.log2().ceil().exp2() / 32768.0,
                    zero_point: 0,
                })
            }
            rule => rule,
        }
    }
}

/// In int8 any function is a table. TFLite fixes the output's scale for two of them.
fn function_in_int8(function: Function) -> Int8Rule {
    match function {
        Function::Sigmoid => Int8Rule::Fixed(UNIT),
        Function::Tanh => Int8Rule::Fixed(SIGNED_UNIT),
        Function::Clamp(_)
        | Function::LeakyRelu { .. }
        | Function::Elu { .. }
        | Function::Abs
        | Function::Softplus
        | Function::Power { .. }
        | Function::Exp { .. }
        | Function::Log { .. }
        | Function::Threshold { .. }
        | Function::HardSigmoid { .. }
        | Function::HardSwish
        | Function::Erf
        | Function::Gelu
        | Function::Sin
        | Function::Cos
        | Function::Floor => Int8Rule::Free,
    }
}

/// Only a plain RNN's ReLU takes the hidden vector beyond 1.
fn recurrent_in_int8(op: &Recurrent) -> Int8Rule {
    match op.activation {
        _ if !op.has_integer_form() => Int8Rule::Never,
        Activation::Clamp(_) => Int8Rule::Free,
        Activation::Tanh | Activation::Sigmoid => Int8Rule::Fixed(SIGNED_UNIT),
    }
}

fn binary_in_int8(binary: Binary) -> Int8Rule {
    match binary {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::PRelu => Int8Rule::Free,
        Binary::Max | Binary::Min => Int8Rule::Shared,
        Binary::Div | Binary::Pow | Binary::Greater | Binary::GreaterOrEqual | Binary::Equal => {
            Int8Rule::Never
        }
    }
}

/// The operator that does the same once axis `a` has become axis `moved[a]`.
pub fn with_axes_moved(op: Op, moved: &Permutation) -> Result<Op> {
    Ok(match op {
        Op::Softmax(op) => Op::Softmax(Softmax { axis: moved[op.axis], ..op }),
        Op::ArgMax(op) => Op::ArgMax(ArgMax { axis: moved[op.axis], ..op }),
        Op::CumSum(op) => Op::CumSum(CumSum { axis: moved[op.axis], ..op }),
        Op::TopK(op) => Op::TopK(TopK { axis: moved[op.axis], ..op }),
        Op::Concat(op) => Op::Concat(Concat { axis: moved[op.axis] }),
        Op::Slice(op) => Op::Slice(Slice { axis: moved[op.axis], ..op }),
        Op::Pad(op) => Op::Pad(Pad { axis: moved[op.axis], ..op }),
        Op::Gather(op) => Op::Gather(Gather { axis: moved[op.axis] }),
        Op::Reduce(op) => {
            let axes = (0..moved.len()).filter(|&axis| op.reduces(axis));
            Op::Reduce(Reduce::new(op.reduction, axes.map(|axis| moved[axis]))?)
        }
        Op::Permute(_) | Op::Reshape(_) => refuse!("{} describes the order itself", op.name()),
        Op::Convolution(_)
        | Op::Deconvolution(_)
        | Op::InnerProduct(_)
        | Op::MatMul(_)
        | Op::Pooling(_)
        | Op::PoolingMask(_)
        | Op::Unpooling(_)
        | Op::Resize(_)
        | Op::Lrn(_)
        | Op::Unary(_)
        | Op::Binary(_)
        | Op::Suppression(_)
        | Op::Quantised(_)
        | Op::Classical(_)
        | Op::Select
        | Op::Loop(..)
        | Op::Signal(_)
        | Op::Convert
        | Op::Svdf(_)
        | Op::Recurrent(_) => op,
    })
}

/// An operator whose rows are a [`Rows::Window`], with another one.
pub fn with_row_window(op: Op, rows: Sweep) -> Result<Op> {
    Ok(if let Op::Convolution(op) = op {
        Op::Convolution(Convolution { window: Window { rows, ..op.window }, ..op })
    } else if let Op::Pooling(op) = op {
        Op::Pooling(Pooling { window: Window { rows, ..op.window }, ..op })
    } else {
        refuse!("{} has no window over its rows", op.name())
    })
}
