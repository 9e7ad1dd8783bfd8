//! Decodes cameras' pixel formats.

use crate::format::stream::PixelFormat;

/// Red, green and blue, from 0 to 255, of pixel `x` in a row.
#[inline(always)]
pub(super) fn decode(format: PixelFormat, row: &[u8], x: usize) -> Option<[u32; 3]> {
    Some(match format {
        PixelFormat::Gray => [(*row.get(x)?).into(); 3],
        PixelFormat::Rgb888 => row.as_chunks().0.get(x)?.map(u32::from),
        PixelFormat::Rgb565 => rgb565(u16::from_le_bytes(*row.as_chunks().0.get(x)?).into()),
        PixelFormat::Rgb565Be => rgb565(u16::from_be_bytes(*row.as_chunks().0.get(x)?).into()),
        PixelFormat::Yuyv => {
            let &[even, u, odd, v] = row.as_chunks().0.get(x / 2)?;
            yuv(if x.is_multiple_of(2) { even } else { odd }, u, v)
        }
    })
}

/// Each field repeats its top bits, so that white stays 255.
#[inline(always)]
fn rgb565(pixel: u32) -> [u32; 3] {
    let (red, green, blue) = (pixel >> 11, pixel >> 5 & 0x3F, pixel & 0x1F);
    [red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2]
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
pub(super) fn luma([red, green, blue]: [u32; 3]) -> u32 {
    let weighted = |channel: u32, q16: u32| channel.wrapping_mul(q16);
    weighted(red, 19_595).wrapping_add(weighted(green, 38_470)).wrapping_add(weighted(blue, 7_471))
        >> 16
}
