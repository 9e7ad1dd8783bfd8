//! Spares recurrent layers the copies of their sequences.

use std::collections::{HashMap, HashSet};

use tazzina::op::{Op, Recurrent, Slice};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::{Graph, Node, ValueId};

/// A layer whose sequence is another one reversed reads that one backwards.
pub fn fold_reversal(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let shape = rewriter.graph[node.inputs[0]].shape;
    if let Op::Recurrent(op) = &mut node.op
        && let Some(source) = rewriter.source(node.inputs[0])
        && let (Op::Slice(Slice { axis, step: -1, .. }), forwards) = (source.op, source.inputs[0])
        && rewriter.graph[forwards].shape.around(axis)? == shape[..]
        && rewriter.graph[forwards].encoding == rewriter.graph[node.inputs[0]].encoding
    {
        op.backwards = !op.backwards;
        node.inputs[0] = rewriter.graph.reshape(&node.name, forwards, shape)?;
    }
    Ok(Verdict::Keep)
}

/// Has each layer store its hidden vectors only from the first step that is read.
pub fn keep_read_steps(graph: &mut Graph) -> Result<()> {
    let exits: HashSet<_> = graph.exits().collect();
    let mut readers = HashMap::<_, Vec<_>>::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        node.inputs.iter().for_each(|&input| readers.entry(input).or_default().push(index));
    }
    for index in 0..graph.nodes.len() {
        let (Op::Recurrent(op), output) = (graph.nodes[index].op, graph.nodes[index].output())
        else {
            continue;
        };
        let Some(slices) = slices_of_steps(graph, output, &readers, &exits) else { continue };
        let earliest = |&(_, _, slice): &SliceOfSteps| {
            slice
                .start
                .min(slice.start.wrapping_add_signed((slice.count as isize - 1) * slice.step))
        };
        let unread = slices.iter().map(earliest).min().unwrap_or(op.kept - 1);
        let kept = op.kept - unread;
        graph.nodes[index].op = Op::Recurrent(Recurrent { kept, ..op });
        graph[output].shape = graph[output].shape.with_length(1, kept)?;
        for (reshape, reader, slice) in slices.into_iter().filter(|_| unread > 0) {
            graph.nodes[reader].op = Op::Slice(Slice { start: slice.start - unread, ..slice });
            if let Some(reshape) = reshape {
                let value = graph.nodes[reshape].output();
                graph[value].shape = graph[value].shape.with_length(slice.axis, kept)?;
                graph.nodes[reshape].op = Op::Reshape(graph[value].shape);
                graph.nodes[reshape].inputs = vec![output];
            }
        }
    }
    graph.prune();
    graph.verify_after("keep_read_steps")
}

/// The index of the reshape before a slice, if there is one; the slice's own; and the slice.
type SliceOfSteps = (Option<usize>, usize, Slice);

/// All that reads a sequence, looking through reshapes, if each takes whole steps of it.
fn slices_of_steps(
    graph: &Graph,
    sequence: ValueId,
    readers: &HashMap<ValueId, Vec<usize>>,
    exits: &HashSet<ValueId>,
) -> Option<Vec<SliceOfSteps>> {
    let (mut slices, mut pending) = (Vec::new(), vec![(sequence, None)]);
    while let Some((value, reshape)) = pending.pop() {
        if exits.contains(&value) {
            return None;
        }
        for &reader in readers.get(&value).into_iter().flatten() {
            match graph.nodes[reader].op {
                Op::Reshape(_) => pending.push((graph.nodes[reader].output(), Some(reader))),
                Op::Slice(slice)
                    if graph[value].shape.around(slice.axis).ok()? == graph[sequence].shape[..] =>
                {
                    slices.push((reshape, reader, slice));
                }
                _ => return None,
            }
        }
    }
    Some(slices)
}
