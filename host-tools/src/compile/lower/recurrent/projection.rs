//! Packs the matrices of the integer kernels.

use tazzina::format::recurrent::{Projection, QUAD, TileScale};
use tazzina::format::requantise::Multiplier;
use tazzina::tensor::DType;
use zerocopy::IntoBytes;

use crate::Result;
use crate::ir::Encoding;

/// Up to four rows, and what takes their sums to the results' scale.
pub struct Tile<'a> {
    pub weights: &'a [i8],
    pub biases: &'a [i64],
    pub multiplier: f64,
}

#[derive(Default)]
pub struct Packed {
    pub tiles: Vec<u8>,
    /// Of the biases.
    pub high_words: Vec<u8>,
    /// Whether the tuned loops could overflow, or cannot apply a multiplier.
    pub needs_long_sums: bool,
}

/// Packs tiles whose rows meet `depth` inputs of this encoding.
pub fn pack<'a>(
    tiles: impl Iterator<Item = Tile<'a>>,
    depth: usize,
    input: Encoding,
) -> Result<Packed> {
    let (mut packed, is_wide) = (Packed::default(), input.dtype == DType::I16);
    let (zero_point, reach) =
        (i64::from(input.affine().zero_point), if is_wide { 32768 } else { 128 });
    for mut tile in tiles {
        let mut multiplier = Multiplier::new(tile.multiplier);
        // Every result is 0, and the tuned loops need a mantissa of 2^30 or more.
        if multiplier.mantissa == 0 {
            (tile.weights, tile.biases, multiplier) = (&[], &[], Multiplier::new(0.125));
        }
        let mut biases = [0; QUAD];
        let mut words = vec![[[0_i8; 4]; QUAD]; depth.div_ceil(4)];
        for (row, (weights, &bias)) in tile.weights.chunks(depth).zip(tile.biases).enumerate() {
            let sum = |of: fn(i64) -> i64| weights.iter().map(|&it| of(it.into())).sum::<i64>();
            biases[row] = bias.saturating_sub(zero_point * sum(|weight| weight));
            let greatest = biases[row].saturating_abs().saturating_add(reach * sum(i64::abs));
            packed.needs_long_sums |= !fits_a_word(greatest, multiplier, is_wide);
            for (words, weights) in words.iter_mut().zip(weights.chunks(4)) {
                words[row][..weights.len()].copy_from_slice(weights);
            }
        }
        let mantissa =
            if is_wide { multiplier.short_mantissa() << 16 } else { multiplier.mantissa };
        let scale = TileScale { mantissa, exponent: multiplier.exponent.into() };
        let [low, high] = [0, 32].map(|shift| biases.map(|bias| (bias >> shift) as i32));
        packed.tiles.extend([low.as_bytes(), words.as_bytes(), scale.as_bytes()].concat());
        packed.high_words.extend(high.as_bytes());
    }
    packed.tiles.extend([0_u32; Projection::SLACK].as_bytes());
    if packed.needs_long_sums && !is_wide {
        refuse!("its sums could overflow 32 bits"; "leave the layer in float");
    }
    Ok(packed)
}

/// Whether a sum of this size fits 32 bits, and its product too once the rounding is added.
fn fits_a_word(greatest: i64, multiplier: Multiplier, is_wide: bool) -> bool {
    const LIMIT: i64 = i32::MAX as i64;
    let half = (1 << multiplier.exponent.min(0).unsigned_abs()) / 2;
    greatest < LIMIT
        && match is_wide {
            true => multiplier.exponent <= -2,
            false => ((greatest * i64::from(multiplier.mantissa)) >> 31) + half < LIMIT,
        }
}
