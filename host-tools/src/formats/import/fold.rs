//! Operators on constants, worked out on the host in the constants' own types.

use half::f16;
use tazzina::layer::{Binary, Function, Op, Reduce, Reduction};
use tazzina::tensor::{DType, Shape};

use crate::Result;
use crate::tensor::Tensor;

/// A tensor's elements.
pub fn numbers(tensor: &Tensor) -> Vec<f64> {
    macro_rules! widen {
        ($type:ty) => {
            widen!($type, |x| x as f64)
        };
        ($type:ty, $widen:expr) => {
            tensor
                .bytes()
                .as_chunks()
                .0
                .iter()
                .map(|&x| <$type>::from_le_bytes(x))
                .map($widen)
                .collect()
        };
    }
    match tensor.dtype() {
        DType::I8 => widen!(i8),
        DType::U16 => widen!(u16),
        DType::I16 => widen!(i16),
        DType::U32 => widen!(u32),
        DType::I32 => widen!(i32),
        DType::U64 => widen!(u64),
        DType::I64 => widen!(i64),
        DType::F16 => widen!(f16, f16::to_f64),
        DType::F32 => widen!(f32),
        DType::F64 => widen!(f64, |x| x),
        _ => widen!(u8),
    }
}

/// A tensor of these numbers. Integer types round them towards zero, and saturate.
pub fn tensor_of(
    dtype: DType,
    shape: Shape,
    numbers: impl IntoIterator<Item = f64>,
) -> Result<Tensor> {
    let mut bytes = Vec::new();
    for x in numbers {
        match dtype {
            DType::U8 => bytes.push(x as u8),
            DType::I8 => bytes.extend((x as i8).to_le_bytes()),
            DType::U16 => bytes.extend((x as u16).to_le_bytes()),
            DType::I16 => bytes.extend((x as i16).to_le_bytes()),
            DType::U32 => bytes.extend((x as u32).to_le_bytes()),
            DType::I32 => bytes.extend((x as i32).to_le_bytes()),
            DType::U64 => bytes.extend((x as u64).to_le_bytes()),
            DType::I64 => bytes.extend((x as i64).to_le_bytes()),
            DType::F16 => bytes.extend(f16::from_f64(x).to_le_bytes()),
            DType::F32 => bytes.extend((x as f32).to_le_bytes()),
            DType::F64 => bytes.extend(x.to_le_bytes()),
            _ => bytes.push(u8::from(x != 0.0)),
        }
    }
    Tensor::from_bytes(dtype, shape, &bytes)
}

/// The result of an operator whose shape rule gave `shape`, unless it is left to the kernels.
pub fn evaluate(op: &Op, inputs: &[&Tensor], dtype: DType, shape: Shape) -> Result<Option<Tensor>> {
    let stretched = |input: &Tensor| stretched(input, shape);
    Ok(Some(match (op, inputs) {
        (Op::Reshape(_), [input]) => (*input).clone().reshaped(shape)?,
        (Op::Permute(order), [input]) => input.permuted(order)?,
        (Op::Slice(slice), [input]) => {
            let position = |i: usize| slice.start.wrapping_add_signed(i as isize * slice.step);
            gathered(input, slice.axis, &(0..slice.count).map(position).collect::<Vec<_>>(), shape)?
        }
        (Op::Gather(gather), [input, indices]) => {
            let length = input.shape().length(gather.axis)?;
            let position =
                |index: f64| match if index < 0.0 { index + length as f64 } else { index } {
                    position if (0.0..length as f64).contains(&position) => Ok(position as usize),
                    _ => Err(error!("index {index} is outside an axis of {length}")),
                };
            let positions =
                numbers(indices).into_iter().map(position).collect::<Result<Vec<_>>>()?;
            gathered(input, gather.axis, &positions, shape)?
        }
        (Op::Concat(concat), _) if inputs.iter().all(|input| input.dtype() == dtype) => {
            let [rows, ..] = shape.around(concat.axis)?;
            let mut bytes = Vec::new();
            for row in 0..rows {
                for input in inputs {
                    let length = input.bytes().len() / rows;
                    bytes.extend_from_slice(&input.bytes()[row * length..][..length]);
                }
            }
            Tensor::from_bytes(dtype, shape, &bytes)?
        }
        (Op::Unary(function), [input]) => {
            let results: Option<Vec<_>> =
                numbers(input).into_iter().map(|x| unary(*function, x)).collect();
            return results.map(|results| tensor_of(dtype, shape, results)).transpose();
        }
        (Op::Binary(op), [a, b]) => {
            let results: Option<Vec<_>> =
                stretched(a).zip(stretched(b)).map(|(a, b)| binary(*op, a, b)).collect();
            return results.map(|results| tensor_of(dtype, shape, results)).transpose();
        }
        (Op::Reduce(reduce), [input]) => tensor_of(dtype, shape, reduced(*reduce, input, shape))?,
        (Op::Select, [condition, a, b]) => {
            let choices = stretched(condition).zip(stretched(a).zip(stretched(b)));
            tensor_of(
                dtype,
                shape,
                choices.map(|(condition, (a, b))| if condition != 0.0 { a } else { b }),
            )?
        }
        _ => return Ok(None),
    }))
}

fn gathered(input: &Tensor, axis: usize, positions: &[usize], shape: Shape) -> Result<Tensor> {
    let [rows, length, inner] = input.shape().around(axis)?;
    let run = inner * input.dtype().size();
    let mut bytes = Vec::new();
    for row in 0..rows {
        for position in positions {
            bytes.extend_from_slice(&input.bytes()[(row * length + position) * run..][..run]);
        }
    }
    Tensor::from_bytes(input.dtype(), shape, &bytes)
}

/// The elements of `input`, broadcast to `shape`.
fn stretched(input: &Tensor, shape: Shape) -> impl Iterator<Item = f64> + use<> {
    let (numbers, own) = (numbers(input), *input.shape());
    sources(own, shape).map(move |source| numbers[source])
}

/// For each element of `shape`, the element of `own` that broadcasting puts there.
fn sources(own: Shape, shape: Shape) -> impl Iterator<Item = usize> {
    let (strides, elements) = (own.strides(), own.elements());
    let repeats_whole = elements == 1 || own == shape;
    (0..shape.elements()).map(move |mut index| {
        if repeats_whole {
            return index % elements;
        }
        let mut source = 0;
        for axis in (0..shape.rank()).rev() {
            source += index % shape[axis] % own[axis] * strides[axis];
            index /= shape[axis];
        }
        source
    })
}

fn reduced(reduce: Reduce, input: &Tensor, shape: Shape) -> impl Iterator<Item = f64> + use<> {
    let (start, combine): (_, fn(f64, f64) -> f64) = match reduce.reduction {
        Reduction::Max => (f64::NEG_INFINITY, f64::max),
        Reduction::Min => (f64::INFINITY, f64::min),
        Reduction::Sum | Reduction::Mean => (0.0, |sum, x| sum + x),
    };
    let mut results = vec![start; shape.elements()];
    for (place, x) in sources(shape, *input.shape()).zip(numbers(input)) {
        results[place] = combine(results[place], x);
    }
    let terms = input.shape().elements() as f64 / shape.elements() as f64;
    let divisor = if reduce.reduction == Reduction::Mean { terms } else { 1.0 };
    results.into_iter().map(move |result| result / divisor)
}

/// Only what sizes and weights are computed with.
fn unary(function: Function, x: f64) -> Option<f64> {
    Some(match function {
        Function::Clamp(clamp) => x.max(clamp.min.into()).min(clamp.max.into()),
        Function::Abs => x.abs(),
        Function::Floor => x.floor(),
        Function::Exp { scale, shift } => (f64::from(shift) + f64::from(scale) * x).exp(),
        Function::Power { power, scale, shift } => {
            (f64::from(shift) + f64::from(scale) * x).powf(power.into())
        }
        _ => return None,
    })
}

fn binary(op: Binary, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Pow => a.powf(b),
        Binary::Greater => (a > b).into(),
        Binary::GreaterOrEqual => (a >= b).into(),
        Binary::Equal => (a == b).into(),
        _ => return None,
    })
}
