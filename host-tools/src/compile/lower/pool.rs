//! Lowers pooling, and works out how far its output may overlap its input.

use tazzina::format::pool::PoolParams;
use tazzina::format::reduce::{ReduceParams, Requantise};
use tazzina::format::requantise::{Multiplier, OutputStage};
use tazzina::kernel::pool::pixels_at_once;
use tazzina::kernel::{MEAN_I8, POOLING_F32, POOLING_I8, POOLING_I16, POOLING_U8};
use tazzina::op::{Pool, Pooling, Reduce, Reduction, Window};
use tazzina::tensor::{DType, Layout, Map};

use super::lowered::rounded;
use super::reduce::suits_mean_kernel;
use super::{Lowered, Overlap};
use crate::Result;
use crate::ir::{Graph, Node, Rounding};

pub fn lower(graph: &Graph, node: &Node, op: &Pooling) -> Result<Lowered> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    if let Some(mean) = as_mean(graph, node, op) {
        return Lowered::new(MEAN_I8, &mean);
    }
    let lowered = match output.encoding.dtype {
        DType::F32 => Lowered::new(POOLING_F32, &PoolParams { op: *op, bounds: node.clamp })?,
        DType::U8 => {
            let byte = |real| output.encoding.affine().quantise(real).clamp(0, 255) as u8;
            let bounds = (byte(node.clamp.min), byte(node.clamp.max));
            Lowered::new(POOLING_U8, &PoolParams { op: *op, bounds })?
        }
        DType::I16 if op.pool != Pool::Max && op.window.taps() > 1 << 16 => {
            refuse!("a sum of {} int16 values may overflow 32 bits", op.window.taps();
                "average in two steps, or with a mean");
        }
        DType::I16 => {
            Lowered::new(POOLING_I16, &PoolParams { op: *op, bounds: graph.int16_stage(node) })?
        }
        _ => {
            let kernel =
                if op.pool == Pool::Max { POOLING_I8 } else { rounded(POOLING_I8, node.rounding) };
            Lowered::new(kernel, &PoolParams { op: *op, bounds: graph.output_stage(node) })?
        }
    };
    let map = |shape| Map::of(shape, Layout::ChannelLast);
    let lead = lead(&op.window, map(&input.shape)?, map(&output.shape)?);
    Ok(Lowered { overlap: Overlap::Lead(lead * output.encoding.dtype.size()), ..lowered })
}

/// An int8 average of a whole map, for a kernel that has a third of pooling's code.
fn as_mean(graph: &Graph, node: &Node, pooling: &Pooling) -> Option<ReduceParams<Requantise>> {
    let (input, window) = (&graph[node.inputs[0]], pooling.window);
    let (op, terms) = (Reduce::new(Reduction::Mean, [1, 2]).ok()?, window.taps());
    let is_global = input.shape[1..3] == [window.rows.size, window.columns.size]
        && graph[node.output()].shape[1..3] == [1, 1]
        && !window.is_padded()
        && graph.piece.is_none();
    let suits = is_global
        && pooling.pool != Pool::Max
        && input.encoding.dtype == DType::I8
        && node.rounding != Rounding::NearestEven
        && (2..=MOST_MEAN_TERMS).contains(&terms)
        && suits_mean_kernel(op, &input.shape);
    suits.then(|| {
        let output = OutputStage { zero_point: 0, ..graph.output_stage(node) };
        ReduceParams { op, finish: Requantise { bias: 0, multiplier: reciprocal(terms), output } }
    })
}

/// Up to here, the excess of [`reciprocal`] moves no sum of bytes as far as the next tie.
const MOST_MEAN_TERMS: usize = (1_usize << 23).isqrt();

/// A little more than `1 / terms`, so that its one rounding takes ties away from zero.
fn reciprocal(terms: usize) -> Multiplier {
    Multiplier { mantissa: ((1 << 31) / terms + 1) as i32, exponent: 0 }
}

/// The most elements by which the end of what is written is ahead of the start of what is read.
fn lead(window: &Window, input: Map, output: Map) -> usize {
    let mut lead = 0;
    for line in 0..output.batch * output.height {
        let rows = window.rows.inputs(line % output.height, input.height);
        let first_line = line / output.height * input.height + rows.start;
        for column in 0..output.width {
            let read = first_line * input.width + window.columns.inputs(column, input.width).start;
            let read = read.min(input.batch * input.height * input.width);
            let end = output.width.min(column + pixels_at_once(output.channels));
            lead = lead.max((line * output.width + end).saturating_sub(read));
        }
    }
    lead * output.channels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reciprocal_gives_the_rounded_average_of_any_bytes() {
        for terms in (2..=130).chain([1024, 2048, MOST_MEAN_TERMS - 1, MOST_MEAN_TERMS]) {
            let (multiplier, terms) = (reciprocal(terms), terms as i32);
            for sum in -128 * terms..=127 * terms {
                let expected = (f64::from(sum) / f64::from(terms)).round() as i32;
                assert_eq!(multiplier.apply(sum), expected, "{sum} / {terms}");
            }
        }
    }
}
