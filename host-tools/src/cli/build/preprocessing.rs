//! The flags that say how raw data becomes the model's input.

use super::PORTS;
use crate::build::preprocessing::{Mean, Preprocess, Preprocessing, reciprocals};
use crate::data::{ChannelOrder, Fit};

#[derive(clap::Args)]
pub struct PreprocessingArgs {
    /// What the flash image subtracts from the first input: numbers, or a .binaryproto or .npy file
    #[arg(long, value_name = "FILE|N[,N,N]", value_parser = mean, allow_hyphen_values = true, requires = "model", help_heading = PORTS)]
    mean: Option<Mean>,
    /// What it then multiplies by
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',', allow_hyphen_values = true, requires = "model", help_heading = PORTS)]
    scale: Option<Vec<f32>>,
    /// What it then divides by, in place of --scale
    #[arg(long, value_name = "N[,N,N]", value_delimiter = ',', value_parser = deviation, conflicts_with = "scale", requires = "model", help_heading = PORTS)]
    std: Option<Vec<f32>>,
    /// A usual mean and scale for pixels from 0 to 255
    #[arg(long, value_name = "RECIPE", conflicts_with_all = ["mean", "scale", "std"], requires = "model", help_heading = PORTS)]
    preprocess: Option<Preprocess>,
    /// How pictures of other proportions take the input's size
    #[arg(long, default_value = "stretch", help_heading = PORTS)]
    fit: Fit,
    /// The order in which the model takes colours [default: rgb, unless a Caffe data layer or the mean says bgr]
    #[arg(long, value_name = "ORDER", help_heading = PORTS)]
    channel_order: Option<ChannelOrder>,
    /// Gives a channels-first model channels-last inputs and outputs, as a camera's frames are
    #[arg(long, value_parser = ["nhwc"], requires = "model", help_heading = PORTS)]
    layout: Option<String>,
}

impl From<PreprocessingArgs> for Preprocessing {
    fn from(
        PreprocessingArgs { mean, scale, std, preprocess, fit, channel_order, layout }: PreprocessingArgs,
    ) -> Self {
        let scale = scale.or(std.as_deref().map(reciprocals));
        Self {
            fit,
            channel_order,
            is_nhwc: layout.is_some(),
            ..preprocess.map_or(Self { mean, scale, ..Self::default() }, Self::from)
        }
    }
}

fn deviation(text: &str) -> Result<f32, &'static str> {
    let number = text.trim().parse().ok();
    number.filter(|&it: &f32| it > 0.0 && it.is_finite()).ok_or("expected a number above 0")
}

fn mean(text: &str) -> Result<Mean, String> {
    let numbers: Result<_, _> = text.split(',').map(|number| number.trim().parse()).collect();
    Ok(numbers.map_or_else(|_| Mean::File(text.into()), Mean::Numbers))
}
