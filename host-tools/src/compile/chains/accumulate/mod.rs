//! Layers that end a chain by adding each turn's rows to their totals: global pooling, reductions
//! over the rows, and an inner product of a flattened map.

mod finish;

use std::ops::Range;

use tazzina::format::chain::{AccumulateF32Params, AccumulateParams, FloatLayer, ProductsParams};
use tazzina::kernel;
use tazzina::op::{Op, Pool, Reduce, Reduction};
use tazzina::tensor::{DType, Element, Shape};
use zerocopy::IntoBytes;

use super::stage::Rows;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::lower::Lowered;
use crate::ir::{Graph, Node, Weights};

#[derive(Clone, Copy)]
pub struct Accumulation {
    kind: Kind,
    /// Of its input.
    dtype: DType,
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
                // Hybrid weights would become floats in flash, and round otherwise.
                let is_plain = match (weights, dtype) {
                    (Weights::Float { .. }, DType::F32) => !graph.stored.hybrid,
                    (weights, _) => matches!(weights, Weights::Int8 { .. }),
                };
                (is_dense && is_plain && !is_padded).then_some(Kind::Products)?
            }
            _ => return None,
        };
        let is_whole = matches!(kind, Kind::Products) || depth.is_multiple_of(outputs);
        let has_kernel = matches!(dtype, DType::F32 | DType::I8 | DType::I16);
        (is_whole && has_kernel).then_some(Self { kind, dtype, rows: rows.count, depth, outputs })
    }

    /// The type and the count of what it keeps from turn to turn, besides its output. For integers
    /// that is the totals.
    pub fn kept(&self) -> (DType, usize) {
        match (self.dtype, self.kind) {
            (DType::I8, _) => (DType::I32, self.outputs),
            (DType::I16, _) => (DType::I64, self.outputs),
            (_, Kind::Products) => (DType::I32, 0),
            _ => (DType::I32, 2 * self.outputs),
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
            let shapes = vec![terms()?, Shape::new(&[self.kept().1])?];
            Ok((Lowered::new(kernel::ACCUMULATE_F32, &parameters)?, shapes))
        };
        let [for_terms, for_products] = match self.dtype {
            DType::I16 => [kernel::ACCUMULATE_I16, kernel::ACCUMULATE_PRODUCTS_I16],
            _ => [kernel::ACCUMULATE_I8, kernel::ACCUMULATE_PRODUCTS_I8],
        };
        let integer = |reduction| -> Result<_> {
            let parameters = AccumulateParams { reduction, is_first };
            Ok((Lowered::new(for_terms, &parameters)?, vec![terms()?]))
        };
        let (lowered, shapes) = match (self.kind, self.dtype.is_float(), &node.weights) {
            (Kind::Pooling(pool), true, _) => float(FloatLayer::Pooling(pool, node.clamp))?,
            (Kind::Reduce(op), true, _) => float(FloatLayer::Reduce(op.reduction))?,
            (Kind::Pooling(Pool::Max), ..) => integer(Reduction::Max)?,
            (Kind::Pooling(_), ..) => integer(Reduction::Sum)?,
            (Kind::Reduce(op), ..) => integer(op.reduction)?,
            (Kind::Products, _, Some(Weights::Float { bias, .. })) => {
                let last = (rows.end == self.rows).then_some(node.clamp);
                let parameters = ProductsParams { is_first, last };
                let lowered = Lowered::new(kernel::ACCUMULATE_PRODUCTS_F32, &parameters)?;
                (Lowered { data: bias.as_bytes().to_vec(), ..lowered }, products()?)
            }
            (Kind::Products, ..) => {
                let parameters = ProductsParams { is_first, last: () };
                (Lowered::new(for_products, &parameters)?, products()?)
            }
        };
        Ok(Lowered { input_shapes: Some(shapes), ..lowered })
    }
}
