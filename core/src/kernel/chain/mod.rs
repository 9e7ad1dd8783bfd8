//! What begins, joins and ends a chain of layers that run a few rows at a time.
//!
//! The layers between are ordinary calls, on the few rows that they need.

pub(crate) mod float;
pub(crate) mod int16;
pub(crate) mod int8;
pub(crate) mod rows;

use super::{Buffer, LayerReader};
use crate::format::Fault;
use crate::tensor::Shape;

/// Some rows of an inner product's input, their weights, and the totals that the products add to.
struct Products<T, Total, Weight = T> {
    input: Buffer<T>,
    /// For each row, a filter for each output.
    weights: Buffer<Weight>,
    totals: Buffer<Total>,
    rows: usize,
    depth: usize,
}

impl<T, Total, Weight> Products<T, Total, Weight> {
    /// Takes the two inputs, and the output.
    fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, weights) = (layer.input()?, layer.input()?);
        let &[rows, outputs, depth] = &*weights.shape else { return Err(Fault::Shape) };
        input.shape.expect_equal(&Shape::new(&[rows, depth])?)?;
        let totals = layer.output_of(outputs)?;
        input.buffer.expect_apart(totals)?;
        weights.buffer.expect_apart(totals)?;
        Ok(Self { input: input.buffer, weights: weights.buffer, totals, rows, depth })
    }

    /// The weights that meet a row, from an output's on.
    fn filters(&self, row: usize, output: usize) -> Result<Buffer<Weight>, Fault> {
        let outputs = self.totals.len();
        self.weights.part((row * outputs + output) * self.depth, (outputs - output) * self.depth)
    }
}
