//! [Paired](super::paired) int8 filters in one stream with all that requantises them, for two
//! pixels at a time.
//!
//! Each output is one multiplication, one shift and one saturation of its sum. The host proves from
//! the weights that this gives TFLite's bytes, and takes another packing where it cannot.
//!
//! A tile is its [`Quad`]s, then its [`Scales`]. Its four biases come first in [`RECTIFIED`], and
//! between the two in [`SIGNED`]. There are at least four channels, and the last tile has the last
//! four, even if the one before it has some of them too.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::paired::{Quad, Sums, TILE};
use super::{Packing, Product, Size};
use crate::kernel::dense::block::widen;
use crate::kernel::requantise::{Narrowing, high_product};

/// For outputs that may be negative, whose ties must round away from zero.
pub static SIGNED: Packing<i8> =
    Packing { quantum: 4, words, widen: Some(widen), multiply: multiply::<false> };

/// For outputs whose negative values are all clamped, so that their rounding does not matter.
pub static RECTIFIED: Packing<i8> =
    Packing { quantum: 4, words, widen: Some(widen), multiply: multiply::<true> };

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

fn words(Size { channels, depth }: Size) -> usize {
    channels.div_ceil(TILE) * (TILE + depth + size_of::<Scales>() / 4)
}

fn multiply<const RECTIFIED: bool>(product: &Product<'_, i8>, output: &mut [i8]) -> Option<()> {
    let (Size { channels, depth }, Narrowing { min, max, .. }) =
        (product.size, product.ends.output);
    let mut stream = product.filters.as_bytes();
    for channel in tiles(channels) {
        let tile = Tile::<RECTIFIED>::take(&mut stream, depth / 4)?;
        for pixel in 0..product.pixels {
            let pair = product.patches.as_bytes().get(pixel / 2 * 4 * depth..)?;
            let (pair, _) = <[Quad]>::ref_from_prefix_with_elems(pair, depth / 4).ok()?;
            let output = output.get_mut(pixel * product.step + channel..)?.first_chunk_mut()?;
            *output =
                tile.outputs(pair, pixel % 2).map(|y| y.max(min.into()).min(max.into()) as i8);
        }
    }
    Some(())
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

    /// The outputs, not yet clamped, for one of the two patches in a wide panel.
    fn outputs(&self, pair: &[Quad], patch: usize) -> [i32; TILE] {
        let [a, b, c, d] = if RECTIFIED { *self.biases } else { [0; TILE] };
        let (mut low, mut high) = (Sums { even: a, both: b }, Sums { even: c, both: d });
        for (&[to_low, to_high], inputs) in
            self.quads.as_flattened().iter().zip(pair.as_flattened())
        {
            let inputs = inputs.get(patch).copied().unwrap_or_default();
            low.add(to_low, inputs);
            high.add(to_high, inputs);
        }
        let mut values = if RECTIFIED {
            [low.even, low.odd(), high.even, high.odd()]
        } else {
            [low.even << 1, low.odd() >> 7, high.even << 1, high.odd() >> 7]
        };
        let scales = self.scales.lines.iter().zip(self.scales.shifts);
        for ((x, bias), (&[mantissa, addend], shift)) in
            values.iter_mut().zip(self.biases).zip(scales)
        {
            let scaled = if RECTIFIED {
                ((i64::from(*x) * i64::from(mantissa)) >> 32) as i32
            } else {
                let doubled = x.wrapping_add(*bias);
                high_product(doubled >> 1, mantissa).wrapping_add(doubled >> 31)
            };
            *x = scaled.wrapping_add(addend) >> shift.min(31);
        }
        values
    }
}
