//! Operators that combine the elements along an axis.

use serde::{Deserialize, Serialize};

use super::require;
use crate::arithmetic::saturating_product;
use crate::tensor::{MAX_ELEMENTS, MAX_RANK, Shape, ShapeError};

/// The last axis times a matrix of weights, plus a bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct InnerProduct {
    /// The last axis's new length.
    pub outputs: usize,
}

impl InnerProduct {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        require(self.outputs > 0, "there must be at least one output")?;
        input.with_length(input.rank().saturating_sub(1), self.outputs)
    }

    /// The elements in that shape, which are quicker to find, for so many rows of input.
    pub(crate) fn output_elements(&self, rows: usize) -> Result<usize, ShapeError> {
        Some(saturating_product(self.outputs, rows))
            .filter(|&elements| elements <= MAX_ELEMENTS)
            .ok_or(ShapeError::TooLarge)
    }
}

/// The product of two computed matrices: `[batch, m, k]` by `[batch, k, n]` gives
/// `[batch, m, n]`. A batch of 1 is broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MatMul;

impl MatMul {
    /// The shape of the output.
    pub fn output_shape(&self, left: &Shape, right: &Shape) -> Result<Shape, ShapeError> {
        left.expect_rank(3)?;
        let (expected, found) = (left.length(2)?, right.length(1)?);
        if expected != found {
            return Err(ShapeError::Length { axis: 1, expected, found });
        }
        left.with_length(2, 1)?.broadcast(&right.with_length(1, 1)?)
    }
}

/// `e^(beta * x)`, divided by its sum along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formula says it")]
pub struct Softmax {
    pub axis: usize,
    pub beta: f32,
    /// Give the logarithm of that instead.
    pub log: bool,
}

impl Softmax {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        input.length(self.axis).map(|_| *input)
    }
}

/// What a [`Reduce`] makes of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
pub enum Reduction {
    Mean,
    Sum,
    Max,
    Min,
}

/// Reduces some axes, each to length 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Reduce {
    /// What is computed.
    pub reduction: Reduction,
    /// Bit `i` is set if axis `i` is reduced.
    pub axes: u8,
}

impl Reduce {
    /// The reduction over these axes.
    pub fn new(
        reduction: Reduction,
        axes: impl IntoIterator<Item = usize>,
    ) -> Result<Self, ShapeError> {
        let axes = axes.into_iter().try_fold(0, |bits, axis| {
            if axis < MAX_RANK { Ok(bits | 1 << axis) } else { Err(ShapeError::TooManyAxes) }
        })?;
        Ok(Self { reduction, axes })
    }

    /// Whether `axis` is reduced.
    pub fn reduces(&self, axis: usize) -> bool {
        axis < MAX_RANK && self.axes >> axis & 1 == 1
    }

    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        (0..MAX_RANK)
            .filter(|&axis| self.reduces(axis))
            .try_fold(*input, |shape, axis| shape.with_length(axis, 1))
    }
}

/// Which of two equal values counts as the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Tie {
    /// The one with the lower index, as in ONNX.
    First,
    /// The one with the higher index, as in Caffe.
    Last,
}

/// The indices of the `count` greatest values along an axis, as floats, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the summary says it")]
pub struct ArgMax {
    pub axis: usize,
    pub count: usize,
    pub tie: Tie,
    /// Give the values instead of their indices.
    pub values: bool,
}

impl ArgMax {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        let fits = (1..=input.length(self.axis)?).contains(&self.count);
        require(fits, "top_k must be between 1 and the axis's length")?;
        input.with_length(self.axis, self.count)
    }
}

/// The `count` greatest values along an axis, best first. Of equal ones, the first is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the summary says it")]
pub struct TopK {
    pub axis: usize,
    pub count: usize,
}

impl TopK {
    /// The operator that gives its `values`, or else their indices.
    pub fn part(self, values: bool) -> ArgMax {
        ArgMax { axis: self.axis, count: self.count, tie: Tie::First, values }
    }
}
