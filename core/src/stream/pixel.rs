//! Decodes a row of a camera's pixels, and resizes it horizontally.

use super::taps::Taps;
use crate::format::stream::{Camera, Colours, PixelFormat, UNIT_WEIGHT};

/// The fraction bits of a pixel that has been resized horizontally.
pub(super) const FRACTION_BITS: u32 = 8;

/// Adds `weight` times the resized row to the sums.
pub(super) fn accumulate(camera: &Camera, row: &[u8], weight: u32, sums: &mut [u32]) -> Option<()> {
    match camera.format {
        PixelFormat::Gray => {
            columns(camera, weight, sums, |taps| packed(row, taps, |[grey]| [grey.into(); 3]))
        }
        PixelFormat::Rgb888 => columns(camera, weight, sums, |taps| {
            packed(row, taps, |[r, g, b]| [r.into(), g.into(), b.into()])
        }),
        PixelFormat::Rgb565 => columns(camera, weight, sums, |taps| {
            packed(row, taps, |it| rgb565(u16::from_le_bytes(it).into()))
        }),
        PixelFormat::Rgb565Be => columns(camera, weight, sums, |taps| {
            packed(row, taps, |it| rgb565(u16::from_be_bytes(it).into()))
        }),
        PixelFormat::Yuyv => columns(camera, weight, sums, |taps| {
            Some(weigh((taps.first..).map_while(|x| yuyv(row, x)), taps))
        }),
    }
}

/// The red, green and blue of one pixel, for tools that draw a frame.
pub fn colour(format: PixelFormat, pixels: &[u8], index: usize) -> Option<[u8; 3]> {
    let bytes = pixels.get(index.checked_mul(format.size())?..)?;
    let wide = match format {
        PixelFormat::Gray => return bytes.first().map(|&grey| [grey; 3]),
        PixelFormat::Rgb888 => return bytes.first_chunk().copied(),
        PixelFormat::Rgb565 => rgb565(u16::from_le_bytes(*bytes.first_chunk()?).into()),
        PixelFormat::Rgb565Be => rgb565(u16::from_be_bytes(*bytes.first_chunk()?).into()),
        PixelFormat::Yuyv => yuyv(pixels, index)?,
    };
    Some(wide.map(|channel| channel as u8))
}

/// `filter` gives a column's weighted sums of red, green and blue. Each format has its own copy of
/// this loop, since it is most of a camera's work.
#[inline(never)]
fn columns(
    camera: &Camera,
    weight: u32,
    mut sums: &mut [u32],
    filter: impl Fn(Taps<'_>) -> Option<[u32; 3]>,
) -> Option<()> {
    const SHIFT: u32 = UNIT_WEIGHT.ilog2() - FRACTION_BITS;
    let mut table = camera.columns;
    while let Some(taps) = Taps::take(&mut table) {
        let [red, green, blue] = filter(taps)?;
        let (red, green, blue) = (red >> SHIFT, green >> SHIFT, blue >> SHIFT);
        sums = match (camera.colours, sums) {
            (Colours::Rgb, [r, g, b, rest @ ..]) | (Colours::Bgr, [b, g, r, rest @ ..]) => {
                add(r, red, weight);
                add(g, green, weight);
                add(b, blue, weight);
                rest
            }
            (Colours::Luma, [grey, rest @ ..]) => {
                add(grey, luma([red, green, blue]), weight);
                rest
            }
            _ => return None,
        };
    }
    Some(())
}

#[inline(always)]
fn packed<const BYTES: usize>(
    row: &[u8],
    taps: Taps<'_>,
    decode: impl Fn([u8; BYTES]) -> [u32; 3],
) -> Option<[u32; 3]> {
    let pixels = row.as_chunks().0.get(taps.first..taps.first + taps.len())?;
    Some(weigh(pixels.iter().map(|&bytes| decode(bytes)), taps))
}

#[inline(always)]
fn weigh(mut pixels: impl Iterator<Item = [u32; 3]>, taps: Taps<'_>) -> [u32; 3] {
    let [mut red, mut green, mut blue] = [0; 3];
    for weight in taps.weights() {
        let Some([r, g, b]) = pixels.next() else { break };
        add(&mut red, r, weight);
        add(&mut green, g, weight);
        add(&mut blue, b, weight);
    }
    [red, green, blue]
}

/// Sums wrap only for weights that no tool writes.
#[inline(always)]
fn add(sum: &mut u32, value: u32, weight: u32) {
    *sum = sum.wrapping_add(value.wrapping_mul(weight));
}

/// Each field repeats its top bits, so that white stays 255.
#[inline(always)]
fn rgb565(pixel: u32) -> [u32; 3] {
    let (red, green, blue) = (pixel >> 11, pixel >> 5 & 0x3F, pixel & 0x1F);
    [red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2]
}

/// Two pixels share their chroma.
#[inline(always)]
fn yuyv(row: &[u8], x: usize) -> Option<[u32; 3]> {
    let &[even, u, odd, v] = row.as_chunks().0.get(x / 2)?;
    Some(yuv(if x.is_multiple_of(2) { even } else { odd }, u, v))
}

/// JPEG's full-range YCbCr, with its coefficients in Q16.
#[inline(always)]
fn yuv(y: u8, u: u8, v: u8) -> [u32; 3] {
    let (u, v) = (i32::from(u) - 128, i32::from(v) - 128);
    let channel = |chroma: i32| (i32::from(y) + ((chroma + (1 << 15)) >> 16)).clamp(0, 255) as u32;
    [channel(91_881 * v), channel(-22_553 * u - 46_802 * v), channel(116_130 * u)]
}

/// BT.601 luma of 16-bit channels.
#[inline(always)]
fn luma([red, green, blue]: [u32; 3]) -> u32 {
    let weighted = |channel: u32, q16: u32| channel.wrapping_mul(q16);
    weighted(red, 19_595).wrapping_add(weighted(green, 38_470)).wrapping_add(weighted(blue, 7_471))
        >> 16
}
