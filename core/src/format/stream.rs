//! The stream section: how a sensor's data reaches the model, and how answers become events.
//! `docs/sections/stream.md` specifies it.

use serde::{Deserialize, Serialize};

use crate::tensor::DType;

/// The weights of one resized pixel add up to this.
pub const UNIT_WEIGHT: u32 = 1 << 15;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Head<'a> {
    /// A checksum of the preparation. First, so that updates can compare it and read no further.
    pub interface: u32,
    /// Where the stream's memory starts in the arena: the trigger's, then the source's.
    pub memory: usize,
    #[serde(borrow)]
    pub source: Source<'a>,
    pub cadence: Cadence,
    #[serde(borrow)]
    pub trigger: Option<Trigger<'a>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Source<'a> {
    Samples(Samples),
    Camera(#[serde(borrow)] Camera<'a>),
}

/// Samples or frames, of which the model's input holds the latest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Samples {
    pub dtype: DType,
    /// The elements in one frame.
    pub channels: usize,
    /// Frames in a second, or 0 if that is not known.
    pub rate: u32,
    /// The bytes of zeros before the first frame.
    pub lead: usize,
    /// The new bytes between two inferences.
    pub advance: usize,
}

/// Frames of pixels, row after row, which are resized as they arrive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Camera<'a> {
    pub format: PixelFormat,
    pub width: usize,
    pub height: usize,
    /// The first pixel of a row that is used, and how many are.
    pub left: usize,
    pub used: usize,
    /// How many rows are held at once.
    pub depth: usize,
    pub colours: Colours,
    /// For each column of the result, little-endian `u16`s: the first pixel counted from `left`, a
    /// count, and that many weights.
    pub columns: &'a [u8],
    /// The same for each row of the result.
    pub rows: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PixelFormat {
    Gray,
    Rgb888,
    Rgb565,
    Rgb565Be,
    Yuyv,
}

impl PixelFormat {
    /// The bytes of one pixel.
    pub const fn size(self) -> usize {
        match self {
            Self::Gray => 1,
            Self::Rgb888 => 3,
            Self::Rgb565 | Self::Rgb565Be | Self::Yuyv => 2,
        }
    }
}

/// The channels of a resized pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Colours {
    Luma,
    Rgb,
    Bgr,
}

impl Colours {
    pub const fn channels(self) -> usize {
        if matches!(self, Self::Luma) { 1 } else { 3 }
    }
}

/// Which inferences give answers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cadence {
    /// How many come before the first that does.
    pub warm_up: usize,
    /// How many come between two that do.
    pub between: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trigger<'a> {
    pub threshold: f32,
    pub average: usize,
    pub quiet: usize,
    /// The elements of the first output that may fire, as little-endian `u16`s.
    pub classes: &'a [u8],
}
