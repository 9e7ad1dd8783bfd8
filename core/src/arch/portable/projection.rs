//! A [`Projection`] of one vector.

use zerocopy::{FromBytes, IntoBytes};

use crate::format::recurrent::{Projection, QUAD, TileScale};

/// Puts the inputs into the form that [`project`] reads. Those of 8 bits may be held in 16.
pub(crate) fn stage<const BITS: u32, T: Copy + Into<i16>>(inputs: &[T], staged: &mut [i16]) {
    staged.iter_mut().zip(inputs).for_each(|(staged, &x)| *staged = x.into());
}

/// Gives a quad of results for each tile at the start of `tiles`. The inputs have `BITS` bits,
/// which also chooses TensorFlow Lite Micro's rounding.
pub(crate) fn project<const BITS: u32>(
    tiles: &[u32],
    depth: usize,
    staged: &[i16],
    results: &mut [[i16; QUAD]],
) -> Option<()> {
    let size = Projection { tiles: results.len(), depth };
    let tiles = tiles.get(..size.words())?.chunks_exact(size.tile_words());
    for (tile, results) in tiles.zip(results) {
        let (biases, weights, scale) = parts(tile)?;
        for (row, (result, &bias)) in results.iter_mut().zip(biases).enumerate() {
            let sum = dot(weights.get(row..)?, staged.as_chunks().0).wrapping_add(bias);
            let multiplier = scale.multiplier();
            *result = saturate(match BITS {
                8 => multiplier.apply(sum),
                _ => multiplier.apply_wide(sum.into()),
            });
        }
    }
    Some(())
}

/// As [`project`] on 16 bits, with sums of 64. `high_words` are those of the biases.
pub(crate) fn project_long(
    tiles: &[u32],
    high_words: &[[i32; QUAD]],
    depth: usize,
    staged: &[i16],
    results: &mut [[i16; QUAD]],
) -> Option<()> {
    let tiles = tiles.chunks_exact(Projection { tiles: 0, depth }.tile_words());
    for ((tile, high_words), results) in tiles.zip(high_words).zip(results) {
        let (biases, weights, scale) = parts(tile)?;
        for (row, (result, (&low, &high))) in
            results.iter_mut().zip(biases.iter().zip(high_words)).enumerate()
        {
            let weights = weights.iter().skip(row).step_by(QUAD).flatten();
            let products = weights.zip(staged).map(|(&w, &x)| i32::from(w) * i32::from(x));
            let bias = i64::from(high) << 32 | i64::from(low as u32);
            let sum = products.fold(bias, |sum, product| sum.wrapping_add(product.into()));
            *result = saturate(scale.multiplier().apply_wide(sum));
        }
    }
    Some(())
}

type Tile<'a> = (&'a [i32; QUAD], &'a [[i8; 4]], &'a TileScale);

fn parts(tile: &[u32]) -> Option<Tile<'_>> {
    let (biases, rest) = FromBytes::ref_from_prefix(tile.as_bytes()).ok()?;
    let (weights, scale) = TileScale::ref_from_suffix(rest).ok()?;
    Some((biases, FromBytes::ref_from_bytes(weights).ok()?, scale))
}

/// The row's weights are every fourth word.
#[inline(never)] // An M0 has no registers to spare.
fn dot(mut weights: &[[i8; 4]], inputs: &[[i16; 4]]) -> i32 {
    let (product, mut sum) = (|w: i8, x: i16| i32::from(w) * i32::from(x), 0_i32);
    for &[w, x, y, z] in inputs {
        let Some(&[a, b, c, d]) = weights.first() else { break };
        sum = sum.wrapping_add(product(a, w) + product(b, x) + product(c, y) + product(d, z));
        weights = weights.get(QUAD..).unwrap_or_default();
    }
    sum
}

#[inline(always)]
pub(crate) fn saturate(x: i32) -> i16 {
    x.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}
