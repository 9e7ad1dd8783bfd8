//! What the packers of int4, asymmetric and hybrid weights share.

use tazzina::format::narrow::HybridHead;

use crate::compile::grid::Grid;
use crate::ir::Graph;

/// Whether int8 weights are to be stored in four bits.
pub fn are_int4(graph: &Graph, values: &[i8]) -> bool {
    graph.stored.int4 && values.iter().all(|weight| (-8..8).contains(weight))
}

/// Uint8 weights less their zero point.
pub fn centred(values: &[u8], zero_point: i32) -> Vec<i16> {
    values.iter().map(|&stored| (i32::from(stored) - zero_point) as i16).collect()
}

/// The same in int8, if they all fit.
pub fn as_int8(centred: &[i16]) -> Option<Vec<i8>> {
    centred.iter().map(|&weight| weight.try_into().ok()).collect()
}

/// A bias for sums of the stored inputs, whose zero point it takes off.
pub fn folded_bias(bias: i64, filter: &[i16], input_zero_point: i32) -> i32 {
    let sum: i64 = filter.iter().map(|&weight| i64::from(weight)).sum();
    bias.wrapping_sub(sum * i64::from(input_zero_point)) as i32
}

/// Two weights to a byte, the first in the low nibble.
pub fn nibbles(weights: &[u8]) -> Vec<u8> {
    weights.as_chunks().0.iter().map(|[low, high]| low & 0xF | high << 4).collect()
}

/// The head of up to four channels.
pub fn hybrid_head(grids: &[Grid], biases: &[f32]) -> HybridHead {
    let mut head = HybridHead::default();
    for (lane, (grid, &bias)) in grids.iter().zip(biases).enumerate() {
        (head.scales[lane], head.zero_points[lane]) = (grid.scale, grid.zero_point);
        head.biases[lane] = bias;
    }
    head
}
