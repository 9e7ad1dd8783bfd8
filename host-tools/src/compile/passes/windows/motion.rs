//! Which rows of each value only move up when the window moves on.

use std::collections::HashMap;
use std::ops::Range;

use tazzina::op::{Convolution, Op, Pooling, Rounding, Slice, Sweep, Window};
use tazzina::tensor::Shape;

use crate::Result;
use crate::compile::passes::rows::under_window;
use crate::ir::{Axes, Facts, Graph, Node, Rows, ValueId};

/// How a value changes from one answer to the next. A row is a position of its axis of time.
#[derive(Clone, Debug)]
pub struct Motion {
    /// The axis of time. All before it have length 1, so some rows are one piece of memory.
    pub axis: usize,
    pub rows: usize,
    /// The rows that no padding has touched. Each is what the last answer had `shift` rows later.
    pub steady: Range<usize>,
    pub shift: usize,
    pub reach: Reach,
}

/// Which rows of its inputs a node reads.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    Same,
    Window(Sweep),
    /// It only drops rows, this many of them at the start.
    Crop(usize),
}

pub type Motions = HashMap<ValueId, Motion>;

impl Motion {
    /// The rows that depend on the new frames: the last steady ones, and all after them.
    pub fn recent(&self) -> Range<usize> {
        self.steady.end - self.shift..self.rows
    }

    /// The rows, of an input that has so many, that its node reads for `rows`.
    pub fn reads(&self, rows: &Range<usize>, input_rows: usize) -> Range<usize> {
        match self.reach {
            Reach::Same => rows.clone(),
            Reach::Window(sweep) => under_window(sweep, rows, input_rows).0,
            Reach::Crop(start) => start + rows.start..start + rows.end,
        }
    }

    /// The operator that gives `rows` from the rows that it [`reads`](Self::reads).
    pub fn narrowed(&self, op: Op, rows: &Range<usize>, input_rows: usize) -> Result<Op> {
        let narrow = |window: Window| match self.reach {
            Reach::Window(sweep) => {
                let sweep = under_window(sweep, rows, input_rows).1;
                if self.axis == 1 {
                    Window { rows: sweep, ..window }
                } else {
                    Window { columns: sweep, ..window }
                }
            }
            _ => window,
        };
        Ok(match op {
            Op::Convolution(op) => Op::Convolution(Convolution { window: narrow(op.window), ..op }),
            Op::Pooling(op) => Op::Pooling(Pooling { window: narrow(op.window), ..op }),
            Op::Reshape(shape) => Op::Reshape(shape.with_length(self.axis, rows.len())?),
            _ => op,
        })
    }
}

/// The values with rows that a later answer can use again. The first input moves by `block`.
pub fn find(graph: &Graph, block: usize, may_move: fn(&Graph, &Node) -> bool) -> Motions {
    let input = graph.inputs[0].value;
    let rows = graph[input].shape[1];
    let first = Motion { axis: 1, rows, steady: 0..rows, shift: block, reach: Reach::Same };
    let mut motions = Motions::from([(input, first)]);
    for node in graph.nodes.iter().filter(|node| node.outputs.len() == 1 && may_move(graph, node)) {
        let motion = of_inputs(graph, node, &motions).and_then(|it| of_output(graph, node, it));
        let motion = motion.filter(|it| it.steady.len() > it.shift);
        motions.extend(motion.map(|it| (node.output(), it)));
    }
    motions
}

/// The motion that a node's inputs share. Its constants must be the same for every row.
fn of_inputs(graph: &Graph, node: &Node, motions: &Motions) -> Option<Motion> {
    let mut inputs = graph.variable_inputs(node);
    let first = inputs.next()?;
    let mut shared = motions.get(&first)?.clone();
    for input in inputs {
        let Motion { axis, rows, steady, shift, .. } = motions.get(&input)?;
        ((*axis, *rows, *shift) == (shared.axis, shared.rows, shared.shift)).then_some(())?;
        shared.steady = shared.steady.start.max(steady.start)..shared.steady.end.min(steady.end);
    }
    let is_timeless =
        |shape: &Shape| shape.rank() == graph[first].shape.rank() && shape[shared.axis] == 1;
    let mut constants = node.inputs.iter().filter(|&&input| graph[input].constant.is_some());
    constants.all(|&constant| is_timeless(&graph[constant].shape)).then_some(shared)
}

fn of_output(graph: &Graph, node: &Node, input: Motion) -> Option<Motion> {
    let (shape, time) = (graph[node.output()].shape, input.axis);
    // Operators other than these two leave the axis of time where it is.
    let axis = match node.op {
        Op::Reshape(_) => shape.iter().position(|&length| length > 1)?,
        Op::Permute(order) => order.iter().position(|&axis| axis == time)?,
        _ => time,
    };
    let rows = *shape.get(axis).filter(|_| shape[..axis].iter().all(|&length| length == 1))?;
    let Range { start, end } = input.steady;
    let reach = reach(&node.op, time, graph[node.inputs[0]].shape.rank())?;
    let (steady, shift) = match reach {
        Reach::Same => (Some(start..end).filter(|_| rows == input.rows)?, input.shift),
        Reach::Crop(first) => {
            (start.saturating_sub(first)..end.saturating_sub(first).min(rows), input.shift)
        }
        Reach::Window(sweep @ Sweep { stride, pad_before, pad_after, .. }) => {
            // A window in the padding alone would read no rows.
            let reads_rows = pad_before.max(pad_after) < sweep.extent();
            (reads_rows && input.shift.is_multiple_of(stride)).then_some(())?;
            let last = (end + pad_before).checked_sub(sweep.extent())? / stride;
            ((start + pad_before).div_ceil(stride)..rows.min(last + 1), input.shift / stride)
        }
    };
    Some(Motion { axis, rows, steady, shift, reach })
}

/// `None` if an output row may depend on any input row.
fn reach(op: &Op, time: usize, rank: usize) -> Option<Reach> {
    let within_rows = |axis: usize| (axis > time).then_some(Reach::Same);
    match *op {
        Op::Convolution(Convolution { window, .. })
        | Op::Pooling(Pooling { window, rounding: Rounding::Down, .. }) => match time {
            1 => Some(Reach::Window(window.rows)),
            2 => Some(Reach::Window(window.columns)),
            _ => None,
        },
        Op::Slice(Slice { axis, start, step: 1, .. }) if axis == time => Some(Reach::Crop(start)),
        Op::Reshape(_) | Op::Permute(_) => Some(Reach::Same),
        Op::Slice(op) => within_rows(op.axis),
        Op::Concat(op) => within_rows(op.axis),
        Op::Pad(op) => within_rows(op.axis),
        Op::Softmax(op) => within_rows(op.axis),
        Op::Reduce(op) => (!op.reduces(time)).then_some(Reach::Same),
        _ => match Facts::of(op) {
            Facts { rows: Rows::Same, axes: Axes::Any, .. } => Some(Reach::Same),
            Facts { rows: Rows::Same, axes: Axes::LastInnermost, .. } => within_rows(rank - 1),
            _ => None,
        },
    }
}
