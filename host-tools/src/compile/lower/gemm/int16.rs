//! Packs the int8 filters of an int16 layer in pairs.

use tazzina::format::int16::{FloatScaling, QuantParams};
use tazzina::kernel::forms;
use tazzina::kernel::gemm::Form;
use zerocopy::{Immutable, IntoBytes};

use super::{Packed, Piece};
use crate::compile::lower::int16_filter::Filter;
use crate::ir::{Graph, Node};

pub struct Packer<'a> {
    pub values: &'a [i8],
    pub biases: &'a [i64],
    pub pieces: &'a [Piece],
    pub quant: QuantParams,
}

impl Packer<'_> {
    /// With fused requantisation, if that is exact for every filter.
    pub fn requantising(&self, graph: &Graph, node: &Node) -> Packed<i16> {
        let multipliers = graph.multipliers(node).expect("its weights are int8");
        let fused =
            |row, filter: &Filter| filter.fused(multipliers[row], node.rounding, self.quant);
        let reference =
            |row, filter: &Filter| Some(filter.reference(multipliers[row], node.rounding));
        self.pack(forms::PAIRS_FUSED, fused)
            .or_else(|| self.pack(forms::PAIRS, reference))
            .expect("the reference suits every layer")
    }

    /// With float outputs. `scales` has one for each filter, or one for all.
    pub fn dequantising(&self, graph: &Graph, node: &Node, scales: &[f32]) -> Packed<i16> {
        let input_scale = graph[node.inputs[0]].encoding.affine().scale;
        let scaling = |row: usize, filter: &Filter| {
            let scale = input_scale * scales[row % scales.len()];
            Some(FloatScaling {
                bias: filter.bias,
                scale,
                min: node.clamp.min,
                max: node.clamp.max,
            })
        };
        self.pack(forms::PAIRS_DEQUANTISING, scaling).expect("every filter has a scale")
    }

    /// `None` if a filter has no `scaling`.
    fn pack<S: Default + IntoBytes + Immutable>(
        &self,
        form: Form<i16>,
        scaling: impl Fn(usize, &Filter) -> Option<S>,
    ) -> Option<Packed<i16>> {
        let (depth, mut data) = (self.values.len() / self.biases.len(), Vec::new());
        for piece in self.pieces {
            let padded = piece.depth().next_multiple_of(4);
            for first in piece.filters.clone().step_by(2) {
                let (mut weights, mut scalings) = (vec![[0_i8; 2]; padded], <[S; 2]>::default());
                for (lane, row) in (first..piece.filters.end).take(2).enumerate() {
                    let own = piece.weights(self.values, depth, row);
                    let filter = Filter::new(own, self.biases[row], self.quant.input_zero_point);
                    scalings[lane] = scaling(row, &filter)?;
                    weights.iter_mut().zip(filter.weights).for_each(|(pair, it)| pair[lane] = it);
                }
                data.extend(weights.as_bytes());
                data.extend(scalings.as_bytes());
            }
        }
        Some(Packed { form, quant: self.quant, data })
    }
}
