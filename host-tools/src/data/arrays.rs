//! Finding the examples and their labels among a file's tensors.

use std::path::PathBuf;

use tazzina::dataset::shapeset::{CLASSES, LEVELS_F32, PIXELS, SIDE};
use tazzina::tensor::{DType, Permutation, Shape};

use super::fit::squeezed;
use super::{Array, Examples};
use crate::Result;
use crate::tensor::{AlignedBytes, NamedTensors, Tensor};

/// `usual_axis` is where the file's format has its examples.
pub fn examples(mut tensors: NamedTensors, usual_axis: usize) -> Result<Examples> {
    let targets = tensors.iter().position(|(key, _)| key == "y").filter(|_| tensors.len() > 1);
    let targets = targets.map(|at| tensors.remove(at).1).filter(|y| y.shape().elements() > 0);
    let largest = || tensors.iter().max_by_key(|(_, tensor)| tensor.shape().elements());
    let Some((key, main)) = tensors.iter().find(|(key, _)| key == "x").or_else(largest) else {
        refuse!("there are no arrays"; "save the examples as x, and their labels as y");
    };
    if main.shape().rank() == 0 || main.shape().elements() == 0 {
        refuse!("{key:?} is {}, so it holds no examples", main.shape());
    }
    let Some(axis) = example_axis(main.shape(), targets.as_ref().map(Tensor::shape), usual_axis)
    else {
        refuse!(
            "{key:?} is {} and y is {}, so they disagree on the number of examples",
            main.shape(), targets.map(|y| *y.shape()).unwrap_or_default();
            "give y one label for each example"
        );
    };
    let len = main.shape()[axis];

    let mut arrays = Vec::new();
    for (key, tensor) in tensors {
        let is_aside = key == "weight" || tensor.shape().elements() == 0;
        if let Some(tensor) = examples_first(tensor, axis, len)? {
            arrays.push((is_aside, key, as_levels(&tensor).unwrap_or(Array::Numbers(tensor))));
        }
    }
    let keeps_all = arrays.iter().all(|(is_aside, ..)| *is_aside);
    let arrays = arrays.into_iter().filter(|(is_aside, ..)| keeps_all || !is_aside);
    let arrays = arrays.map(|(_, key, array)| (key, array)).collect();
    let targets = targets.map(|y| examples_first(y, axis, len)).transpose()?.flatten();
    Ok(Examples::of(len, arrays, targets.as_ref().and_then(labels)))
}

impl Examples {
    /// Examples that have no class names, unless they are Shapeset's.
    pub(super) fn of(len: usize, arrays: Vec<(String, Array)>, labels: Option<Vec<usize>>) -> Self {
        let is_shapeset = matches!(arrays[..], [(_, Array::Levels(_))])
            && labels.as_ref().is_some_and(|all| all.iter().all(|&label| label < CLASSES.len()));
        let classes = if is_shapeset { CLASSES.map(str::to_owned).into() } else { Vec::new() };
        Self { origin: PathBuf::new(), len, arrays, labels, classes }
    }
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

/// The tensor with its examples along axis 0, unless it holds something else.
fn examples_first(tensor: Tensor, axis: usize, len: usize) -> Result<Option<Tensor>> {
    Ok(match axis_of(tensor.shape(), axis, len) {
        None => None,
        Some(0) => Some(tensor),
        Some(axis) => {
            let others = (0..tensor.shape().rank()).filter(|&other| other != axis);
            Some(tensor.permuted(&Permutation::collect([axis].into_iter().chain(others))?)?)
        }
    })
}

/// The classes that targets stand for: one-hot rows, or else whole numbers in the first column.
fn labels(targets: &Tensor) -> Option<Vec<usize>> {
    let values: Vec<f64> = targets.view().scalars().map(|value| value.to_f64()).collect();
    let rows = values.chunks(values.len() / targets.shape()[0]);
    let hot = |row: &[f64]| {
        let zeros = row.iter().filter(|&&value| value == 0.0).count();
        row.iter().position(|&value| value == 1.0).filter(|_| zeros > 0 && zeros == row.len() - 1)
    };
    let first = |row: &[f64]| (f64::from(row[0] as u32) == row[0]).then_some(row[0] as usize);
    rows.clone().map(hot).collect::<Option<_>>().or_else(|| rows.map(first).collect())
}

/// Knows Shapeset by its pixels, whichever file they come in.
fn as_levels(all: &Tensor) -> Option<Array> {
    let len = all.shape()[0];
    if !matches!(squeezed(&all.shape()[1..])[..], [PIXELS] | [SIDE, SIDE]) {
        return None;
    }
    let levels = match all.dtype() {
        DType::F32 => levels_of(all.values::<f32>().ok()?, |value| value)?,
        DType::F64 => levels_of(all.values::<f64>().ok()?, |value| value as f32)?,
        _ => return None,
    };
    // Black and white alone could be anybody's.
    let has_grey = levels.iter().any(|level| (1..7).contains(level));
    let tensor = Tensor::from_aligned(DType::U8, Shape::new(&[len, SIDE, SIDE]).ok()?, levels);
    tensor.ok().filter(|_| has_grey).map(Array::Levels)
}

fn levels_of<T: Copy + PartialEq>(values: &[T], narrow: fn(T) -> f32) -> Option<AlignedBytes> {
    let mut levels = AlignedBytes::zeroed(values.len());
    let mut rest = &mut levels[..];
    for run in values.chunk_by(|a, b| a == b) {
        let level = LEVELS_F32.iter().position(|&level| level == narrow(run[0]))?;
        rest.split_off_mut(..run.len())?.fill(level as u8);
    }
    Some(levels)
}
