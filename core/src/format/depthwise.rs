//! Parameters and per-channel constants of the depthwise kernels.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::requantise::OutputStage;
use crate::op::{Convolution, Pair, Sweep};

read_by_field! {
    /// For the `DEPTHWISE` kernels. `Q` is the [quantisation](super::requantise::Number::Quant).
    pub struct DepthwiseParams<Q> {
        pub op: Convolution,
        pub cut: Cut,
        pub quant: Q,
    }
}

/// How a layer's output is split into tiles.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// Whether the kernel takes the map's columns for its rows, and the window's too.
    pub transposed: bool,
    /// The size of a tile, in the kernel's rows and columns.
    pub tile: Pair,
}

/// For the `DIRECT_DEPTHWISE` kernels. The steps count elements of the input.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DirectParams {
    /// Of four channels each.
    pub groups: usize,
    /// Of the output.
    pub rows: usize,
    pub taps: usize,
    pub tap_step: usize,
    pub row_step: usize,
    pub stage: OutputStage,
}

impl DirectParams {
    /// The elements of the input up to the last that is read.
    pub(crate) fn reach(&self) -> Option<usize> {
        let last_row = self.rows.checked_sub(1)?.checked_mul(self.row_step)?;
        let last_tap = self.taps.checked_sub(1)?.checked_mul(self.tap_step)?;
        last_row.checked_add(last_tap)?.checked_add(self.groups.checked_mul(4)?)
    }
}

/// Requantisation of eight channels in the lanes packing.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LaneHead {
    /// With the input's zero point folded in.
    pub biases: [i32; 8],
    pub mantissas: [i32; 8],
    pub exponents: [i8; 8],
}

/// Requantisation of one channel in the depthwise3 and direct packings.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Channel {
    /// With the input's zero point folded in.
    pub bias: i32,
    /// At least 2^30, for depthwise3.
    pub mantissa: i32,
    pub exponent: i32,
}

/// How a window's columns are covered by strips that are three cells wide.
#[derive(Clone, Copy)]
pub struct Strips {
    pub count: usize,
    /// The cells from one to the next. Each starts on a tap.
    pub step: usize,
}

impl Strips {
    pub fn of(columns: &Sweep) -> Self {
        let taps = 2 / columns.dilation.max(1) + 1;
        Self { count: columns.size.div_ceil(taps), step: taps * columns.dilation }
    }
}
