//! Chooses a depthwise layer's packing, and lays out its weights.

mod direct;
mod int16;
mod narrow;
mod tiles;

use tazzina::format::depthwise::{Channel, LaneHead, Strips};
use tazzina::format::requantise::{Multiplier, QuantParams};
use tazzina::kernel::depthwise::{Depthwise3, FloatLanes, Lanes, Packing, Tiling};
use tazzina::kernel::{DEPTHWISE_F32, DEPTHWISE_LANES_I8, DEPTHWISE_TRIPLES_I8};
use tazzina::op::Convolution;
use tazzina::tensor::{DType, Element, Layout, Map};
use zerocopy::{Immutable, IntoBytes};

use super::Lowered;
use super::lowered::rounded;
use super::narrow::{are_int4, as_int8, centred};
use crate::Result;
use crate::ir::{Graph, Node, Rounding, Weights};
use crate::target::Tuning;
use tiles::Tiler;

/// Whether each input channel is a group. A lone channel goes to GEMM, whose filters share its patches.
pub fn suits(graph: &Graph, node: &Node, op: &Convolution) -> bool {
    op.groups > 1
        && graph[node.inputs[0]].shape.last() == Some(&op.groups)
        && !graph.dequantises(node)
        && (graph[node.output()].encoding.dtype != DType::I16
            || int16::scalings(graph, node).is_some())
}

pub fn lower(graph: &Graph, node: &Node, op: &Convolution, tuning: Tuning) -> Result<Lowered> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let map = |shape| Map::of(shape, Layout::ChannelLast);
    let tiler = Tiler {
        op,
        input: map(&input.shape)?,
        output: map(&output.shape)?,
        piece_of: graph.piece.map(|piece| piece.whole),
    };
    let taps = op.window.taps();
    match node.weights.as_ref().expect("a convolution has weights") {
        Weights::Float { values, bias } => {
            if graph.stored.hybrid
                && let Some(lowered) = narrow::hybrid(&tiler, node, values, bias)
            {
                return lowered;
            }
            let cut = tiler.cut::<FloatLanes>();
            let mut bias = bias.clone();
            bias.resize(bias.len().next_multiple_of(FloatLanes::CHANNELS), 0.0);
            let weights = side_by_side::<FloatLanes, _>(&tiler.oriented(values, cut), taps);
            tiler.lower::<FloatLanes>(DEPTHWISE_F32, cut, node.clamp, joined(&bias, &weights))
        }
        Weights::Int8 { values, .. } if input.encoding.dtype == DType::I16 => {
            int16::lower(graph, node, &tiler, values)
        }
        Weights::Int8 { values, bias, .. } => int8(graph, node, &tiler, values, bias, tuning),
        Weights::Uint8 { values, quantisation, bias } => {
            let values = centred(values, quantisation.zero_point);
            match as_int8(&values) {
                Some(values) => int8(graph, node, &tiler, &values, bias, tuning),
                None => narrow::asymmetric(&tiler, graph, node, &values, bias)
                    .unwrap_or_else(|| super::gemm::lower(graph, node, tuning)),
            }
        }
    }
}

fn int8(
    graph: &Graph,
    node: &Node,
    tiler: &Tiler,
    values: &[i8],
    bias: &[i64],
    tuning: Tuning,
) -> Result<Lowered> {
    let taps = tiler.op.window.taps();
    let (from, multipliers) = (graph[node.inputs[0]].encoding.affine(), graph.multipliers(node));
    let filters = values.chunks(taps).zip(bias).zip(multipliers.expect("they are int8"));
    let channels: Vec<_> = filters
        .map(|((filter, bias), multiplier)| {
            let sum = filter.iter().fold(0_i32, |sum, &w| sum.wrapping_add(w.into()));
            channel((*bias as i32).wrapping_sub(sum.wrapping_mul(from.zero_point)), multiplier)
        })
        .collect();
    let quant =
        QuantParams { input_zero_point: from.zero_point as i8, output: graph.output_stage(node) };
    if are_int4(graph, values)
        && node.rounding == Rounding::Double
        && let Some(lowered) = narrow::int4(tiler, tuning, values, &channels, quant)
    {
        return lowered;
    }
    // Pieces of a layer share their weights only if they have the same packing. Helium's tiles are as
    // quick on a tiny map.
    let is_edge = graph[node.output()].rows.is_some() && tiler.op.window.is_padded();
    if (graph.piece.is_none() && !is_edge)
        && (!graph.state.is_empty() || tuning != Tuning::Helium)
        && let Some(lowered) = direct::lower(tiler, values, &channels, (quant, node.rounding))
    {
        return lowered;
    }
    let cut = tiler.cut::<Depthwise3>();
    if tuning != Tuning::Helium && Depthwise3::suits(&tiler.tiling(cut)) {
        let weights = depthwise3_weights(&tiler.oriented(values, cut), &tiler.tiling(cut));
        let channels: Vec<_> = channels.into_iter().map(normalised).collect();
        let data = joined(&channels, &weights);
        let kernel = rounded(DEPTHWISE_TRIPLES_I8, node.rounding);
        tiler.lower::<Depthwise3>(kernel, cut, quant, data)
    } else {
        let cut = tiler.cut::<Lanes>();
        let heads: Vec<_> = channels.chunks(<Lanes>::CHANNELS).map(head).collect();
        let data = joined(&heads, &side_by_side::<Lanes, _>(&tiler.oriented(values, cut), taps));
        let kernel = rounded(DEPTHWISE_LANES_I8, node.rounding);
        tiler.lower::<Lanes>(kernel, cut, quant, data)
    }
}

fn channel(bias: i32, Multiplier { mantissa, exponent }: Multiplier) -> Channel {
    Channel { bias, mantissa, exponent: exponent.into() }
}

/// With a mantissa of at least 2^30, as depthwise3 and the direct kernel need.
fn normalised(Channel { bias, mantissa, exponent }: Channel) -> Channel {
    let spare = mantissa.leading_zeros() as i32 - 1;
    if mantissa == 0 || exponent - spare < -31 {
        // The least multiplier that the kernel takes also makes 0 of any sum without a bias.
        return Channel { bias: 0, mantissa: 1 << 30, exponent: -31 };
    }
    Channel { bias, mantissa: mantissa << spare, exponent: exponent - spare }
}

fn joined<H: IntoBytes + Immutable, W: Element>(heads: &[H], weights: &[W]) -> Vec<u8> {
    [heads.as_bytes(), weights.as_bytes()].concat()
}

fn head(channels: &[Channel]) -> LaneHead {
    let mut head = LaneHead::default();
    for (lane, channel) in channels.iter().enumerate() {
        head.biases[lane] = channel.bias;
        head.mantissas[lane] = channel.mantissa;
        head.exponents[lane] = channel.exponent as i8;
    }
    head
}

/// The filters of each group, tap by tap. A last group is filled up with zeros.
fn side_by_side<P: Packing, W: Element>(filters: &[W], taps: usize) -> Vec<W> {
    let mut packed = Vec::new();
    for group in filters.chunks(P::CHANNELS * taps) {
        for tap in 0..taps {
            let weight = |lane| group.get(lane * taps + tap).copied().unwrap_or_default();
            packed.extend((0..P::CHANNELS).map(weight));
        }
    }
    packed
}

/// Each filter strip by strip. A cell that is no tap has a weight of zero.
fn depthwise3_weights(filters: &[i8], tiling: &Tiling) -> Vec<i8> {
    let (columns, strips) = (tiling.columns.sweep, Strips::of(&tiling.columns.sweep));
    let weight = |row: &[i8], cell: usize| {
        let tap =
            row.get(cell / columns.dilation).filter(|_| cell.is_multiple_of(columns.dilation));
        tap.copied().unwrap_or(0)
    };
    let mut packed = Vec::new();
    for filter in filters.chunks(tiling.taps()) {
        for first in (0..strips.count).map(|strip| strip * strips.step) {
            let row = |row| triple([0, 1, 2].map(|cell| weight(row, first + cell)));
            packed.extend(filter.chunks(columns.size).flat_map(row));
        }
    }
    packed
}

/// Three neighbouring weights as they are stored. The even bytes are the first two, and the odd
/// bytes are the last two.
fn triple([first, second, third]: [i8; 3]) -> [i8; 4] {
    [first, second, second, third]
}
