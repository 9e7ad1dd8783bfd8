//! Parameters of the kernels of [`Quantised`](crate::op::Quantised) operators, and of integer MatMul.

use serde::{Deserialize, Serialize};

use super::requantise::{Multiplier, OutputStage};
use crate::op::{Binary, CumSum};

/// An input's zero point, and what then takes it to a scale that both inputs share.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scaled {
    pub zero_point: i8,
    pub multiplier: Multiplier,
}

impl Scaled {
    /// The shared scale's integer for `x`, which first gains `bits` of fraction.
    #[inline]
    pub(crate) fn apply(self, x: i32, bits: u32) -> i32 {
        self.multiplier.apply((x - i32::from(self.zero_point)) << bits)
    }
}

/// For `SQUARED_DIFFERENCE_I8` and `SQUARED_DIFFERENCE_I16`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SquaredDifferenceParams {
    pub inputs: [Scaled; 2],
    pub multiplier: Multiplier,
    pub zero_point: i8,
}

impl SquaredDifferenceParams {
    /// The bits of fraction that inputs of this size gain. Their difference squared fits 31 bits.
    pub const fn headroom(element_bytes: usize) -> u32 {
        if element_bytes == 1 { 7 } else { 0 }
    }
}

/// For `COMPARE_I8`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CompareParams {
    pub inputs: [Scaled; 2],
    pub op: Binary,
}

/// For `DIV_I8`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DivParams {
    pub zero_points: [i8; 2],
    pub multiplier: Multiplier,
    pub output: OutputStage,
}

/// For `LOG_SOFTMAX_I8`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LogSoftmaxParams {
    /// From a step of the input to a real number with 26 bits of fraction.
    pub multiplier: Multiplier,
    /// An input that is further below the greatest gives -128.
    pub radius: u8,
    /// The length of the table of exponentials in the data.
    pub entries: usize,
}

/// For `CUM_SUM_I8`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CumSumParams {
    pub op: CumSum,
    /// The input's and the output's.
    pub zero_points: [i8; 2],
    pub multiplier: Multiplier,
}

/// For `MAT_MUL_I8` and its twin.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MatMulParams {
    /// The left input's, the right's and the output's.
    pub zero_points: [i8; 3],
    pub multiplier: Multiplier,
}

/// The columns of an integer MatMul's right input that its scratch holds at a time.
pub const PANEL_COLUMNS: usize = 4;

/// The words of that scratch: a bias for each column, then the columns as `i16`, padded to vectors.
pub const fn panel_words(depth: usize) -> usize {
    PANEL_COLUMNS + depth.next_multiple_of(8) * PANEL_COLUMNS / 2
}
