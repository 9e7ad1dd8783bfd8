//! The types and shapes of a model's inputs, with their open lengths settled.

use std::collections::HashMap;

use tazzina::tensor::{DType, Shape};

use super::proto::{Axis, Port};
use super::tensors;
use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::import::Source;
use crate::import::common::{count, given_constant, given_shape};

/// A batch is 1 unless `--input-shape` says otherwise. Axes of one name have one length.
pub fn settle(ports: &[&Port], source: &Source) -> Result<Vec<(DType, Shape)>> {
    let mut named = HashMap::new();
    for port in ports {
        let axes = port.axes().unwrap_or_default();
        if let Some(shape) = given_shape(source, &port.name) {
            named.extend(axes.iter().map(|axis| &*axis.name).zip(shape.iter().copied()));
        } else if let Some(batch) = batch(axes) {
            named.entry(&axes[batch].name).or_insert(1);
        }
    }
    named.remove("");
    let settle = |port: &Port| {
        let Some(tensor) = port.tensor() else { refuse!("only tensors are supported") };
        Ok((tensors::dtype(tensor.dtype.into())?, shape(port, source, &named)?))
    };
    ports.iter().map(|port| settle(port).at(|| format!("input {:?}", port.name))).collect()
}

/// The values that `--constant` gives an input.
pub fn constant(port: &Port, source: &Source) -> Result<Option<Tensor>> {
    let Some(Ok(dtype)) = port.tensor().map(|it| tensors::dtype(it.dtype.into())) else {
        return Ok(None);
    };
    let fixed = |axis: &Axis| count(axis.length).ok().filter(|&length| length > 0);
    let lengths = port.axes().map(|axes| axes.iter().map(fixed).collect::<Vec<_>>());
    given_constant(source, &port.name, dtype, lengths.as_deref())
}

/// The axis that is called a batch, or else the first.
fn batch(axes: &[Axis]) -> Option<usize> {
    let called_so = axes.iter().position(|axis| axis.name.to_lowercase().contains("batch"));
    called_so.or((!axes.is_empty()).then_some(0))
}

fn shape(port: &Port, source: &Source, named: &HashMap<&str, usize>) -> Result<Shape> {
    let name = &port.name;
    let axes = match (port.axes(), given_shape(source, name)) {
        (Some(axes), Some(given)) if axes.len() != given.rank() => {
            refuse!("it has {} axes, and --input-shape gives {given}", axes.len())
        }
        (_, Some(given)) => return Ok(given),
        (Some(axes), None) => axes,
        (None, None) => {
            refuse!("the model gives it no shape"; "give one, as in --input-shape {name}=1x3x32x32")
        }
    };
    let batch = batch(axes);
    let length = |(index, axis): (usize, &Axis)| match axis.length {
        1.. => count(axis.length).ok(),
        _ => named.get(&*axis.name).copied().or((batch == Some(index)).then_some(1)),
    };
    let lengths: Vec<_> = axes.iter().enumerate().map(length).collect();
    if let Some(open) = lengths.iter().position(Option::is_none) {
        let shown = |length: &Option<usize>| length.map_or("N".into(), |known| known.to_string());
        let pattern = lengths.iter().map(shown).collect::<Vec<_>>().join("x");
        refuse!("the model leaves the length of axis {open} open";
            "give it with --input-shape {name}={pattern}, with a number for N");
    }
    Ok(Shape::collect(lengths.into_iter().flatten())?)
}
