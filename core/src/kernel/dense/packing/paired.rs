//! Int8 filters with two channels to a halfword, which halves the unpacking.
//!
//! A halfword is `256 * odd + even`. Multiplied as it is, it sums to `256 * s_odd + s_even`, and its
//! low byte alone sums to `s_even`. A subtraction then gives `s_odd`, as long as that fits 24 bits.
//!
//! The matrix is that of [`rows`], with each four rows replaced by a tile of [`Quad`]s. Up to three
//! rows remain.

use zerocopy::{FromBytes, IntoBytes};

use super::rows::{self, Channels};
use super::{Packing, Product};
#[cfg(thumb2)]
use crate::kernel::dense::thumb2::tile_sums;

pub static PACKING: Packing<i8> = Packing { quantum: 4, words: rows::words, widen: None, multiply };

/// The channels in a tile.
pub const TILE: usize = 4;

/// A tile's weights for four inputs: first for inputs 0 and 2, then for 1 and 3. Each half has two
/// halfwords for channels 0 and 1, then two for channels 2 and 3.
pub type Quad = [[[i16; 2]; 2]; 2];

/// Packs four weights of each of a tile's channels. `None` if a halfword overflows, which takes a
/// weight of -128 in an odd channel.
pub fn quad([a, b, c, d]: [[i8; 4]; TILE]) -> Option<Quad> {
    let pair = |even: [i8; 4], odd: [i8; 4], input: usize| {
        let half = |input: usize| {
            (256 * i16::from(*odd.get(input)?)).checked_add((*even.get(input)?).into())
        };
        Some([half(input)?, half(input + 2)?])
    };
    Some([[pair(a, b, 0)?, pair(c, d, 0)?], [pair(a, b, 1)?, pair(c, d, 1)?]])
}

/// This many quads always sum to less than 2^23, so deeper tiles are summed in parts.
const SAFE_QUADS: usize = 127;

/// The sums of a pair of channels, as they are accumulated.
#[derive(Clone, Copy, Default)]
pub(in super::super) struct Sums {
    pub(in super::super) even: i32,
    /// `256 * odd + even`.
    pub(in super::super) both: i32,
}

impl Sums {
    #[cfg(not(thumb2))]
    #[inline(always)]
    pub(super) fn add(&mut self, [v, w]: [i16; 2], [x, y]: [i16; 2]) {
        let dot = |v: i32, w: i32| (v * i32::from(x)).wrapping_add(w * i32::from(y));
        self.even = self.even.wrapping_add(dot((v as i8).into(), (w as i8).into()));
        self.both = self.both.wrapping_add(dot(v.into(), w.into()));
    }

    /// 256 times the odd channel's sum.
    #[inline(always)]
    pub(super) fn odd(self) -> i32 {
        self.both.wrapping_sub(self.even)
    }
}

fn multiply(product: &Product<'_, i8>, output: &mut [i8]) -> Option<()> {
    rows::each_pixel(product, output, |channels| {
        tiles(channels)?;
        channels.rows()
    })
}

fn tiles(channels: &mut Channels<'_>) -> Option<()> {
    while channels.output.len() >= TILE {
        let tile = channels.weights.split_off(..TILE * channels.patch.len())?;
        let tile = <[Quad]>::ref_from_bytes(tile.as_bytes()).ok()?;
        let mut totals = [0_i32; TILE];
        for (quads, inputs) in
            tile.chunks(SAFE_QUADS).zip(channels.patch.as_chunks().0.chunks(SAFE_QUADS))
        {
            let [low, high] = tile_sums(quads, inputs);
            let parts = [low.even, low.odd() >> 8, high.even, high.odd() >> 8];
            totals
                .iter_mut()
                .zip(parts)
                .for_each(|(total, part)| *total = total.wrapping_add(part));
        }
        channels.finish(&totals)?;
    }
    Some(())
}

/// The sums of a tile's two pairs of channels, over as many quads as both slices have.
#[cfg(not(thumb2))]
pub(super) fn tile_sums(quads: &[Quad], inputs: &[[i8; 4]]) -> [Sums; 2] {
    let (mut low, mut high) = (Sums::default(), Sums::default());
    for (&[[a, b], [c, d]], &[w, x, y, z]) in quads.iter().zip(inputs) {
        let (first, second) = ([w.into(), y.into()], [x.into(), z.into()]);
        low.add(a, first);
        high.add(b, first);
        low.add(c, second);
        high.add(d, second);
    }
    [low, high]
}
