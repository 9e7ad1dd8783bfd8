//! Float GEMM on tiles of four channels whose weights are stored as integers.
//!
//! Every sum starts at 0 and adds rounded products in the order of the inputs, so all cores give
//! the same bits. It is scaled once, at the end.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::arch::args::GemmArgs;
use crate::format::narrow::HybridHead;
use crate::format::weights::{Size, TILE};

/// Four accumulators. They are unrolled by hand, since at `opt-level = "s"` a loop spills them.
pub(crate) type Four = [f32; TILE];

/// A tile's weights for one input.
pub(crate) trait Stored: Copy + FromBytes + Immutable {
    fn integers(&self) -> [u8; TILE];

    /// How many steps each is from its channel's zero point.
    #[inline(always)]
    fn steps(&self, [w, x, y, z]: [u8; TILE]) -> Four {
        let step = |stored: u8, zero: u8| (i32::from(stored) - i32::from(zero)) as f32;
        let [a, b, c, d] = self.integers();
        [step(a, w), step(b, x), step(c, y), step(d, z)]
    }
}

impl Stored for [u8; TILE] {
    #[inline(always)]
    fn integers(&self) -> [u8; TILE] {
        *self
    }
}

/// Nibbles, the low one first.
impl Stored for [u8; TILE / 2] {
    #[inline(always)]
    fn integers(&self) -> [u8; TILE] {
        let &[first, second] = self;
        [first & 0xF, first >> 4, second & 0xF, second >> 4]
    }
}

#[inline(always)]
fn plus_products([a, b, c, d]: Four, [w, x, y, z]: Four, factor: f32) -> Four {
    [a + w * factor, b + x * factor, c + y * factor, d + z * factor]
}

impl HybridHead {
    /// The channels' outputs, before their activation.
    #[inline(always)]
    pub(crate) fn finish(&self, sums: &Four) -> impl Iterator<Item = f32> {
        let lines = self.scales.iter().zip(&self.biases);
        sums.iter().zip(lines).map(|(sum, (scale, bias))| sum * scale + bias)
    }
}

pub(crate) fn gemm<W: Stored>(args: &GemmArgs<'_, f32>, output: &mut [f32]) -> Option<()> {
    let Size { channels, depth } = args.size;
    let patch = |pixel: usize| args.patches.get(pixel * depth..)?.get(..depth);
    let mut stream = args.filters.as_bytes();
    for channel in (0..channels).step_by(TILE) {
        let length = size_of::<HybridHead>() + depth * size_of::<W>();
        let tile = stream.split_off(..length.next_multiple_of(4))?;
        let (head, weights) = HybridHead::ref_from_prefix(tile).ok()?;
        let (weights, _) = <[W]>::ref_from_prefix_with_elems(weights, depth).ok()?;
        let mut pixel = 0;
        while pixel < args.pixels {
            // Fewer than four pixels go one by one.
            let (count, sums) = if args.pixels - pixel >= 4 {
                let four = [patch(pixel)?, patch(pixel + 1)?, patch(pixel + 2)?, patch(pixel + 3)?];
                (4, tile_by_four(head.zero_points, weights, &four))
            } else {
                (1, [tile_by_one(head.zero_points, weights, patch(pixel)?); 4])
            };
            for (pixel, sums) in (pixel..pixel + count).zip(&sums) {
                let output = output.get_mut(pixel * args.step..)?.get_mut(channel..channels)?;
                for (output, real) in output.iter_mut().zip(head.finish(sums)) {
                    *output = args.quant.apply(real);
                }
            }
            pixel += count;
        }
    }
    Some(())
}

#[inline(never)] // Inlined, the accumulators of these loops would spill.
fn tile_by_four<W: Stored>(
    zero_points: [u8; TILE],
    weights: &[W],
    &[p, q, r, s]: &[&[f32]; 4],
) -> [Four; 4] {
    let [mut a, mut b, mut c, mut d] = [[0.0; TILE]; 4];
    for ((((weights, &p), &q), &r), &s) in weights.iter().zip(p).zip(q).zip(r).zip(s) {
        let weights = weights.steps(zero_points);
        (a, b) = (plus_products(a, weights, p), plus_products(b, weights, q));
        (c, d) = (plus_products(c, weights, r), plus_products(d, weights, s));
    }
    [a, b, c, d]
}

#[inline(never)]
fn tile_by_one<W: Stored>(zero_points: [u8; TILE], weights: &[W], patch: &[f32]) -> Four {
    let products = weights.iter().zip(patch);
    products
        .fold([0.0; TILE], |sums, (weights, &x)| plus_products(sums, weights.steps(zero_points), x))
}
