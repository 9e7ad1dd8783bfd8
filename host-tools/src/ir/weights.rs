use tazzina::op::Op;
use tazzina::tensor::{Element, Layout, Map, Quantisation, Shape};

use crate::Result;
use crate::base::tensor::Shared;

/// A layer's filters, one row for each output channel, and a bias for each.
///
/// A row is `[height, width, inputs / groups]` for a convolution or a deconvolution, whatever the
/// graph's layout, and `[inputs]` for an inner product.
#[derive(Clone, Debug, PartialEq)]
pub enum Weights {
    Float {
        values: Shared<f32>,
        bias: Vec<f32>,
    },
    /// Symmetric. A bias has its row's scale times the input's, and 32 bits unless that is int16.
    Int8 {
        values: Shared<i8>,
        /// One for each row, or one for all.
        scales: Vec<f32>,
        bias: Vec<i64>,
    },
    /// TensorFlow 1's, which have a zero point. The layer's input is int8, and its bias as above.
    Uint8 {
        values: Shared<u8>,
        quantisation: Quantisation,
        bias: Vec<i64>,
    },
}

/// The narrow forms in which a model's file holds weights. The image keeps to them wherever that
/// loses nothing, and other models need none of the kernels for them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stored {
    /// Integers, for layers that compute in float.
    pub hybrid: bool,
    pub int4: bool,
}

impl Weights {
    /// How many weights there are, without the biases.
    pub fn count(&self) -> usize {
        match self {
            Self::Float { values, .. } => values.len(),
            Self::Int8 { values, .. } => values.len(),
            Self::Uint8 { values, .. } => values.len(),
        }
    }

    /// The bytes that they take, without the biases.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Float { values, .. } => size_of_val(&**values),
            Self::Int8 { values, .. } => values.len(),
            Self::Uint8 { values, .. } => values.len(),
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Float { bias, .. } => bias.len(),
            Self::Int8 { bias, .. } => bias.len(),
            Self::Uint8 { bias, .. } => bias.len(),
        }
    }

    /// How many numbers were trained. Biases that are all 0 stand for none.
    pub fn parameters(&self) -> usize {
        let has_bias = match self {
            Self::Float { bias, .. } => bias.iter().any(|&bias| bias != 0.0),
            Self::Int8 { bias, .. } => bias.iter().any(|&bias| bias != 0),
            Self::Uint8 { bias, .. } => bias.iter().any(|&bias| bias != 0),
        };
        self.count() + if has_bias { self.rows() } else { 0 }
    }

    /// How many weights a row has.
    pub fn depth(&self) -> usize {
        self.count() / self.rows()
    }

    /// Keeps those weights of each row whose positions in it are `kept`.
    pub fn retain_depth(&mut self, kept: impl Fn(usize) -> bool) {
        fn retain<T: Element>(values: &mut Shared<T>, kept: impl Fn(usize) -> bool) {
            *values = (0..values.len()).filter(|&at| kept(at)).map(|at| values[at]).collect();
        }
        let depth = self.depth();
        let kept = |index| kept(index % depth);
        match self {
            Self::Float { values, .. } => retain(values, kept),
            Self::Int8 { values, .. } => retain(values, kept),
            Self::Uint8 { values, .. } => retain(values, kept),
        }
    }

    pub(super) fn check(&self, op: &Op, input: &Shape, layout: Layout) -> Result<()> {
        let filters = |taps: usize, groups| {
            Map::of(input, layout).map(|map| taps.saturating_mul(map.channels / groups))
        };
        let (rows, depth) = match op {
            Op::Convolution(op) => (op.outputs, filters(op.window.taps(), op.groups)?),
            Op::Deconvolution(op) => (op.outputs, filters(op.window.taps(), op.groups)?),
            Op::InnerProduct(op) => (op.outputs, input.length(input.rank().saturating_sub(1))?),
            _ => refuse!("{} has no weights", op.name()),
        };
        if Some(self.count()) != rows.checked_mul(depth) {
            refuse!("expected {rows} x {depth} weights, found {}", self.count());
        }
        if self.rows() != rows {
            refuse!("expected {rows} biases, found {}", self.rows());
        }
        match self {
            Self::Int8 { scales, .. } if scales.len() != 1 && scales.len() != rows => {
                refuse!("expected 1 or {rows} weight scales, found {}", scales.len())
            }
            _ => Ok(()),
        }
    }
}
