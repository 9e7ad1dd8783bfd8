//! Int8 GEMM on the tile packings, with requantisation fused in.

use zerocopy::{FromBytes, IntoBytes};

use crate::arch::args::{GemmArgs, ROUND, SHIFT, TRUNCATE};
use crate::format::requantise::OutputStage;
use crate::format::weights::{Quad, Size, TILE, TileScales, tiles};

/// Multiplies patches of bytes if `PIXELS` is 1, and those of a wide panel if it is 2.
pub(crate) fn gemm<const PIXELS: usize, const PAIRED: bool, const SCALING: u8>(
    args: &GemmArgs<'_, i8>,
    output: &mut [i8],
) -> Option<()> {
    let (Size { channels, depth }, OutputStage { min, max, .. }) = (args.size, args.quant.output);
    let mut stream = args.filters.as_bytes();
    for channel in tiles(channels) {
        let tile = Tile::take(&mut stream, depth / 4, SCALING == TRUNCATE)?;
        for pixel in 0..args.pixels {
            let patches = args.patches.get(pixel / PIXELS * PIXELS * PIXELS * depth..)?;
            let sums = if PIXELS == 1 {
                byte_sums::<PAIRED>(tile.quads, patches.as_chunks().0)
            } else {
                let (pair, _) =
                    <[Quad]>::ref_from_prefix_with_elems(patches.as_bytes(), depth / 4).ok()?;
                wide_sums::<PAIRED>(tile.quads, pair, pixel % 2)
            };
            let output = output.get_mut(pixel * args.step + channel..)?.get_mut(..TILE)?;
            let values = tile.values::<PAIRED, SCALING>(sums);
            let scales = tile.scales.lines.iter().zip(&tile.scales.shifts);
            for ((output, &x), (&[mantissa, addend], &shift)) in
                output.iter_mut().zip(&values).zip(scales)
            {
                let product = i64::from(x) * i64::from(mantissa);
                let rounding =
                    if SCALING == ROUND { (1 << 31) + (i64::from(x >> 31) << 32) } else { 0 };
                let scaled = match SCALING {
                    SHIFT => x.wrapping_add(x >> shift.min(31) & 1),
                    _ => ((product + rounding) >> 32) as i32,
                };
                let y = scaled.wrapping_add(addend) >> shift.min(31);
                *output = y.max(min.into()).min(max.into()) as i8;
            }
        }
    }
    Some(())
}

/// The sums of two channels' low bytes, and of their whole halfwords or, unpaired, high bytes.
type Sums = [i32; 2];

#[inline(always)]
fn add<const PAIRED: bool>([low, high]: &mut Sums, [v, w]: [i16; 2], [x, y]: [i16; 2]) {
    let dot = |v: i32, w: i32| (v * i32::from(x)).wrapping_add(w * i32::from(y));
    let shift = if PAIRED { 0 } else { 8 };
    *low = low.wrapping_add(dot((v as i8).into(), (w as i8).into()));
    *high = high.wrapping_add(dot(i32::from(v) >> shift, i32::from(w) >> shift));
}

/// A tile's sums for a patch of bytes.
fn byte_sums<const PAIRED: bool>(quads: &[Quad], inputs: &[[i8; 4]]) -> [Sums; 2] {
    let [mut first, mut second] = [[0; 2]; 2];
    for (&[[a, b], [c, d]], &[w, x, y, z]) in quads.iter().zip(inputs) {
        let (even, odd) = ([w.into(), y.into()], [x.into(), z.into()]);
        add::<PAIRED>(&mut first, a, even);
        add::<PAIRED>(&mut second, b, even);
        add::<PAIRED>(&mut first, c, odd);
        add::<PAIRED>(&mut second, d, odd);
    }
    [first, second]
}

/// A tile's sums for one of the two patches in a wide panel.
fn wide_sums<const PAIRED: bool>(quads: &[Quad], pair: &[Quad], patch: usize) -> [Sums; 2] {
    let [mut first, mut second] = [[0; 2]; 2];
    for (&[a, b], inputs) in quads.as_flattened().iter().zip(pair.as_flattened()) {
        let inputs = inputs.get(patch).copied().unwrap_or_default();
        add::<PAIRED>(&mut first, a, inputs);
        add::<PAIRED>(&mut second, b, inputs);
    }
    [first, second]
}

struct Tile<'a> {
    biases: &'a [i32; TILE],
    quads: &'a [Quad],
    scales: &'a TileScales,
}

impl<'a> Tile<'a> {
    fn take(stream: &mut &'a [u8], quads: usize, biases_first: bool) -> Option<Self> {
        let body = stream.split_off(..size_of::<[i32; TILE]>() + quads * size_of::<Quad>())?;
        let (biases, quads) = if biases_first {
            FromBytes::ref_from_prefix(body).ok()?
        } else {
            FromBytes::ref_from_suffix(body).map(|(quads, biases)| (biases, quads)).ok()?
        };
        let scales =
            TileScales::ref_from_bytes(stream.split_off(..size_of::<TileScales>())?).ok()?;
        Some(Self { biases, quads: FromBytes::ref_from_bytes(quads).ok()?, scales })
    }

    /// What each channel's mantissa multiplies.
    #[inline(always)]
    fn values<const PAIRED: bool, const SCALING: u8>(&self, sums: [Sums; 2]) -> [i32; TILE] {
        let separate = |[low, high]: Sums, even_bias: i32, odd_bias: i32| {
            if SCALING == TRUNCATE {
                let even = low.wrapping_add(even_bias);
                return [even, high.wrapping_add(odd_bias).wrapping_sub(even)];
            }
            let odd = if PAIRED { high.wrapping_sub(low) >> 7 } else { high << 1 };
            [(low << 1).wrapping_add(even_bias), odd.wrapping_add(odd_bias)]
        };
        let ([first, second], [a, b, c, d]) = (sums, *self.biases);
        let ([a, b], [c, d]) = (separate(first, a, b), separate(second, c, d));
        [a, b, c, d]
    }
}
