//! Parameters and per-channel constants of the depthwise kernels.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::requantise::QuantParams;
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
pub struct DirectParams<'a> {
    /// Of four channels each.
    pub groups: usize,
    pub taps: usize,
    /// The taps in a row of the window.
    pub width: usize,
    pub row_step: usize,
    pub column_step: usize,
    pub quant: QuantParams,
    /// Whether every multiplier is below a half.
    pub is_shifted: bool,
    /// The [`InnerTaps`] of each output pixel.
    pub pixels: &'a [u8],
}

/// The taps of one output pixel that are inside the input.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct InnerTaps {
    /// The element under the first.
    pub input: u32,
    /// The first one's number in the window.
    pub first: u16,
    pub rows: u8,
    pub columns: u8,
}

/// Requantisation of four channels in the direct packing.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct DirectHead {
    pub biases: [i32; 4],
    pub scales: [DirectScale; 4],
}

/// A multiplier whose mantissa is at least 2^30, as the loop takes it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct DirectScale {
    pub twice_mantissa: u32,
    /// One less than minus the exponent.
    pub shift: i32,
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

/// Requantisation of one channel in the depthwise3 packing.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Channel {
    /// With the input's zero point folded in.
    pub bias: i32,
    /// At least 2^30.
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
