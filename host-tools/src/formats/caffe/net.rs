//! Nets that are described in code, which [`tazzina::net::Net`] has already checked.

use std::collections::HashMap;
use std::path::Path;

use tazzina::net::{Kind, Layer};
use tazzina::tensor::{DType, Shape};

use super::nodes::Nodes;
use super::types::Meaning;
use crate::Result;
use crate::error::Context;
use crate::formats::import::Builder;
use crate::graph::{Encoding, Graph, ValueId};
use crate::tensor::Tensor;

/// The tops that nothing reads, in the order in which they are written.
pub fn outputs<'a>(layers: &[Layer<'a>]) -> Vec<&'a str> {
    layers.iter().fold(Vec::new(), |mut unread, layer| {
        unread.retain(|top| !layer.bottoms.contains(top));
        unread.extend(&layer.tops);
        unread
    })
}

pub fn from_net(name: &str, layers: &[Layer<'_>]) -> Result<Graph> {
    let numbers: usize = layers.iter().flat_map(|layer| &layer.blobs).map(|blob| blob.len()).sum();
    let mut builder = Builder::new(Path::new(""), numbers * size_of::<f32>());
    name.clone_into(&mut builder.graph.name);
    let mut values = HashMap::new();
    for layer in layers {
        let bottoms: Vec<_> = layer.bottoms.iter().map(|bottom| values[bottom]).collect();
        let tops = add(&mut builder, layer, &bottoms).at(|| format!("layer {:?}", layer.name))?;
        values.extend(layer.tops.iter().zip(tops));
    }
    for output in outputs(layers) {
        builder.output(output, values[&output], DType::F32)?;
    }
    if builder.graph.inputs.is_empty() || builder.graph.outputs.is_empty() {
        refuse!("the net {name:?} needs an input and an output"; "start it with a layer of type Input");
    }
    builder.graph.prune();
    Ok(builder.graph)
}

fn add(builder: &mut Builder, layer: &Layer<'_>, bottoms: &[ValueId]) -> Result<Vec<ValueId>> {
    if let Kind::Input(_) = layer.kind {
        let (shape, _) = layer.kind.infer(&[], 0, 1)?;
        return layer.tops.iter().map(|top| builder.input(top, shape, Encoding::FLOAT)).collect();
    }
    let mut blob = |_: &mut Builder, index: usize, _, shape: Shape| match layer.blobs.get(index) {
        Some(blob) => Tensor::new(&shape, &blob.iter().collect::<Vec<_>>()),
        None => refuse!("it has no blobs, and needs one of {shape}";
            "attach them with `Layer::blobs`; a filler is only for training in Caffe"),
    };
    Nodes::new(builder, layer.name, &mut blob).add(
        &Meaning::Kind(layer.kind),
        bottoms,
        layer.tops.len(),
    )
}
