//! Caffe's nets: a prototxt decides the graph, and a caffemodel or named tensors give its blobs.
//!
//! Text becomes a tree (`syntax`), that tree's `layers`, and their `wiring`. Each needed layer's
//! parameters (`types`) are those of [`tazzina::net`], which says what operators it stands for.

mod assemble;
mod binary;
mod blobs;
mod block;
mod detection;
mod inputs;
mod layers;
mod literal;
mod net;
mod nodes;
mod recipes;
mod sharing;
mod state;
mod syntax;
mod types;
mod wiring;
mod write;

pub use net::from_net;
pub use types::LAYERS;
pub use write::{write, write_net};

use std::path::Path;

use super::common::Builder;
use super::{Source, tensors};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::base::tensor::Tensor;
use crate::ir::Graph;
use assemble::Assembly;
use blobs::{Blobs, WeightSource};
use block::Document;
use wiring::Wiring;

const MAX_PROTOTXT_BYTES: u64 = 1 << 27;

pub fn read(path: &Path, source: &Source) -> Result<Graph> {
    if !source.constants.is_empty() {
        refuse!("--constant is for ONNX and TFLite models"; "give a Caffe net's blobs with --weights");
    }
    let text = files::read_text_within(path, MAX_PROTOTXT_BYTES)?;
    let document = Document::parse(&text)?;
    let name = document.root().optional::<&str>("name")?.filter(|name| !name.is_empty());
    let layers = layers::read(document.root())?;
    let wiring = Wiring::new(&layers)?;

    let supply = supply(source)?;
    let mut builder = Builder::new(path, text.len() + supply.elements() * size_of::<f32>());
    if let Some(name) = name {
        name.clone_into(&mut builder.graph.name);
    }
    let blobs = Blobs::new(&layers, supply, &source.bindings)?;
    Assembly::new(builder, blobs, source, path.parent().unwrap_or(path)).graph(&wiring)
}

fn supply(source: &Source) -> Result<WeightSource> {
    match &source.weights {
        None => Ok(WeightSource::Nothing),
        Some(path) if tensors::is_named(path) => tensors::read(path).map(WeightSource::Tensors),
        Some(path) => {
            binary::layers(&files::read(path)?).map(WeightSource::Caffemodel).in_file(path)
        }
    }
}

/// The picture in a `.binaryproto`, as channels, height and width.
pub fn read_mean(path: &Path) -> Result<Tensor> {
    binary::mean(&files::read(path)?).in_file(path)
}
