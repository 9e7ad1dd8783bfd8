//! State, as readers add it.

use tazzina::op::Op;
use tazzina::tensor::Shape;

use super::Builder;
use crate::Result;
use crate::ir::{Encoding, ValueId, generated_name};

impl Builder {
    /// Adds state that starts as the constant `initial`, or at zero. Gives its `before`, and that
    /// as nodes read it.
    pub fn state(
        &mut self,
        name: &str,
        shape: Shape,
        encoding: Encoding,
        initial: Option<ValueId>,
    ) -> Result<(ValueId, ValueId)> {
        if shape.elements() == 0 {
            refuse!("the state {name:?} is empty: its shape is {shape}");
        }
        self.reserve(shape.elements())?;
        let initial = initial.map(|it| self.convert(it, encoding)).transpose()?;
        let before = self.graph.add_state(name, shape, encoding);
        self.graph.update(before, before).initial =
            initial.and_then(|it| self[it].constant.clone());
        Ok((before, self.held(name, before)?))
    }

    /// Makes the elements of `value` what `before` holds in the next run.
    pub fn update(&mut self, before: ValueId, value: ValueId) -> Result<()> {
        let (shape, encoding) = (self[before].shape, self[before].encoding);
        let value = self.reinterpret(value, shape, encoding)?;
        let after = self.convert(value, encoding)?;
        self.graph.update(before, after);
        Ok(())
    }

    /// The same stored elements with another shape, scale and zero point, as a copy of bytes gives.
    pub fn reinterpret(
        &mut self,
        value: ValueId,
        shape: Shape,
        encoding: Encoding,
    ) -> Result<ValueId> {
        let (own, dtype) = (self[value].clone(), self.dtype(value));
        if (dtype, own.shape.elements()) != (encoding.dtype, shape.elements())
            || own.encoding.quantisation.is_some() != encoding.quantisation.is_some()
        {
            refuse!(
                "a variable cannot be both {dtype} {} and {} {shape}", own.shape, encoding.dtype;
                "give it one type and a fixed shape"
            );
        }
        if own.encoding.quantisation == encoding.quantisation {
            return self.reshape(value, &shape);
        }
        let name = generated_name(&self.layer, "rescale");
        let copy = match own.constant {
            Some(tensor) => self.graph.constant(tensor.reshaped(shape)?),
            None => self.graph.add(&name, Op::Reshape(shape), &[value])?,
        };
        self.graph[copy].encoding = encoding;
        Ok(copy)
    }
}
