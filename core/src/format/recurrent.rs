//! The weights, constants and scratch memory of the recurrent kernels.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::requantise::{Multiplier, OutputStage};
use crate::op::Recurrent;

/// The rows of a tile, and the cells that are updated together.
pub const QUAD: usize = 4;

/// The most quads of cells whose gates are held at once.
pub const BLOCK_QUADS: usize = 8;

/// A matrix of int8 weights with int16 results, in tiles of four rows that share a multiplier.
///
/// A tile is four `i32` biases; for every four inputs, a word of weights for each row; and a
/// [`TileScale`].
#[derive(Clone, Copy, Debug)]
pub struct Projection {
    pub tiles: usize,
    /// How many inputs it has.
    pub depth: usize,
}

impl Projection {
    /// The words of zeros after the last tile, since Helium reads 16 inputs' weights at a time.
    pub const SLACK: usize = 10;

    #[inline]
    pub fn tile_words(self) -> usize {
        QUAD + self.depth.next_multiple_of(QUAD) + size_of::<TileScale>() / 4
    }

    #[inline]
    pub fn words(self) -> usize {
        self.tiles.saturating_mul(self.tile_words()).saturating_add(Self::SLACK)
    }

    /// The halfwords of scratch memory in which the inputs are staged.
    #[inline]
    pub fn staged(self) -> usize {
        self.depth.next_multiple_of(16)
    }
}

/// A [`Multiplier`] as two words.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct TileScale {
    pub mantissa: i32,
    pub exponent: i32,
}

impl TileScale {
    #[inline]
    pub fn multiplier(self) -> Multiplier {
        Multiplier { mantissa: self.mantissa, exponent: self.exponent as i8 }
    }
}

/// A [`Multiplier`] below a half, in the form that is quickest on a product of two halfwords.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ProductScale {
    pub mantissa: i32,
    /// `2^(shift - 1)`.
    pub half: i32,
    pub shift: u32,
}

impl ProductScale {
    /// `None` unless `real` is below a half.
    pub fn new(real: f64) -> Option<Self> {
        let Multiplier { mantissa, exponent } = Multiplier::new(real);
        let shift = u32::from(exponent.unsigned_abs()).max(1);
        (exponent < 0 || mantissa == 0).then(|| Self { mantissa, half: 1 << (shift - 1), shift })
    }

    /// As [`Multiplier::apply`], for `x` from -2^30 to below 2^30.
    #[inline(always)]
    pub(crate) fn apply(&self, x: i32) -> i32 {
        let product = (crate::arithmetic::wide_product(x << 1, self.mantissa) + (1 << 31)) >> 32;
        (product as i32).wrapping_add(self.half).wrapping_add(x >> 31).wrapping_shr(self.shift)
    }
}

/// What takes an integer cell from its gates' sums to its next state.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct CellScales {
    /// Takes a gate's sum to the units of [`sigmoid`](super::sigmoid).
    pub gate_factor: i32,
    /// Takes the input gate times the candidate to the cell state's scale.
    pub to_cell: ProductScale,
    pub cell_bounds: [i32; 2],
    /// `(cell * factor + half) >> shift` is in the units of [`sigmoid`](super::sigmoid).
    pub from_cell: ProductScale,
    /// Takes the output gate times the cell's tanh, or another cell's result times 2^15, to the
    /// hidden vector's scale.
    pub to_hidden: ProductScale,
    pub zero_point: i32,
    pub hidden_bounds: [i32; 2],
}

/// The parameters of the integer RNN kernels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IntegerRnn {
    pub op: Recurrent,
    /// Whether sums have 64 bits. Each matrix is then followed by its biases' high words.
    pub has_long_sums: bool,
}

/// The parameters of the integer SVDF kernels that follow the operator's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SvdfScales {
    pub state_zero_point: i16,
    pub multiplier: Multiplier,
    pub output: OutputStage,
}

/// The lengths of the parts of an RNN kernel's scratch memory, in their order.
#[derive(Clone, Copy, Debug, Default)]
pub struct RnnScratch {
    /// Each of the cell state and the hidden vector, padded to whole quads.
    pub state: usize,
    /// The hidden vector of the step before.
    pub previous: usize,
    /// That times the reset gate, in a GRU that resets first.
    pub reset: usize,
    /// In integers: the staged input, the staged reset vector, and a block's sums for each matrix.
    pub staged_input: usize,
    pub staged_reset: usize,
    pub sums: usize,
}

impl RnnScratch {
    /// `op.hidden` must be the length of a tensor.
    #[inline]
    pub fn of_floats(op: &Recurrent) -> Self {
        let previous = Projection { tiles: 0, depth: op.hidden }.staged();
        let reset = if op.cell.resets_first() { previous } else { 0 };
        Self { state: op.hidden.next_multiple_of(QUAD), previous, reset, ..Self::default() }
    }

    #[inline]
    pub fn of_integers(op: &Recurrent, features: usize) -> Self {
        let shared = Self::of_floats(op);
        Self {
            staged_input: Projection { tiles: 0, depth: features }.staged(),
            staged_reset: shared.reset,
            sums: shared.state.min(BLOCK_QUADS * QUAD) * op.cell.gates(),
            ..shared
        }
    }

    #[inline]
    pub fn total(&self) -> usize {
        2 * (self.state + self.sums)
            + self.previous
            + self.reset
            + self.staged_input
            + self.staged_reset
    }
}
