//! One operation being read: its inputs, and the quantisation of what it becomes.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use tazzina::op::Op;

use super::flatbuffer::{Field, Table};
use super::schema::{Declared, Model, Operation};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::import::common::Builder;
use crate::ir::{Encoding, Int8Rule, ValueId};

/// How an operator is read, and what becomes of it in an int8 model.
pub enum Read {
    /// As int8 nodes with TFLite Micro's arithmetic.
    Exact(fn(&mut Step<'_>) -> Result<ValueId>),
    /// The same, with several outputs.
    Parts(fn(&mut Step<'_>) -> Result<Vec<ValueId>>),
    /// In float, which may round a quantised result differently.
    Float(fn(&mut Step<'_>) -> Result<ValueId>),
}

/// It derefs to the builder.
pub struct Step<'a> {
    builder: &'a mut Builder,
    model: &'a Model<'a>,
    operation: &'a Operation<'a>,
    values: &'a HashMap<i64, ValueId>,
    pub options: Table<'a>,
    in_float: bool,
}

impl<'a> Step<'a> {
    pub fn new(
        builder: &'a mut Builder,
        model: &'a Model<'a>,
        operation: &'a Operation<'a>,
        values: &'a HashMap<i64, ValueId>,
    ) -> Self {
        Self { builder, model, operation, values, options: operation.options, in_float: false }
    }

    /// Adds the operation's nodes, and gives its outputs.
    pub fn read(mut self, read: &Read) -> Result<Vec<ValueId>> {
        let first_node = self.graph.nodes.len();
        self.in_float = matches!(read, Read::Float(_));
        let results = match read {
            Read::Exact(read) | Read::Float(read) => vec![read(&mut self)?],
            Read::Parts(read) => read(&mut self)?,
        };
        self.quantise_nodes(first_node)?;
        let outputs = self.operation.outputs.iter().zip(results);
        outputs
            .map(|(&index, value)| self.as_declared(value, self.model.tensor(index)?.encoding()?))
            .collect()
    }

    /// Gives the new int8 nodes their outputs' quantisations. At most one of them computes.
    fn quantise_nodes(&mut self, first: usize) -> Result<()> {
        let declared = self.declared_output()?.encoding()?;
        let graph = &mut self.builder.graph;
        for index in first..graph.nodes.len() {
            let node = &graph.nodes[index];
            let encodings: Vec<_> =
                node.operands().iter().map(|&input| graph[input].encoding).collect();
            if node.op == Op::Convert
                || encodings.iter().all(|encoding| encoding.quantisation.is_none())
            {
                continue;
            }
            let suits = |own: &&Encoding| own.is_int8_or_int16() && own.dtype == encodings[0].dtype;
            if let Some(other) =
                encodings.iter().chain([&declared]).find(|encoding| !suits(encoding))
            {
                refuse!("quantised layers must be int8 or int16 throughout, and this one has {}", other.dtype;
                    "convert the model with tf.lite.OpsSet.TFLITE_BUILTINS_INT8, or leave it float");
            }
            let output = node.output();
            graph[output].encoding = match Int8Rule::of(&node.op).in_type(declared.dtype) {
                Int8Rule::Free => declared,
                Int8Rule::Shared if encodings.iter().all(|&other| other == encodings[0]) => {
                    encodings[0]
                }
                Int8Rule::Shared => refuse!("its inputs must have one scale and zero point"),
                Int8Rule::Fixed(fixed) => Encoding { quantisation: Some(fixed), ..declared },
                Int8Rule::Never => refuse!("it is supported in float only"),
            };
        }
        Ok(())
    }

    fn as_declared(&mut self, value: ValueId, declared: Encoding) -> Result<ValueId> {
        let own = self[value].encoding;
        if own == declared || (own.quantisation.is_none() && declared.quantisation.is_none()) {
            return Ok(value);
        }
        let how = if self.in_float {
            "runs in float"
        } else {
            "is rescaled to its output's quantisation"
        };
        let (operator, layer) = (&self.operation.operator, &self.layer);
        log::warn!("{operator} {layer:?} {how}, so its bytes may differ from TFLite Micro's");
        self.convert(value, declared)
    }

    pub fn declared_output(&self) -> Result<Declared<'a>> {
        self.model.tensor(self.operation.outputs[0])
    }

    pub fn output_count(&self) -> usize {
        self.operation.outputs.len()
    }

    pub fn has_input(&self, position: usize) -> bool {
        self.operation.inputs.get(position).is_some_and(|&index| index >= 0)
    }

    /// Whether an input depends on the model's inputs.
    pub fn is_computed(&self, position: usize) -> bool {
        let value = self.operation.inputs.get(position).and_then(|index| self.values.get(index));
        value.is_some_and(|&value| !self.is_constant(value))
    }

    pub fn declared(&self, position: usize) -> Result<Declared<'a>> {
        if !self.has_input(position) {
            refuse!("input {position} is missing");
        }
        self.model.tensor(self.operation.inputs[position])
    }

    /// An input as it is stored: a constant has no quantisation yet.
    pub fn stored(&mut self, position: usize) -> Result<ValueId> {
        let Declared { dtype, shape, data, .. } = self.declared(position)?;
        let index = self.operation.inputs[position];
        if let Some(&value) = self.values.get(&index) {
            return Ok(value);
        }
        if data.is_empty() && shape.elements() > 0 {
            refuse!("nothing computes its input {:?}", self.model.name(index)?);
        }
        let tensor = Tensor::from_bytes(dtype, shape, data)?;
        self.reserve(shape.elements())?;
        Ok(self.graph.constant(tensor))
    }

    pub fn input(&mut self, position: usize) -> Result<ValueId> {
        if self.in_float {
            return self.real(position);
        }
        let value = self.stored(position)?;
        if !self.values.contains_key(&self.operation.inputs[position]) {
            self.builder.graph[value].encoding = self.declared(position)?.encoding()?;
        }
        Ok(value)
    }

    /// An input without its quantisation.
    pub fn real(&mut self, position: usize) -> Result<ValueId> {
        let (value, declared) = (self.stored(position)?, self.declared(position)?);
        if self[value].encoding.quantisation.is_some() {
            return self.convert(value, Encoding::FLOAT);
        }
        if declared.scales.is_empty() || self.dtype(value).is_float() {
            return Ok(value);
        }
        let zero_points: Vec<_> = declared.zero_points.iter().map(|&zero| zero as f32).collect();
        self.dequantise_constant(value, declared.quantised_axis, &declared.scales, &zero_points)
    }

    pub fn inputs(&mut self) -> Result<Vec<ValueId>> {
        (0..self.operation.inputs.len()).map(|position| self.input(position)).collect()
    }

    pub fn pair(&mut self) -> Result<(ValueId, ValueId)> {
        Ok((self.input(0)?, self.input(1)?))
    }

    /// An input that is a constant list of axes or sizes.
    pub fn list_input(&mut self, position: usize) -> Result<Vec<i64>> {
        let value = self.stored(position)?;
        self.integers(value)
    }

    /// An input that is one constant integer.
    pub fn integer_input(&mut self, position: usize) -> Result<i64> {
        let value = self.stored(position)?;
        Ok(self.number(value)? as i64)
    }

    /// An option of type `i32`.
    pub fn option(&self, field: Field) -> Result<i64> {
        Ok(self.options.number::<i32>(field)?.into())
    }
}

impl Deref for Step<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Step<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}
