//! The prep file's `[camera]` table.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};
use tazzina::format::stream::PixelFormat;

use crate::Result;

/// The most pixels in a frame: more than any microcontroller's camera gives.
const MAX_PIXELS: usize = 1 << 26;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Camera {
    pub width: NonZeroU16,
    pub height: NonZeroU16,
    pub format: PixelFormat,
    #[serde(default)]
    pub fit: Fit,
    #[serde(default)]
    pub resize: Filter,
    pub order: Option<Order>,
    /// The height, width and channels of the result.
    pub size: Option<[NonZeroU16; 3]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fit {
    #[default]
    Crop,
    Stretch,
    Pad,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    #[default]
    Area,
    Bilinear,
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Rgb,
    Bgr,
}

impl Camera {
    /// The height and width of a frame.
    pub fn frame(&self) -> [usize; 2] {
        [self.height, self.width].map(|side| side.get().into())
    }

    /// The height, width and channels of the result, once those are known.
    pub fn result(&self) -> Option<[usize; 3]> {
        self.size.map(|size| size.map(|length| length.get().into()))
    }

    /// The height and width of the middle part of a frame that is kept.
    pub fn kept(&self) -> [usize; 2] {
        match (self.fit, self.result()) {
            (Fit::Crop, Some([height, width, _])) => largest_within(self.frame(), [height, width]),
            _ => self.frame(),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let [height, width] = self.frame();
        if height * width > MAX_PIXELS {
            refuse!("a frame is {width}x{height}, and the limit is {MAX_PIXELS} pixels");
        }
        if self.format == PixelFormat::Yuyv && !width.is_multiple_of(2) {
            refuse!("yuyv has pixels in pairs, and the width is {width}"; "give an even width");
        }
        match self.result() {
            Some([_, _, channels @ (2 | 4..)]) => {
                refuse!("the size has {channels} channels"; "give [height, width, 1 or 3]")
            }
            _ => Ok(()),
        }
    }
}

/// The largest two sides within `bounds` that have the proportions of `model`.
pub fn largest_within(bounds: [usize; 2], model: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|axis| {
        let ratio = model[axis] as f64 / model[1 - axis] as f64;
        ((bounds[1 - axis] as f64 * ratio).round() as usize).min(bounds[axis]).max(1)
    })
}
