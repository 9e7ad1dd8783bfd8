//! The operators: their parameters and the only shape rules there are.
//!
//! They are Caffe's layers, made general enough for TFLite and ONNX. The compiler, the
//! [builder](crate::net) and [`Model::open`](crate::Model::open) all call these rules.
//! Images store the parameters as postcard values, so fields and variants keep their order.

mod classical;
mod cumulative;
mod detection;
mod elementwise;
mod looping;
mod movement;
mod quantised;
mod recurrent;
mod reduction;
mod signal;
mod spatial;
mod window;

pub use classical::{Aggregate, Classes, Classical, Svm, SvmKernel, TreeEnsemble};
pub use cumulative::CumSum;
pub use detection::{BoxCoding, Rivals, Suppression};
pub use elementwise::{Binary, Clamp, Function};
pub use looping::{Edge, Loop, TurnRows};
pub use movement::{Concat, Gather, Pad, Slice};
pub use quantised::Quantised;
pub use recurrent::{Activation, Cell, Recurrent, Svdf};
pub use reduction::{ArgMax, InnerProduct, MatMul, Reduce, Reduction, Softmax, Tie, TopK};
pub use signal::{
    Fft, Framing, IntegerLog, LogMel, MicroFeatures, Scaling, Signal, Smoothing, Subtraction,
};
pub use spatial::{
    Convolution, Deconvolution, Grid, Interpolation, Lrn, LrnRegion, Pool, Pooling, Resize,
    Unpooling,
};
pub use window::{Pair, Rounding, Sweep, Window};

use crate::tensor::{Layout, Permutation, Shape, ShapeError};

/// Any operator, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Op {
    /// Weights are `[outputs, height, width, inputs / groups]` in either layout.
    Convolution(Convolution),
    /// Weights are ordered as a convolution's.
    Deconvolution(Deconvolution),
    /// Weights are `[outputs, inputs]`.
    InnerProduct(InnerProduct),
    /// Two inputs.
    MatMul(MatMul),
    /// The maximum or average of each window.
    Pooling(Pooling),
    /// Where each window's first maximum lies, as the float `row * width + column`.
    PoolingMask(Pooling),
    /// Two inputs: values and their mask.
    Unpooling(Unpooling),
    /// Another height and width.
    Resize(Resize),
    /// Local response normalisation.
    Lrn(Lrn),
    /// A function of each element.
    Unary(Function),
    /// Two inputs of equal rank, broadcast.
    Binary(Binary),
    /// Three inputs of equal rank, broadcast: the second where the first is not 0, else the third.
    Select,
    /// Another element type or quantisation. Two further inputs, float constants broadcast to the
    /// first, make it `(x - mean) * scale` on the way.
    Convert,
    /// Softmax along one axis.
    Softmax(Softmax),
    /// Some axes reduced to length 1.
    Reduce(Reduce),
    /// The greatest values along one axis, or their indices.
    ArgMax(ArgMax),
    /// Two outputs: the greatest values along one axis, and their indices.
    TopK(TopK),
    /// One input or more.
    Concat(Concat),
    /// A regular part of the input.
    Slice(Slice),
    /// A constant border.
    Pad(Pad),
    /// Two inputs: values and indices.
    Gather(Gather),
    /// The axes in another order.
    Permute(Permutation),
    /// The same elements, in the same order, in this shape.
    Reshape(Shape),
    /// Two outputs, and six or seven inputs: see [`Recurrent`].
    Recurrent(Recurrent),
    /// Two outputs and five inputs: see [`Svdf`].
    Svdf(Svdf),
    /// Two inputs: features and a table.
    Classical(Classical),
    /// Audio features, the FFT and the stages around it.
    Signal(Signal),
    /// Running sums along one axis.
    CumSum(CumSum),
    /// Two inputs or three: see [`Suppression`].
    Suppression(Suppression),
    /// One of those that only quantised models have.
    Quantised(Quantised),
    /// A value enters or leaves a loop.
    Loop(Loop, Edge),
}

impl Op {
    /// The shape of each output. `layout` says how spatial operators read their four axes.
    pub fn output_shape(&self, inputs: &[Shape], layout: Layout) -> Result<Shape, ShapeError> {
        let only = || exactly(inputs).map(|[input]| input);
        match self {
            Self::Convolution(op) => op.output_shape(only()?, layout),
            Self::Deconvolution(op) => op.output_shape(only()?, layout),
            Self::InnerProduct(op) => op.output_shape(only()?),
            Self::MatMul(op) => exactly(inputs).and_then(|[a, b]| op.output_shape(a, b)),
            Self::Pooling(op) | Self::PoolingMask(op) => op.output_shape(only()?, layout),
            Self::Unpooling(op) => {
                exactly(inputs).and_then(|[x, mask]| op.output_shape(x, mask, layout))
            }
            Self::Resize(op) => op.output_shape(only()?, layout),
            Self::Lrn(op) => op.output_shape(only()?),
            Self::Unary(_) => only().copied(),
            Self::Binary(_) => exactly(inputs).and_then(|[a, b]| a.broadcast(b)),
            Self::Select => exactly(inputs).and_then(|[a, b, c]| a.broadcast(b)?.broadcast(c)),
            Self::Convert => match inputs {
                [x, mean, scale] => {
                    x.broadcast(mean)?.broadcast(scale)?.expect_equal(x).map(|()| *x)
                }
                _ => only().copied(),
            },
            Self::CumSum(op) => op.output_shape(only()?),
            Self::Suppression(op) => op.output_shape(inputs),
            Self::Quantised(op) => op.output_shape(inputs),
            Self::Softmax(op) => op.output_shape(only()?),
            Self::Reduce(op) => op.output_shape(only()?),
            Self::ArgMax(op) => op.output_shape(only()?),
            Self::TopK(op) => op.part(true).output_shape(only()?),
            Self::Concat(op) => {
                let (first, rest) =
                    inputs.split_first().ok_or(ShapeError::Inputs { expected: 1, found: 0 })?;
                first.length(op.axis)?;
                rest.iter().try_fold(*first, |joined, next| op.output_shape(&joined, next))
            }
            Self::Slice(op) => op.output_shape(only()?),
            Self::Pad(op) => op.output_shape(only()?),
            Self::Gather(op) => {
                exactly(inputs).and_then(|[x, indices]| op.output_shape(x, indices))
            }
            Self::Loop(_, edge) => edge.output_shape(inputs),
            Self::Permute(order) => order.apply(only()?),
            Self::Reshape(shape) => match (shape.elements(), only()?.elements()) {
                (expected, found) if expected == found => Ok(*shape),
                (expected, found) => Err(ShapeError::Elements { expected, found }),
            },
            Self::Signal(op) => op.output_shape(inputs),
            Self::Classical(op) => exactly(inputs).and_then(|[x, _table]| op.output_shape(x)),
            Self::Recurrent(op) => op.output_shape(inputs),
            Self::Svdf(op) => op.output_shape(exactly(inputs)?),
        }
    }

    /// The operator's name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Convolution(_) => "Convolution",
            Self::Deconvolution(_) => "Deconvolution",
            Self::InnerProduct(_) => "InnerProduct",
            Self::MatMul(_) => "MatMul",
            Self::Pooling(_) => "Pooling",
            Self::PoolingMask(_) => "PoolingMask",
            Self::Unpooling(_) => "Unpooling",
            Self::Resize(_) => "Resize",
            Self::Lrn(_) => "LRN",
            Self::Unary(function) => function.name(),
            Self::Binary(binary) => binary.name(),
            Self::Select => "Select",
            Self::Convert => "Convert",
            Self::CumSum(_) => "CumSum",
            Self::Suppression(_) => "Suppression",
            Self::Quantised(op) => op.name(),
            Self::Softmax(_) => "Softmax",
            Self::Reduce(_) => "Reduce",
            Self::ArgMax(_) => "ArgMax",
            Self::TopK(_) => "TopK",
            Self::Concat(_) => "Concat",
            Self::Slice(_) => "Slice",
            Self::Pad(_) => "Pad",
            Self::Gather(_) => "Gather",
            Self::Loop(_, edge) => edge.name(),
            Self::Permute(_) => "Permute",
            Self::Reshape(_) => "Reshape",
            Self::Signal(op) => op.name(),
            Self::Classical(op) => op.name(),
            Self::Recurrent(_) => "Recurrent",
            Self::Svdf(_) => "SVDF",
        }
    }
}

fn exactly<const N: usize>(inputs: &[Shape]) -> Result<&[Shape; N], ShapeError> {
    inputs.try_into().map_err(|_| ShapeError::Inputs { expected: N, found: inputs.len() })
}

/// Fails with `rule` unless it `holds`.
pub(crate) fn require(holds: bool, rule: &'static str) -> Result<(), ShapeError> {
    if holds { Ok(()) } else { Err(ShapeError::Parameter(rule)) }
}
