//! What leaves for other tools: a library for C, a module for Rust, and a model for Caffe.

#[cfg(feature = "cli")]
pub mod c;
pub mod caffe;
#[cfg(feature = "cli")]
pub mod call_graph;
#[cfg(feature = "cli")]
mod layout;
#[cfg(feature = "cli")]
pub mod library;
mod rust;
#[cfg(feature = "cli")]
mod thumb;
#[cfg(feature = "cli")]
mod variant;

use tazzina::dict::DictView;
use tazzina::image::SectionTag;
use tazzina::tensor::{DType, Quantisation, Shape};
use tazzina::{Image, Model, kernel};

use crate::Result;
use crate::base::names::SafeNames;
use crate::compile::schedule;
use crate::data::stored;

/// What generated source says of an image.
#[derive(Default)]
struct ImageConstants {
    arena_bytes: usize,
    state_bytes: usize,
    region_bytes: Vec<usize>,
    /// The names of the kernels' constants.
    kernels: Vec<&'static str>,
    arrays: Vec<Array>,
}

/// An input, an output, a tensor, or one example of a split.
struct Array {
    /// The start of its constants' names, such as `INPUT_0` or `TENSOR_GAIN`.
    label: String,
    name: String,
    dtype: DType,
    shape: Shape,
    quantisation: Option<Quantisation>,
}

impl ImageConstants {
    fn of(image: &Image) -> Result<Self> {
        let has = |tag| image.section(tag).is_ok();
        let mut facts = Self::default();
        let mut labels = SafeNames::default();
        let mut add = |label: String, name: &str, dtype, shape, quantisation| {
            let (label, name) = (labels.name(&label).to_uppercase(), name.to_owned());
            facts.arrays.push(Array { label, name, dtype, shape, quantisation });
        };
        if has(SectionTag::MODEL) {
            let model = Model::open(image, kernel::ALL)?;
            facts.arena_bytes = model.arena_bytes();
            facts.state_bytes = model.state_bytes();
            facts.region_bytes = model.region_bytes().collect();
            facts.kernels =
                schedule::stored::kernels(&model).iter().filter_map(|id| id.name()).collect();
            let inputs = model.inputs().enumerate().map(|port| ("INPUT", port));
            let outputs = model.outputs().enumerate().map(|port| ("OUTPUT", port));
            for (kind, (index, port)) in inputs.chain(outputs) {
                add(
                    format!("{kind}_{index}"),
                    port.name,
                    port.dtype,
                    port.shape,
                    port.quantisation,
                );
            }
        }
        if has(SectionTag::TENSORS) {
            for (key, tensor) in DictView::open(image)?.iter() {
                add(format!("TENSOR_{key}"), key, tensor.dtype(), *tensor.shape(), None);
            }
        }
        for split in stored::list(image)? {
            add(format!("EXAMPLE_{}", split.name), &split.name, split.dtype, split.shape, None);
        }
        Ok(facts)
    }
}
