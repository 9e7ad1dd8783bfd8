//! Lays out a depthwise layer with int16 inputs.

use tazzina::format::int16::FusedScaling;
use tazzina::kernel::DEPTHWISE_I16;
use tazzina::kernel::depthwise::{Int16Lanes, Packing};

use super::tiles::Tiler;
use super::{joined, side_by_side};
use crate::Result;
use crate::compile::lower::Lowered;
use crate::compile::lower::int16_filter::Filter;
use crate::ir::{Graph, Node, Weights};

/// Each channel's requantisation, if all can be fused. The kernel has no other kind.
pub fn scalings(graph: &Graph, node: &Node) -> Option<Vec<FusedScaling>> {
    let Some(Weights::Int8 { values, bias, .. }) = &node.weights else { return None };
    let quant = graph.int16_quant(node);
    let filters = values.chunks(values.len() / bias.len()).zip(bias).zip(graph.multipliers(node)?);
    filters
        .map(|((weights, &bias), multiplier)| {
            let filter = Filter::new(weights.to_vec(), bias, quant.input_zero_point);
            filter.fused(multiplier, node.rounding, quant)
        })
        .collect()
}

pub fn lower(graph: &Graph, node: &Node, tiler: &Tiler<'_>, values: &[i8]) -> Result<Lowered> {
    let mut scalings = scalings(graph, node).expect("the layer suits the kernel");
    scalings.resize(scalings.len().next_multiple_of(Int16Lanes::CHANNELS), FusedScaling::default());
    let cut = tiler.cut::<Int16Lanes>();
    let weights =
        side_by_side::<Int16Lanes, _>(&tiler.oriented(values, cut), tiler.op.window.taps());
    let data = joined(&scalings, &weights);
    tiler.lower::<Int16Lanes>(DEPTHWISE_I16, cut, graph.int16_quant(node), data)
}
