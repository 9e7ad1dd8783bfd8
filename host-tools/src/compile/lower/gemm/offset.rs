//! Packs int8 layers whose stored weights have a zero point: asymmetric bytes, and int4.

use tazzina::format::model::WORD;
use tazzina::format::narrow::NIBBLE_EXCESS;
use tazzina::format::requantise::QuantParams;
use tazzina::format::weights::RowScaling;
use tazzina::kernel::forms;
use tazzina::kernel::gemm::Form;
use zerocopy::IntoBytes;

use super::{Packed, Piece};
use crate::compile::lower::narrow::folded_bias;
use crate::ir::{Graph, Node};

pub struct Packer<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    /// The weights, less their zero point.
    pub values: &'a [i16],
    pub biases: &'a [i64],
}

impl Packer<'_> {
    /// `zero_point` is that of uint8. Padding is stored as that too, since its inputs are arbitrary.
    pub fn asymmetric(&self, pieces: &[Piece], zero_point: i32) -> Packed<i8> {
        let zero_point = zero_point - 128;
        self.pack(forms::ASYMMETRIC, pieces, zero_point, |filters| {
            filters.iter().flatten().map(|&weight| (i32::from(weight) + zero_point) as u8).collect()
        })
    }

    pub fn int4(&self, pieces: &[Piece]) -> Packed<i8> {
        self.pack(forms::INT4, pieces, self.node.rounding.choose(0, 1), |filters| {
            let row = |pair: &[Vec<i16>]| -> Vec<u8> {
                let high = |index: usize| pair.get(1).map_or(0, |odd| odd[index]);
                let byte = |(index, low)| 16 * high(index) + low + i16::from(NIBBLE_EXCESS);
                pair[0].iter().enumerate().map(|weight| byte(weight) as u8).collect()
            };
            filters.chunks(2).flat_map(row).collect()
        })
    }

    fn pack(
        &self,
        form: Form<i8>,
        pieces: &[Piece],
        setting: i32,
        rows: impl Fn(&[Vec<i16>]) -> Vec<u8>,
    ) -> Packed<i8> {
        let Self { graph, node, values, biases } = *self;
        let multipliers = graph.multipliers(node).expect("its weights are integers");
        let zero_point = graph[node.inputs[0]].encoding.affine().zero_point;
        let mut data = Vec::new();
        for piece in pieces {
            let mut filters = Vec::new();
            data.extend(setting.to_le_bytes());
            for row in piece.filters.clone() {
                let mut filter = piece.weights(values, values.len() / biases.len(), row);
                filter.resize(filter.len().next_multiple_of(4), 0);
                let bias = folded_bias(biases[row], &filter, zero_point);
                data.extend(RowScaling { bias, mantissa: multipliers[row].mantissa }.as_bytes());
                filters.push(filter);
            }
            data.extend(multipliers[piece.filters.clone()].iter().map(|it| it.exponent as u8));
            data.resize(data.len().next_multiple_of(WORD), 0);
            data.extend(rows(&filters));
        }
        let output = graph.output_stage(node);
        Packed { form, quant: QuantParams { input_zero_point: zero_point as i8, output }, data }
    }
}
