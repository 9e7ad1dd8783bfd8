//! Chooses a depthwise layer's packing and tiles, and lays out its weights.

use serde::Serialize;
use tazzina::kernel::channelwise::depthwise::{
    Channel, FloatLanes, Head, Lanes, Packing, Tiling, Triples, triple,
};
use tazzina::kernel::requantise::{Multiplier, Narrowing};
use tazzina::kernel::{DEPTHWISE_F32, DEPTHWISE_LANES_I8, DEPTHWISE_TRIPLES_I8, Kernel};
use tazzina::layer::{Convolution, Pair};
use zerocopy::{Immutable, IntoBytes};

use super::super::{Lowered, Overlap};
use crate::Result;
use crate::graph::{Graph, Node, Weights};
use crate::target::Tuning;

/// The cells that any layer may have. A map of 14 by 14 fits, and so runs in place.
const CELLS: usize = 360;

pub fn lower(graph: &Graph, node: &Node, op: &Convolution, tuning: Tuning) -> Result<Lowered> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output]);
    let (tiling, _) =
        Tiling::new(op, &input.shape, Pair::from(1)).expect("the graph has checked it");
    let layer = Layer { op, tiling, keeps_shape: input.shape == output.shape };
    match node.weights.as_ref().expect("a convolution has weights") {
        Weights::Float { values, bias } => {
            let mut data = bias.as_bytes().to_vec();
            data.resize(data.len().next_multiple_of(size_of::<f32>() * FloatLanes::CHANNELS), 0);
            data.extend(side_by_side::<FloatLanes>(values, tiling.taps()).as_bytes());
            layer.lower::<FloatLanes>(DEPTHWISE_F32, &node.clamp, data)
        }
        Weights::Int8 { values, scales, bias } => {
            let (from, to) = (input.encoding.affine(), output.encoding.affine());
            let filters = values.chunks(tiling.taps()).zip(bias).zip(scales.iter().cycle());
            let channels: Vec<_> = filters
                .map(|((filter, bias), &scale)| {
                    let sum = filter.iter().fold(0_i32, |sum, &w| sum.wrapping_add(w.into()));
                    let real = f64::from(from.scale) * f64::from(scale) / f64::from(to.scale);
                    let Multiplier { mantissa, exponent } = Multiplier::new(real);
                    let bias = bias.wrapping_sub(sum.wrapping_mul(from.zero_point));
                    Channel { bias, mantissa, exponent: exponent.into() }
                })
                .collect();
            let parameters = (from.zero_point as i8, Narrowing::new(to, node.clamp));
            if tuning == Tuning::Dsp && Triples::suits(&tiling) {
                let data = joined(&channels, &in_triples(values, &tiling));
                layer.lower::<Triples>(DEPTHWISE_TRIPLES_I8, &parameters, data)
            } else {
                let heads: Vec<_> = channels.chunks(Lanes::CHANNELS).map(head).collect();
                let data = joined(&heads, &side_by_side::<Lanes>(values, tiling.taps()));
                layer.lower::<Lanes>(DEPTHWISE_LANES_I8, &parameters, data)
            }
        }
    }
}

fn joined<H: IntoBytes + Immutable>(heads: &[H], weights: &[i8]) -> Vec<u8> {
    [heads.as_bytes(), weights.as_bytes()].concat()
}

fn head(channels: &[Channel]) -> Head {
    let mut head = Head::default();
    for (lane, channel) in channels.iter().enumerate() {
        head.biases[lane] = channel.bias;
        head.mantissas[lane] = channel.mantissa;
        head.exponents[lane] = channel.exponent as i8;
    }
    head
}

/// The filters of each group, tap by tap. A last group is filled up with zeros.
fn side_by_side<P: Packing>(filters: &[P::Value], taps: usize) -> Vec<P::Value> {
    let mut packed = Vec::new();
    for group in filters.chunks(P::CHANNELS * taps) {
        for tap in 0..taps {
            let weight = |lane| group.get(lane * taps + tap).copied().unwrap_or_default();
            packed.extend((0..P::CHANNELS).map(weight));
        }
    }
    packed
}

/// Each filter in strips three columns wide. A last strip is filled up with zeros.
fn in_triples(filters: &[i8], tiling: &Tiling) -> Vec<i8> {
    let width = tiling.columns.sweep.size;
    let mut packed = Vec::new();
    for filter in filters.chunks(tiling.taps()) {
        for first in (0..width).step_by(3) {
            packed.extend(filter.chunks(width).flat_map(|row| {
                triple([0, 1, 2].map(|tap| row.get(first + tap).copied().unwrap_or(0)))
            }));
        }
    }
    packed
}

struct Layer<'n> {
    op: &'n Convolution,
    tiling: Tiling,
    keeps_shape: bool,
}

impl Layer<'_> {
    fn lower<P: Packing>(
        &self,
        kernel: Kernel,
        parameters: &impl Serialize,
        data: Vec<u8>,
    ) -> Result<Lowered> {
        let size = self.tile_size::<P>();
        let tiling = self.tiling.cut(size);
        let Ok(cells) = tiling.cells(P::PIXELS) else {
            refuse!("its window spans too many pixels"; "use a smaller window or dilation");
        };
        let tiles = || (0..tiling.tiles()).map(|index| tiling.tile(index));
        let lead = tiles().map(|tile| tile.output.end.saturating_sub(tile.first_input)).max();
        let whole = size == Pair::from((tiling.rows.outputs, tiling.columns.outputs));
        Ok(Lowered {
            data,
            scratch: cells.height * cells.width * P::CHANNELS * size_of::<P::Cell>(),
            overlap: match whole && self.keeps_shape {
                true => Overlap::InPlace,
                false => Overlap::Lead(lead.unwrap_or(0) * size_of::<P::Value>()),
            },
            ..Lowered::new(kernel, &(self.op, size, parameters))?
        })
    }

    /// Tiles as wide as the cells allow, since the lead grows with their height.
    fn tile_size<P: Packing>(&self) -> Pair {
        let (height, width) = (self.tiling.rows.outputs, self.tiling.columns.outputs);
        let cells = |height, width| {
            let cells = self.tiling.cut(Pair { height, width }).cells(P::PIXELS);
            cells.map_or(usize::MAX, |cells| cells.height * cells.width)
        };
        // A wide window gets more, or copying its input would cost more than using it.
        let budget = CELLS.max(cells(2, P::PIXELS).saturating_mul(2));
        let width = largest_share(width, P::PIXELS, |width| cells(2, width) <= budget);
        Pair { height: largest_share(height, 1, |height| cells(height, width) <= budget), width }
    }
}

/// The size of the fewest nearly equal parts of `total` that fit. It is `total` or a multiple of
/// `step`.
fn largest_share(total: usize, step: usize, fits: impl Fn(usize) -> bool) -> usize {
    let mut shares =
        (1..=total).map(|parts| total.div_ceil(parts).next_multiple_of(step).min(total));
    shares.find(|&share| fits(share)).unwrap_or(step.min(total))
}
