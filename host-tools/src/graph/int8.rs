use tazzina::layer::{Binary, Function, Op, Reduction};
use tazzina::tensor::Quantisation;

/// Whether an operator has an int8 kernel, and what that asks of its output's quantisation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Int8Rule {
    /// It runs in float only.
    Never,
    /// Its output may have any quantisation.
    Free,
    /// It works on the stored integers, so its inputs and output share one quantisation. A
    /// gather's indices stay floats.
    Shared,
    /// Its output has this quantisation.
    Fixed(Quantisation),
}

impl Int8Rule {
    pub fn of(op: &Op) -> Self {
        const UNIT: Quantisation = Quantisation { scale: 1.0 / 256.0, zero_point: -128 };
        const SIGNED_UNIT: Quantisation = Quantisation { scale: 1.0 / 128.0, zero_point: 0 };
        match op {
            Op::Unary(Function::Sigmoid) => Self::Fixed(UNIT),
            Op::Unary(Function::Tanh) => Self::Fixed(SIGNED_UNIT),
            Op::Softmax(softmax) if !softmax.log => Self::Fixed(UNIT),
            Op::Reduce(reduce) if matches!(reduce.reduction, Reduction::Max | Reduction::Min) => {
                Self::Shared
            }
            Op::Convolution(_)
            | Op::PooledConvolution(..)
            | Op::Deconvolution(_)
            | Op::InnerProduct(_)
            | Op::Unary(_)
            | Op::Reduce(_)
            | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::PRelu) => Self::Free,
            Op::Binary(Binary::Max | Binary::Min)
            | Op::Pooling(_)
            | Op::Resize(_)
            | Op::Concat(_)
            | Op::Slice(_)
            | Op::Pad(_)
            | Op::Gather(_)
            | Op::Permute(_)
            | Op::Reshape(_) => Self::Shared,
            _ => Self::Never,
        }
    }
}
