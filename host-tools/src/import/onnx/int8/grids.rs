//! Recovers the integers and scales of constants that were dequantised to float.

use std::collections::HashMap;

use tazzina::tensor::Quantisation;

use crate::ir::{Graph, ValueId, Weights};

/// The integers that a float constant was made from.
#[derive(Clone)]
pub struct Grid {
    /// One, or one for each output channel.
    pub scales: Vec<f32>,
    /// As int8 has it.
    pub zero_point: i8,
}

impl Grid {
    /// Float weights as int8 ones, if they lie on this grid.
    pub(super) fn int8_weights(self, weights: &Weights, input: Quantisation) -> Option<Weights> {
        /// Leaves half of an accumulator for the products.
        const LARGEST_BIAS: f64 = (1 << 30) as f64;
        let Weights::Float { values: floats, bias: float_bias } = weights else { return None };
        let scales: Vec<_> = self.scales.into_iter().cycle().take(weights.rows()).collect();
        let (mut values, mut bias) = (Vec::new(), Vec::new());
        for ((row, &offset), &scale) in floats.chunks(weights.depth()).zip(float_bias).zip(&scales)
        {
            for &weight in row {
                values.push(on_grid(weight, Quantisation { scale, zero_point: 0 })?);
            }
            let steps = f64::from(offset) / (f64::from(scale) * f64::from(input.scale));
            bias.push((steps.abs() < LARGEST_BIAS).then_some(steps.round_ties_even() as i64)?);
        }
        (!scales.is_empty()).then_some(Weights::Int8 { values: values.into(), scales, bias })
    }
}

/// The grids of constants, and of the constants that the nodes with these outputs read. They are
/// hints: a layer becomes int8 only if its numbers do lie on its grid.
#[derive(Default)]
pub struct Grids(HashMap<ValueId, Grid>);

impl Grids {
    pub fn insert(&mut self, value: ValueId, grid: Grid) {
        self.0.insert(value, grid);
    }

    pub(super) fn take(&mut self, value: ValueId) -> Option<Grid> {
        self.0.remove(&value)
    }

    /// Gives the grid of an operator's inputs to the nodes and constants that it has become.
    pub fn pass_on(
        &mut self,
        graph: &Graph,
        inputs: &[ValueId],
        first: usize,
        results: &[ValueId],
    ) {
        let is_constant = |value: &&ValueId| graph[**value].constant.is_some();
        let Some(grid) = inputs.iter().filter(is_constant).find_map(|input| self.0.get(input))
        else {
            return;
        };
        let (grid, outputs) =
            (grid.clone(), graph.nodes[first..].iter().flat_map(|node| &node.outputs));
        for &value in outputs.chain(results.iter().filter(is_constant)) {
            self.0.entry(value).or_insert_with(|| grid.clone());
        }
    }
}

/// The byte that stands for `number`, give or take the rounding of floats.
pub fn on_grid(number: f32, quantisation: Quantisation) -> Option<i8> {
    let integer = quantisation.quantise(number);
    let is_near = (quantisation.dequantise(integer) - number).abs() < 1e-3 * quantisation.scale;
    integer.try_into().ok().filter(|_| is_near)
}
