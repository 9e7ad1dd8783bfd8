//! Lowers pooling, and works out how far its output may overlap its input.

use tazzina::format::pool::PoolParams;
use tazzina::kernel::pool::pixels_at_once;
use tazzina::kernel::{POOLING_F32, POOLING_I8, POOLING_I16, POOLING_U8};
use tazzina::op::{Pool, Pooling, Window};
use tazzina::tensor::{DType, Layout, Map};

use super::lowered::rounded;
use super::{Lowered, Overlap};
use crate::Result;
use crate::ir::{Graph, Node};

pub fn lower(graph: &Graph, node: &Node, op: &Pooling) -> Result<Lowered> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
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
