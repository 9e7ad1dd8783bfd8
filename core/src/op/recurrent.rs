//! LSTM, GRU, plain RNN and SVDF.

use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Clamp, require};
use crate::tensor::{Shape, ShapeError};

/// What a recurrent layer computes at each step, with ONNX's equations and order of gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Cell {
    /// The gates update, reset and candidate.
    Gru {
        /// Whether the reset gate applies after the recurrent weights, as in PyTorch and Keras.
        linear_before_reset: bool,
    },
    /// The gates input, output, forget and candidate.
    Lstm,
    /// The candidate alone, which is the next hidden vector.
    Plain,
}

impl Cell {
    /// How many gates it has.
    pub fn gates(self) -> usize {
        match self {
            Self::Gru { .. } => 3,
            Self::Lstm => 4,
            Self::Plain => 1,
        }
    }

    /// Whether the whole reset gate must be known before any candidate.
    pub fn resets_first(self) -> bool {
        self == Self::Gru { linear_before_reset: false }
    }
}

/// An activation inside a cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
pub enum Activation {
    Tanh,
    Sigmoid,
    Clamp(Clamp),
}

/// A cell run over sequences. With `g` gates, its inputs are:
///
/// | input | shape |
/// |---|---|
/// | the sequences | `[batch, steps, features]` |
/// | the first cell state | `[batch, 1, hidden]` |
/// | the first hidden vector | `[batch, 1, hidden]` |
/// | input weights | `[g * hidden, features]` |
/// | recurrent weights | `[g * hidden, hidden]` |
/// | input bias, recurrent bias | `[2, g * hidden]` |
/// | for int8 weights only, each row's scale | `[2, g * hidden]` |
///
/// Its outputs are the hidden vectors of the last steps, `[batch, kept, hidden]`, and the last cell
/// state. A GRU's cell state is its hidden vector before any rounding, and a plain RNN has no use
/// for one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Recurrent {
    /// The kind of cell.
    pub cell: Cell,
    /// The length of the hidden vector.
    pub hidden: usize,
    /// How many steps' hidden vectors it gives.
    pub kept: usize,
    /// Whether it starts at the end of a sequence. The output is in the order of computing.
    pub backwards: bool,
    /// Of the candidate. The other gates have the sigmoid.
    pub activation: Activation,
    /// Of an LSTM's cell state, on its way to the hidden vector.
    pub cell_activation: Activation,
    /// The bounds of an LSTM's cell state.
    pub cell_clip: Clamp,
}

impl Recurrent {
    /// The usual form of a cell: forwards, with tanh and no clipping.
    pub const fn new(cell: Cell, hidden: usize, kept: usize) -> Self {
        Self {
            cell,
            hidden,
            kept,
            backwards: false,
            activation: Activation::Tanh,
            cell_activation: Activation::Tanh,
            cell_clip: Clamp::NONE,
        }
    }

    /// How many rows each matrix of weights has.
    pub fn rows(&self) -> usize {
        self.hidden.saturating_mul(self.cell.gates())
    }

    /// The rows that share a multiplier in the integer kernels, in the order that those store them:
    /// for every four cells, each gate's.
    pub fn tiles(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (hidden, gates) = (self.hidden, self.cell.gates());
        (0..hidden).step_by(4).flat_map(move |first| {
            (0..gates).map(move |gate| gate * hidden + first..gate * hidden + hidden.min(first + 4))
        })
    }

    /// Whether the integer kernels have its activations.
    pub fn has_integer_form(&self) -> bool {
        use Activation::{Sigmoid, Tanh};
        matches!(
            (self.cell, self.activation, self.cell_activation),
            (Cell::Plain, ..) | (Cell::Gru { .. }, Tanh, _) | (Cell::Lstm, Tanh | Sigmoid, Tanh)
        )
    }

    /// The shape of the first output.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, ShapeError> {
        let [sequence, cell, hidden, weights, recurrent, bias, scales @ ..] = inputs else {
            return Err(ShapeError::Inputs { expected: 6, found: inputs.len() });
        };
        sequence.expect_rank(3)?;
        let [batch, steps, features] = sequence.around(1)?;
        require((1..=steps).contains(&self.kept), "the steps that are kept must exist")?;
        hidden.expect_equal(&Shape::new(&[batch, 1, self.hidden])?)?;
        cell.expect_equal(hidden)?;
        weights.expect_equal(&Shape::new(&[self.rows(), features])?)?;
        recurrent.expect_equal(&Shape::new(&[self.rows(), self.hidden])?)?;
        bias.expect_equal(&Shape::new(&[2, self.rows()])?)?;
        scales.iter().try_for_each(|scales| scales.expect_equal(bias))?;
        hidden.with_length(1, self.kept)
    }
}

/// One step of a singular value decomposition filter. Each output is the sum of `rank` filters, and
/// a filter weighs the last `memory` projections of the input. Its inputs are:
///
/// | input | shape |
/// |---|---|
/// | the input | `[batch, features]` |
/// | the state | `[1, n]`: see [`state`](Self::state) |
/// | feature weights | `[outputs * rank, features]` |
/// | time weights, oldest first | `[outputs * rank, memory]` |
/// | the bias | `[outputs]` |
///
/// Its outputs are `[batch, outputs]`, and the next state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the table says it")]
pub struct Svdf {
    pub outputs: usize,
    pub rank: usize,
    pub memory: usize,
}

impl Svdf {
    /// The elements at the end of the state that hold the rings' position.
    pub const POSITION: usize = 4;

    /// How many filters there are.
    pub fn filters(&self) -> usize {
        self.outputs.saturating_mul(self.rank)
    }

    /// The length of the state: a ring for each filter of each example, then their position.
    pub fn state(&self, batch: usize) -> usize {
        let rings = self.filters().saturating_mul(self.memory).saturating_mul(batch);
        rings.saturating_add(Self::POSITION)
    }

    /// The shape of the first output.
    pub fn output_shape(&self, inputs: &[Shape; 5]) -> Result<Shape, ShapeError> {
        let [input, state, features, times, bias] = inputs;
        input.expect_rank(2)?;
        state.expect_equal(&Shape::new(&[1, self.state(input.length(0)?)])?)?;
        features.expect_equal(&input.with_length(0, self.filters())?)?;
        times.expect_equal(&Shape::new(&[self.filters(), self.memory])?)?;
        bias.expect_equal(&Shape::new(&[self.outputs])?)?;
        input.with_length(1, self.outputs)
    }
}
