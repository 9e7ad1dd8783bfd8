//! Other people's file formats. A format's oddities end in its module.

pub mod audio;
pub mod caffe;
pub mod catalogue;
mod common;
pub mod csv;
mod onnx;
pub mod prep;
mod protobuf;
mod state;
pub mod tensors;
mod tflite;
pub mod wav;

use std::path::{Path, PathBuf};

use tazzina::tensor::Shape;

use crate::Result;
use crate::base::error::Context;
use crate::base::files::has_suffix;
use crate::ir::Graph;

/// What a model's file may leave open.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// A caffemodel, or a file of tensors.
    pub weights: Option<PathBuf>,
    /// Layers, each with the keys of its blobs among those tensors.
    pub bindings: Vec<(String, Vec<String>)>,
    /// Inputs, each with a shape that replaces or completes its own.
    pub input_shapes: Vec<(String, Shape)>,
    /// Inputs, each with a file of the values that it always has.
    pub constants: Vec<(String, PathBuf)>,
    /// The blobs or tensors to take as outputs, in place of the model's own.
    pub outputs: Vec<String>,
    /// Inputs, each with the output that gives its value in the next run.
    pub state_pairs: Vec<(String, String)>,
    /// What becomes of state between runs, in place of what suits each layer.
    pub state: Option<StateMode>,
    /// A mean is given as well, so one that the model names is not looked for.
    pub has_own_mean: bool,
    /// Only shapes are wanted, so without `weights` a Caffe net's blobs are made up.
    pub needs_no_weights: bool,
}

/// What a model does with its state from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum StateMode {
    /// Each run goes on where the last one ended.
    Keep,
    /// Each run starts afresh.
    Reset,
}

type Reader = fn(&Path, &Source) -> Result<Graph>;

const MODEL_READERS: [(&str, Reader); 3] =
    [(".prototxt", caffe::read), (".onnx", onnx::read), (".tflite", tflite::read)];

fn model_reader(path: &Path) -> Option<Reader> {
    MODEL_READERS.iter().find(|(suffix, _)| has_suffix(path, suffix)).map(|&(_, read)| read)
}

/// Whether the file's name is that of a model.
pub fn is_model(path: &Path) -> bool {
    model_reader(path).is_some()
}

/// Reads a model, in the format that its extension names.
pub fn read_model(path: &Path, source: &Source) -> Result<Graph> {
    let Some(read) = model_reader(path) else {
        crate::base::files::reader(path)?;
        let help =
            "give a .prototxt (with --weights for its .caffemodel), an .onnx or a .tflite file";
        return Err(error!("this is not the name of a model").in_file(path).help(help));
    };
    let graph = read(path, source).and_then(|graph| state::arrange(graph, source));
    graph.and_then(finish).in_file(path)
}

/// What every reader's graph goes through. One that has inputs and outputs is a model, even if an
/// output is only an input or a constant.
fn finish(mut graph: Graph) -> Result<Graph> {
    if graph.outputs.is_empty() {
        refuse!("the model has no outputs"; "export it again, or name one with --output TENSOR");
    }
    if graph.inputs.is_empty() {
        refuse!(
            "the model has no inputs, so there is nothing to run it on";
            "export it again with its inputs; in Caffe, declare one with a layer of type \"Input\""
        );
    }
    graph.prune();
    Ok(graph)
}
