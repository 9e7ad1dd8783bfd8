//! ONNX models.

mod arrays;
mod attributes;
mod classical;
mod contrib;
mod control;
mod detection;
mod dynamic;
mod einsum;
mod elementwise;
mod indexing;
mod inline;
mod inputs;
mod int4;
mod int8;
mod integer_layers;
mod layers;
mod legacy;
mod normalisation;
mod operators;
mod pools;
mod proto;
mod qlinear;
mod quantised_values;
mod quantisers;
mod reader;
mod recurrent;
mod reductions;
mod resize;
mod sequences;
mod signatures;
mod step;
mod tensors;
mod typing;
mod windows;

pub use contrib::CONTRIB_OPERATORS;
pub use dynamic::DYNAMIC_OPERATORS;
pub use operators::OPERATORS;
pub use qlinear::QUANTISED_OPERATORS;

use std::collections::HashSet;
use std::path::Path;

use prost::Message;
use tazzina::tensor::DType;

use self::reader::Reader;
use super::common::{self, Builder};
use super::{Source, protobuf};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::ir::{Graph, Stored};

pub fn read(path: &Path, source: &Source) -> Result<Graph> {
    let file = files::read(path)?;
    let ((mut graph, opset), mut builder) = (parse(&file)?, Builder::new(path, file.len()));
    drop(file);
    builder.graph.classes = classical::number_labels(&mut graph);
    builder.graph.stored =
        Stored { hybrid: dynamic::expand(&mut graph), int4: int4::widen(&mut graph) };
    let mut constants = tensors::take_initialisers(&mut graph);
    let outputs = outputs(&graph, source)?;
    let unsupported = operators::unsupported(&graph.nodes, &outputs);
    let steps = operators::plan(&graph.nodes, &outputs, &unsupported)?;
    typing::check(&graph, steps.iter().map(|&(node, _)| node), opset)?;
    detection::check_readers(steps.iter().map(|&(node, _)| node), &outputs)?;

    let ports: Vec<_> = graph.given_inputs().collect();
    common::check_flags(source, &ports.iter().map(|port| &*port.name).collect::<Vec<_>>())?;

    let mut reader = Reader::new(builder, path, &graph, opset, &outputs);
    reader.unsupported = unsupported;
    reader.builder.state_mode = source.state;
    for proto::Tensor { name, .. } in &graph.initialisers {
        constants.remove(name).into_iter().try_for_each(|tensor| reader.constant(name, tensor))?;
    }
    let mut fed = Vec::new();
    for port in ports {
        match inputs::constant(port, source)? {
            Some(tensor) => {
                reader.builder.allow_for(tensor.bytes().len());
                reader.constant(&port.name, tensor)?;
            }
            None => fed.push(port),
        }
    }
    for (port, (dtype, shape)) in fed.iter().zip(inputs::settle(&fed, source)?) {
        reader.input(&port.name, dtype, shape).at(|| format!("input {:?}", port.name))?;
    }
    step::run(&mut reader, &graph, &steps, operators::plan)?;
    for name in outputs {
        reader.output(name).at(|| format!("output {name:?}"))?;
    }
    reader.builder.output_detection_counts(DType::I64)?;
    reader.finish()
}

/// The model's graph, and the version of the standard operators.
fn parse(file: &[u8]) -> Result<(proto::Graph, i64)> {
    const HELP: &str = "copy the file again, or export the model again";
    protobuf::expect_few_parts(file, &proto::MODEL)?;
    let model = proto::Model::decode(file).map_err(|cause| {
        error!("this is not an ONNX model, or it is cut short or damaged: {cause}").help(HELP)
    })?;
    let (Some(mut graph), false) = (model.graph, model.opsets.is_empty()) else {
        refuse!("this is not an ONNX model, or it is cut short: it lacks a graph or an opset";
            "{HELP}");
    };
    let standard = model.opsets.iter().find(|opset| matches!(&*opset.domain, "" | "ai.onnx"));
    let opset = standard.map_or(i64::MAX, |opset| opset.version);
    legacy::modernise(&mut graph, opset);
    sequences::stack_lists(&mut graph);
    inline::inline(&mut graph, &model.functions)?;
    qlinear::expand(&mut graph.nodes);
    Ok((graph, opset))
}

fn outputs<'m>(graph: &'m proto::Graph, source: &'m Source) -> Result<Vec<&'m String>> {
    let inputs = graph.inputs.iter().map(|port| &port.name);
    let tensors = inputs.chain(graph.nodes.iter().flat_map(|node| &node.outputs));
    let unknown = |&name: &&String| tensors.clone().all(|tensor| tensor != name);
    if let Some(name) = source.outputs.iter().find(unknown) {
        return Err(common::unknown_output(name, tensors.map(String::as_str)));
    }
    let mut outputs: Vec<_> = match source.outputs[..] {
        [] => graph.outputs.iter().map(|port| &port.name).collect(),
        _ => source.outputs.iter().collect(),
    };
    let mut seen = HashSet::new();
    outputs.retain(|&name| seen.insert(name));
    Ok(outputs)
}
