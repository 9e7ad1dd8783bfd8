//! Finding the examples and their targets among a file's tensors.

use std::sync::Arc;

use tazzina::dataset::shapeset::{LEVELS_F32, PIXELS, SIDE};
use tazzina::tensor::{DType, Shape};

use super::fit::squeezed;
use super::keys::{main_array, target_array};
use super::{Array, Examples, Targets};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::import::tensors::{LazyTensor, LazyTensors, Rows};

/// What a file's format says about its tensors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Convention {
    /// Where the examples usually lie.
    pub axis: usize,
    /// Whether the first of several targets is the class.
    pub has_class_first: bool,
}

pub fn examples(mut tensors: LazyTensors, convention: Convention) -> Result<Examples> {
    let targets = target_array(&tensors).filter(|_| tensors.len() > 1);
    let targets = targets.map(|at| tensors.remove(at).1).filter(|y| y.shape.elements() > 0);
    let largest = || tensors.iter().max_by_key(|(_, tensor)| tensor.shape.elements());
    let Some((key, main)) = main_array(&tensors).map(|at| &tensors[at]).or_else(largest) else {
        refuse!("there are no arrays"; "save the examples as x, and their labels as y");
    };
    if main.shape.rank() == 0 || main.shape.elements() == 0 {
        refuse!("{key:?} is {}, so it holds no examples", main.shape);
    }
    let target_shape = targets.as_ref().map(|y| &y.shape);
    let Some(axis) = example_axis(&main.shape, target_shape, convention.axis) else {
        refuse!(
            "{key:?} is {} and y is {}, so they disagree on the number of examples",
            main.shape, target_shape.copied().unwrap_or_default();
            "give y one label for each example"
        );
    };
    let len = main.shape[axis];
    let rows = |tensor: LazyTensor| {
        axis_of(&tensor.shape, axis, len).map(|axis| Rows::new(tensor, axis)).transpose()
    };

    let mut arrays = Vec::new();
    for (key, tensor) in tensors {
        let is_aside = key == "weight" || tensor.shape.elements() == 0;
        if let Some(rows) = rows(tensor)? {
            let levels = as_levels(&rows, len)?;
            arrays.push((is_aside, key, levels.unwrap_or(Array::Numbers(Arc::new(rows)))));
        }
    }
    let keeps_all = arrays.iter().all(|(is_aside, ..)| *is_aside);
    let arrays = arrays.into_iter().filter(|(is_aside, ..)| keeps_all || !is_aside);
    let arrays: Vec<_> = arrays.map(|(_, key, array)| (key, array)).collect();
    let has_class_first = convention.has_class_first || arrays.iter().any(|it| it.1.is_levels());
    let read = |y| Targets::read(Array::Numbers(Arc::new(y)), len, has_class_first);
    let targets = targets.map(rows).transpose()?.flatten().map(read).transpose()?;
    Ok(Examples::of(len, arrays, targets.unwrap_or_default()))
}

fn example_axis(inputs: &Shape, targets: Option<&Shape>, usual_axis: usize) -> Option<usize> {
    let agrees = |&axis: &usize| {
        inputs.get(axis).is_some_and(|&len| targets.is_none_or(|y| axis_of(y, axis, len).is_some()))
    };
    [usual_axis, 1 - usual_axis].into_iter().find(agrees)
}

/// Where a tensor has its `len` examples: on `axis`, or along its only axis longer than 1.
fn axis_of(shape: &Shape, axis: usize, len: usize) -> Option<usize> {
    if shape.get(axis) == Some(&len) && (len > 1 || shape.rank() > 1) {
        return Some(axis);
    }
    shape.iter().position(|&length| length == len && length == shape.elements())
}

/// Knows Shapeset by its pixels, whichever file they come in.
fn as_levels(rows: &Rows, len: usize) -> Result<Option<Array>> {
    let is_float = matches!(rows.dtype(), DType::F32 | DType::F64);
    if !is_float || !matches!(squeezed(&rows.shape())[..], [PIXELS] | [SIDE, SIDE]) {
        return Ok(None);
    }
    let (mut levels, mut has_grey) = (Vec::new(), false);
    for index in 0..len {
        let Ok(row) = rows.get(index)?.cast(DType::F32) else { return Ok(None) };
        for run in row.values::<f32>()?.chunk_by(|a, b| a == b) {
            let Some(level) = LEVELS_F32.iter().position(|&level| level == run[0]) else {
                return Ok(None);
            };
            has_grey |= (1..7).contains(&level);
            levels.resize(levels.len() + run.len(), level as u8);
        }
    }
    // Black and white alone could be anybody's.
    if !has_grey {
        return Ok(None);
    }
    let rows = Rows::new(Tensor::new(&[len, SIDE, SIDE], &levels)?.into(), 0)?;
    Ok(Some(Array::Levels(Arc::new(rows))))
}
