//! Tiles as text: half blocks in colour, or braille dots where there is none.

use console::{Alignment, Color, Style, pad_str, style};
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};

use super::{Tile, Verdict, resized};

/// A tile is at least this many columns wide, for its caption's sake.
const MIN_COLUMNS: usize = 16;
const GAP: &str = "  ";

/// The lines of a gallery that fits the terminal, with pictures of up to `columns` columns.
pub fn terminal(tiles: &[Tile], columns: usize) -> Vec<String> {
    let draw = if console::colors_enabled() { half_blocks } else { braille };
    let pictures: Vec<_> = tiles.iter().map(|tile| draw(&tile.picture, columns)).collect();
    let widths =
        pictures.iter().flat_map(|lines| lines.first()).map(|l| console::measure_text_width(l));
    let width = widths.fold(MIN_COLUMNS, usize::max);
    let across = (usize::from(console::Term::stdout().size().1) / (width + GAP.len())).max(1);

    let blocks: Vec<_> = pictures.into_iter().zip(tiles).map(captioned).collect();
    let mut lines = Vec::new();
    for row in blocks.chunks(across) {
        for line in 0..row.iter().map(Vec::len).max().unwrap_or_default() {
            let cell = |block: &Vec<String>| {
                let text = block.get(line).map_or("", String::as_str);
                pad_str(text, width, Alignment::Left, Some("…")).into_owned()
            };
            lines.push(row.iter().map(cell).collect::<Vec<_>>().join(GAP).trim_end().to_owned());
        }
        lines.push(String::new());
    }
    lines.pop();
    lines
}

fn captioned((mut lines, tile): (Vec<String>, &Tile)) -> Vec<String> {
    lines.push(tile.caption.clone());
    lines.extend(tile.prediction.iter().map(|(name, verdict)| match verdict {
        Verdict::Right => style(format!("✓ {name}")).green().to_string(),
        Verdict::Wrong => style(format!("✗ {name}")).red().to_string(),
        Verdict::Unlabelled => format!("→ {name}"),
    }));
    lines
}

/// The picture at no more than `side` pixels either way.
fn shrunk(picture: &RgbImage, side: usize) -> RgbImage {
    let side = picture.width().max(picture.height()).min(side as u32);
    resized(picture, side, FilterType::Triangle)
}

/// Each character is two pixels, one above the other.
fn half_blocks(picture: &RgbImage, columns: usize) -> Vec<String> {
    let picture = shrunk(picture, columns);
    let cell = |x, y| {
        let upper = Style::new().fg(colour(*picture.get_pixel(x, y)));
        let lower = picture.get_pixel_checked(x, y + 1);
        lower.map_or(upper.clone(), |&pixel| upper.bg(colour(pixel))).apply_to('▀').to_string()
    };
    let line = |y| (0..picture.width()).map(|x| cell(x, y)).collect();
    (0..picture.height()).step_by(2).map(line).collect()
}

fn colour(Rgb([red, green, blue]): Rgb<u8>) -> Color {
    if console::true_colors_enabled() {
        return Color::TrueColor(red, green, blue);
    }
    // xterm's palette has a 6x6x6 cube from 16, and 24 greys from 232.
    let step = |value: u8| value.saturating_sub(35) / 40;
    match red.max(green).max(blue) - red.min(green).min(blue) {
        ..16 => Color::Color256(232 + (green.saturating_sub(3) / 10).min(23)),
        _ => Color::Color256(16 + 36 * step(red) + 6 * step(green) + step(blue)),
    }
}

/// Each character is two pixels by four. Those unlike the picture's edge get a dot.
fn braille(picture: &RgbImage, columns: usize) -> Vec<String> {
    /// The column and the row of each bit's dot.
    const DOTS: [(u32, u32); 8] = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)];
    const BLANK: u32 = 0x2800;

    let grey = imageops::grayscale(&shrunk(picture, 2 * columns));
    let (least, greatest) = (grey.iter().min().unwrap_or(&0), grey.iter().max().unwrap_or(&0));
    let is_bright = |value: u8| value > least.midpoint(*greatest);
    let edge = grey.rows().flat_map(|mut row| [row.next(), row.next_back()]).flatten();
    let edge_is_bright = edge.filter(|pixel| is_bright(pixel[0])).count() > grey.height() as usize;
    let has_dot =
        |x, y| grey.get_pixel_checked(x, y).is_some_and(|p| is_bright(p[0]) != edge_is_bright);
    let cell = |x, y| {
        let bits =
            DOTS.iter().rfold(0, |bits, (i, j)| bits << 1 | u32::from(has_dot(x + i, y + j)));
        char::from_u32(BLANK + bits).unwrap_or(' ')
    };
    let line = |y| (0..grey.width()).step_by(2).map(|x| cell(x, y)).collect();
    (0..grey.height()).step_by(4).map(line).collect()
}
