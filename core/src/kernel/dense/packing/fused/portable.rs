//! The portable reader of the fused packings.

use zerocopy::{FromBytes, IntoBytes};

use super::{Scales, tiles};
use crate::kernel::dense::packing::paired::{Quad, Sums, TILE, tile_sums};
use crate::kernel::dense::packing::{Product, Size};
use crate::kernel::requantise::{Narrowing, high_product};

/// Multiplies patches of bytes if `PIXELS` is 1, and those of a wide panel if it is 2.
pub(super) fn multiply<const PIXELS: usize, const RECTIFIED: bool>(
    product: &Product<'_, i8>,
    output: &mut [i8],
) -> Option<()> {
    let (Size { channels, depth }, Narrowing { min, max, .. }) =
        (product.size, product.ends.output);
    let mut stream = product.filters.as_bytes();
    for channel in tiles(channels) {
        let tile = Tile::<RECTIFIED>::take(&mut stream, depth / 4)?;
        for pixel in 0..product.pixels {
            let patches = product.patches.get(pixel / PIXELS * PIXELS * PIXELS * depth..)?;
            let sums = if PIXELS == 1 {
                tile_sums(tile.quads, patches.as_chunks().0)
            } else {
                let (pair, _) =
                    <[Quad]>::ref_from_prefix_with_elems(patches.as_bytes(), depth / 4).ok()?;
                wide_sums(tile.quads, pair, pixel % 2)
            };
            let output = output.get_mut(pixel * product.step + channel..)?.first_chunk_mut()?;
            *output = tile.outputs(sums).map(|y| y.max(min.into()).min(max.into()) as i8);
        }
    }
    Some(())
}

/// A tile's sums for one of the two patches in a wide panel.
fn wide_sums(quads: &[Quad], pair: &[Quad], patch: usize) -> [Sums; 2] {
    let (mut low, mut high) = (Sums::default(), Sums::default());
    for (&[to_low, to_high], inputs) in quads.as_flattened().iter().zip(pair.as_flattened()) {
        let inputs = inputs.get(patch).copied().unwrap_or_default();
        low.add(to_low, inputs);
        high.add(to_high, inputs);
    }
    [low, high]
}

struct Tile<'a, const RECTIFIED: bool> {
    biases: &'a [i32; TILE],
    quads: &'a [Quad],
    scales: &'a Scales,
}

impl<'a, const RECTIFIED: bool> Tile<'a, RECTIFIED> {
    fn take(stream: &mut &'a [u8], quads: usize) -> Option<Self> {
        let body = stream.split_off(..size_of::<[i32; TILE]>() + quads * size_of::<Quad>())?;
        let (biases, quads) = if RECTIFIED {
            FromBytes::ref_from_prefix(body).ok()?
        } else {
            FromBytes::ref_from_suffix(body).map(|(quads, biases)| (biases, quads)).ok()?
        };
        let scales = Scales::ref_from_bytes(stream.split_off(..size_of::<Scales>())?).ok()?;
        Some(Self { biases, quads: FromBytes::ref_from_bytes(quads).ok()?, scales })
    }

    /// The outputs, not yet clamped.
    fn outputs(&self, [low, high]: [Sums; 2]) -> [i32; TILE] {
        let [a, b, c, d] = *self.biases;
        let (mut values, biases) = if RECTIFIED {
            let biases = [a, b.wrapping_sub(a), c, d.wrapping_sub(c)];
            ([low.even, low.odd(), high.even, high.odd()], biases)
        } else {
            ([low.even << 1, low.odd() >> 7, high.even << 1, high.odd() >> 7], [a, b, c, d])
        };
        let scales = self.scales.lines.iter().zip(self.scales.shifts);
        for ((value, bias), (&[mantissa, addend], shift)) in
            values.iter_mut().zip(biases).zip(scales)
        {
            let x = value.wrapping_add(bias);
            let scaled = if RECTIFIED {
                ((i64::from(x) * i64::from(mantissa)) >> 32) as i32
            } else {
                high_product(x >> 1, mantissa).wrapping_add(x >> 31)
            };
            *value = scaled.wrapping_add(addend) >> shift.min(31);
        }
        values
    }
}
