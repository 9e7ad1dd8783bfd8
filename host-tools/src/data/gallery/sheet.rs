//! Tiles as one PNG.

use std::io::Cursor;

use font8x8::{BASIC_FONTS, GREEK_FONTS, LATIN_FONTS, UnicodeFonts};
use image::imageops::{self, FilterType};
use image::{ImageFormat, Rgb, RgbImage};

use super::{Tile, Verdict, resized};
use crate::Result;

/// A picture's longer side, in pixels of the sheet.
const SIDE: u32 = 128;
const MARGIN: u32 = 16;
const GLYPH: u32 = 8;
const LINE: u32 = 13;

const PAPER: Rgb<u8> = Rgb([255; 3]);
const FRAME: Rgb<u8> = Rgb([200; 3]);
const INK: Rgb<u8> = Rgb([40; 3]);
const GREEN: Rgb<u8> = Rgb([0, 120, 60]);
const RED: Rgb<u8> = Rgb([200, 30, 30]);

/// A PNG with the tiles in rows, about as wide as it is high.
pub fn sheet(tiles: &[Tile]) -> Result<Vec<u8>> {
    let count = tiles.len().max(1) as u32;
    let across = (count * 4 / 3).isqrt().max(count.min(4));
    let (width, height) = (SIDE + MARGIN, SIDE + 2 * LINE + MARGIN);
    let mut sheet = RgbImage::from_pixel(
        MARGIN + across * width,
        MARGIN + count.div_ceil(across) * height,
        PAPER,
    );
    for (tile, at) in tiles.iter().zip(0..) {
        draw(&mut sheet, tile, MARGIN + at % across * width, MARGIN + at / across * height);
    }
    let mut png = Cursor::new(Vec::new());
    sheet.write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

fn draw(sheet: &mut RgbImage, Tile { picture, caption, prediction }: &Tile, x: u32, y: u32) {
    let longer = picture.width().max(picture.height());
    // A small picture keeps its pixels sharp and all of one size.
    let (side, filter) = match longer {
        ..=SIDE => (SIDE / longer * longer, FilterType::Nearest),
        _ => (SIDE, FilterType::Triangle),
    };
    let picture = resized(picture, side, filter);
    let (width, height) = picture.dimensions();
    let (left, top) = (i64::from(x), i64::from(y + SIDE - height));
    imageops::replace(
        sheet,
        &RgbImage::from_pixel(width + 2, height + 2, FRAME),
        left - 1,
        top - 1,
    );
    imageops::replace(sheet, &picture, left, top);

    let below = y + SIDE + LINE - GLYPH;
    write(sheet, caption, x, below, INK);
    if let Some((name, verdict)) = prediction {
        let (mark, ink) = match verdict {
            Verdict::Right => ('=', GREEN),
            Verdict::Wrong => ('x', RED),
            Verdict::Unlabelled => ('>', INK),
        };
        write(sheet, &format!("{mark} {name}"), x, below + LINE, ink);
    }
}

/// As much of the text as fits under a picture.
fn write(sheet: &mut RgbImage, text: &str, x: u32, y: u32, ink: Rgb<u8>) {
    let glyph =
        |c| BASIC_FONTS.get(c).or_else(|| LATIN_FONTS.get(c)).or_else(|| GREEK_FONTS.get(c));
    for (c, left) in text.chars().zip((x..x + SIDE).step_by(GLYPH as usize)) {
        for (row, y) in glyph(c).or_else(|| glyph('?')).into_iter().flatten().zip(y..) {
            for bit in (0..GLYPH).filter(|bit| row >> bit & 1 == 1) {
                sheet.put_pixel(left + bit, y, ink);
            }
        }
    }
}
