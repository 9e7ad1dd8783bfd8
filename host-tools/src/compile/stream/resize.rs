//! The tables with which a device crops, pads and resizes a camera's frames.

use std::ops::Range;

use tazzina::format::stream::{self, Colours, PixelFormat, UNIT_WEIGHT};

use crate::import::prep::{Camera, Filter, Fit, Order, largest_within};

/// The source pixels of one result: the first, and a weight for it and each that follows.
#[derive(Clone, Debug, PartialEq)]
struct Taps {
    first: usize,
    weights: Vec<u16>,
}

pub struct Tables {
    camera: Camera,
    colours: Colours,
    /// The pixels of a row that are read.
    used: Range<usize>,
    depth: usize,
    columns: Vec<u8>,
    rows: Vec<u8>,
}

impl Tables {
    pub fn new(camera: Camera, [height, width, channels]: [usize; 3]) -> Self {
        let (frame, kept, whole) = (camera.frame(), camera.kept(), [height, width]);
        let filled = if camera.fit == Fit::Pad { largest_within(whole, frame) } else { whole };
        let grows = (0..2).any(|axis| filled[axis] > kept[axis]);
        let [rows, columns] = [0, 1].map(|axis| {
            let resized = resize(camera.resize, grows, kept[axis], filled[axis]);
            place(resized, (frame[axis] - kept[axis]) / 2, whole[axis])
        });
        let pair = if camera.format == PixelFormat::Yuyv { 2 } else { 1 };
        let end = columns.iter().map(Taps::end).max().unwrap_or(0);
        let used = columns[0].first / pair * pair..end.next_multiple_of(pair);
        let reread = rows.windows(2).map(|pair| pair[0].end().saturating_sub(pair[1].first));
        let colours = match (channels, camera.order) {
            (1, _) => Colours::Luma,
            (_, Some(Order::Bgr)) => Colours::Bgr,
            _ => Colours::Rgb,
        };
        Self {
            camera,
            colours,
            depth: reread.fold(1, usize::max),
            columns: encode(&columns, used.start),
            rows: encode(&rows, 0),
            used,
        }
    }

    pub fn stored(&self) -> stream::Camera<'_> {
        let (Self { camera, colours, used, depth, columns, rows }, [height, width]) =
            (self, self.camera.frame());
        stream::Camera {
            format: camera.format,
            width,
            height,
            left: used.start,
            used: used.len(),
            depth: *depth,
            colours: *colours,
            columns,
            rows,
        }
    }
}

impl Taps {
    /// Rounds the running total, so that the weights add up exactly, and drops zeros at the ends.
    fn new(first: usize, shares: impl IntoIterator<Item = f64>) -> Self {
        let (mut total, mut given) = (0.0, 0);
        let round = |share: f64| {
            total += share;
            let before =
                std::mem::replace(&mut given, (total * f64::from(UNIT_WEIGHT)).round() as u16);
            given - before
        };
        let all: Vec<_> = shares.into_iter().map(round).collect();
        let start = all.iter().position(|&weight| weight > 0).unwrap_or(0);
        let last = all.iter().rposition(|&weight| weight > 0).unwrap_or(0);
        Self { first: first + start, weights: all[start..=last].to_vec() }
    }

    fn end(&self) -> usize {
        self.first + self.weights.len()
    }
}

/// OpenCV's filters, from `from` pixels to `to`. Where either axis `grows`, its INTER_AREA has two
/// taps on both.
fn resize(filter: Filter, grows: bool, from: usize, to: usize) -> Vec<Taps> {
    let between = |first: usize, fraction: f64| match first + 1 < from {
        true => Taps::new(first, [1.0 - fraction, fraction]),
        false => Taps::new(from - 1, [1.0]),
    };
    let taps = |index: usize| {
        // A result spans `start..end`, in units of which a source pixel has `to`.
        let (start, end) = (index * from, (index + 1) * from);
        let first = start / to;
        match filter {
            Filter::Nearest => Taps::new(first, [1.0]),
            Filter::Bilinear => {
                let centre = ((start + end) as f64 / (2 * to) as f64 - 0.5).max(0.0);
                between(centre as usize, centre.fract())
            }
            Filter::Area if grows => {
                between(first, (end.saturating_sub((first + 1) * to) as f64 / from as f64).fract())
            }
            Filter::Area => {
                let covered = |pixel: usize| end.min((pixel + 1) * to) - start.max(pixel * to);
                Taps::new(
                    first,
                    (first..end.div_ceil(to)).map(|it| covered(it) as f64 / from as f64),
                )
            }
        }
    };
    (0..to).map(taps).collect()
}

/// Moves the taps `offset` into the frame, and puts them between black bars, `length` in all.
fn place(mut taps: Vec<Taps>, offset: usize, length: usize) -> Vec<Taps> {
    taps.iter_mut().for_each(|taps| taps.first += offset);
    let black = |first: usize| Taps { first, weights: vec![0] };
    let mut all = vec![black(taps[0].first); (length - taps.len()) / 2];
    let after = black(taps[taps.len() - 1].end() - 1);
    all.extend(taps);
    all.resize(length, after);
    all
}

fn encode(table: &[Taps], origin: usize) -> Vec<u8> {
    let words = table.iter().flat_map(|Taps { first, weights }| {
        [(first - origin) as u16, weights.len() as u16].into_iter().chain(weights.iter().copied())
    });
    words.flat_map(u16::to_le_bytes).collect()
}
