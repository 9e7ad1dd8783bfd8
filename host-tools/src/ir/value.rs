//! The tensors of a graph.

use std::ops::Range;

use tazzina::tensor::{DType, Quantisation, Shape};

use crate::base::tensor::Tensor;

/// How a value's elements are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub dtype: DType,
    pub quantisation: Option<Quantisation>,
}

impl Encoding {
    pub const FLOAT: Self = Self::plain(DType::F32);

    /// Elements that stand for themselves.
    pub const fn plain(dtype: DType) -> Self {
        Self { dtype, quantisation: None }
    }

    pub const fn int8(quantisation: Quantisation) -> Self {
        Self { dtype: DType::I8, quantisation: Some(quantisation) }
    }

    pub const fn int16(quantisation: Quantisation) -> Self {
        Self { dtype: DType::I16, quantisation: Some(quantisation) }
    }

    /// Whether quantised operators compute on it.
    pub fn is_int8_or_int16(self) -> bool {
        self.quantisation.is_some() && matches!(self.dtype, DType::I8 | DType::I16)
    }

    /// Whether the elements are integers that stand for themselves.
    pub fn is_integer(self) -> bool {
        self.quantisation.is_none() && !self.dtype.is_float() && self.dtype != DType::Bool
    }

    /// The scale and zero point, which are 1 and 0 for plain elements.
    pub fn affine(self) -> Quantisation {
        self.quantisation.unwrap_or(Quantisation::IDENTITY)
    }
}

/// An input, a constant or a node's output.
#[derive(Clone, Debug)]
pub struct Value {
    pub shape: Shape,
    pub encoding: Encoding,
    pub constant: Option<Tensor>,
    /// Which rows of its layer's whole output it holds, if no reader needs the others.
    pub rows: Option<Range<usize>>,
}

impl Value {
    pub fn bytes(&self) -> usize {
        self.shape.elements() * self.encoding.dtype.size()
    }

    /// The length of the last axis.
    pub fn channels(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }
}
