//! Picture files as a camera's frames, so that they take the device's own way to the model, and
//! frames as pictures.

use std::path::Path;

use image::{Rgb, RgbImage};
use tazzina::format::stream::PixelFormat;
use tazzina::tensor::Shape;

use super::{Fit, Preparation, picture};
use crate::Result;
use crate::import::prep::{self, Camera};

pub fn bytes(camera: &Camera) -> usize {
    camera.frame().iter().product::<usize>() * camera.format.size()
}

/// `320x240 rgb565`
pub fn describe(camera: &Camera) -> String {
    let format = serde_json::to_value(camera.format).unwrap_or_default();
    format!("{}x{} {}", camera.width, camera.height, format.as_str().unwrap_or_default())
}

/// A frame in which the picture fills the part that the camera keeps.
pub fn encode(path: &Path, camera: &Camera) -> Result<Vec<u8>> {
    let fit = match camera.fit {
        prep::Fit::Crop => Fit::Crop,
        prep::Fit::Stretch => Fit::Stretch,
        prep::Fit::Pad => Fit::Pad,
    };
    let ([height, width], [rows, columns]) = (camera.frame(), camera.kept());
    let preparation = Preparation { fit, ..Preparation::default() };
    let kept = picture::pixels(path, Shape::new(&[rows, columns, 3])?, &preparation)?;
    let mut pixels = vec![[0; 3]; height * width];
    let lines = pixels.chunks_mut(width).skip((height - rows) / 2);
    for (line, row) in lines.zip(kept.bytes().as_chunks().0.chunks(columns)) {
        line[(width - columns) / 2..][..columns].copy_from_slice(row);
    }
    let rgb565 = |&[red, green, blue]: &[u8; 3]| {
        u16::from(red >> 3) << 11 | u16::from(green >> 2) << 5 | u16::from(blue >> 3)
    };
    Ok(match camera.format {
        PixelFormat::Gray => pixels.iter().map(|&it| picture::luma(&it.into())).collect(),
        PixelFormat::Rgb888 => pixels.into_flattened(),
        PixelFormat::Rgb565 => pixels.iter().map(rgb565).flat_map(u16::to_le_bytes).collect(),
        PixelFormat::Rgb565Be => pixels.iter().map(rgb565).flat_map(u16::to_be_bytes).collect(),
        PixelFormat::Yuyv => pixels.as_chunks().0.iter().flat_map(yuyv).collect(),
    })
}

/// The part of a frame that the camera keeps.
pub fn decode(frame: &[u8], camera: &Camera) -> RgbImage {
    let ([height, width], [rows, columns]) = (camera.frame(), camera.kept());
    RgbImage::from_fn(columns as u32, rows as u32, |x, y| {
        let (row, column) = (y as usize + (height - rows) / 2, x as usize + (width - columns) / 2);
        Rgb(tazzina::stream::colour(camera.format, frame, row * width + column).unwrap_or_default())
    })
}

/// JPEG's full-range YCbCr. The two pixels share their mean chroma.
fn yuyv(pair: &[[u8; 3]; 2]) -> [u8; 4] {
    let lumas = pair.map(|pixel| picture::luma(&pixel.into()));
    let chroma = |channel: usize, gain: f32| {
        let excess = |at: usize| f32::from(pair[at][channel]) - f32::from(lumas[at]);
        (128.0 + (excess(0) + excess(1)) / 2.0 / gain).round() as u8
    };
    [lumas[0], chroma(2, 1.772), lumas[1], chroma(0, 1.402)]
}
