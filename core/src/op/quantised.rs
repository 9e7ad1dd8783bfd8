//! Operators that only a quantised model has. A float model composes them from others.

use super::{Binary, CumSum, exactly};
use crate::tensor::{Shape, ShapeError};

/// An operator in the integer arithmetic of TensorFlow Lite Micro.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Quantised {
    /// `(a - b)^2`, broadcast.
    SquaredDifference,
    /// `a / b`, broadcast.
    Div,
    /// A comparison, broadcast, which gives the float 1 or 0.
    Compare(Binary),
    /// Three inputs, broadcast: the second where the first is not 0, else the third.
    Select,
    /// The last axis divided by its Euclidean length, in 128ths.
    L2Normalise,
    /// The logarithm of the last axis's softmax, in 16ths.
    LogSoftmax,
    /// Running sums that start from what the byte 0 stands for.
    CumSum(CumSum),
}

impl Quantised {
    /// The shape of the output.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, ShapeError> {
        match self {
            Self::SquaredDifference | Self::Div | Self::Compare(_) => {
                exactly(inputs).and_then(|[a, b]| a.broadcast(b))
            }
            Self::Select => exactly(inputs).and_then(|[a, b, c]| a.broadcast(b)?.broadcast(c)),
            Self::L2Normalise | Self::LogSoftmax => {
                exactly(inputs).and_then(|[x]| x.length(0).map(|_| *x))
            }
            Self::CumSum(op) => exactly(inputs).and_then(|[x]| op.output_shape(x)),
        }
    }

    /// The operator's name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SquaredDifference => "SquaredDifference",
            Self::Div => "Div",
            Self::Compare(comparison) => comparison.name(),
            Self::Select => "Select",
            Self::L2Normalise => "L2Normalise",
            Self::LogSoftmax => "LogSoftmax",
            Self::CumSum(_) => "CumSum",
        }
    }
}
