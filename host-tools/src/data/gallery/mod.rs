//! Examples as pictures with captions, for a terminal or a PNG sheet.

mod plot;
mod sheet;
mod terminal;

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use tazzina::tensor::{DType, Layout};

pub use sheet::sheet;
pub use terminal::terminal;

use super::{Array, Examples, InputSpec, frame, main_array, picture, values};
use crate::Result;
use crate::base::error::Context;
use crate::base::progress::printable;
use crate::base::tensor::Tensor;

/// No tile is drawn larger, and a sheet may have thousands.
const THUMBNAIL_SIDE: u32 = 256;

/// One example, ready to draw.
pub struct Tile {
    picture: RgbImage,
    /// Its index and its label.
    caption: String,
    prediction: Option<(String, Verdict)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Right,
    Wrong,
    Unlabelled,
}

impl Examples {
    /// The tile of an example, with the class that a model gave it.
    pub fn tile(&self, index: usize, class: Option<i64>) -> Result<Tile> {
        let name = |class: i64| match self.name_of(class) {
            Some(name) => printable(name).into_owned(),
            None => format!("class {class}"),
        };
        let label = self.code(index);
        let verdict = match label {
            None => Verdict::Unlabelled,
            Some(_) if label == class => Verdict::Right,
            Some(_) => Verdict::Wrong,
        };
        Ok(Tile {
            picture: self.picture(index).in_file(&self.origin)?,
            caption: format!("#{index} {}", label.map(name).unwrap_or_default()),
            prediction: class.map(|class| (name(class), verdict)),
        })
    }

    fn picture(&self, index: usize) -> Result<RgbImage> {
        let array = &self.arrays[main_array(&self.arrays).unwrap_or_default()].1;
        if let Array::Pictures(paths) = array {
            return picture::thumbnail(&paths[index], THUMBNAIL_SIDE);
        }
        if let Array::Recordings(paths) = array
            && let Some(picture) = plot::file(&paths[index])?
        {
            return Ok(picture);
        }
        if let Array::Clips(clips) = array {
            let clip = clips.get(index)?;
            if let Some(camera) = clips.sensor.camera() {
                let kept = frame::decode(clip.bytes(), camera);
                let side = kept.width().max(kept.height()).min(THUMBNAIL_SIDE);
                return Ok(resized(&kept, side, FilterType::Triangle));
            }
            let (info, reals) = (clips.sensor.info, values::reals(&clip, None));
            let values = Vec::from_iter(reals.into_iter().map(|real| real as f32));
            return Ok(match info.rate.filter(|_| clips.sensor.is_audio()) {
                Some(rate) => plot::spectrogram(&values, rate),
                None => plot::series(&values, info.frame_elements),
            });
        }
        let (dtype, shape) = array.natural()?;
        let Some((map, layout)) = picture::geometry(&shape).or_else(|| picture::square(&shape))
        else {
            refuse!(
                "examples of {shape} are not pictures";
                "give them a height, a width and perhaps 3 or 4 channels, first or last"
            );
        };
        let form =
            InputSpec { name: String::new(), dtype, shape, quantisation: array.quantisation() };
        let example =
            array.example(index, &form, &self.preparation)?.reshaped(map.shape(layout)?)?;
        let bytes = brightness(&example.permuted(&layout.permutation_to(Layout::ChannelLast, 4)?)?);
        let is_by_column = array.is_levels() && map.width == map.height;
        Ok(RgbImage::from_fn(map.width as u32, map.height as u32, |x, y| {
            let (row, column) = if is_by_column { (x, y) } else { (y, x) };
            let pixel = &bytes[(row as usize * map.width + column as usize) * map.channels..];
            let mut colours = [0, 1, 2].map(|channel| pixel[channel % map.channels]);
            self.preparation.channel_order.rearrange(&mut colours);
            Rgb(colours)
        }))
    }
}

/// Values from 0 to 255. Those in none of the usual ranges are stretched from least to greatest.
fn brightness(example: &Tensor) -> Vec<u8> {
    let range = example.view().summary().range.map(|(low, high)| (low.to_f64(), high.to_f64()));
    let (black, white) = match (example.dtype(), range.unwrap_or_default()) {
        (DType::I8, _) => (-128.0, 127.0),
        (_, (0.0.., ..=1.0)) => (0.0, 1.0),
        (_, (0.0.., ..=255.0)) => (0.0, 255.0),
        (_, own) => own,
    };
    let values = example.view().scalars().map(|value| value.to_f64());
    values.map(|value| (255.0 * (value - black) / (white - black)).round() as u8).collect()
}

/// The picture in its own proportions, with a longer side of `side`.
fn resized(picture: &RgbImage, side: u32, filter: FilterType) -> RgbImage {
    let longer = u64::from(picture.width().max(picture.height()));
    let scaled = |length| (u64::from(length) * u64::from(side)).div_ceil(longer) as u32;
    imageops::resize(picture, scaled(picture.width()), scaled(picture.height()), filter)
}
