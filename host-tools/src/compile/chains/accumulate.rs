//! Layers that end a chain by adding each turn's rows to their totals: global pooling, reductions
//! over the rows, and an inner product of a flattened map.

use std::ops::Range;

use tazzina::format::chain::{
    AccumulateF32Params, AccumulateParams, Finish, FloatLayer, ProductsParams, TotalScaling,
    TotalsParams,
};
use tazzina::format::reduce::Dequantise;
use tazzina::format::requantise::Multiplier;
use tazzina::format::weights::FloatScaling;
use tazzina::kernel;
use tazzina::op::{Clamp, Op, Pool, Reduce, Reduction};
use tazzina::tensor::{DType, Element, Shape};
use zerocopy::IntoBytes;

use super::stage::Rows;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::lower::{Lowered, lower};
use crate::ir::{Graph, Node, Rounding, Weights};
use crate::target::Tuning;

#[derive(Clone, Copy)]
pub struct Accumulation {
    kind: Kind,
    is_float: bool,
    rows: usize,
    /// The elements in a row.
    depth: usize,
    outputs: usize,
}

#[derive(Clone, Copy)]
enum Kind {
    Pooling(Pool),
    Reduce(Reduce),
    Products,
}

impl Accumulation {
    /// If the node can be one, when its input arrives as `rows`.
    pub fn of(graph: &Graph, node: &Node, rows: Rows) -> Option<Self> {
        let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
        let (dtype, outputs) = (input.encoding.dtype, output.shape.elements());
        let depth = input.shape.elements() / rows.count;
        let kind = match (node.op, &node.weights, dtype) {
            (Op::Pooling(op), ..) if !op.window.is_padded() && !graph.dequantises(node) => {
                let is_global = op.window.taps() * outputs == input.shape.elements();
                (is_global && outputs == input.channels()).then_some(Kind::Pooling(op.pool))?
            }
            (Op::Reduce(op), ..) => {
                let long = (0..input.shape.rank()).filter(|&axis| input.shape[axis] > 1);
                let is_outermost = long.map(|axis| !op.reduces(axis)).is_sorted();
                is_outermost.then_some(Kind::Reduce(op))?
            }
            (Op::InnerProduct(_) | Op::Convolution(_), Some(weights), _) => {
                let is_padded = matches!(node.op, Op::Convolution(op) if op.window.is_padded());
                let is_dense =
                    weights.depth() == input.shape.elements() && outputs == weights.rows();
                let is_plain = matches!(
                    (weights, dtype),
                    (Weights::Float { .. }, DType::F32) | (Weights::Int8 { .. }, DType::I8)
                );
                (is_dense && is_plain && !is_padded).then_some(Kind::Products)?
            }
            _ => return None,
        };
        let is_whole = matches!(kind, Kind::Products) || depth.is_multiple_of(outputs);
        let is_float = dtype == DType::F32;
        (is_whole && (is_float || dtype == DType::I8)).then_some(Self {
            kind,
            is_float,
            rows: rows.count,
            depth,
            outputs,
        })
    }

    /// The words that it keeps from turn to turn, besides its output. In int8 they are the totals.
    pub fn words(&self) -> usize {
        match (self.is_float, self.kind) {
            (false, _) => self.outputs,
            (true, Kind::Products) => 0,
            (true, _) => 2 * self.outputs,
        }
    }

    fn terms(&self, rows: usize) -> usize {
        rows * self.depth / self.outputs
    }

    /// An inner product's weights by row, then by output. They are its calls' second input.
    pub fn weights(&self, node: &Node) -> Result<Option<Tensor>> {
        Ok(match &node.weights {
            Some(Weights::Float { values, .. }) => Some(self.by_rows(values)?),
            Some(Weights::Int8 { values, .. }) => Some(self.by_rows(values)?),
            _ => None,
        })
    }

    fn by_rows<T: Element>(&self, values: &[T]) -> Result<Tensor> {
        let filters = || values.chunks(self.rows * self.depth);
        let row = |row| filters().flat_map(move |filter| &filter[row * self.depth..][..self.depth]);
        let values: Vec<_> = (0..self.rows).flat_map(row).copied().collect();
        Tensor::new(&[self.rows, self.outputs, self.depth], &values)
    }

    /// The call that adds some rows.
    pub fn lower(&self, node: &Node, rows: &Range<usize>) -> Result<Lowered> {
        let (is_first, count) = (rows.start == 0, rows.len());
        let terms = || Shape::new(&[self.terms(count), self.outputs]);
        let products = || -> Result<_> {
            let weights = Shape::new(&[count, self.outputs, self.depth])?;
            Ok(vec![Shape::new(&[count, self.depth])?, weights])
        };
        let float = |like| -> Result<_> {
            let parameters = AccumulateF32Params { like, terms: self.terms(self.rows), is_first };
            let shapes = vec![terms()?, Shape::new(&[self.words()])?];
            Ok((Lowered::new(kernel::ACCUMULATE_F32, &parameters)?, shapes))
        };
        let int8 = |reduction| -> Result<_> {
            let parameters = AccumulateParams { reduction, is_first };
            Ok((Lowered::new(kernel::ACCUMULATE_I8, &parameters)?, vec![terms()?]))
        };
        let (lowered, shapes) = match (self.kind, self.is_float, &node.weights) {
            (Kind::Pooling(pool), true, _) => float(FloatLayer::Pooling(pool, node.clamp))?,
            (Kind::Reduce(op), true, _) => float(FloatLayer::Reduce(op.reduction))?,
            (Kind::Pooling(Pool::Max), ..) => int8(Reduction::Max)?,
            (Kind::Pooling(_), ..) => int8(Reduction::Sum)?,
            (Kind::Reduce(op), ..) => int8(op.reduction)?,
            (Kind::Products, _, Some(Weights::Float { bias, .. })) => {
                let last = (rows.end == self.rows).then_some(node.clamp);
                let parameters = ProductsParams { is_first, last };
                let lowered = Lowered::new(kernel::ACCUMULATE_PRODUCTS_F32, &parameters)?;
                (Lowered { data: bias.as_bytes().to_vec(), ..lowered }, products()?)
            }
            (Kind::Products, ..) => {
                let parameters = ProductsParams { is_first, last: () };
                (Lowered::new(kernel::ACCUMULATE_PRODUCTS_I8, &parameters)?, products()?)
            }
        };
        Ok(Lowered { input_shapes: Some(shapes), ..lowered })
    }

    /// The call after the loop that takes int8's totals to the output. Floats need none.
    pub fn finish(&self, graph: &Graph, node: &Node, tuning: Tuning) -> Result<Option<Lowered>> {
        let rounds_to_even = node.rounding == Rounding::NearestEven;
        let requantise = |finish, rounds_to_even, data: &[u8]| -> Result<_> {
            let parameters = TotalsParams { finish, rounds_to_even };
            Ok(Lowered {
                data: data.to_vec(),
                ..Lowered::new(kernel::REQUANTISE_TOTALS, &parameters)?
            })
        };
        let dequantise = |clamp: Clamp, scalings: &[FloatScaling]| -> Result<_> {
            let data = scalings.as_bytes().to_vec();
            Ok(Lowered { data, ..Lowered::new(kernel::DEQUANTISE_TOTALS, &clamp)? })
        };
        let lowered = match (self.kind, &node.weights) {
            _ if self.is_float => return Ok(None),
            (Kind::Pooling(pool), _) => {
                let terms = if pool == Pool::Max { 1 } else { self.terms(self.rows) as u32 };
                let finish = Finish::Average { terms, bounds: graph.output_stage(node) };
                requantise(finish, rounds_to_even && pool != Pool::Max, &[])
            }
            // The whole layer's parameters say how it finishes.
            (Kind::Reduce(_), _) if graph.dequantises(node) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, Dequantise { bias, scale }): (Reduce, _) = postcard::from_bytes(&whole)?;
                dequantise(Clamp::NONE, &vec![FloatScaling { bias, scale }; self.outputs])
            }
            (Kind::Reduce(_), _) => {
                let whole = lower(graph, node, tuning)?.parameters;
                let (_, finish): (Reduce, _) = postcard::from_bytes(&whole)?;
                requantise(Finish::Reduce(finish), rounds_to_even, &[])
            }
            (Kind::Products, Some(Weights::Int8 { values, scales, bias })) => {
                let input = graph[node.inputs[0]].encoding.affine();
                let biases =
                    values.chunks(self.rows * self.depth).zip(bias).map(|(filter, &bias)| {
                        let sum = filter.iter().fold(0_i32, |sum, &w| sum.wrapping_add(w.into()));
                        (bias as i32).wrapping_sub(sum.wrapping_mul(input.zero_point))
                    });
                if graph.dequantises(node) {
                    let scaling = |(bias, scale)| FloatScaling { bias, scale: input.scale * scale };
                    let scalings: Vec<_> = biases.zip(scales.iter().cycle()).map(scaling).collect();
                    dequantise(node.clamp, &scalings)
                } else {
                    let scaling = |(bias, Multiplier { mantissa, exponent })| TotalScaling {
                        bias,
                        mantissa,
                        exponent: exponent.into(),
                    };
                    let multipliers = graph.multipliers(node).expect("its weights are int8");
                    let scalings: Vec<_> = biases.zip(multipliers).map(scaling).collect();
                    let finish = Finish::Channels(graph.output_stage(node));
                    requantise(finish, rounds_to_even, scalings.as_bytes())
                }
            }
            (Kind::Products, _) => refuse!("only plain int8 weights can be accumulated"),
        };
        lowered.map(Some)
    }
}
