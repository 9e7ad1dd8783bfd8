//! Operators that only move elements.

pub mod blocks;
pub mod resize;
#[cfg(test)]
mod tests;

use tazzina::format::model::WORD;
use tazzina::format::movement::{MoveParams, PadParams};
use tazzina::format::walk::{Axis, Walk};
use tazzina::kernel;
use tazzina::op::{Concat, Edge, Gather, Pad, Slice};
use tazzina::tensor::{DType, Permutation, Shape};

use super::{Lowered, Overlap};
use crate::Result;
use crate::ir::{Graph, Node, Value};

/// The fewest elements for which a block copy repays setting it up.
const WORTH_A_COPY: usize = 16;

pub fn permute(input: &Value, order: &Permutation) -> Result<Lowered> {
    let axes: Vec<_> = Axis::of(&input.shape).collect();
    walk(input.encoding.dtype, 0, order.iter().map(|&axis| axes[axis]).collect())
}

pub fn slice(input: &Value, op: Slice) -> Result<Lowered> {
    let mut axes: Vec<_> = Axis::of(&input.shape).collect();
    let stride = axes[op.axis].stride;
    // The step of a single position may be anything.
    let step = if op.count == 1 { 1 } else { op.step };
    axes[op.axis] = Axis { length: op.count, stride: stride * step };
    walk(input.encoding.dtype, op.start * stride as usize, axes)
}

pub fn reshape(input: &Value) -> Result<Lowered> {
    walk(input.encoding.dtype, 0, Axis::of(&input.shape).collect())
}

/// Copies what crosses an edge in one turn. The schedule says from where and to where.
pub fn loop_edge(graph: &Graph, node: &Node, edge: Edge) -> Result<Lowered> {
    let crossing = &graph[if edge.is_exit() { node.inputs[0] } else { node.output() }];
    let copy = Lowered { input_shapes: Some(vec![crossing.shape]), ..reshape(crossing)? };
    Ok(if edge == Edge::Carry { copy } else { Lowered { overlap: Overlap::Never, ..copy } })
}

/// Copies the positions that `axes` visit, outermost first, to consecutive ones.
pub fn walk(dtype: DType, start: usize, axes: Vec<Axis>) -> Result<Lowered> {
    let mut loops: Vec<_> = Walk::new(start, axes.into_iter())
        .axes()
        .iter()
        .scan(1, |stride, &from| {
            let to = Axis { length: from.length, stride: *stride };
            *stride *= from.length as isize;
            Some((from, to))
        })
        .collect();
    let inner = loops.first().map(|&(from, _)| from);
    let copies_blocks = inner.is_none_or(|inner| {
        inner.stride == 1 && (inner.length >= WORTH_A_COPY || loops.len() == 1)
    });
    let only_advances = loops.windows(2).all(|pair| {
        let [inner, outer] = [pair[0].0, pair[1].0];
        outer.stride >= inner.stride * inner.length as isize
    });
    if !copies_blocks {
        // Each turn of the outer loops is costly, so the longest goes innermost.
        loops.sort_by_key(|(from, _)| std::cmp::Reverse(from.length));
    }
    let from = Walk::new(start, loops.iter().rev().map(|&(from, _)| from));
    let to = Walk::new(0, loops.iter().rev().map(|&(_, to)| to));
    let kernel = match dtype.size() {
        1 => kernel::MOVE_8,
        2 => kernel::MOVE_16,
        4 => kernel::MOVE_32,
        _ => kernel::MOVE_64,
    };
    let overlap = if copies_blocks && only_advances { Overlap::Lead(0) } else { Overlap::Never };
    Ok(Lowered { overlap, ..Lowered::new(kernel, &MoveParams { from, to })? })
}

pub fn concat(graph: &Graph, node: &Node, op: Concat) -> Result<Lowered> {
    let (in_words, parts) = parts(graph[node.output()].encoding.dtype);
    let kernel = if in_words { kernel::CONCAT_32 } else { kernel::CONCAT_8 };
    if parts == 1 {
        return Lowered::new(kernel, &op);
    }
    let shapes = node.inputs.iter().map(|&input| around(&graph[input], op.axis, parts));
    let input_shapes = Some(shapes.collect::<Result<_>>()?);
    Ok(Lowered { input_shapes, ..Lowered::new(kernel, &Concat { axis: 1 })? })
}

pub fn gather(input: &Value, indices: &Value, op: Gather) -> Result<Lowered> {
    let (in_words, parts) = parts(input.encoding.dtype);
    let kernel = if in_words { kernel::GATHER_32 } else { kernel::GATHER_8 };
    if parts == 1 {
        return Lowered::new(kernel, &op);
    }
    let input_shapes = Some(vec![around(input, op.axis, parts)?, indices.shape]);
    Ok(Lowered { input_shapes, ..Lowered::new(kernel, &Gather { axis: 1 })? })
}

/// Whether an element moves as words or else as bytes, and as how many.
fn parts(dtype: DType) -> (bool, usize) {
    let size = dtype.size();
    if size >= WORD { (true, size / WORD) } else { (false, size) }
}

/// Three axes, of which `axis` is the second, and the last counts each element's parts.
fn around(value: &Value, axis: usize, parts: usize) -> Result<Shape> {
    let [outer, length, inner] = value.shape.around(axis)?;
    Ok(Shape::new(&[outer, length, inner * parts])?)
}

pub fn pad(input: &Value, output: &Value, op: Pad) -> Result<Lowered> {
    let Pad { axis, before, after, value } = op;
    let lowered = if input.encoding.dtype == DType::F32 {
        Lowered::new(kernel::PAD_32, &PadParams { axis, before, after, value: value.to_bits() })?
    } else if input.encoding.dtype == DType::I16 {
        let value = output.encoding.affine().quantise(value).clamp(-32768, 32767) as u16;
        Lowered::new(kernel::PAD_16, &PadParams { axis, before, after, value })?
    } else {
        let value = output.encoding.affine().quantise(value).clamp(-128, 127) as u8;
        Lowered::new(kernel::PAD_8, &PadParams { axis, before, after, value })?
    };
    Ok(Lowered { overlap: Overlap::Lead(output.bytes() - input.bytes()), ..lowered })
}
