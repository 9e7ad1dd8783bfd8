//! Chooses a packing for int8 filters, and packs those that need no proof.

use tazzina::kernel::dense::packing::Int8Ends;
use tazzina::kernel::dense::packing::fused::{RECTIFIED, RECTIFIED_SINGLY, SIGNED, SIGNED_SINGLY};
use tazzina::kernel::dense::packing::paired::{self, TILE};
use tazzina::kernel::dense::packing::rows::{self, Scaling};
use tazzina::kernel::requantise::{Multiplier, Narrowing};
use zerocopy::IntoBytes;

use super::operator::Kind;
use super::{Form, Packed, Piece, fused, vectors};
use crate::graph::{Graph, Node};
use crate::target::Tuning;

/// What an inner product may take for speed, beyond a tenth more than its weights and biases.
const SPARE_BYTES: usize = 384;

/// One output channel: `multiplier * (bias + weights · x)`, where `x` is the stored bytes.
#[derive(Clone)]
pub struct Filter {
    /// Padded to whole quads.
    pub weights: Vec<i8>,
    pub bias: i32,
    pub multiplier: Multiplier,
}

pub struct Layer<'a> {
    values: &'a [i8],
    biases: &'a [i32],
    multipliers: Vec<Multiplier>,
    ends: Int8Ends,
}

impl<'a> Layer<'a> {
    pub fn new(graph: &Graph, node: &Node, values: &'a [i8], biases: &'a [i32]) -> Self {
        let [from, to] = [node.inputs[0], node.output].map(|value| graph[value].encoding.affine());
        let multipliers = graph.multipliers(node).expect("its weights are int8");
        let output = Narrowing::new(to, node.clamp);
        let ends = Int8Ends { input_zero_point: from.zero_point as i8, output };
        Self { values, biases, multipliers, ends }
    }

    /// Packs the pieces in the fastest way that gives the exact results for all of them.
    pub fn pack(&self, pieces: &[Piece], kind: Kind, tuning: Tuning) -> Packed<i8> {
        let matrices: Vec<_> = pieces.iter().map(|piece| self.filters(piece)).collect();
        let attempt = |form, packing, pack: fn(&[Filter], Narrowing) -> Option<Vec<u8>>| {
            let data = matrices.iter().map(|filters| pack(filters, self.ends.output));
            let data = data.collect::<Option<Vec<_>>>()?.concat();
            Some(Packed { form, packing, ends: self.ends, data })
        };
        let (rectified, signed) = match kind {
            Kind::InnerProduct => (&RECTIFIED_SINGLY, &SIGNED_SINGLY),
            _ => (&RECTIFIED, &SIGNED),
        };
        // A fused tile is larger than its channels' rows. In a convolution that hardly counts.
        let compact = self.values.len() + size_of_val(self.biases);
        let largest = if kind == Kind::InnerProduct {
            compact + compact / 10 + SPARE_BYTES
        } else {
            usize::MAX
        };
        let small = |packed: &Packed<i8>| packed.data.len() <= largest;
        (tuning == Tuning::Helium)
            .then(|| attempt(Form::Vectors, vectors::PACKING, |rows, _| vectors::pack(rows)))
            .and_then(|packed| packed.filter(small))
            .or_else(|| attempt(Form::Rectified, rectified, fused::rectified))
            .or_else(|| attempt(Form::Signed, signed, fused::signed))
            .filter(small)
            .or_else(|| attempt(Form::Paired, &paired::PACKING, |rows, _| pack_paired(rows)))
            .or_else(|| attempt(Form::Rows, &rows::PACKING, |rows, _| Some(pack_rows(rows))))
            .expect("rows suit every layer")
    }

    fn filters(&self, piece: &Piece) -> Vec<Filter> {
        let depth = self.values.len() / self.biases.len();
        let filter = |row: usize| {
            let mut weights = piece.weights(self.values, depth, row);
            weights.resize(weights.len().next_multiple_of(4), 0);
            let sum = weights.iter().fold(0_i32, |sum, &weight| sum.wrapping_add(weight.into()));
            let offset = sum.wrapping_mul(self.ends.input_zero_point.into());
            let bias = self.biases[row].wrapping_sub(offset);
            Filter { weights, bias, multiplier: self.multipliers[row] }
        };
        piece.filters.clone().map(filter).collect()
    }
}

/// The weights of a tile, unless two of them do not fit a halfword.
pub fn quads(tile: &[Filter]) -> Option<Vec<u8>> {
    let quad = |index: usize| {
        paired::quad(std::array::from_fn(|channel| tile[channel].weights.as_chunks().0[index]))
    };
    let quads = (0..tile[0].weights.len() / 4).map(quad).collect::<Option<Vec<_>>>()?;
    Some(quads.as_bytes().to_vec())
}

fn tables(filters: &[Filter]) -> Vec<u8> {
    let scaling =
        |filter: &Filter| Scaling { bias: filter.bias, mantissa: filter.multiplier.mantissa };
    let mut data = filters.iter().map(scaling).collect::<Vec<_>>().as_bytes().to_vec();
    data.extend(filters.iter().map(|filter| filter.multiplier.exponent as u8));
    data.resize(data.len().next_multiple_of(4), 0);
    data
}

fn pack_rows(filters: &[Filter]) -> Vec<u8> {
    let mut data = tables(filters);
    data.extend(filters.iter().flat_map(|filter| filter.weights.as_bytes()));
    data
}

fn pack_paired(filters: &[Filter]) -> Option<Vec<u8>> {
    let (mut data, (tiles, rest)) = (tables(filters), filters.as_chunks::<TILE>());
    for tile in tiles {
        data.extend(quads(tile)?);
    }
    data.extend(rest.iter().flat_map(|filter| filter.weights.as_bytes()));
    Some(data)
}
