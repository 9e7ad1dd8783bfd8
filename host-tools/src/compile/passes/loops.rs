//! Rules that spare a loop copies of its sequences, steps that nothing reads, and stored zeros.

use tazzina::op::{Edge, Op, Slice, TurnRows};
use tazzina::tensor::Shape;

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Node, generated_name};

/// Has a loop read the rows of a slice, such as a reversed sequence, where they lie.
pub fn read_through_slice(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Some((own, Edge::Read(rows @ TurnRows { count: 1, .. }))) = node.edge() else {
        return Ok(Verdict::Keep);
    };
    let (graph, input) = (&*rewriter.graph, node.inputs[0]);
    if let Some(source @ &Node { op: Op::Slice(slice), .. }) = rewriter.source(input)
        && graph[source.output()].shape.around(slice.axis) == graph[input].shape.around(0)
    {
        let whole = source.inputs[0];
        let shape = graph[input].shape.with_length(0, graph[whole].shape[slice.axis])?;
        let start = slice.start.wrapping_add_signed(rows.start as isize * slice.step);
        node.op =
            Op::Loop(own, Edge::Read(TurnRows { start, step: rows.step * slice.step, ..rows }));
        node.inputs[0] = rewriter.graph.reshape(&node.name, whole, shape)?;
    }
    Ok(Verdict::Keep)
}

/// Has a loop write only the rows that a slice after it keeps, and in that slice's order.
pub fn write_only_slice(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Op::Slice(Slice { axis, start, step, count }) = node.op else { return Ok(Verdict::Keep) };
    let Some(index) = rewriter.private_source(node.inputs[0]) else { return Ok(Verdict::Keep) };
    let graph = &mut *rewriter.graph;
    let (source, step) = (&graph.nodes[index], if count == 1 { 1 } else { step });
    let list = source.output();
    if let Some((own, Edge::Write { rows, length })) = source.edge()
        && source.inputs.len() == 1
        && (rows.count, rows.turns, rows.step.abs(), step.abs()) == (1, length, 1, 1)
        && graph[node.inputs[0]].shape.around(axis) == graph[list].shape.around(0)
    {
        let (turn, step) = (rows.first_turn + start.abs_diff(rows.start), step * rows.step);
        let (first_turn, start) = if step > 0 { (turn, 0) } else { (turn + 1 - count, count - 1) };
        let rows = TurnRows { first_turn, turns: count, start, step, count: 1 };
        graph.nodes[index].op = Op::Loop(own, Edge::Write { rows, length: count });
        graph[list].shape = graph[list].shape.with_length(0, count)?;
        return Ok(Verdict::Replace(graph.reshape(
            &node.name,
            list,
            graph[node.output()].shape,
        )?));
    }
    Ok(Verdict::Keep)
}

/// Starts a large variable whose elements are all equal from one stored element.
pub fn fill_variable(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    /// A smaller constant costs less flash than the further call is worth.
    const LEAST_BYTES: usize = 256;
    let (graph, initial) = (&mut *rewriter.graph, node.inputs[0]);
    let (Some((_, Edge::Carry)), Some(tensor)) = (node.edge(), graph[initial].constant.clone())
    else {
        return Ok(Verdict::Keep);
    };
    let (first, shape) = (&tensor.bytes()[..tensor.dtype().size()], *tensor.shape());
    if tensor.bytes().len() >= LEAST_BYTES
        && tensor.bytes().chunks(first.len()).all(|it| it == first)
    {
        let element = graph.constant(Tensor::from_bytes(tensor.dtype(), Shape::new(&[1])?, first)?);
        graph[element].encoding = graph[initial].encoding;
        let repeat = Op::Slice(Slice { axis: 0, start: 0, step: 0, count: shape.elements() });
        let filled = graph.add(&generated_name(&node.name, "fill"), repeat, &[element])?;
        node.inputs[0] = graph.reshape(&node.name, filled, shape)?;
    }
    Ok(Verdict::Keep)
}
