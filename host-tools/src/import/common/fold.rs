//! Operators on constants, worked out on the host in the constants' own types.

use half::f16;
use tazzina::kernel::elementwise::{self, combine_integers};
use tazzina::op::{Binary, Function, Op, Reduce, Reduction};
use tazzina::tensor::{DType, Shape};

use crate::Result;
use crate::base::tensor::{AlignedBytes, Tensor};

/// Reads an element of any type from its bytes, as `$number`.
macro_rules! reader {
    ($dtype:expr, $number:ty) => {
        reader!($dtype, $number: I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($dtype:expr, $number:ty: $($name:ident $type:ty),*) => {{
        let read: fn(&[u8]) -> $number = match $dtype {
            $(DType::$name => |bytes| <$type>::from_le_bytes(bytes.as_chunks().0[0]) as $number,)*
            DType::F16 => |bytes| f16::from_le_bytes(bytes.as_chunks().0[0]).to_f64() as $number,
            _ => |bytes| bytes[0].into(),
        };
        read
    }};
}

/// The element at any position of a tensor.
fn lookup<T>(tensor: &Tensor, read: fn(&[u8]) -> T) -> impl Fn(usize) -> T + use<T> {
    let (tensor, size) = (tensor.clone(), tensor.dtype().size());
    move |index| read(&tensor.bytes()[index * size..])
}

/// A tensor's elements.
pub fn numbers(tensor: &Tensor) -> impl ExactSizeIterator<Item = f64> + use<> {
    (0..tensor.shape().elements()).map(lookup(tensor, reader!(tensor.dtype(), f64)))
}

/// A tensor's elements, exactly if they are integers, and otherwise rounded towards zero.
pub fn integers(tensor: &Tensor) -> impl Iterator<Item = i128> + use<> {
    (0..tensor.shape().elements()).map(lookup(tensor, reader!(tensor.dtype(), i128)))
}

/// A tensor of these numbers. Integer types round them towards zero, and saturate.
pub fn tensor_of(
    dtype: DType,
    shape: Shape,
    numbers: impl IntoIterator<Item = f64>,
) -> Result<Tensor> {
    let bits = |x: f64| match dtype {
        DType::U8 => (x as u8).into(),
        DType::I8 => x as i8 as u64,
        DType::U16 => (x as u16).into(),
        DType::I16 => x as i16 as u64,
        DType::U32 => (x as u32).into(),
        DType::I32 => x as i32 as u64,
        DType::U64 => x as u64,
        DType::I64 => x as i64 as u64,
        DType::F16 => f16::from_f64(x).to_bits().into(),
        DType::F32 => (x as f32).to_bits().into(),
        DType::F64 => x.to_bits(),
        _ => (x != 0.0).into(),
    };
    tensor_of_bits(dtype, shape, numbers.into_iter().map(bits))
}

/// A tensor of the low bits of each number. So an integer that is too large wraps.
pub fn tensor_of_bits(
    dtype: DType,
    shape: Shape,
    numbers: impl IntoIterator<Item = u64>,
) -> Result<Tensor> {
    let mut bytes = AlignedBytes::try_zeroed(shape.elements() * dtype.size())?;
    for (element, bits) in bytes.chunks_exact_mut(dtype.size()).zip(numbers) {
        element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
    }
    Tensor::from_aligned(dtype, shape, bytes)
}

/// The result of an operator whose shape rule gave `shape`, unless it is left to the kernels.
pub fn evaluate(op: &Op, inputs: &[&Tensor], dtype: DType, shape: Shape) -> Result<Option<Tensor>> {
    let stretched = |input: &Tensor| {
        sources(*input.shape(), shape).map(lookup(input, reader!(input.dtype(), f64)))
    };
    let input = inputs[0];
    Ok(Some(match *op {
        Op::Reshape(_) => input.clone().reshaped(shape)?,
        Op::Permute(order) => input.permuted(&order)?,
        Op::Slice(slice) => {
            let position = |i: usize| slice.start.wrapping_add_signed(i as isize * slice.step);
            gathered(input, slice.axis, &(0..slice.count).map(position).collect::<Vec<_>>(), shape)?
        }
        Op::Gather(gather) => {
            let length = input.shape().length(gather.axis)?;
            let position =
                |index: f64| match if index < 0.0 { index + length as f64 } else { index } {
                    position if (0.0..length as f64).contains(&position) => Ok(position as usize),
                    _ => Err(error!("index {index} is outside an axis of {length}")),
                };
            let positions = numbers(inputs[1]).map(position).collect::<Result<Vec<_>>>()?;
            gathered(input, gather.axis, &positions, shape)?
        }
        Op::Concat(concat) if inputs.iter().all(|input| input.dtype() == dtype) => {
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
        Op::Unary(function) => tensor_of(dtype, shape, numbers(input).map(|x| unary(function, x)))?,
        Op::Binary(op) if dtype == DType::I64 => {
            let (left, right) = (input.values::<i64>()?, inputs[1].values::<i64>()?);
            let pairs = sources(*input.shape(), shape).zip(sources(*inputs[1].shape(), shape));
            let results = pairs.map(|(a, b)| combine_integers(op, left[a], right[b]) as u64);
            tensor_of_bits(dtype, shape, results)?
        }
        Op::Binary(op) => {
            let pairs = stretched(input).zip(stretched(inputs[1]));
            tensor_of(dtype, shape, pairs.map(|(a, b)| binary(op, a, b)))?
        }
        Op::Reduce(reduce) if dtype == DType::I64 => {
            let (start, op) = match reduce.reduction {
                Reduction::Max => (i64::MIN, Binary::Max),
                Reduction::Min => (i64::MAX, Binary::Min),
                Reduction::Sum | Reduction::Mean => (0, Binary::Add),
            };
            let mut results = vec![start; shape.elements()];
            for (place, &x) in sources(shape, *input.shape()).zip(input.values()?) {
                results[place] = combine_integers(op, results[place], x);
            }
            Tensor::new(&shape, &results)?
        }
        Op::Reduce(reduce) => tensor_of(dtype, shape, reduced(reduce, input, shape))?,
        Op::Select => {
            let choices = stretched(input).zip(stretched(inputs[1]).zip(stretched(inputs[2])));
            let choose = |(condition, (a, b))| if condition == 0.0 { b } else { a };
            tensor_of(dtype, shape, choices.map(choose))?
        }
        // No exporter computes sizes or weights with these.
        Op::Concat(_)
        | Op::Convolution(_)
        | Op::Deconvolution(_)
        | Op::InnerProduct(_)
        | Op::MatMul(_)
        | Op::Pooling(_)
        | Op::PoolingMask(_)
        | Op::Unpooling(_)
        | Op::Resize(_)
        | Op::Lrn(_)
        | Op::Classical(_)
        | Op::Convert
        | Op::Loop(..)
        | Op::Softmax(_)
        | Op::ArgMax(_)
        | Op::CumSum(_)
        | Op::Suppression(_)
        | Op::Quantised(_)
        | Op::TopK(_)
        | Op::Pad(_)
        | Op::Signal(_)
        | Op::Svdf(_)
        | Op::Recurrent(_) => return Ok(None),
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

/// Sizes and weights are computed in double precision, and all else by the kernel's own formula.
fn unary(function: Function, x: f64) -> f64 {
    match function {
        Function::Clamp(clamp) => x.max(clamp.min.into()).min(clamp.max.into()),
        Function::Abs => x.abs(),
        Function::Floor => x.floor(),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Exp { scale, shift } => (f64::from(shift) + f64::from(scale) * x).exp(),
        Function::Power { power, scale, shift } => {
            (f64::from(shift) + f64::from(scale) * x).powf(power.into())
        }
        other => {
            let mut value = [x as f32];
            elementwise::evaluate(other, &mut value);
            value[0].into()
        }
    }
}

fn binary(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Pow => a.powf(b),
        Binary::PRelu if a > 0.0 => a,
        Binary::PRelu => a * b,
        Binary::Greater => (a > b).into(),
        Binary::GreaterOrEqual => (a >= b).into(),
        Binary::Equal => (a == b).into(),
    }
}
