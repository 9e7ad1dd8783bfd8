//! TFLite models. Those in int8 keep their quantisation, and give TFLite Micro's bytes.

mod arrays;
mod circular_buffer;
mod compressed;
mod constants;
mod control;
mod decode;
mod detection;
mod fields;
mod fixed_point;
mod flatbuffer;
mod flexbuffer;
mod gates;
mod indexing;
mod int16;
mod layers;
mod operators;
mod recurrent;
mod resources;
mod schema;
mod signal;
mod step;
mod subgraph;
mod typing;
mod uint8;
mod variables;

pub use operators::OPERATORS;
pub use step::Read;

use std::collections::HashMap;
use std::path::Path;

use self::schema::Model;
use self::step::Reading;
use self::variables::Variables;
use super::Source;
use super::common::{self, Builder};
use crate::Result;
use crate::base::error::Context;
use crate::base::files;
use crate::ir::Graph;

/// TFLite Micro's operators, a line each, with the types that its reference kernels take.
pub const MICRO_OPERATORS: &str = include_str!("micro.txt");

pub fn read(path: &Path, source: &Source) -> Result<Graph> {
    let file = files::read(path)?;
    let model = Model::parse(&file)?;
    let outputs = outputs(&model, source)?;
    let mut reading = Reading::new(OPERATORS, Variables::of(&model)?);
    common::refuse_unsupported(subgraph::unsupported(&reading, &model, &outputs)?)?;

    let (mut builder, mut values) = (Builder::new(path, file.len()), HashMap::new());
    builder.state_mode = source.state;
    let names = model.inputs.iter().map(|&index| model.name(index)).collect::<Result<Vec<_>>>()?;
    common::check_flags(source, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
    for (&index, name) in model.inputs.iter().zip(&names) {
        let input = model.tensor(index).and_then(|tensor| {
            let lengths: Vec<_> = tensor.shape.iter().copied().map(Some).collect();
            if let Some(given) = common::given_constant(source, name, tensor.dtype, Some(&lengths))?
            {
                builder.allow_for(given.bytes().len());
                let constant = builder.graph.constant(given);
                // Weights with a scale for each channel get theirs from the layer that reads them.
                if tensor.scales.len() < 2 {
                    builder.graph[constant].encoding = tensor.encoding()?;
                }
                return Ok(constant);
            }
            builder.input(
                name,
                common::given_shape(source, name).unwrap_or(tensor.shape),
                tensor.encoding()?,
            )
        });
        values.insert(index, input.at(|| format!("input {name:?}"))?);
    }
    subgraph::read(&mut builder, &mut reading, &model, &mut values, &outputs)?;
    for index in outputs {
        let name = model.name(index)?;
        let Some(&value) = values.get(&index) else {
            refuse!("nothing computes the output {name:?}")
        };
        builder.output(&name, value, model.tensor(index)?.dtype)?;
    }
    gates::apply(&mut builder.graph, &reading.gates)?;
    Ok(builder.graph)
}

fn outputs(model: &Model<'_>, source: &Source) -> Result<Vec<i64>> {
    if source.outputs.is_empty() {
        return Ok(model.outputs.clone());
    }
    let names = model.names()?;
    let index = |output: &String| match names.iter().position(|name| name == output) {
        Some(index) => Ok(index as i64),
        None => {
            let results = model.operations.iter().flat_map(|operation| &operation.outputs);
            let results = results.filter_map(|&index| names.get(usize::try_from(index).ok()?));
            Err(common::unknown_output(output, results.map(String::as_str)))
        }
    };
    source.outputs.iter().map(index).collect()
}
