//! The operators that prepare a model's features.

use tazzina::op::{Binary, Function, Op, Reduction};
use tazzina::tensor::{DType, Shape};

use super::super::reductions::sum_of_sizes;
use super::super::step::Step;
use super::{features, tensor, vector};
use crate::Result;
use crate::import::common::{Border, Builder, Comparison, count};
use crate::ir::ValueId;

pub fn scaler(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, offset, scale) = (features(step)?, vector(step, "offset")?, vector(step, "scale")?);
    let centred = step.binary(Binary::Sub, x, offset)?;
    step.binary(Binary::Mul, centred, scale)
}

pub fn normaliser(step: &mut Step<'_, '_>) -> Result<ValueId> {
    type Norm = fn(&mut Builder, ValueId, &[usize]) -> Result<ValueId>;
    let greatest: Norm = |builder, x, axes| {
        builder
            .unary(Function::Abs, x)
            .and_then(|sizes| builder.reduce(Reduction::Max, sizes, axes))
    };
    let norms = [("MAX", greatest), ("L1", sum_of_sizes), ("L2", Builder::norm)];
    let (x, norm) = (features(step)?, step.attributes.choice("norm", &norms)?);
    let last = step.axis(x, -1)?;
    let length = norm(step, x, &[last])?;
    step.divide_safely(x, length, f32::MIN_POSITIVE)
}

fn typed_as(builder: &mut Builder, value: ValueId, model: ValueId) -> Result<ValueId> {
    builder.retyped(value, builder.dtype(model))
}

pub fn imputer(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, attributes) = (step.input(0)?, &step.attributes);
    let (real_mark, mark) = (
        attributes.float("replaced_value_float", 0.0)?,
        attributes.integer("replaced_value_int64", 0)?,
    );
    let (integers, substitutes) =
        (attributes.integers("imputed_value_int64s")?, vector(step, "imputed_value_floats")?);
    let (mark, substitutes) = match step.is_integer(x) {
        true => (step.integer(mark)?, step.integer_vector(integers)?),
        false => (step.scalar(real_mark)?, substitutes),
    };
    let is_missing = match step.number(mark)?.is_nan() {
        true => step.compare(Comparison::NotEqual, x, x)?,
        false => step.binary(Binary::Equal, x, mark)?,
    };
    let substitutes = typed_as(step, substitutes, x)?;
    step.broadcast(Op::Select, &[is_missing, substitutes, x])
}

/// ArrayFeatureExtractor, which picks from the last axis and gives at least a matrix.
pub fn extractor(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, indices) = step.pair()?;
    let (last, indices) = (step.axis(x, -1)?, step.reshape_open(indices, &[-1])?);
    let picked = step.gather(x, last, indices)?;
    step.raise_rank(picked, 2)
}

pub fn binariser(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, threshold) = (step.input(0)?, step.attributes.float("threshold", 0.0)?);
    step.unary(Function::Threshold { threshold }, x)
}

/// FeatureVectorizer, which cuts or pads each input's rows to a length, and joins them.
pub fn vectoriser(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (inputs, lengths) = (step.inputs()?, step.attributes.integers("inputdimensions")?);
    if inputs.len() != lengths.len() {
        refuse!("it has {} inputs and {} inputdimensions", inputs.len(), lengths.len());
    }
    let (zero, mut parts) = (step.scalar(0.0)?, Vec::new());
    for (input, &length) in inputs.into_iter().zip(lengths) {
        let x = step.cast(input, DType::F32).and_then(|x| step.raise_rank(x, 2))?;
        let rows = step.flatten(x, 1)?;
        let missing = count(length)? as i64 - step[rows].shape[1] as i64;
        parts.push(step.pad(rows, 1, [0, missing], Border::Constant(zero))?);
    }
    step.concat(&parts, 1)
}

/// Whether each element is each of `keys`, along a new last axis, as floats.
fn matches(step: &mut Step<'_, '_>, x: ValueId, keys: ValueId) -> Result<ValueId> {
    let (x, keys) = (step.unsqueeze(x, &[-1])?, typed_as(step, keys, x)?);
    let mut is_equal = step.binary(Binary::Equal, x, keys)?;
    let are_nan: Vec<_> = step.numbers(keys)?.iter().map(|key| key.is_nan().into()).collect();
    if are_nan.contains(&1.0) {
        let (is_nan, keys) = (step.compare(Comparison::NotEqual, x, x)?, step.vector(&are_nan)?);
        let both = step.binary(Binary::Min, is_nan, keys)?;
        is_equal = step.binary(Binary::Max, is_equal, both)?;
    }
    step.cast(is_equal, DType::F32)
}

/// An unknown category gives zeros, even where the model asks for an error.
pub fn one_hot_encoder(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.attributes.flag("zeros", true)?;
    let (x, categories) = (step.input(0)?, step.attributes.integers("cats_int64s")?);
    let (x, categories) = (step.cast(x, DType::I64)?, step.integer_vector(categories)?);
    matches(step, x, categories)
}

/// A list that any of three attributes may hold: as integers, as floats or as a tensor.
fn list(step: &mut Step<'_, '_>, names: [&'static str; 3]) -> Result<ValueId> {
    let (integers, floats) =
        (step.attributes.integers(names[0])?, step.attributes.floats(names[1])?);
    match tensor(step, names[2])? {
        Some(list) => step.reshape_open(list, &[-1]),
        None if floats.is_empty() => step.integer_vector(integers),
        None => step.vector(floats),
    }
}

pub fn label_encoder(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let keys = list(step, ["keys_int64s", "keys_floats", "keys_tensor"])?;
    let values = list(step, ["values_int64s", "values_floats", "values_tensor"])?;
    let (integer, float) = (
        step.attributes.integer("default_int64", -1)?,
        step.attributes.float("default_float", -0.0)?,
    );
    let default = match tensor(step, "default_tensor")? {
        Some(default) => step.reshape(default, &[1])?,
        None if step.is_integer(values) => step.integer_vector(&[integer])?,
        None => step.vector(&[float])?,
    };
    let length = step[keys].shape.elements();
    if length != step[values].shape.elements() {
        refuse!("it has {length} keys and {} values", step[values].shape.elements());
    }

    // The position of the last key that matches, counted from 1, chooses among the default and values.
    let found = step.input(0).and_then(|x| matches(step, x, keys))?;
    let places = step.constant(DType::F32, Shape::new(&[length])?, (1..).map(f64::from))?;
    let (places, last) = (step.binary(Binary::Mul, found, places)?, step.axis(found, -1)?);
    let place = step.reduce(Reduction::Max, places, &[last])?;
    let (place, default) = (step.squeeze(place, &[last])?, typed_as(step, default, values)?);
    let choices = step.concat(&[default, values], 0)?;
    step.gather(choices, 0, place)
}
