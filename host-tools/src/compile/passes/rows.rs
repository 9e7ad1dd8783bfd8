//! Computes only those rows of a layer that a crop after it keeps.

use std::ops::Range;

use tazzina::op::{Op, Slice, Sweep};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::{Facts, Node, Rows, ValueId, generated_name, with_row_window};

/// The axis of rows, in a channel-last tensor.
const AXIS: usize = 1;

/// How many layers before a crop are looked at.
const MOST_LAYERS: usize = 32;

/// Moves a slice of rows in front of the layers that only it reads.
pub fn narrow_to_crop(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Op::Slice(Slice { axis: AXIS, start, step: 1, count }) = node.op else {
        return Ok(Verdict::Keep);
    };
    let narrowed = narrowed(rewriter, node.inputs[0], start..start + count, MOST_LAYERS)?;
    Ok(narrowed.map_or(Verdict::Keep, Verdict::Replace))
}

/// The output of a copy of `value`'s node that computes only `rows`, if there can be one.
fn narrowed(
    rewriter: &mut Rewriter<'_>,
    value: ValueId,
    rows: Range<usize>,
    depth: usize,
) -> Result<Option<ValueId>> {
    let (shape, encoding) = (rewriter.graph[value].shape, rewriter.graph[value].encoding);
    // In a batch, a range of rows would not be one piece of memory.
    let has_rows = shape.rank() >= 3 && shape[0] == 1 && rows.len() < shape[AXIS];
    let Some(mut node) =
        rewriter.private_producer(value).filter(|_| has_rows && depth > 0).cloned()
    else {
        return Ok(None);
    };
    let needed = match Facts::of(&node.op).rows {
        Rows::All => return Ok(None),
        Rows::Same => rows.clone(),
        Rows::Window(sweep) => {
            let (needed, sweep) =
                under_window(sweep, &rows, rewriter.graph[node.inputs[0]].shape[AXIS]);
            node.op = with_row_window(node.op, sweep)?;
            needed
        }
    };
    // A constant would need a copy of its own.
    let is_cut = |input: ValueId| rewriter.graph[input].shape[AXIS] > needed.len();
    let cut: Vec<_> = node.inputs.iter().map(|&input| is_cut(input)).collect();
    let mut inputs = node.inputs.iter().zip(&cut);
    if needed.is_empty()
        || inputs.any(|(&input, &cut)| cut && rewriter.graph[input].constant.is_some())
    {
        return Ok(None);
    }
    for (input, _) in node.inputs.iter_mut().zip(cut).filter(|&(_, cut)| cut) {
        let crop =
            Op::Slice(Slice { axis: AXIS, start: needed.start, step: 1, count: needed.len() });
        *input = match narrowed(rewriter, *input, needed.clone(), depth - 1)? {
            Some(part) => part,
            None => rewriter.graph.add(&generated_name(&node.name, "rows"), crop, &[*input])?,
        };
    }
    let first = rewriter.graph[value].rows.as_ref().map_or(0, |own| own.start);
    let output = rewriter.graph.value(shape.with_length(AXIS, rows.len())?, encoding);
    rewriter.graph[output].rows = Some(first + rows.start..first + rows.end);
    rewriter.graph.nodes.push(Node { outputs: vec![output], ..node });
    Ok(Some(output))
}

/// The input rows that some output rows read, and the sweep that gives those from them alone.
pub fn under_window(sweep: Sweep, outputs: &Range<usize>, inputs: usize) -> (Range<usize>, Sweep) {
    // These count from the start of the padding.
    let (start, end) =
        (outputs.start * sweep.stride, (outputs.end - 1) * sweep.stride + sweep.extent());
    let inside = |padded: usize| padded.saturating_sub(sweep.pad_before).min(inputs);
    let pad_before = sweep.pad_before.saturating_sub(start);
    let pad_after = end.saturating_sub(sweep.pad_before + inputs);
    (inside(start)..inside(end), Sweep { pad_before, pad_after, ..sweep })
}
