//! Packs depthwise weights that are int4, asymmetric or hybrid.

use tazzina::format::depthwise::{Channel, Strips};
use tazzina::format::narrow::MAX_UNPACKED;
use tazzina::format::requantise::QuantParams;
use tazzina::kernel::depthwise::{Depthwise3, FloatLanes, Lanes, Packing};
use tazzina::kernel::{
    DEPTHWISE_HYBRID, DEPTHWISE_LANES_I4, DEPTHWISE_TRIPLES_ASYMMETRIC, DEPTHWISE_TRIPLES_I4,
};
use zerocopy::IntoBytes;

use super::tiles::Tiler;
use super::{channel, depthwise3_weights, head, joined, normalised, side_by_side};
use crate::Result;
use crate::compile::grid::Grid;
use crate::compile::lower::Lowered;
use crate::compile::lower::narrow::{folded_bias, hybrid_head, nibbles};
use crate::ir::{Graph, Node};
use crate::target::Tuning;

/// A float layer with a byte for each weight, if that loses nothing and saves something.
pub fn hybrid(tiler: &Tiler, node: &Node, values: &[f32], bias: &[f32]) -> Option<Result<Lowered>> {
    const LANES: usize = FloatLanes::CHANNELS;
    let (taps, cut) = (tiler.op.window.taps(), tiler.cut::<FloatLanes>());
    let grids = Grid::of_rows(values, taps, u8::MAX).filter(|_| taps > 1)?;
    let groups = grids.chunks(LANES).zip(bias.chunks(LANES));
    let heads: Vec<_> = groups.map(|(grids, biases)| hybrid_head(grids, biases)).collect();
    let mut weights = vec![[0; LANES]; heads.len() * taps];
    for (index, weight) in tiler.oriented(values, cut).into_iter().enumerate() {
        let (channel, tap) = (index / taps, index % taps);
        weights[channel / LANES * taps + tap][channel % LANES] = grids[channel].stored(weight);
    }
    let data = joined(&heads, weights.as_flattened());
    Some(tiler.lower::<FloatLanes>(DEPTHWISE_HYBRID, cut, node.clamp, data))
}

/// An int8 layer with a nibble for each weight, unless its window is too large to unpack.
pub fn int4(
    tiler: &Tiler,
    tuning: Tuning,
    values: &[i8],
    channels: &[Channel],
    quant: QuantParams,
) -> Option<Result<Lowered>> {
    let (taps, cut) = (tiler.op.window.taps(), tiler.cut::<Depthwise3>());
    let tiling = tiler.tiling(cut);
    let triples = Strips::of(&tiling.columns.sweep).count * tiling.rows.sweep.size;
    if tuning != Tuning::Helium
        && Depthwise3::suits(&tiling)
        && tiler.input.channels == tiler.output.channels
        && 4 * triples * <Depthwise3>::CHANNELS <= MAX_UNPACKED
    {
        let weights = depthwise3_weights(&tiler.oriented(values, cut), &tiling);
        let channels: Vec<_> = channels.iter().copied().map(normalised).collect();
        let data = joined(&channels, &nibbles(weights.as_bytes()));
        return Some(tiler.lower::<Depthwise3>(DEPTHWISE_TRIPLES_I4, cut, quant, data));
    }
    (taps * <Lanes>::CHANNELS <= MAX_UNPACKED).then(|| {
        let cut = tiler.cut::<Lanes>();
        let heads: Vec<_> = channels.chunks(<Lanes>::CHANNELS).map(head).collect();
        let weights = side_by_side::<Lanes, _>(&tiler.oriented(values, cut), taps);
        let data = joined(&heads, &nibbles(weights.as_bytes()));
        tiler.lower::<Lanes>(DEPTHWISE_LANES_I4, cut, quant, data)
    })
}

/// An int8 layer whose weights have nine bits, as sums of two bytes. `None` if its window is wider
/// than a strip, or a weight is 255.
pub fn asymmetric(
    tiler: &Tiler,
    graph: &Graph,
    node: &Node,
    values: &[i16],
    bias: &[i64],
) -> Option<Result<Lowered>> {
    let (taps, cut) = (tiler.op.window.taps(), tiler.cut::<Depthwise3>());
    let tiling = tiler.tiling(cut);
    (Depthwise3::suits(&tiling) && Strips::of(&tiling.columns.sweep).count == 1).then_some(())?;
    let zero_point = graph[node.inputs[0]].encoding.affine().zero_point;
    let (mut channels, mut halves) = (Vec::new(), Vec::new());
    let oriented = tiler.oriented(values, cut);
    let filters = oriented.chunks(taps).zip(bias).zip(graph.multipliers(node)?);
    for ((filter, &bias), multiplier) in filters {
        channels.push(normalised(channel(folded_bias(bias, filter, zero_point), multiplier)));
        for half in [|weight| weight / 2, |weight| weight - weight / 2] as [fn(i16) -> i16; 2] {
            for &weight in filter {
                halves.push(i8::try_from(half(weight)).ok()?);
            }
        }
    }
    let quant =
        QuantParams { input_zero_point: zero_point as i8, output: graph.output_stage(node) };
    let data = joined(&channels, &depthwise3_weights(&halves, &tiling));
    Some(tiler.lower::<Depthwise3>(DEPTHWISE_TRIPLES_ASYMMETRIC, cut, quant, data))
}
