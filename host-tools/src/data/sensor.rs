//! Files as the frames that an image's stream takes.

use std::path::Path;
use std::sync::OnceLock;

use serde::Deserialize;
use tazzina::image::SectionTag;
use tazzina::stream::{Driver, Info};
use tazzina::tensor::{DType, Permutation, Shape};
use tazzina::{Image, Model};

use super::fit::squeezed;
use super::{InputSpec, frame, main_array, picture, units, values};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::progress::count;
use crate::base::stream::has_stream;
use crate::base::tensor::Tensor;
use crate::import::csv::{self, Columns};
use crate::import::prep::{Camera, Window};
use crate::import::{tensors, wav};

/// A 16-bit sample of this much is 1 as a float.
const FULL_SCALE: f64 = 32_768.0;

/// Whether the file's name is that of sound, a series or raw frames.
pub fn is_recording(path: &Path) -> bool {
    wav::is_named(path) || csv::is_named(path) || is_raw(path)
}

fn is_raw(path: &Path) -> bool {
    files::has_suffix(path, ".raw")
}

/// The source of an image's stream.
#[derive(Clone, Debug)]
pub struct Sensor {
    pub info: Info,
    /// One frame, with the name and the quantisation of the model's input.
    pub input: InputSpec,
    notes: Notes,
    /// The columns of the first table that was read.
    first_columns: OnceLock<Vec<String>>,
}

/// What is needed here of the section of stream notes, which is JSON.
#[derive(Clone, Debug, Deserialize)]
struct Notes {
    audio: Option<serde_json::Value>,
    window: Option<Window>,
    camera: Option<Camera>,
    trigger: Option<serde_json::Value>,
    stateful: bool,
}

impl Sensor {
    /// None, if the image has no stream.
    pub fn of(image: &Image, model: &Model) -> Result<Option<Self>> {
        if !has_stream(image) {
            return Ok(None);
        }
        let (info, port) = (Driver::open(image, model)?.info(), model.inputs().next());
        let input = InputSpec {
            name: port.map_or("frame", |port| port.name).to_owned(),
            dtype: info.dtype,
            shape: Shape::new(&[info.frame_elements])?,
            quantisation: port.and_then(|port| port.quantisation),
        };
        let notes = serde_json::from_slice::<Notes>(image.section(SectionTag::STREAM_NOTES)?).ok();
        let is_sound =
            |notes: &Notes| notes.camera.is_none_or(|it| frame::bytes(&it) == info.frame_elements);
        let malformed = tazzina::Error::Section(SectionTag::STREAM_NOTES);
        let notes = notes.filter(is_sound).ok_or(malformed)?;
        Ok(Some(Self { info, input, notes, first_columns: OnceLock::new() }))
    }

    pub fn is_audio(&self) -> bool {
        self.notes.audio.is_some()
    }

    pub fn camera(&self) -> Option<&Camera> {
        self.notes.camera.as_ref()
    }

    /// Whether the model itself remembers what came before its window.
    pub fn is_stateful(&self) -> bool {
        self.notes.stateful
    }

    pub fn has_trigger(&self) -> bool {
        self.notes.trigger.is_some()
    }

    /// How many frames have come when an answer does.
    pub fn frames_until(&self, step: u32) -> usize {
        self.info.every.saturating_mul(step as usize).saturating_add(self.info.first)
    }

    /// The same as a time, if the rate is known.
    pub fn seconds(&self, step: u32) -> Option<f64> {
        Some(self.frames_until(step) as f64 / f64::from(self.info.rate?))
    }

    /// A file as `[frames, elements]` of the stream's type.
    pub fn read(&self, path: &Path) -> Result<Tensor> {
        let read = || match self.camera() {
            _ if is_raw(path) => self.raw(&files::read(path)?),
            _ if tensors::is_named(path) => self.frames(self.only_array(path)?),
            Some(camera) if picture::is_named(path) => self.raw(&frame::encode(path, camera)?),
            None if wav::is_named(path) => self.sound(path),
            None if csv::is_named(path) && !self.is_audio() => self.series(path),
            camera => {
                files::reader(path)?;
                let kinds = match camera {
                    Some(_) => "whole frames in a .raw file, or a picture",
                    None if self.is_audio() => "a .wav file, or samples in a .raw or .npy file",
                    None => "a .csv, .wav, .raw, .npy or .npz file",
                };
                refuse!("the flash image's stream takes no such file"; "give {kinds}")
            }
        };
        read().in_file(path)
    }

    /// Fails unless a recording is long enough for an answer.
    pub fn expect_answer(&self, recording: &Tensor) -> Result<()> {
        let (found, first) = (recording.shape()[0], self.info.first);
        if found < first {
            let unit = if self.is_audio() { "samples" } else { "frames" };
            refuse!(
                "there are {} {unit}, and the first answer needs {}", count(found), count(first);
                "give a longer recording"
            );
        }
        Ok(())
    }

    fn raw(&self, bytes: &[u8]) -> Result<Tensor> {
        let Info { dtype, frame_elements, .. } = self.info;
        let frame_bytes = frame_elements * dtype.size();
        if bytes.is_empty() || !bytes.len().is_multiple_of(frame_bytes) {
            let form = match self.camera() {
                Some(camera) => frame::describe(camera),
                None => format!("{frame_elements} {dtype}"),
            };
            refuse!(
                "the last frame is short: it has {} of {} bytes",
                count(bytes.len() % frame_bytes), count(frame_bytes);
                "save whole frames of {form}, with no header"
            );
        }
        Tensor::from_bytes(dtype, Shape::new(&[bytes.len() / frame_bytes, frame_elements])?, bytes)
    }

    fn only_array(&self, path: &Path) -> Result<Tensor> {
        let mut arrays = tensors::read(path)?;
        let named = arrays.iter().position(|(name, _)| *name == self.input.name);
        let Some(found) = named.or(main_array(&arrays)) else {
            let names = Vec::from_iter(arrays.iter().map(|(name, _)| name));
            refuse!("a stream takes one array, and there are {names:?}"; "save it alone, or as x");
        };
        Ok(arrays.swap_remove(found).1)
    }

    fn sound(&self, path: &Path) -> Result<Tensor> {
        if self.info.frame_elements != 1 {
            refuse!(
                "sound is one channel, and the model takes {}", self.info.frame_elements;
                "give the prep file an [audio] table, which makes features of it"
            );
        }
        let samples = match self.info.rate {
            Some(rate) => wav::read(path, rate)?,
            None => wav::read_as_recorded(path)?.0,
        };
        if self.input.dtype == DType::I16 && self.input.quantisation.is_none() {
            return Tensor::new(&[samples.len(), 1], &samples);
        }
        let reals = Vec::from_iter(samples.iter().map(|&it| (f64::from(it) / FULL_SCALE) as f32));
        values::numbers(Tensor::new(&[reals.len(), 1], &reals)?, &self.input)
    }

    fn series(&self, path: &Path) -> Result<Tensor> {
        let channels = self.info.frame_elements;
        let named = self.notes.window.as_ref().and_then(|window| window.columns.as_deref());
        let series = csv::read(path, &named.map_or(Columns::Count(channels), Columns::Named))?;
        let first = self.first_columns.get_or_init(|| series.names.clone());
        if named.is_none()
            && series.names != *first
            && series.names.iter().all(|name| first.contains(name))
        {
            refuse!(
                "its columns are {:?}, and an earlier file has the order {first:?}", series.names;
                "name them in the model's order with `columns = [...]` under [window] in a prep file"
            );
        }
        self.typed(Tensor::new(&[series.values.len() / channels, channels], &series.values)?)
    }

    /// An array with time first, or on the model's own axis, as [`read`](Self::read) gives it.
    pub fn frames(&self, array: Tensor) -> Result<Tensor> {
        let (shape, channels) = (*array.shape(), self.info.frame_elements);
        let frames = shape.elements() / channels;
        let axis = self.notes.window.as_ref().and_then(|it| it.axis).filter(|_| !self.is_audio());
        let is_whole = frames > 0 && frames * channels == shape.elements();
        let is_time_first = squeezed(&shape).len() < 2
            || (0..shape.rank()).any(|end| shape[..end].iter().product::<usize>() == frames);
        let array = match axis.filter(|&axis| shape.get(axis) == Some(&frames) && shape[0] == 1) {
            Some(time) if is_whole => {
                let others = (0..shape.rank()).filter(|&axis| axis != time);
                array.permuted(&Permutation::collect([time].into_iter().chain(others))?)?
            }
            _ if is_whole && is_time_first => array,
            _ => match self.camera() {
                Some(camera) => refuse!(
                    "the array is {shape}, and a frame is {}", frame::describe(camera);
                    "give the frames' bytes, or picture files"
                ),
                None if self.is_audio() => refuse!(
                    "the array is {shape}, and the stream takes one channel of samples";
                    "give the sound itself; the flash image makes the features"
                ),
                None => refuse!(
                    "the array is {shape}, and a frame has {channels} values";
                    "save it as [frames, {channels}]"
                ),
            },
        };
        self.typed(array.reshaped(Shape::new(&[frames, channels])?)?)
    }

    fn typed(&self, frames: Tensor) -> Result<Tensor> {
        if self.camera().is_some() {
            return frames.cast_exactly(DType::U8);
        }
        if !frames.dtype().is_float() {
            return values::numbers(frames, &self.input);
        }
        let reals = values::reals(&frames, None);
        if !self.is_audio() {
            units::expect(&self.input, 1, |_| Ok(reals.clone()))?;
            return values::numbers(frames, &self.input);
        }
        // Resampling overshoots full scale a little.
        if let Some(loud) = reals.iter().find(|it| it.is_nan() || it.abs() > 2.0) {
            refuse!("a sample is {loud}"; "save floats from -1 to 1, or 16-bit integers");
        }
        let samples = reals.iter().map(|real| (real * FULL_SCALE).round() as i16);
        Tensor::new(frames.shape(), &Vec::from_iter(samples))
    }
}
