use std::collections::HashMap;
use std::ops::Index;
use std::path::Path;

use tazzina::op::{ArgMax, Binary, Gather, Op, Quantised, TopK};
use tazzina::tensor::{DType, Shape};

use super::fold::{self, evaluate, numbers, tensor_of, tensor_of_bits};
use super::open_loops::Loops;
use crate::Result;
use crate::base::tensor::{Shared, Tensor};
use crate::import::StateMode;
use crate::ir::{Bounds, Encoding, Graph, Value, ValueId, Weights, generated_name};

/// The elements that any model's constants may have in all, and how many more for each byte read.
const SPARE_ELEMENTS: usize = 1 << 22;
const ELEMENTS_PER_BYTE: usize = 16;

/// Adds a model's operators to a graph.
///
/// Constants keep the type that the model gives them until a node reads them. A computed value
/// may be held in any encoding that gives it exactly, and the builder remembers its type.
pub struct Builder {
    pub graph: Graph,
    /// The model's name for the operator that is being read. New nodes are named after it.
    pub layer: String,
    /// What the user asks of recurrent layers.
    pub state_mode: Option<StateMode>,
    types: HashMap<ValueId, DType>,
    /// What computed integers can be, where that is less than their type allows.
    bounds: HashMap<ValueId, Bounds>,
    /// How many more elements constants may have, so that a small file cannot fill the memory.
    allowance: usize,
    pub(super) loops: Loops,
}

impl Builder {
    pub fn new(path: &Path, file_bytes: usize) -> Self {
        let graph = Graph::new(&path.file_stem().unwrap_or_default().to_string_lossy());
        let (layer, types, bounds, loops) = Default::default();
        let mut builder = Self {
            graph,
            layer,
            state_mode: None,
            types,
            bounds,
            loops,
            allowance: SPARE_ELEMENTS,
        };
        builder.allow_for(file_bytes);
        builder
    }

    /// Makes room for the constants that come of a file of this size.
    pub fn allow_for(&mut self, file_bytes: usize) {
        self.allowance =
            self.allowance.saturating_add(file_bytes.saturating_mul(ELEMENTS_PER_BYTE));
    }

    /// Call this before making that many elements.
    pub fn reserve(&mut self, elements: usize) -> Result<()> {
        let Some(rest) = self.allowance.checked_sub(elements) else {
            refuse!("a constant of {elements} elements is too large for a model of this size";
                "a model can compute {SPARE_ELEMENTS} constant elements, and {ELEMENTS_PER_BYTE} more for each of its bytes");
        };
        self.allowance = rest;
        Ok(())
    }

    /// Adds an input of the model, and gives it as nodes read it.
    pub fn input(&mut self, name: &str, shape: Shape, encoding: Encoding) -> Result<ValueId> {
        if shape.elements() == 0 {
            refuse!("its shape, {shape}, is empty"; "give another with --input-shape");
        }
        let port = self.graph.input(name, shape, encoding);
        self.held(name, port)
    }

    /// A value that comes from outside a run, as nodes read it.
    pub(super) fn held(&mut self, name: &str, port: ValueId) -> Result<ValueId> {
        let encoding = self[port].encoding;
        if encoding.quantisation.is_some() || !self.suits_floats(port) {
            return Ok(port);
        }
        let value = self.graph.convert(name, port, Encoding::FLOAT)?;
        self.types.insert(value, encoding.dtype);
        Ok(value)
    }

    /// Makes `value` an output of the model, as `dtype` unless it is quantised.
    pub fn output(&mut self, name: &str, value: ValueId, dtype: DType) -> Result<()> {
        let bounds = self.is_integer(value).then(|| self.bounds(value));
        let mut value = match self[value].encoding.quantisation {
            Some(_) => value,
            None if self.is_constant(value) => self.convert(value, Encoding::plain(dtype))?,
            None => self.graph.convert(name, value, Encoding::plain(dtype))?,
        };
        let mut ports = self.graph.inputs.iter().chain(&self.graph.outputs);
        if self.is_constant(value) || ports.any(|port| port.value == value) {
            value = self.graph.add(name, Op::Reshape(self[value].shape), &[value])?;
        }
        self.graph.output(name, value);
        let port = self.graph.outputs.last_mut().expect("it was just added");
        port.bounds = port.bounds.and(bounds.or(port.bounds));
        Ok(())
    }

    /// The type that the model gives a value.
    pub fn dtype(&self, value: ValueId) -> DType {
        self.types.get(&value).copied().unwrap_or(self[value].encoding.dtype)
    }

    /// What an integer or a truth value can be.
    pub fn bounds(&self, value: ValueId) -> Bounds {
        match (&self[value].constant, self.bounds.get(&value)) {
            (Some(tensor), _) => Bounds::of(fold::integers(tensor)),
            (_, Some(&bounds)) => bounds,
            _ => Bounds::of_type(self.dtype(value)),
        }
    }

    /// Gives a new value its type, and the bounds that it would have if it did not wrap.
    pub(super) fn declare(&mut self, value: ValueId, dtype: DType, bounds: Bounds) -> ValueId {
        let whole = Bounds::of_type(dtype);
        self.types.insert(value, dtype);
        self.bounds.insert(value, if bounds.is_within(whole) { bounds } else { whole });
        value
    }

    /// The same numbers as a value of another type, which can hold them.
    pub fn retyped(&mut self, value: ValueId, dtype: DType) -> Result<ValueId> {
        let own = self.dtype(value);
        if own == dtype {
            return Ok(value);
        }
        if let Some(tensor) = &self[value].constant {
            return match self.is_integer(value) && Encoding::plain(dtype).is_integer() {
                true => self.convert(value, Encoding::plain(dtype)),
                false => self.constant(dtype, self[value].shape, numbers(tensor)),
            };
        }
        let bounds = if own.is_float() { Bounds::of_type(dtype) } else { self.bounds(value) };
        let held = if dtype.is_float() { self.operand(value)? } else { value };
        let copy = self.compute(Op::Reshape(self[held].shape), &[held], dtype)?;
        Ok(self.declare(copy, dtype, bounds))
    }

    pub fn is_constant(&self, value: ValueId) -> bool {
        self[value].constant.is_some()
    }

    pub fn constant(
        &mut self,
        dtype: DType,
        shape: Shape,
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<ValueId> {
        self.reserve(shape.elements())?;
        Ok(self.graph.constant(tensor_of(dtype, shape, numbers)?))
    }

    pub fn scalar(&mut self, number: f32) -> Result<ValueId> {
        self.constant(DType::F32, Shape::SCALAR, [number.into()])
    }

    pub fn vector(&mut self, numbers: &[f32]) -> Result<ValueId> {
        self.reserve(numbers.len())?;
        Ok(self.graph.constant(Tensor::new(&[numbers.len()], numbers)?))
    }

    pub fn integer(&mut self, number: i64) -> Result<ValueId> {
        self.reserve(1)?;
        Ok(self.graph.constant(Tensor::new(&[], &[number])?))
    }

    pub fn integer_vector(&mut self, numbers: &[i64]) -> Result<ValueId> {
        self.reserve(numbers.len())?;
        Ok(self.graph.constant(Tensor::new(&[numbers.len()], numbers)?))
    }

    /// A constant list of sizes or positions.
    pub fn list(&mut self, numbers: impl ExactSizeIterator<Item = usize>) -> Result<ValueId> {
        self.constant(
            DType::I64,
            Shape::new(&[numbers.len()])?,
            numbers.map(|number| number as f64),
        )
    }

    /// A value that has to be known on the host.
    pub fn tensor(&self, value: ValueId) -> Result<&Tensor> {
        self[value].constant.as_ref().ok_or_else(|| {
            error!(
                "its weights, sizes or settings depend on the model's input, and must be constants"
            )
            .help("export the model with fixed shapes; give weights that are inputs with --constant INPUT=FILE")
        })
    }

    pub fn numbers(&self, value: ValueId) -> Result<Vec<f64>> {
        Ok(numbers(self.tensor(value)?).collect())
    }

    pub fn integers(&self, value: ValueId) -> Result<Vec<i64>> {
        let saturated = |integer: i128| integer.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Ok(fold::integers(self.tensor(value)?).map(saturated).collect())
    }

    pub fn floats(&self, value: ValueId) -> Result<Vec<f32>> {
        Ok(self.filters(value)?.to_vec())
    }

    /// As [`floats`](Self::floats), without a copy if they are floats already.
    pub fn filters(&self, value: ValueId) -> Result<Shared<f32>> {
        let tensor = self.tensor(value)?;
        tensor
            .shared()
            .or_else(|_| tensor_of(DType::F32, *tensor.shape(), numbers(tensor))?.shared())
    }

    /// The real number that a constant of one element stands for.
    pub fn number(&self, value: ValueId) -> Result<f64> {
        let only =
            numbers(self.tensor(value)?).next().filter(|_| self[value].shape.elements() == 1);
        match (only, self[value].encoding.quantisation) {
            (Some(number), None) => Ok(number),
            (Some(number), Some(quantisation)) => Ok(quantisation.dequantise(number as i32).into()),
            _ => refuse!("expected one number, found a tensor of {}", self[value].shape),
        }
    }

    /// The result of an operator: a constant if it can be worked out now, else a new node's output.
    pub fn apply(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        self.output_shape(&op, inputs)?;
        match self.is_integer(inputs[usize::from(op == Op::Select)]) {
            true => self.apply_to_integers(op, inputs),
            false => self.apply_in_floats(op, inputs),
        }
    }

    /// As [`apply`](Self::apply), with every input that is not quantised held as floats.
    pub(super) fn apply_in_floats(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        let dtype = match op {
            Op::Binary(Binary::Greater | Binary::GreaterOrEqual | Binary::Equal) => DType::Bool,
            Op::Quantised(Quantised::Compare(_)) => DType::Bool,
            Op::ArgMax(top) if !top.values => DType::I64,
            Op::Select => self.dtype(inputs[1]),
            _ => self.dtype(inputs[0]),
        };
        // Like the kernels, the host computes halves in single precision.
        let computes = matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Reduce(_));
        let stored = if computes && dtype == DType::F16 { DType::F32 } else { dtype };
        let result = match self.folded(&op, inputs, stored)? {
            Some(constant) => constant,
            None => {
                let inputs = inputs.iter().map(|&input| self.operand(input));
                let inputs = inputs.collect::<Result<Vec<_>>>()?;
                self.compute(op, &inputs, DType::F32)?
            }
        };
        self.types.insert(result, dtype);
        if let Op::ArgMax(ArgMax { axis, values: false, .. }) = op {
            self.declare(result, dtype, Bounds::of([0, self[inputs[0]].shape[axis] as i128 - 1]));
        }
        Ok(result)
    }

    /// An operator on inputs as they are held. A constant result is stored as `dtype`.
    pub(super) fn compute(&mut self, op: Op, inputs: &[ValueId], dtype: DType) -> Result<ValueId> {
        if let Some(constant) = self.folded(&op, inputs, dtype)? {
            return Ok(constant);
        }
        if let Op::Gather(Gather { axis })
        | Op::ArgMax(ArgMax { axis, .. })
        | Op::TopK(TopK { axis, .. }) = op
            && let (length, limit) = (self[inputs[0]].shape[axis], Bounds::EXACT_IN_F32.greatest)
            && length as i128 > limit
        {
            refuse!("it chooses among {length} positions, and the limit is {limit}");
        }
        let name = match op {
            Op::Reshape(_) => generated_name(&self.layer, "reshape"),
            Op::Permute(_) => generated_name(&self.layer, "permute"),
            _ => self.layer.clone(),
        };
        self.graph.add(&name, op, inputs)
    }

    fn output_shape(&self, op: &Op, inputs: &[ValueId]) -> Result<Shape> {
        let shapes: Vec<_> = inputs.iter().map(|&input| self[input].shape).collect();
        Ok(op.output_shape(&shapes, self.graph.layout)?)
    }

    pub fn apply_weighted(&mut self, op: Op, input: ValueId, weights: Weights) -> Result<ValueId> {
        self.reserve(weights.count())?;
        let (dtype, input) = (self.dtype(input), self.operand(input)?);
        let output = self.graph.add_weighted(&self.layer, op, input, weights)?;
        self.types.insert(output, dtype);
        Ok(output)
    }

    /// `value` in another encoding. From one integer type to another it wraps.
    pub fn convert(&mut self, value: ValueId, encoding: Encoding) -> Result<ValueId> {
        let Value { shape, encoding: own, .. } = self[value];
        if !self.is_constant(value) || own == encoding {
            return self.graph.convert(&self.layer, value, encoding);
        }
        if own.is_integer() && encoding.is_integer() {
            self.reserve(shape.elements())?;
            let bits = fold::integers(self.tensor(value)?).map(|integer| integer as u64);
            return Ok(self.graph.constant(tensor_of_bits(encoding.dtype, shape, bits)?));
        }
        self.graph.stored.hybrid |= own.quantisation.is_some() && encoding == Encoding::FLOAT;
        let real = |x: f64| own.quantisation.map_or(x as f32, |own| own.dequantise(x as i32));
        let stored = |x: f32| encoding.quantisation.map_or(x.into(), |to| to.quantise(x).into());
        let numbers = numbers(self.tensor(value)?).map(real).map(stored);
        let constant = self.constant(encoding.dtype, shape, numbers)?;
        self.graph[constant].encoding = encoding;
        Ok(constant)
    }

    /// The floats that a constant stands for. It has one scale, or one for each position of `axis`.
    pub fn dequantise_constant(
        &mut self,
        value: ValueId,
        axis: usize,
        scales: &[f32],
        zero_points: &[f32],
    ) -> Result<ValueId> {
        let shape = self[value].shape;
        let [_, channels, run] = if scales.len() == 1 { [1; 3] } else { shape.around(axis)? };
        if scales.len() != channels {
            refuse!("expected 1 or {channels} scales, found {}", scales.len());
        }
        self.graph.stored.hybrid |= self.dtype(value).size() == 1;
        let real = |(index, stored): (usize, f64)| {
            let channel = index / run % channels;
            let zero = zero_points.get(channel).or(zero_points.first()).unwrap_or(&0.0);
            f64::from((stored as f32 - zero) * scales[channel])
        };
        self.constant(DType::F32, shape, numbers(self.tensor(value)?).enumerate().map(real))
    }

    /// The operator's result as a constant of `dtype`, if it can be worked out now.
    pub(super) fn folded(
        &mut self,
        op: &Op,
        inputs: &[ValueId],
        dtype: DType,
    ) -> Result<Option<ValueId>> {
        let quantisation = self[inputs[0]].encoding.quantisation;
        let moves = matches!(op, Op::Reshape(_) | Op::Permute(_) | Op::Slice(_) | Op::Gather(_));
        if !inputs.iter().all(|&input| self.is_constant(input))
            || (quantisation.is_some() && !moves)
        {
            return Ok(None);
        }
        let shape = self.output_shape(op, inputs)?;
        self.reserve(shape.elements())?;
        let tensors = inputs.iter().map(|&input| self.tensor(input)).collect::<Result<Vec<_>>>()?;
        Ok(evaluate(op, &tensors, dtype, shape)?.map(|tensor| {
            let constant = self.graph.constant(tensor);
            self.graph[constant].encoding.quantisation = quantisation;
            constant
        }))
    }

    /// A value as most kernels take it: float, unless it is quantised.
    pub(super) fn operand(&mut self, value: ValueId) -> Result<ValueId> {
        if self[value].encoding.quantisation.is_some() {
            return Ok(value);
        }
        self.convert(value, Encoding::FLOAT)
    }
}

impl Index<ValueId> for Builder {
    type Output = Value;

    fn index(&self, value: ValueId) -> &Value {
        &self.graph[value]
    }
}
