//! The inner loop of float GEMV: one tile of channels times one patch.

use crate::format::weights::TILE;

/// Four accumulators. They are unrolled by hand, since at `opt-level = "s"` a loop spills them.
pub(crate) type Four = [f32; TILE];

#[inline(always)]
pub(crate) fn plus_products([a, b, c, d]: Four, [w, x, y, z]: Four, factor: f32) -> Four {
    [a + w * factor, b + x * factor, c + y * factor, d + z * factor]
}

/// Adds the products of each input in turn. They come in fours.
#[inline(always)]
pub(crate) fn add_products(mut sums: Four, weights: &[[Four; 4]], inputs: &[Four]) -> Four {
    for (&[a, b, c, d], &[w, x, y, z]) in weights.iter().zip(inputs) {
        sums = plus_products(plus_products(sums, a, w), b, x);
        sums = plus_products(plus_products(sums, c, y), d, z);
    }
    sums
}
