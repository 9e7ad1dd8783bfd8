//! One operation being read: its inputs, and the quantisation of what it becomes.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use tazzina::op::Op;
use tazzina::tensor::DType;

use super::flatbuffer::{Field, Table};
use super::flexbuffer::Options;
use super::gates::Gate;
use super::schema::{Declared, Model, Operation};
use super::variables::{Variable, Variables};
use super::{decode, uint8};
use crate::Result;
use crate::import::common::{Builder, Operator};
use crate::ir::{Encoding, Int8Rule, ValueId};

/// How an operator is read, and what becomes of it in an int8 model.
pub enum Read {
    /// As int8 nodes with TFLite Micro's arithmetic.
    Exact(fn(&mut Step<'_>) -> Result<ValueId>),
    /// The same, with several outputs.
    Parts(fn(&mut Step<'_>) -> Result<Vec<ValueId>>),
    /// As nodes to which it gives their encodings itself, with any number of outputs.
    Typed(fn(&mut Step<'_>) -> Result<Vec<ValueId>>),
    /// In float, which may round a quantised result differently.
    Float(fn(&mut Step<'_>) -> Result<ValueId>),
    /// Exactly with the first function if it is quantised to one of the types, else in float with
    /// the second. Where its output is not quantised, the first gives its nodes their encodings.
    Either(
        &'static [DType],
        fn(&mut Step<'_>) -> Result<ValueId>,
        fn(&mut Step<'_>) -> Result<ValueId>,
    ),
}

/// What lasts from one subgraph to the next while a model is read.
pub struct Reading {
    pub operators: &'static [Operator<Read>],
    pub variables: Variables,
    /// Where circular buffers may end a run, and how many of them have not said when.
    pub gates: Vec<Gate>,
    pub periods_guessed: usize,
    /// How many calls lead to the subgraph at hand.
    pub depth: usize,
    pub operations: usize,
}

impl Reading {
    pub fn new(operators: &'static [Operator<Read>], variables: Variables) -> Self {
        Self {
            operators,
            variables,
            gates: Vec::new(),
            periods_guessed: 0,
            depth: 0,
            operations: 0,
        }
    }

    pub fn operator(&self, operation: &Operation<'_>) -> Option<&'static Operator<Read>> {
        self.operators.iter().find(|operator| operator.name == operation.operator)
    }
}

/// It derefs to the builder.
pub struct Step<'a> {
    pub builder: &'a mut Builder,
    pub reading: &'a mut Reading,
    pub model: &'a Model<'a>,
    pub operation: &'a Operation<'a>,
    values: &'a HashMap<i64, ValueId>,
    pub options: Table<'a>,
    in_float: bool,
}

impl<'a> Step<'a> {
    pub fn new(
        builder: &'a mut Builder,
        reading: &'a mut Reading,
        model: &'a Model<'a>,
        operation: &'a Operation<'a>,
        values: &'a HashMap<i64, ValueId>,
    ) -> Self {
        Self {
            builder,
            reading,
            model,
            operation,
            values,
            options: operation.options,
            in_float: false,
        }
    }

    /// Adds the operation's nodes, and gives its outputs.
    pub fn read(mut self, read: &Read) -> Result<Vec<ValueId>> {
        let first_node = self.graph.nodes.len();
        self.in_float = matches!(read, Read::Float(_));
        let results = match read {
            Read::Exact(read) | Read::Float(read) => vec![read(&mut self)?],
            Read::Either(types, exact, _) if self.is_quantised_to(types) => {
                let result = vec![exact(&mut self)?];
                if self.declared_output()?.scales.is_empty() {
                    return Ok(result);
                }
                result
            }
            Read::Either(.., float) => {
                self.in_float = true;
                vec![float(&mut self)?]
            }
            Read::Parts(read) => read(&mut self)?,
            Read::Typed(read) => return read(&mut self),
        };
        self.quantise_nodes(first_node)?;
        let declared = self.declared_output()?.encoding()?;
        if uint8::signed(declared) != declared && !self.in_float {
            uint8::match_rounding(&mut self.builder.graph, first_node)?;
        }
        let outputs = self.operation.outputs.iter().zip(results);
        outputs
            .map(|(&index, value)| self.as_declared(value, self.model.tensor(index)?.encoding()?))
            .collect()
    }

    /// Gives the new int8 nodes their outputs' quantisations. At most one of them computes.
    fn quantise_nodes(&mut self, first: usize) -> Result<()> {
        let declared = uint8::signed(self.declared_output()?.encoding()?);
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
            if Encoding::widens_softmax(&node.op, encodings[0], declared) {
                let output = node.output();
                graph[output].encoding = Encoding::WIDE_SOFTMAX;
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
        if own == uint8::signed(declared) {
            return self.convert(value, declared);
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

    /// Whether some input has one of these types and a scale, and all others are alike or integers.
    fn is_quantised_to(&self, types: &[DType]) -> bool {
        let inputs = (0..self.operation.inputs.len()).filter_map(|at| self.declared(at).ok());
        let reals: Vec<_> =
            inputs.filter(|it| it.dtype.is_float() || !it.scales.is_empty()).collect();
        let suits = |it: &Declared<'_>| it.scales.len() == 1 && it.dtype == reals[0].dtype;
        reals.first().is_some_and(|it| types.contains(&it.dtype)) && reals.iter().all(suits)
    }

    /// Has `read` take its inputs as floats.
    pub fn in_float(&mut self, read: fn(&mut Self) -> Result<ValueId>) -> Result<ValueId> {
        self.in_float = true;
        read(self)
    }

    pub fn custom_options(&self) -> Result<Options<'a>> {
        Options::parse(self.operation.custom_options)
    }

    pub fn declared_output(&self) -> Result<Declared<'a>> {
        self.declared_output_at(0)
    }

    pub fn declared_output_at(&self, position: usize) -> Result<Declared<'a>> {
        let Some(&index) = self.operation.outputs.get(position) else {
            refuse!("it has no output")
        };
        self.model.tensor(index)
    }

    pub fn output_count(&self) -> usize {
        self.operation.outputs.len()
    }

    pub fn is_complex(&self, position: usize) -> bool {
        self.operation.inputs.get(position).is_some_and(|&index| self.model.is_complex(index))
    }

    pub fn has_input(&self, position: usize) -> bool {
        self.operation.inputs.get(position).is_some_and(|&index| index >= 0)
    }

    /// Whether an input depends on the model's inputs.
    pub fn is_computed(&self, position: usize) -> bool {
        let value = self.operation.inputs.get(position).and_then(|index| self.values.get(index));
        value.map_or_else(|| self.is_variable(position), |&value| !self.is_constant(value))
    }

    pub fn declared(&self, position: usize) -> Result<Declared<'a>> {
        if !self.has_input(position) {
            refuse!("input {position} is missing");
        }
        let index = self.operation.inputs[position];
        let declared = self.model.tensor(index)?;
        // The converter may leave out the shape of what it works out from weights.
        let constant = self.values.get(&index).filter(|&&value| self.is_constant(value));
        Ok(Declared { shape: constant.map_or(declared.shape, |&it| self[it].shape), ..declared })
    }

    /// An input as it is stored: a constant has no quantisation yet.
    pub fn stored(&mut self, position: usize) -> Result<ValueId> {
        let declared = self.declared(position)?;
        let index = self.operation.inputs[position];
        let assigned = self.reading.variables.current(&Variable::Tensor(index));
        if let Some(value) = assigned.or(self.values.get(&index).copied()) {
            return Ok(value);
        }
        if self.is_variable(position) {
            let name = self.model.name(index)?;
            return self.read_variable(&Variable::Tensor(index), (&name, &declared));
        }
        if declared.data.is_empty() && declared.sparsity.is_none() && declared.shape.elements() > 0
        {
            refuse!("nothing computes its input {:?}", self.model.name(index)?);
        }
        decode::constant(self.builder, &declared)
    }

    pub fn input(&mut self, position: usize) -> Result<ValueId> {
        if self.in_float {
            return self.real(position);
        }
        self.as_stored(position).and_then(|value| uint8::as_signed(self.builder, value))
    }

    /// An input with its quantisation, in the type that the model gives it.
    pub fn as_stored(&mut self, position: usize) -> Result<ValueId> {
        let value = self.stored(position)?;
        if !self.values.contains_key(&self.operation.inputs[position]) && self.is_constant(value) {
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

/// Variables.
impl Step<'_> {
    /// Whether an input is a variable tensor.
    pub fn is_variable(&self, position: usize) -> bool {
        self.declared(position).is_ok_and(|declared| declared.is_variable)
    }

    /// Whether an input is a variable tensor that nothing has computed, read or assigned yet.
    pub fn is_unset_variable(&self, position: usize) -> bool {
        self.is_variable(position) && {
            let index = self.operation.inputs[position];
            !self.values.contains_key(&index)
                && self.reading.variables.current(&Variable::Tensor(index)).is_none()
        }
    }

    /// Gives the variable tensor at `position` a new value.
    pub fn assign(&mut self, position: usize, value: ValueId) -> Result<()> {
        if !self.is_variable(position) {
            refuse!("input {position} keeps its state, so it must be a variable tensor");
        }
        self.assign_variable(Variable::Tensor(self.operation.inputs[position]), value)
    }

    /// The variable whose handle is the first input.
    pub fn variable(&self) -> Result<Variable> {
        self.model.variable_behind(self.operation)
    }

    pub fn read_variable(
        &mut self,
        variable: &Variable,
        tensor: (&str, &Declared<'_>),
    ) -> Result<ValueId> {
        if self.reading.variables.changes(variable) {
            self.expect_to_run_once()?;
        }
        self.reading.variables.read(self.builder, variable, tensor)
    }

    pub fn assign_variable(&mut self, variable: Variable, value: ValueId) -> Result<()> {
        self.expect_to_run_once()?;
        self.reading.variables.assign(self.builder, variable, value)
    }

    fn expect_to_run_once(&self) -> Result<()> {
        if self.reading.depth > 0 && !self.reading.variables.is_initialising {
            refuse!(
                "a loop or a branch cannot use a variable that changes";
                "read the variable before it, and assign it afterwards"
            );
        }
        Ok(())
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
