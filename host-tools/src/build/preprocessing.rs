//! How raw data becomes the model's first input.

use std::path::{Path, PathBuf};

use tazzina::tensor::DType;

use super::Build;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::{channels_last, ports};
use crate::data::{ChannelOrder, Fit, Normalisation, Preparation, values};
use crate::import::{self, tensors};
use crate::ir::Graph;

/// ImageNet's mean blue, green and red, from which published means differ by less than 2.
const BGR_MEAN: [f32; 3] = [104.0, 117.0, 123.0];

#[derive(Clone, Debug, Default)]
pub struct Preprocessing {
    pub mean: Option<Mean>,
    pub scale: Option<Vec<f32>>,
    /// Whether the mean is meant for pixels from 0 to 255, whatever the input's type.
    pub is_for_pixels: bool,
    pub fit: Fit,
    pub channel_order: Option<ChannelOrder>,
    /// Whether a channels-first model gets channels-last inputs and outputs.
    pub is_nhwc: bool,
}

/// The usual ways from pixels of 0 to 255 to a model's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Preprocess {
    /// From 0 to 1, then torchvision's mean and deviation for red, green and blue
    Imagenet,
    /// From 0 to 1
    Unit,
    /// From -1 to 1
    Signed,
}

impl From<Preprocess> for Preprocessing {
    fn from(recipe: Preprocess) -> Self {
        let (mean, std): (&[f32], &[f32]) = match recipe {
            Preprocess::Imagenet => (&[123.675, 116.28, 103.53], &[58.395, 57.12, 57.375]),
            Preprocess::Unit => (&[0.0], &[255.0]),
            Preprocess::Signed => (&[127.5], &[127.5]),
        };
        let (mean, scale) = (Some(Mean::Numbers(mean.to_vec())), Some(reciprocals(std)));
        Self { mean, scale, is_for_pixels: true, ..Self::default() }
    }
}

pub fn reciprocals(numbers: &[f32]) -> Vec<f32> {
    numbers.iter().map(|number| number.recip()).collect()
}

#[derive(Clone, Debug)]
pub enum Mean {
    File(PathBuf),
    Numbers(Vec<f32>),
}

impl Build {
    /// What the image subtracts from the first input: one number, or one for each channel.
    pub fn mean(mut self, mean: &[f32]) -> Self {
        self.preprocessing.mean = Some(Mean::Numbers(mean.to_vec()));
        self
    }

    /// As [`mean`](Self::mean), from a `.binaryproto` or `.npy` file.
    pub fn mean_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.preprocessing.mean = Some(Mean::File(path.into()));
        self
    }

    /// What it then multiplies by: one number, or one for each channel.
    pub fn scale(mut self, scale: &[f32]) -> Self {
        self.preprocessing.scale = Some(scale.to_vec());
        self
    }

    /// What it then divides by, in place of a [`scale`](Self::scale).
    pub fn std(self, std: &[f32]) -> Self {
        self.scale(&reciprocals(std))
    }

    /// A usual mean and scale for pixels from 0 to 255.
    pub fn preprocess(mut self, recipe: Preprocess) -> Self {
        let Preprocessing { fit, channel_order, is_nhwc, .. } = self.preprocessing;
        self.preprocessing = Preprocessing { fit, channel_order, is_nhwc, ..recipe.into() };
        self
    }

    /// How pictures of other proportions take the input's size, now and when the image is used.
    pub fn fit(mut self, fit: Fit) -> Self {
        self.preprocessing.fit = fit;
        self
    }

    /// Gives a channels-first model inputs and outputs with their channels last.
    pub fn layout_nhwc(mut self) -> Self {
        self.preprocessing.is_nhwc = true;
        self
    }

    /// The order in which the model takes colours. By default that is RGB, unless a Caffe net's data
    /// layer or the mean says BGR.
    pub fn channel_order(mut self, order: ChannelOrder) -> Self {
        self.preprocessing.channel_order = Some(order);
        self
    }
}

impl Preprocessing {
    /// Replaces what the model's own file asks for, and gives what the image is to say about it.
    pub fn apply(&self, graph: &mut Graph, input_type: Option<DType>) -> Result<Preparation> {
        let own_type = graph.inputs.first().map(|port| graph[port.value].encoding.dtype);
        // An `i8` input gets pixels less 128.
        let is_shifted = self.is_for_pixels && input_type.or(own_type) == Some(DType::I8);
        let shifted = |mean: &f32| if is_shifted { mean - 128.0 } else { *mean };
        let stated = self.channel_order.or(graph.preprocessing.is_bgr.then_some(ChannelOrder::Bgr));
        let numbers = |numbers: &[f32]| {
            let mut numbers = numbers.to_vec();
            // The recipes list red first.
            if self.is_for_pixels && stated == Some(ChannelOrder::Bgr) {
                numbers.reverse();
            }
            Tensor::new(&[numbers.len()], &numbers)
        };
        match &self.mean {
            Some(Mean::File(path)) => graph.preprocessing.mean = Some(read_mean(path)?),
            Some(Mean::Numbers(mean)) => {
                graph.preprocessing.mean =
                    Some(numbers(&Vec::from_iter(mean.iter().map(shifted)))?);
            }
            None => {}
        }
        if let Some(scale) = &self.scale {
            graph.preprocessing.scale = Some(numbers(scale)?);
        }
        let has_bgr_mean = graph.preprocessing.mean.as_ref().is_some_and(is_bgr_mean);
        if stated.is_none() && has_bgr_mean {
            log::info!(
                "Taking pictures as BGR, as the mean is ImageNet's in that order; --channel-order overrides this"
            );
        }
        let channel_order =
            stated.or(has_bgr_mean.then_some(ChannelOrder::Bgr)).unwrap_or_default();
        if self.is_nhwc {
            channels_last::expose(graph)?;
        }
        let normalisation = ports::mean_and_scale(graph)?.map(|[mean, scale]| {
            let elements = |port: &crate::ir::Port| graph[port.value].shape.elements();
            let is_input_again = |output| elements(output) == elements(&graph.inputs[0]);
            Normalisation::new(&mean, &scale, graph.outputs.iter().any(is_input_again))
        });
        Ok(Preparation { fit: self.fit, channel_order, normalisation: normalisation.transpose()? })
    }

    /// What holds for an image of examples alone.
    pub fn without_model(&self) -> Preparation {
        Preparation {
            fit: self.fit,
            channel_order: self.channel_order.unwrap_or_default(),
            normalisation: None,
        }
    }
}

/// Whether three numbers, or a channel-first picture's three planes, are ImageNet's mean in BGR.
fn is_bgr_mean(mean: &Tensor) -> bool {
    if mean.shape().iter().find(|&&length| length != 1) != Some(&BGR_MEAN.len()) {
        return false;
    }
    let values = values::reals(mean, None);
    let planes = values.chunks((values.len() / BGR_MEAN.len()).max(1));
    let averages = planes.map(|plane| plane.iter().sum::<f64>() / plane.len() as f64);
    averages.zip(BGR_MEAN).all(|(own, usual)| (own - f64::from(usual)).abs() < 2.0)
}

fn read_mean(path: &Path) -> Result<Tensor> {
    if !tensors::is_named(path) {
        return import::caffe::read_mean(path);
    }
    match <[_; 1]>::try_from(tensors::read(path)?) {
        Ok([(_, mean)]) => Ok(mean),
        Err(all) => Err(error!("a mean is one array, and there are {}", all.len())
            .in_file(path)
            .help("save it alone, as an .npy")),
    }
}
