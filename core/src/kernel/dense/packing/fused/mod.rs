//! [Paired](super::paired) int8 filters in one stream with all that requantises them.
//!
//! Each output is one multiplication, one shift and one saturation of its sum. The host proves from
//! the weights that this gives TFLite's bytes, and takes another packing where it cannot.
//!
//! A tile is its [`Quad`](super::paired::Quad)s, then its [`Scales`]. Its four biases come first in [`RECTIFIED`], and
//! between the two in [`SIGNED`]. There are at least four channels, and the last tile has the last
//! four, even if the one before it has some of them too.

#[cfg(not(thumb2))]
mod portable;

#[cfg(not(thumb2))]
use portable::multiply;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::paired::TILE;
use super::{Packing, Size};
use crate::kernel::dense::block::widen;
#[cfg(thumb2)]
use crate::kernel::dense::thumb2::multiply;

/// For outputs that may be negative, whose ties must round away from zero.
pub static SIGNED: Packing<i8> =
    Packing { quantum: 4, words, widen: Some(widen), multiply: multiply::<2, false> };

/// For outputs whose negative values are all clamped, so that their rounding does not matter.
pub static RECTIFIED: Packing<i8> =
    Packing { quantum: 4, words, widen: Some(widen), multiply: multiply::<2, true> };

/// [`SIGNED`] for one pixel at a time, read as bytes.
pub static SIGNED_SINGLY: Packing<i8> =
    Packing { quantum: 4, words, widen: None, multiply: multiply::<1, false> };

/// [`RECTIFIED`] for one pixel at a time, read as bytes.
pub static RECTIFIED_SINGLY: Packing<i8> =
    Packing { quantum: 4, words, widen: None, multiply: multiply::<1, true> };

/// Each channel's output is about `(x * mantissa / 2^32 + addend) >> shift`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Scales {
    /// Each channel's mantissa and addend.
    pub lines: [[i32; 2]; TILE],
    pub shifts: [u8; TILE],
}

/// The first channel of each tile.
pub fn tiles(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(TILE)).map(move |tile| (tile * TILE).min(channels.saturating_sub(TILE)))
}

pub(in super::super) fn words(Size { channels, depth }: Size) -> usize {
    channels.div_ceil(TILE) * (TILE + depth + size_of::<Scales>() / 4)
}
