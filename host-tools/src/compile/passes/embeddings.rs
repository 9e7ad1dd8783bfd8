//! Rules that keep an embedding's table in as few bits as its model stored it in. The rows that
//! are looked up are widened by ordinary layers.

use tazzina::op::{Binary, Gather, Op, Slice};
use tazzina::tensor::{Quantisation, Shape};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::grid::Grid;
use crate::ir::{Encoding, Graph, Node, ValueId, generated_name};

/// The elements below which the further layers would take more flash than a smaller table saves.
const LEAST_HYBRID: usize = 256;
const LEAST_INT4: usize = 2048;

/// A node that picks rows of a constant.
struct Lookup<'n> {
    node: &'n Node,
    table: Tensor,
    rows: usize,
    columns: usize,
}

impl<'n> Lookup<'n> {
    fn of(graph: &Graph, node: &'n Node, least: usize) -> Option<Self> {
        (node.op == Op::Gather(Gather { axis: 0 })).then_some(())?;
        let table = graph[node.inputs[0]].constant.clone()?;
        let (rows, elements) = (table.shape()[0], table.shape().elements());
        (elements >= least).then_some(Self { node, table, rows, columns: elements / rows })
    }

    /// The same rows of another table.
    fn in_table(&self, graph: &mut Graph, job: &str, table: ValueId) -> Result<ValueId> {
        let name = generated_name(&self.node.name, job);
        graph.add(&name, self.node.op, &[table, self.node.inputs[1]])
    }

    /// `value` combined with the numbers that its rows have in `list`.
    fn by_row(&self, graph: &mut Graph, op: Binary, x: ValueId, list: &[f32]) -> Result<ValueId> {
        let list = graph.constant(Tensor::new(&[self.rows, 1], list)?);
        let numbers = self.in_table(graph, "row_constants", list)?;
        graph.add(&generated_name(&self.node.name, op.name()), Op::Binary(op), &[x, numbers])
    }

    fn finish(&self, graph: &mut Graph, value: ValueId) -> Result<Verdict> {
        let shape = graph[self.node.output()].shape;
        graph.reshape(&self.node.name, value, shape).map(Verdict::Replace)
    }
}

/// Looks floats up as int8, with one scale or one for each row.
pub fn narrow_to_int8(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let graph = &mut *rewriter.graph;
    let lookup = Lookup::of(graph, node, LEAST_HYBRID).filter(|_| graph.stored.hybrid);
    let Some((lookup, values)) =
        lookup.and_then(|it| it.table.shared::<f32>().ok().map(|v| (it, v)))
    else {
        return Ok(Verdict::Keep);
    };
    // A row of two floats takes no more than its bytes and constants would.
    let by_row = || Grid::of_rows(&values, lookup.columns, u8::MAX).filter(|_| lookup.columns > 2);
    let Some(grids) = Grid::of(&values, u8::MAX).map(|grid| vec![grid]).or_else(by_row) else {
        return Ok(Verdict::Keep);
    };
    let grid = |index: usize| grids[index / lookup.columns % grids.len()];
    let steps: Vec<_> = values.iter().enumerate().map(|(index, &x)| grid(index).steps(x)).collect();
    let is_symmetric = steps.iter().all(|&step| i8::try_from(step).is_ok());
    let zero_point = |grid: Grid| if is_symmetric { 0 } else { i16::from(grid.zero_point) - 128 };
    let byte = |(index, step)| (step + zero_point(grid(index))) as i8;
    let bytes: Vec<_> = steps.into_iter().enumerate().map(byte).collect();

    let table = graph.constant(Tensor::new(&[lookup.rows, lookup.columns], &bytes)?);
    graph[table].encoding = Encoding::int8(match grids[..] {
        [grid] => Quantisation { scale: grid.scale, zero_point: zero_point(grid).into() },
        _ => Quantisation::IDENTITY,
    });
    let found = lookup.in_table(graph, "int8", table)?;
    let mut reals = graph.convert(&lookup.node.name, found, Encoding::FLOAT)?;
    if grids.len() > 1 {
        if !is_symmetric {
            let zeros: Vec<f32> = grids.iter().map(|&grid| zero_point(grid).into()).collect();
            reals = lookup.by_row(graph, Binary::Sub, reals, &zeros)?;
        }
        let scales: Vec<_> = grids.iter().map(|grid| grid.scale).collect();
        reals = lookup.by_row(graph, Binary::Mul, reals, &scales)?;
    }
    lookup.finish(graph, reals)
}

/// Looks int8 up as pairs of nibbles, and then each of those bytes in a table of what it holds.
pub fn narrow_to_int4(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let graph = &mut *rewriter.graph;
    let lookup =
        Lookup::of(graph, node, LEAST_INT4).filter(|it| graph.stored.int4 && it.columns > 1);
    let Some((lookup, values)) =
        lookup.and_then(|it| it.table.shared::<i8>().ok().map(|v| (it, v)))
    else {
        return Ok(Verdict::Keep);
    };
    if !values.iter().all(|value| (-8..8).contains(value)) {
        return Ok(Verdict::Keep);
    }
    let pairs = values.chunks(lookup.columns).flat_map(|row| row.chunks(2));
    let byte = |pair: &[i8]| (pair[0] & 0xF | pair.get(1).unwrap_or(&0) << 4) as u8;
    let (name, width) = (&lookup.node.name, lookup.columns.div_ceil(2));
    let packed = Tensor::new(&[lookup.rows, width], &Vec::from_iter(pairs.map(byte)))?;
    let meanings = (0..=u8::MAX).flat_map(|byte| [(byte as i8) << 4 >> 4, byte as i8 >> 4]);
    let meanings = Tensor::new(&[256, 2], &Vec::from_iter(meanings))?;
    let [packed, meanings] = [packed, meanings].map(|tensor| graph.constant(tensor));
    graph[meanings].encoding = graph[lookup.node.inputs[0]].encoding;

    let found = lookup.in_table(graph, "int4", packed)?;
    let shape = graph[found].shape;
    let indices = graph.convert(name, found, Encoding::FLOAT)?;
    let indices = graph.reshape(name, indices, Shape::new(&[shape.elements()])?)?;
    let unpacked = graph.add(name, lookup.node.op, &[meanings, indices])?;
    let mut rows = graph.reshape(name, unpacked, shape.with_length(1, 2 * width)?)?;
    if 2 * width > lookup.columns {
        let slice = Slice { axis: 1, start: 0, step: 1, count: lookup.columns };
        rows = graph.add(&generated_name(name, "slice"), Op::Slice(slice), &[rows])?;
    }
    lookup.finish(graph, rows)
}
