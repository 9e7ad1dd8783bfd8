//! Gives a value the shape, order or encoding that its reader needs.

use tazzina::op::{Binary, Op};
use tazzina::tensor::{Permutation, Shape};

use super::{Encoding, Graph, ValueId, generated_name};
use crate::Result;
use crate::base::tensor::Tensor;

impl Graph {
    /// `input` in another shape. Like those below, it adds a node only if one is needed, and names
    /// it after the layer that it serves.
    pub fn reshape(&mut self, layer: &str, input: ValueId, shape: Shape) -> Result<ValueId> {
        if self[input].shape == shape {
            return Ok(input);
        }
        match self[input].constant.clone() {
            Some(tensor) => Ok(self.constant_like(input, tensor.reshaped(shape)?)),
            None => self.add(&generated_name(layer, "reshape"), Op::Reshape(shape), &[input]),
        }
    }

    /// `input` with its axes reordered.
    pub fn permute(&mut self, layer: &str, input: ValueId, order: Permutation) -> Result<ValueId> {
        if order == Permutation::identity(&self[input].shape) {
            return Ok(input);
        }
        match &self[input].constant {
            Some(tensor) => Ok(self.constant_like(input, tensor.permuted(&order)?)),
            None => self.add(&generated_name(layer, "permute"), Op::Permute(order), &[input]),
        }
    }

    /// `input` in another encoding.
    pub fn convert(&mut self, layer: &str, input: ValueId, encoding: Encoding) -> Result<ValueId> {
        if self[input].encoding == encoding {
            return Ok(input);
        }
        let name = generated_name(layer, &format!("to_{}", encoding.dtype));
        let output = self.add(&name, Op::Convert, &[input])?;
        self[output].encoding = encoding;
        Ok(output)
    }

    /// `input` with axes of length 1 put in front, as numpy does before it broadcasts.
    pub fn raise_rank(&mut self, layer: &str, input: ValueId, rank: usize) -> Result<ValueId> {
        let shape = self[input].shape;
        let ones = std::iter::repeat_n(1, rank.saturating_sub(shape.rank()));
        self.reshape(layer, input, Shape::collect(ones.chain(shape.iter().copied()))?)
    }

    /// Appends a binary operator that broadcasts as numpy does.
    pub fn binary(
        &mut self,
        name: &str,
        op: Binary,
        left: ValueId,
        right: ValueId,
    ) -> Result<ValueId> {
        let rank = self[left].shape.rank().max(self[right].shape.rank());
        let inputs = [self.raise_rank(name, left, rank)?, self.raise_rank(name, right, rank)?];
        self.add(name, Op::Binary(op), &inputs)
    }

    fn constant_like(&mut self, model: ValueId, tensor: Tensor) -> ValueId {
        let value = self.constant(tensor);
        self[value].encoding = self[model].encoding;
        value
    }
}
