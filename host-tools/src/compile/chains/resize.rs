//! Cuts a resizing's call to some of its rows. Its tables say where each row comes from.

use std::ops::Range;

use tazzina::op::{Interpolation, Op, Pair};
use tazzina::tensor::Shape;

use crate::Result;
use crate::compile::lower::{Lowered, lower};
use crate::ir::{Graph, Node};
use crate::target::Tuning;

const CELL_BYTES: usize = size_of::<u16>();

/// The whole layer. Its data are any weights and then the cells, each for the rows and then the
/// columns.
pub struct Tables {
    whole: Lowered,
    input: Shape,
    size: Pair,
    /// 1 or 2.
    axis: usize,
    /// How many neighbouring inputs an output reads.
    taps: usize,
}

impl Tables {
    pub fn of(graph: &Graph, node: &Node, axis: usize, tuning: Tuning) -> Option<Self> {
        let (Op::Resize(op), input) = (node.op, graph[node.inputs[0]].shape) else { return None };
        let taps = if op.interpolation == Interpolation::Nearest { 1 } else { 2 };
        let whole = lower(graph, node, tuning).ok().filter(|it| it.input_shapes.is_none())?;
        (axis < 3).then_some(Self { whole, input, size: op.size, axis, taps })
    }

    /// The lengths of the input and the output, in their lowest terms.
    pub fn ratio(&self) -> (usize, usize) {
        let (from, to) = (self.input[self.axis], self.entries().len());
        let common = (1..=from).rfind(|it| from % it == 0 && to % it == 0).unwrap_or(1);
        (from / common, to / common)
    }

    pub fn needs(&self, rows: &Range<usize>) -> Range<usize> {
        let cell = |row| self.cell(self.entries().start + row);
        cell(rows.start)..self.input[self.axis].min(cell(rows.end - 1) + self.taps)
    }

    pub fn lower(&self, rows: &Range<usize>) -> Result<Lowered> {
        let (needed, own) = (self.needs(rows), self.entries());
        let is_kept = |entry: &usize| !own.contains(entry) || rows.contains(&(entry - own.start));
        let kept = || (0..self.count()).filter(is_kept);
        let width = self.whole.data.len() / self.count() - CELL_BYTES;
        let weights = kept().flat_map(|entry| &self.whole.data[entry * width..][..width]).copied();
        let origin = |entry| if own.contains(&entry) { needed.start } else { 0 };
        let cells =
            kept().flat_map(|entry| ((self.cell(entry) - origin(entry)) as u16).to_le_bytes());

        let (Pair { height, width }, rest) = postcard::take_from_bytes(&self.whole.parameters)?;
        let size =
            Pair::from(if self.axis == 1 { (rows.len(), width) } else { (height, rows.len()) });
        Ok(Lowered {
            input_shapes: Some(vec![self.input.with_length(self.axis, needed.len())?]),
            parameters: [&postcard::to_stdvec(&size)?, rest].concat(),
            data: weights.chain(cells).collect(),
            roomier: Vec::new(),
            ..self.whole
        })
    }

    fn count(&self) -> usize {
        self.size.height + self.size.width
    }

    /// Those for the axis that is cut.
    fn entries(&self) -> Range<usize> {
        if self.axis == 1 { 0..self.size.height } else { self.size.height..self.count() }
    }

    fn cell(&self, entry: usize) -> usize {
        let start = self.whole.data.len() - (self.count() - entry) * CELL_BYTES;
        u16::from_le_bytes([self.whole.data[start], self.whole.data[start + 1]]).into()
    }
}
