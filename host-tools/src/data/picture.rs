//! Picture files, as a model's input.

use std::path::{Path, PathBuf};

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits};
use tazzina::tensor::{DType, Layout, Map, Shape};

use super::fit::squeezed;
use crate::error::Context;
use crate::tensor::Tensor;
use crate::{Error, Result, files};

const SUFFIXES: [&str; 8] = [".png", ".jpg", ".jpeg", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"];

/// The most pixels in a picture: 100 million is more than cameras give.
const MAX_PIXELS: u64 = 100_000_000;
const MAX_SIDE: u32 = 1 << 16;

impl From<ImageError> for Error {
    fn from(error: ImageError) -> Self {
        Self::new(error).help("save the picture as a PNG or a JPEG")
    }
}

/// Whether the file's name is that of a picture.
pub fn is_named(path: &Path) -> bool {
    SUFFIXES.iter().any(|suffix| files::has_suffix(path, suffix))
}

/// Whether the file's name is that of a picture in a format that is not read.
pub fn is_named_foreign(path: &Path) -> bool {
    let suffixes = [".avif", ".gif", ".heic", ".tif", ".tiff", ".webp"];
    suffixes.iter().any(|suffix| files::has_suffix(path, suffix))
}

/// A picture stretched to the size of an input, with its channels (grey, RGB or RGBA) and layout.
/// Values go from 0 to 255, or from -128 to 127 in `i8`.
pub fn read(path: &Path, dtype: DType, shape: Shape) -> Result<Tensor> {
    let convert = || {
        let picture = decode(path)?;
        let (map, layout) =
            geometry(&shape).or_else(|| flat(&picture, &shape)).ok_or_else(|| {
                error!("an input of {shape} is no picture of 1, 3 or 4 channels")
                    .help("give an .npy")
            })?;
        let (width, height) = (map.width as u32, map.height as u32);
        let picture = picture.resize_exact(width, height, FilterType::Triangle);
        let mut bytes = match map.channels {
            1 => picture.into_luma8().into_raw(),
            3 => picture.into_rgb8().into_raw(),
            _ => picture.into_rgba8().into_raw(),
        };
        let form = if dtype == DType::I8 { dtype } else { DType::U8 };
        if form == DType::I8 {
            bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_sub(128));
        }
        Tensor::from_bytes(form, map.shape(Layout::ChannelLast)?, &bytes)?
            .permuted(&Layout::ChannelLast.permutation_to(layout, 4)?)?
            .reshaped(shape)?
            .cast_exactly(dtype)
    };
    convert().in_file(path)
}

/// The picture that a tensor of this shape is, if its axes say.
pub fn geometry(shape: &[usize]) -> Option<(Map, Layout)> {
    let (height, width, channels, layout) = match (shape, &squeezed(shape)[..]) {
        (&[1, 3, 1, width @ (2 | 5..)], _) => (1, width, 3, Layout::ChannelFirst),
        (_, &[height, width]) => (height, width, 1, Layout::ChannelLast),
        (_, &[height, width, channels @ (3 | 4)]) => (height, width, channels, Layout::ChannelLast),
        (_, &[channels @ (3 | 4), height, width]) => {
            (height, width, channels, Layout::ChannelFirst)
        }
        _ => return None,
    };
    (height * width > 0).then_some((Map { batch: 1, height, width, channels }, layout))
}

/// The square picture that a flat tensor of this shape may be.
pub fn square(shape: &Shape) -> Option<(Map, Layout)> {
    let &[elements] = &squeezed(shape)[..] else { return None };
    let side = elements.isqrt();
    geometry(&[side, side]).filter(|_| side * side == elements)
}

/// A flat input takes a grey picture: of its own size if that fits, or else a square.
fn flat(picture: &DynamicImage, shape: &Shape) -> Option<(Map, Layout)> {
    let own = [picture.height() as usize, picture.width() as usize];
    geometry(&own).filter(|_| squeezed(shape) == [own[0] * own[1]]).or_else(|| square(shape))
}

/// The first picture's height and width, and three channels unless all of them are grey.
pub(super) fn natural_shape(paths: &[PathBuf]) -> Result<Shape> {
    let first = decode(&paths[0]).in_file(&paths[0])?;
    let is_grey = |path: &PathBuf| open(path).is_ok_and(|file| !file.color_type().has_color());
    let channels = if paths.iter().all(is_grey) { 1 } else { 3 };
    Ok(Shape::new(&[first.height() as usize, first.width() as usize, channels])?)
}

fn open(path: &Path) -> Result<impl ImageDecoder + use<>> {
    let mut decoder =
        ImageReader::new(files::reader(path)?).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS || width.max(height) > MAX_SIDE {
        refuse!(
            "the picture is {width}x{height}, and the limit is {MAX_PIXELS} pixels, {MAX_SIDE} a side";
            "scale it down"
        );
    }
    let mut limits = Limits::default();
    limits.reserve(decoder.total_bytes())?;
    decoder.set_limits(limits)?;
    Ok(decoder)
}

/// The picture, the way up that its camera was held.
fn decode(path: &Path) -> Result<DynamicImage> {
    let mut decoder = open(path)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}
