//! Picture files, as a model's input.

use std::path::{Path, PathBuf};

use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Limits};
use tazzina::tensor::{DType, Layout, MAX_ELEMENTS, Map, Shape};

use super::fit::squeezed;
use super::{Fit, InputSpec, Preparation, values};
use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::base::{files, memory};
use crate::import::prep;
use crate::{Error, Result};

const SUFFIXES: [&str; 10] =
    [".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm"];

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
    let suffixes = [
        ".arw", ".avif", ".cr2", ".dcm", ".dng", ".exr", ".gif", ".hdr", ".heic", ".heif", ".jp2",
        ".jxl", ".nef", ".pam", ".psd", ".qoi", ".tga", ".tif", ".tiff", ".webp",
    ];
    suffixes.iter().any(|suffix| files::has_suffix(path, suffix))
}

/// A picture with the size, channels, layout and values that an input takes.
pub fn read(path: &Path, input: &InputSpec, preparation: &Preparation) -> Result<Tensor> {
    let pixels = pixels(path, input.shape, preparation)?;
    values::look_up(&pixels, &values::pixel_table(input)?)
}

/// A picture's bytes in this shape, whose channels are grey, colours, or colours and alpha.
pub(super) fn pixels(path: &Path, shape: Shape, preparation: &Preparation) -> Result<Tensor> {
    let convert = || {
        let picture = decode(path)?;
        let (map, layout) =
            geometry(&shape).or_else(|| flat(&picture, &shape)).ok_or_else(|| {
                error!("an input of {shape} is no picture of 1, 3 or 4 channels")
                    .help("give an .npy")
            })?;
        let picture = fitted(picture, [map.width as u32, map.height as u32], preparation.fit)?;
        // The bytes, the tensor, and that in the input's layout.
        memory::expect_room(3 * shape.elements())?;
        let mut bytes: Vec<_> = match map.channels {
            1 if picture.color().has_color() => picture.into_rgb8().pixels().map(luma).collect(),
            1 => picture.into_luma8().into_raw(),
            3 => picture.into_rgb8().into_raw(),
            _ => picture.into_rgba8().into_raw(),
        };
        bytes.chunks_mut(map.channels).for_each(|pixel| preparation.channel_order.rearrange(pixel));
        Tensor::from_bytes(DType::U8, map.shape(Layout::ChannelLast)?, &bytes)?
            .permuted(&Layout::ChannelLast.permutation_to(layout, 4)?)?
            .reshaped(shape)
    };
    convert().in_file(path)
}

/// BT.601, as Pillow, OpenCV and TensorFlow train with. The `image` crate's own grey is BT.709.
pub(super) fn luma(pixel: &image::Rgb<u8>) -> u8 {
    let [red, green, blue] = pixel.0.map(u32::from);
    ((299 * red + 587 * green + 114 * blue + 500) / 1000) as u8
}

fn fitted(mut picture: DynamicImage, size: [u32; 2], fit: Fit) -> Result<DynamicImage> {
    let own = [picture.width(), picture.height()];
    if own == size {
        return Ok(picture);
    }
    if fit == Fit::Crop {
        let [width, height] = largest_within(own, size);
        memory::expect_room(picture.as_bytes().len())?;
        picture = picture.crop_imm((own[0] - width) / 2, (own[1] - height) / 2, width, height);
    }
    let [width, height] = if fit == Fit::Pad { largest_within(size, own) } else { size };
    // Resizing goes by way of the old width and the new height, in four floats a pixel.
    memory::expect_room(picture.width() as usize * height as usize * size_of::<[f32; 4]>())?;
    let picture = picture.resize_exact(width, height, FilterType::Triangle);
    if [width, height] == size {
        return Ok(picture);
    }
    let mut padded = DynamicImage::new(size[0], size[1], picture.color());
    let [left, top] = [(size[0] - width) / 2, (size[1] - height) / 2].map(i64::from);
    image::imageops::replace(&mut padded, &picture, left, top);
    Ok(padded)
}

fn largest_within(bounds: [u32; 2], model: [u32; 2]) -> [u32; 2] {
    let [bounds, model] = [bounds, model].map(|sides| sides.map(|side| side as usize));
    prep::largest_within(bounds, model).map(|side| side as u32)
}

/// The picture that a tensor of this shape is, if its axes say.
pub fn geometry(shape: &[usize]) -> Option<(Map, Layout)> {
    let (height, width, channels, layout) = match (shape, &squeezed(shape)[..]) {
        (&[1, 3, 1, width @ (2 | 5..)], _) => (1, width, 3, Layout::ChannelFirst),
        (_, &[height, width]) => (height, width, 1, Layout::ChannelLast),
        // RGB that is four pixels wide is far likelier than RGBA that is three high.
        (_, &[3, height, 4]) => (height, 4, 3, Layout::ChannelFirst),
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
    let [width, height] = upright_size(&paths[0])?.map(|side| side as usize);
    let is_grey = |path: &PathBuf| open(path).is_ok_and(|file| !file.color_type().has_color());
    let channels = if paths.iter().all(is_grey) { 1 } else { 3 };
    Shape::new(&[height, width, channels]).map_err(|_| {
        error!("the picture is {width}x{height}, and an example has at most {MAX_ELEMENTS} values")
            .in_file(&paths[0])
            .help("give a model, whose input sets the size, or scale the picture down")
    })
}

/// A picture in colour, at most `side` pixels either way.
pub(super) fn thumbnail(path: &Path, side: u32) -> Result<image::RgbImage> {
    let picture = decode(path).in_file(path)?;
    let is_small = picture.width().max(picture.height()) <= side;
    Ok(if is_small { picture } else { picture.thumbnail(side, side) }.into_rgb8())
}

fn upright_size(path: &Path) -> Result<[u32; 2]> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = open(path).in_file(path)?;
    let (width, height) = decoder.dimensions();
    Ok(match decoder.orientation().in_file(path)? {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => [height, width],
        _ => [width, height],
    })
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
    limits.max_alloc = limits.max_alloc.map(|bytes| bytes + decoder.total_bytes());
    decoder.set_limits(limits)?;
    Ok(decoder)
}

/// The picture, the way up that its camera was held.
fn decode(path: &Path) -> Result<DynamicImage> {
    let mut decoder = open(path)?;
    let orientation = decoder.orientation()?;
    let copies = if orientation == Orientation::NoTransforms { 1 } else { 2 };
    memory::expect_room(copies * decoder.total_bytes() as usize)?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}
