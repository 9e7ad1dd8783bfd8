//! The packings: each pairs a [layout of weights](crate::format::weights) with its GEMM.

mod dequantising;
mod few;
mod offset;
mod pairs;
mod rows;

use crate::arch::args::{GemmArgs, Im2col, PAIR_PIXELS, ROUND, SHIFT, TRUNCATE};
use crate::arch::{gemm_f32, gemm_hybrid, gemm_pairs, gemm_tiles, gemm_vectors, im2col};
use crate::format::int16::{FloatScaling, FusedScaling, SumScaling};
use crate::format::requantise::Number;
use crate::format::weights::{Size, VECTOR_LANES};
use crate::tensor::MAX_ELEMENTS;

type Gemm<T> = fn(&GemmArgs<'_, T>, &mut [T]) -> Option<()>;

/// A layout of filters, with the code that reads it.
pub struct Packing<T: Number> {
    /// Filters are padded with zeros to a multiple of this depth, a power of two.
    pub(super) quantum: usize,
    pub(super) words: fn(Size) -> usize,
    /// The im2col that widens to 16 bits, if `gemm` needs it. Otherwise patches are copied.
    pub(super) widen: Option<Im2col<T>>,
    /// Writes every output. `None` if any of the slices is too short.
    pub(super) gemm: Gemm<T>,
}

impl<T: Number> Packing<T> {
    /// The padded size of `channels` filters of `depth` weights. `None` if it is too large.
    #[inline]
    pub fn size(&self, channels: usize, depth: usize) -> Option<Size> {
        let depth = depth.checked_add(self.quantum - 1)? & !(self.quantum - 1);
        (crate::arithmetic::checked_product(channels, depth)? <= MAX_ELEMENTS)
            .then_some(Size { channels, depth })
    }

    /// How many words a matrix takes.
    pub fn words(&self, size: Size) -> usize {
        (self.words)(size)
    }
}

pub(crate) static FLOAT: Packing<f32> =
    Packing { quantum: 1, words: Size::float_words, widen: None, gemm: gemm_f32::gemm };

pub(crate) static ROWS: Packing<i8> =
    Packing { quantum: 4, words: Size::row_words, widen: None, gemm: rows::gemm::<false> };
pub(crate) static ROWS_EVEN: Packing<i8> = Packing { gemm: rows::gemm::<true>, ..ROWS };
pub(crate) static DEQUANTISING: Packing<i8> =
    Packing { words: Size::dequantising_words, gemm: dequantising::gemm, ..ROWS };

pub(crate) static ASYMMETRIC: Packing<i8> =
    Packing { words: Size::asymmetric_words, gemm: offset::asymmetric, ..ROWS };
pub(crate) static INT4: Packing<i8> =
    Packing { words: Size::int4_words, gemm: offset::int4, ..ROWS };
pub(crate) static HYBRID: Packing<f32> =
    Packing { words: Size::hybrid_words::<4>, gemm: gemm_hybrid::gemm::<[u8; 4]>, ..FLOAT };
pub(crate) static HYBRID_INT4: Packing<f32> =
    Packing { words: Size::hybrid_words::<2>, gemm: gemm_hybrid::gemm::<[u8; 2]>, ..FLOAT };

pub(crate) static VECTORS: Packing<i8> = Packing {
    quantum: VECTOR_LANES,
    words: Size::vector_words,
    widen: None,
    gemm: gemm_vectors::gemm::<false>,
};
pub(crate) static VECTORS_EVEN: Packing<i8> =
    Packing { gemm: gemm_vectors::gemm::<true>, ..VECTORS };

// Tiles requantise with one multiplication, one shift and one saturation. The host proves from the
// weights that this is exact, and takes another packing where it cannot.
pub(crate) static RECTIFIED: Packing<i8> = tiles(gemm_tiles::gemm::<2, true, TRUNCATE>);
pub(crate) static SIGNED: Packing<i8> = tiles(gemm_tiles::gemm::<2, true, ROUND>);
pub(crate) static UNPAIRED: Packing<i8> = unpaired(few::gemm::<ROUND>);
pub(crate) static SHIFTED: Packing<i8> = unpaired(few::gemm::<SHIFT>);
pub(crate) static RECTIFIED_GEMV: Packing<i8> = tiles_gemv::<true, TRUNCATE>();
pub(crate) static SIGNED_GEMV: Packing<i8> = tiles_gemv::<true, ROUND>();
pub(crate) static UNPAIRED_GEMV: Packing<i8> = tiles_gemv::<false, ROUND>();

pub(crate) static PAIRS: Packing<i16> =
    pairs(Size::pair_words::<SumScaling>, pairs::gemm::<SumScaling, PAIR_PIXELS>);
pub(crate) static PAIRS_GEMV: Packing<i16> =
    Packing { gemm: pairs::gemm::<SumScaling, 1>, ..PAIRS };
pub(crate) static PAIRS_FUSED: Packing<i16> =
    pairs(Size::pair_words::<FusedScaling>, gemm_pairs::gemm::<PAIR_PIXELS>);
pub(crate) static PAIRS_FUSED_GEMV: Packing<i16> =
    Packing { gemm: gemm_pairs::gemm::<1>, ..PAIRS_FUSED };
pub(crate) static PAIRS_DEQUANTISING: Packing<i16> =
    pairs(Size::dequantising_pair_words, pairs::gemm::<FloatScaling, PAIR_PIXELS>);
pub(crate) static PAIRS_DEQUANTISING_GEMV: Packing<i16> =
    Packing { gemm: pairs::gemm::<FloatScaling, 1>, ..PAIRS_DEQUANTISING };

/// Two channels' int8 weights side by side, times int16 patches as they are.
const fn pairs(words: fn(Size) -> usize, gemm: Gemm<i16>) -> Packing<i16> {
    Packing { quantum: 4, words, widen: None, gemm }
}

/// Tiles times two pixels at a time, from a widened panel.
const fn tiles(gemm: Gemm<i8>) -> Packing<i8> {
    Packing { quantum: 4, words: Size::tile_words, widen: Some(im2col::widen), gemm }
}

const fn unpaired(gemm: Gemm<i8>) -> Packing<i8> {
    Packing { widen: Some(crate::arch::widen_unpaired), ..tiles(gemm) }
}

/// Tiles times one row of bytes, read where it lies.
const fn tiles_gemv<const PAIRED: bool, const SCALING: u8>() -> Packing<i8> {
    Packing { widen: None, ..tiles(gemm_tiles::gemm::<1, PAIRED, SCALING>) }
}
