//! The layouts of the GEMM kernels' weight matrices. `docs/kernels/gemm.md` has each in full.
//!
//! | Packing | Layout |
//! |---|---|
//! | float | for each tile, its biases and then its weights, input by input |
//! | rows | a [`RowScaling`] and then an exponent for each channel, then the filters in turn |
//! | dequantising | two bounds, a [`FloatScaling`] for each channel, then the filters in turn |
//! | tiles | for each tile, its [`Quad`]s, four biases and [`TileScales`] |
//! | vectors | for each tile, four biases, its [`VectorStep`]s and [`VectorScales`] |
//! | pairs | for each two channels, their [weights](super::int16::WeightPair) and then their scalings |

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The output channels in a tile.
pub const TILE: usize = 4;

/// How many filters a matrix has, and how long each is with its padding. Their product is at
/// most `MAX_ELEMENTS`.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub channels: usize,
    pub depth: usize,
}

/// The 32-bit words that a matrix takes, in each packing.
impl Size {
    pub(crate) fn float_words(self) -> usize {
        self.channels * (1 + self.depth)
    }

    pub(crate) fn row_words(self) -> usize {
        2 * self.channels + self.channels.div_ceil(4) + self.channels * self.depth / 4
    }

    /// Each float output counts as four channels.
    pub(crate) fn dequantising_words(self) -> usize {
        let filters = self.channels / size_of::<f32>();
        if self.channels == 0 { 0 } else { 2 + filters * (2 + self.depth / 4) }
    }

    #[expect(clippy::manual_div_ceil, reason = "this is shorter, and no size overflows it")]
    pub(crate) fn tile_words(self) -> usize {
        (self.channels + TILE - 1) / TILE * (TILE + self.depth + size_of::<TileScales>() / 4)
    }

    /// With a scaling `S` for each channel.
    pub(crate) fn pair_words<S>(self) -> usize {
        self.channels.div_ceil(2) * ((self.depth + size_of::<S>()) / 2)
    }

    /// Each float output counts as two channels.
    pub(crate) fn dequantising_pair_words(self) -> usize {
        Self { channels: self.channels.div_ceil(2), ..self }
            .pair_words::<super::int16::FloatScaling>()
    }

    pub(crate) fn vector_words(self) -> usize {
        self.channels.div_ceil(TILE) * (TILE + self.depth + size_of::<VectorScales>() / 4)
    }
}

/// One channel of the rows packing.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RowScaling {
    pub bias: i32,
    pub mantissa: i32,
}

/// A filter's output is `(sum + bias) * scale`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FloatScaling {
    pub bias: i32,
    pub scale: f32,
}

/// A tile's weights for four inputs: first for inputs 0 and 2, then for 1 and 3. Each half has two
/// halfwords for channels 0 and 1, then two for channels 2 and 3.
///
/// Paired, a halfword is `256 * odd + even`, which halves the unpacking. Multiplied as it is, it
/// sums to `256 * s_odd + s_even`, and its low byte alone sums to `s_even`. A subtraction then gives
/// `s_odd`, as long as that fits 24 bits. Unpaired, it is just the two bytes, the even one first.
pub type Quad = [[[i16; 2]; 2]; 2];

/// Each channel's output is about `(x * mantissa / 2^32 + addend) >> shift`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct TileScales {
    /// Each channel's mantissa and addend. In shifted tiles the mantissa is `shift + 1`.
    pub lines: [[i32; 2]; TILE],
    pub shifts: [u8; TILE],
}

/// The first channel of each tile. The last tile is moved back to end at the last channel.
pub fn tiles(channels: usize) -> impl Iterator<Item = usize> {
    (0..channels.div_ceil(TILE)).map(move |tile| (tile * TILE).min(channels.saturating_sub(TILE)))
}

/// The bytes in a vector.
pub const VECTOR_LANES: usize = 16;

/// Each channel's weights for the same sixteen inputs.
pub type VectorStep = [[i8; VECTOR_LANES]; TILE];

/// Each channel's multiplier.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct VectorScales {
    pub mantissas: [i32; TILE],
    /// From -31 to -1, or from -22 to 9 to round to even.
    pub exponents: [i8; TILE],
}
