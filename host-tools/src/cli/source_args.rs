//! The flags that complete a model's file.

use std::path::PathBuf;

use tazzina::tensor::Shape;

use crate::import::{Source, StateMode};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a model")]
pub struct SourceArgs {
    /// A Caffe net's weights: a .caffemodel, an ndict, an .npz or a .safetensors file
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// The keys of a layer's blobs among those weights
    #[arg(long, value_name = "LAYER=KEY[,KEY]", value_parser = binding)]
    bind: Vec<(String, Vec<String>)>,
    /// The shape of an input that the model leaves open
    #[arg(long, value_name = "NAME=1x3x32x32", value_parser = input_shape)]
    input_shape: Vec<(String, Shape)>,
    /// The values of an input that is really a weight: an .npy, or a file of tensors with its name
    #[arg(long, value_name = "INPUT=FILE", value_parser = constant)]
    constant: Vec<(String, PathBuf)>,
    /// A blob or tensor to take as an output; what the outputs do not need is dropped
    #[arg(long, value_name = "NAME")]
    output: Vec<String>,
    /// What becomes of state between runs [default: a fused LSTM of several steps starts afresh]
    #[arg(long, value_name = "MODE")]
    state: Option<StateMode>,
    /// An input that takes an output's value from the run before, and zeros after a reset
    #[arg(long, value_name = "INPUT=OUTPUT", value_parser = state_pair)]
    state_pair: Vec<(String, String)>,
}

impl From<SourceArgs> for Source {
    fn from(args: SourceArgs) -> Self {
        Self {
            weights: args.weights,
            bindings: args.bind,
            input_shapes: args.input_shape,
            constants: args.constant,
            outputs: args.output,
            state: args.state,
            state_pairs: args.state_pair,
            ..Self::default()
        }
    }
}

fn binding(text: &str) -> Result<(String, Vec<String>), String> {
    let (layer, keys) = text.split_once('=').ok_or("expected LAYER=KEY or LAYER=KEY,KEY")?;
    Ok((layer.to_owned(), keys.split(',').map(str::to_owned).collect()))
}

fn state_pair(text: &str) -> Result<(String, String), String> {
    let (input, output) = text.split_once('=').ok_or("expected two names, as in h_in=h_out")?;
    Ok((input.to_owned(), output.to_owned()))
}

fn constant(text: &str) -> Result<(String, PathBuf), String> {
    let (input, file) = text.split_once('=').ok_or("expected a name and a file, as in w=w.npy")?;
    Ok((input.to_owned(), file.into()))
}

fn input_shape(text: &str) -> Result<(String, Shape), String> {
    const EXPECTED: &str = "expected a name and lengths, as in data=1x3x32x32";
    let (name, lengths) = text.rsplit_once('=').ok_or(EXPECTED)?;
    let lengths: Vec<usize> = lengths
        .split(['x', 'X', ','])
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|_| EXPECTED)?;
    Ok((name.to_owned(), Shape::new(&lengths).map_err(|error| error.to_string())?))
}
