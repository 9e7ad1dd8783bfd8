//! Chooses a packing for int8 filters, and packs those that need no proof.

use tazzina::format::model::WORD;
use tazzina::format::requantise::{Multiplier, OutputStage, QuantParams};
use tazzina::format::weights::{RowScaling, TILE};
use tazzina::kernel::forms;
use tazzina::kernel::gemm::{Form, Kind};
use zerocopy::IntoBytes;

use super::filter::Filter;
use super::{Packed, Piece, tiles, vectors};
use crate::ir::{Graph, Node, Rounding};
use crate::target::Tuning;

/// What an inner product may take for speed, beyond a tenth more than its rows.
const SPARE_BYTES: usize = 384;

/// The same with Helium, whose packing has more padding and gains more speed.
const HELIUM_SPARE_BYTES: usize = 1024;

/// What a convolution of fewer than four channels may take for speed, beyond its rows.
const FEW_SPARE_BYTES: usize = 1024;

/// Packs one matrix, or gives `None` if its form would not be exact for these filters.
type Pack = fn(&[Filter], OutputStage) -> Option<Vec<u8>>;

pub struct Packer<'a> {
    values: &'a [i8],
    biases: &'a [i64],
    multipliers: Vec<Multiplier>,
    rounding: Rounding,
    quant: QuantParams,
    /// Whether the least code matters more than speed.
    is_slight: bool,
}

impl<'a> Packer<'a> {
    pub fn new(graph: &Graph, node: &Node, values: &'a [i8], biases: &'a [i64]) -> Self {
        let from = graph[node.inputs[0]].encoding.affine();
        let multipliers = graph.multipliers(node).expect("its weights are int8");
        let output = graph.output_stage(node);
        let quant = QuantParams { input_zero_point: from.zero_point as i8, output };
        let is_slight = graph.is_slight_product(node);
        Self { values, biases, multipliers, rounding: node.rounding, quant, is_slight }
    }

    /// Packs the pieces in the fastest way that gives the exact results for all of them.
    pub fn pack(&self, pieces: &[Piece], kind: Kind, tuning: Tuning) -> Packed<i8> {
        let bytes = |form: &Form<i8>| {
            let packing = form.packing(kind);
            let size = |piece: &Piece| packing.size(piece.filters.len(), piece.depth());
            pieces.iter().filter_map(size).map(|size| WORD * packing.words(size)).sum::<usize>()
        };
        let (rounding, row_bytes) = (self.rounding, bytes(&forms::ROWS));
        // Whole tiles are larger than their rows. That matters only in an inner product.
        let single = kind == Kind::InnerProduct;
        let spare = if tuning == Tuning::Helium { HELIUM_SPARE_BYTES } else { SPARE_BYTES };
        let small = !single || bytes(&forms::SIGNED) <= row_bytes + row_bytes / 10 + spare;
        let vectors = rounding.choose(forms::VECTORS, forms::VECTORS_EVEN);
        let small_vectors = !single || bytes(&vectors) <= row_bytes + row_bytes / 10 + spare;
        let worth_a_tile = pieces.iter().all(|piece| match piece.filters.len() {
            TILE.. => true,
            // Rows waste no MACs on padding channels, but take longer to requantise.
            few => {
                !single
                    && bytes(&forms::UNPAIRED) <= row_bytes + FEW_SPARE_BYTES
                    && piece.depth() <= 64 * few * few
            }
        });
        let even = rounding == Rounding::NearestEven;
        let merges = !single && pieces.iter().all(|piece| gains_by_merging(piece, tuning));

        // Fastest first: each form, its packer, and whether it is worth trying.
        let choices: [(_, Pack, _); _] = [
            (vectors, |rows, _| vectors::pack(rows), tuning == Tuning::Helium && small_vectors),
            (forms::UNPAIRED, tiles::unpaired, merges && worth_a_tile),
            (forms::RECTIFIED, tiles::rectified, small),
            (forms::SIGNED, tiles::signed, small),
            (forms::UNPAIRED, tiles::unpaired, small && worth_a_tile),
            (forms::SHIFTED, tiles::shifted, even && worth_a_tile),
            (rounding.choose(forms::ROWS, forms::ROWS_EVEN), |rows, _| Some(pack_rows(rows)), true),
        ];
        let attempt = |(form, pack, _): (Form<i8>, Pack, _)| {
            // One piece is unpacked at a time, since a layer may be most of the memory.
            let mut data = Vec::with_capacity(bytes(&form));
            for piece in pieces {
                data.extend(pack(&self.filters(piece), self.quant.output)?);
            }
            Some(Packed { form, quant: self.quant, data })
        };
        let passed_over = if self.is_slight { choices.len() - 1 } else { 0 };
        choices
            .into_iter()
            .skip(passed_over)
            .filter(|(form, _, worth)| *worth && form.kernel(kind).is_some())
            .find_map(attempt)
            .expect("rows suit every layer")
    }

    fn filters(&self, piece: &Piece) -> Vec<Filter> {
        let depth = self.values.len() / self.biases.len();
        let filter = |row: usize| {
            let mut weights = piece.weights(self.values, depth, row);
            weights.resize(weights.len().next_multiple_of(4), 0);
            let sum = weights.iter().fold(0_i32, |sum, &weight| sum.wrapping_add(weight.into()));
            let offset = sum.wrapping_mul(self.quant.input_zero_point.into());
            let bias = (self.biases[row] as i32).wrapping_sub(offset);
            Filter { weights, bias, multiplier: self.multipliers[row], rounding: self.rounding }
        };
        piece.filters.clone().map(filter).collect()
    }
}

/// Whether unpaired tiles beat paired ones, which they can where one product serves two pixels.
fn gains_by_merging(piece: &Piece, tuning: Tuning) -> bool {
    let (filters, depth) = (piece.filters.len(), piece.depth());
    match tuning {
        Tuning::Thumb1 => true,
        // In sixths of an instruction, each MAC saves 1, each input costs 5 and each output 18.
        Tuning::Thumb2 => filters * depth > 5 * depth + 18 * filters,
        Tuning::Portable | Tuning::Helium => false,
    }
}

fn pack_rows(filters: &[Filter]) -> Vec<u8> {
    let scaling =
        |filter: &Filter| RowScaling { bias: filter.bias, mantissa: filter.multiplier.mantissa };
    let mut data = filters.iter().map(scaling).collect::<Vec<_>>().as_bytes().to_vec();
    data.extend(filters.iter().map(|filter| filter.multiplier.exponent as u8));
    data.resize(data.len().next_multiple_of(4), 0);
    data.extend(filters.iter().flat_map(|filter| filter.weights.as_bytes()));
    data
}
