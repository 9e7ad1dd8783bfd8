//! Parameters of the kernels that move elements.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::walk::Walk;
use crate::op::Pair;

/// The bits of fraction in an int8 resizing's weights.
pub const WEIGHT_BITS: u32 = 10;

/// For the `PAD` kernels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PadParams<T> {
    pub axis: usize,
    pub before: usize,
    pub after: usize,
    /// The bits of the border's elements.
    pub value: T,
}

/// For `COPY_BLOCKS`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BlocksParams {
    pub output_bytes: usize,
    pub blocks: usize,
}

/// `length` bytes of the input, which go to the output `times` over.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Block {
    pub from: u32,
    pub to: u32,
    pub length: u32,
    pub times: u32,
}

read_by_field! {
    /// For the `MOVE` kernels. The two walks visit as many positions as the output has.
    pub struct MoveParams {
        pub from: Walk,
        pub to: Walk,
    }

    /// For `BILINEAR_I8_EVEN`. The other resizing kernels take only the size.
    pub struct ResizeEvenParams {
        pub size: Pair,
        /// A tie goes to an even distance from it.
        pub zero_point: i8,
    }
}
