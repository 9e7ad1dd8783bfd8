//! Weights that are stored in fewer bits than their layer computes with, or about a zero point.
//! `docs/kernels/narrow-weights.md` has each layout in full.
//!
//! | Packing | Layout |
//! |---|---|
//! | asymmetric | an `i32` zero point, then the rows packing |
//! | int4 | an `i32` that is 1 to round to even, then the rows packing with two filters to a row |
//! | hybrid | for each tile, its [`HybridHead`] and then its weights, input by input |

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::weights::{Size, TILE};

/// What an int4 weight has added to it, in the low nibble of a GEMM's byte.
pub const NIBBLE_EXCESS: i8 = 8;

/// The most weights of int4 filters. The high nibbles' sums then fit 28 bits.
pub const MAX_INT4_DEPTH: usize = 1 << 16;

/// The most weights, with their padding, that a depthwise kernel unpacks for a group of channels.
pub const MAX_UNPACKED: usize = 256;

/// Four float channels, whose weights are `(stored - zero_point) * scale`.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct HybridHead {
    pub scales: [f32; TILE],
    pub biases: [f32; TILE],
    pub zero_points: [u8; TILE],
}

/// The 32-bit words that a matrix takes, in each packing.
impl Size {
    pub(crate) fn asymmetric_words(self) -> usize {
        usize::from(self.channels > 0) + self.row_words()
    }

    pub(crate) fn int4_words(self) -> usize {
        self.asymmetric_words() - self.channels / 2 * self.depth / 4
    }

    /// A tile has `BYTES` for each input.
    pub(crate) fn hybrid_words<const BYTES: usize>(self) -> usize {
        self.channels.div_ceil(TILE) * (size_of::<HybridHead>() + BYTES * self.depth).div_ceil(4)
    }
}
