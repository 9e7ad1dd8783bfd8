//! Packs the weights of convolutions, deconvolutions and inner products.

mod dequantising;
mod filter;
mod float;
mod folding;
mod hybrid;
mod int16;
mod int8;
mod offset;
mod operator;
#[cfg(test)]
mod tests;
mod tiles;
mod vectors;

use std::ops::Range;

use tazzina::format::narrow::MAX_INT4_DEPTH;
use tazzina::format::requantise::Number;
use tazzina::kernel::gemm::Form;
use tazzina::tensor::DType;

use super::{Lowered, narrow};
use crate::Result;
use crate::ir::{Graph, Node, Weights};
use crate::target::Tuning;
use operator::Operator;
pub use operator::SCRATCH_BYTES;

/// A matrix that is packed on its own: some of a layer's filters, and some of their taps.
struct Piece {
    filters: Range<usize>,
    /// `None` stands for zeros.
    taps: Vec<Option<usize>>,
    /// The weights in a tap.
    tap_length: usize,
}

impl Piece {
    fn depth(&self) -> usize {
        self.taps.len() * self.tap_length
    }

    /// This piece's part of one of the layer's filters, which are all `depth` long.
    fn weights<T: Copy + Default>(&self, values: &[T], depth: usize, filter: usize) -> Vec<T> {
        let filter = &values[filter * depth..][..depth];
        let weight = |tap: Option<usize>, index: usize| {
            tap.map_or_else(T::default, |tap| filter[tap * self.tap_length + index])
        };
        self.taps
            .iter()
            .flat_map(|&tap| (0..self.tap_length).map(move |i| weight(tap, i)))
            .collect()
    }
}

/// A layer's filters in one packing.
struct Packed<T: Number> {
    form: Form<T>,
    quant: T::Quant,
    data: Vec<u8>,
}

pub fn lower(graph: &Graph, node: &Node, tuning: Tuning) -> Result<Lowered> {
    if let Some((graph, node)) = folding::fold(graph, node) {
        let lowered = lower(&graph, &node, tuning)?;
        let input_shapes = lowered.input_shapes.or(Some(vec![graph[node.inputs[0]].shape]));
        return Ok(Lowered { input_shapes, ..lowered });
    }
    let Some(weights) = &node.weights else { refuse!("{} needs weights", node.op.name()) };
    let operator = Operator::of(graph, node, weights, tuning)?;
    let scratch = graph.piece.map_or(SCRATCH_BYTES, |piece| piece.scratch_bytes);
    let pieces = operator.pieces();
    match weights {
        Weights::Float { values, bias } => {
            let narrow =
                hybrid::pack(graph.stored, values, bias, &pieces, operator.kind(), node.clamp);
            operator.lower(
                narrow.unwrap_or_else(|| float::pack(values, bias, &pieces, node.clamp)),
                scratch,
            )
        }
        Weights::Int8 { values, scales, bias }
            if graph[node.inputs[0]].encoding.dtype == DType::I16 =>
        {
            let quant = graph.int16_quant(node);
            let packer = int16::Packer { values, biases: bias, pieces: &pieces, quant };
            if graph.dequantises(node) {
                operator.with_outputs_of(2).lower(packer.dequantising(graph, node, scales), scratch)
            } else {
                operator.lower(packer.requantising(graph, node), scratch)
            }
        }
        Weights::Int8 { values, scales, bias } if graph.dequantises(node) => {
            let input = graph[node.inputs[0]].encoding.affine();
            let packed = dequantising::pack(values, scales, bias, &pieces, input, node.clamp);
            operator.with_outputs_of(size_of::<f32>()).lower(packed, scratch)
        }
        Weights::Int8 { values, bias, .. }
            if narrow::are_int4(graph, values) && weights.depth() <= MAX_INT4_DEPTH =>
        {
            let values = &Vec::from_iter(values.iter().map(|&weight| weight.into()));
            operator
                .lower(offset::Packer { graph, node, values, biases: bias }.int4(&pieces), scratch)
        }
        Weights::Uint8 { values, quantisation, bias } => {
            let values = &narrow::centred(values, quantisation.zero_point);
            operator.lower(
                match narrow::as_int8(values) {
                    Some(values) => int8::Packer::new(graph, node, &values, bias).pack(
                        &pieces,
                        operator.kind(),
                        tuning,
                    ),
                    None => offset::Packer { graph, node, values, biases: bias }
                        .asymmetric(&pieces, quantisation.zero_point),
                },
                scratch,
            )
        }
        Weights::Int8 { values, bias, .. } => {
            let packer = int8::Packer::new(graph, node, values, bias);
            operator.lower(packer.pack(&pieces, operator.kind(), tuning), scratch)
        }
    }
}
