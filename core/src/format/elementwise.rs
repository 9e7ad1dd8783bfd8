//! Parameters of the elementwise kernels: tables, conversions and binary operators.

use serde::{Deserialize, Serialize};

use super::requantise::{Multiplier, OutputStage};
use crate::op::{Binary, Clamp};
use crate::tensor::{DType, Quantisation};

/// For `TABLE_8`, and for constants that are broadcast.
///
/// Element `i` takes entry `i / run % entries`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    pub entries: usize,
    pub run: usize,
}

/// `(gain * x + offset) >> shift`, from and to 0..=255. A signed byte's top bit is flipped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Line {
    pub input_flip: u8,
    pub output_flip: u8,
    pub gain: i32,
    pub shift: u8,
}

/// For `CENTRE_8`. Its data is the offsets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CentreParams {
    pub line: Line,
    pub offsets: Repeat,
}

/// How numbers are stored. Only `u8`, `i8`, `i16` and, in `REQUANTISE_I32`, `i32` heed a quantisation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Coding {
    pub dtype: DType,
    pub quantisation: Option<Quantisation>,
}

impl Coding {
    pub(crate) fn affine(self) -> Quantisation {
        self.quantisation.unwrap_or(Quantisation::IDENTITY)
    }
}

/// For `REQUANTISE`, `CAST_INTEGER` and the `CONVERT` kernels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ConvertParams<C> {
    pub from: Coding,
    pub to: Coding,
    /// A [`Multiplier`], nothing, or a [`Normalisation`], in that order of kernels.
    pub change: C,
}

/// `(x - mean) * scale`. The data is the means, then the scales.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Normalisation {
    pub mean: Option<Repeat>,
    pub scale: Option<Repeat>,
}

/// For `BINARY_F32` and `BINARY_RARE_F32`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BinaryF32Params {
    pub op: Binary,
    pub clamp: Clamp,
}

/// For `BINARY_I8` and `BINARY_I8_EVEN`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BinaryI8Params {
    pub zero_points: [i8; 2],
    pub arithmetic: Arithmetic,
    pub output: OutputStage,
}

/// From two int8 inputs, less their zero points, to a result at the output's scale.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Arithmetic {
    Add(Term, Term, Multiplier),
    Sub(Term, Term, Multiplier),
    Mul(Multiplier),
    /// For `a` where it is not negative, and for `a * b` where it is.
    PRelu(Multiplier, Multiplier),
    Max,
    Min,
}

/// Brings an input of Add or Sub to the scale of their sum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Term(pub Multiplier);

impl Term {
    /// The bits of fraction that inputs gain first.
    pub const HEADROOM: u32 = 20;

    #[inline]
    pub(crate) fn apply(self, x: i32) -> i32 {
        self.0.apply(x << Self::HEADROOM)
    }
}

/// For `ADD_I8`:
/// `(a * weights[0] + b * weights[1] + offset) >> shift` on stored bytes, clamped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WeightedSum {
    pub weights: [i32; 2],
    pub offset: i32,
    pub shift: u8,
    pub min: i8,
    pub max: i8,
}

read_by_field! {
    /// For `ADD_I8_EVEN`.
    pub struct AddEvenParams {
        pub sum: WeightedSum,
        /// The output's. A tie goes to an even distance from it.
        pub zero_point: i8,
    }
}

/// For `ADD_BROADCAST_I8`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BroadcastAddParams {
    pub sum: WeightedSum,
    /// The output's zero point, if a tie goes to an even distance from it.
    pub even_from: Option<i8>,
}
