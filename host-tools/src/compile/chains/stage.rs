//! A layer that can compute some of its rows from some of its inputs' rows.

use std::ops::Range;

use tazzina::format::walk::Axis;
use tazzina::op::{LrnRegion, Op, Pad, Pair, Slice, Sweep, Window};
use tazzina::tensor::{Permutation, Shape};

use super::accumulate::Accumulation;
use super::resize::Tables;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::compile::lower::{Lowered, feed, lower, walk};
use crate::ir::{Axes, Facts, Graph, Node, Piece, Rows as RowRule, Value, ValueId};
use crate::target::Tuning;

/// A tensor as rows: the positions of its outermost axis that has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub axis: usize,
    pub count: usize,
    /// Of one.
    pub bytes: usize,
}

impl Rows {
    pub fn of(value: &Value) -> Option<Self> {
        let axis = value.shape.iter().position(|&length| length > 1)?;
        Some(Self { axis, count: value.shape[axis], bytes: value.bytes() / value.shape[axis] })
    }

    pub fn bytes_of(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start * self.bytes..rows.end * self.bytes
    }
}

/// How a layer's output rows follow from its inputs'.
pub enum Mapping {
    Same,
    /// A convolution's or a pooling's.
    Window(Sweep),
    /// A deconvolution's.
    Spread(Sweep),
    Resize(Tables),
    Slice(Slice),
    Pad(Pad),
    /// A permute of a whole tensor, in which one output row follows another by so many bytes.
    Permute(Permutation, usize),
    /// The rows come from outside the model.
    Feed,
    /// Every input row adds to the whole output, so its rows count as the input's.
    Accumulate(Accumulation),
}

pub struct Stage<'g> {
    graph: &'g Graph,
    /// For fed rows, the first layer that reads them.
    pub node: &'g Node,
    pub mapping: Mapping,
    pub rows: Rows,
    /// Of each input that it takes by rows. It takes the others whole.
    pub inputs: Vec<Option<Rows>>,
}

impl<'g> Stage<'g> {
    /// A stage for `node`, if it can work by rows.
    pub fn of(graph: &'g Graph, node: &'g Node, tuning: Tuning) -> Option<Self> {
        let rows = Rows::of(&graph[node.output()])?;
        let mapping = mapping(graph, node, rows, tuning)?;
        let input = |&input| {
            let value: &Value = &graph[input];
            let rank = graph[node.output()].shape.rank();
            let axis = (rows.axis + value.shape.rank()).checked_sub(rank);
            let is_broadcast = axis.is_none_or(|axis| value.shape[axis] == 1);
            match mapping {
                Mapping::Permute(..) => Some(None),
                Mapping::Same if is_broadcast => Some(None),
                _ => Rows::of(value).filter(|own| Some(own.axis) == axis).map(Some),
            }
        };
        let inputs = node.inputs.iter().map(input).collect::<Option<_>>()?;
        Some(Self { graph, node, mapping, rows, inputs })
    }

    /// A stage that ends a chain, if `node` reads all of `rows` for each output.
    pub fn accumulating(graph: &'g Graph, node: &'g Node, rows: Rows) -> Option<Self> {
        let mapping = Mapping::Accumulate(Accumulation::of(graph, node, rows)?);
        Some(Self { graph, node, mapping, rows, inputs: vec![Some(rows)] })
    }

    pub fn feeding(graph: &'g Graph, input: ValueId) -> Option<Self> {
        let node = graph.nodes.iter().find(|node| node.inputs.contains(&input))?;
        let rows = Rows::of(&graph[input])?;
        Some(Self { graph, node, mapping: Mapping::Feed, rows, inputs: Vec::new() })
    }

    pub fn accumulation(&self) -> Option<&Accumulation> {
        if let Mapping::Accumulate(it) = &self.mapping { Some(it) } else { None }
    }

    /// So many input rows give so many output rows. Pieces start on a multiple of the second.
    pub fn ratio(&self) -> (usize, usize) {
        match &self.mapping {
            Mapping::Window(sweep) => (sweep.stride, 1),
            Mapping::Spread(sweep) => (1, sweep.stride),
            Mapping::Slice(slice) => (slice.step.unsigned_abs(), 1),
            Mapping::Resize(tables) => tables.ratio(),
            _ => (1, 1),
        }
    }

    /// The input rows that some output rows need. In padding there may be none.
    pub fn needs(&self, rows: &Range<usize>) -> Range<usize> {
        let count = self.inputs.iter().flatten().next().map_or(0, |input| input.count);
        let last = rows.end - 1;
        match &self.mapping {
            Mapping::Window(sweep) => {
                sweep.inputs(rows.start, count).start..sweep.inputs(last, count).end
            }
            Mapping::Spread(sweep) => {
                let [first, last] = [rows.start, last].map(|row| row + sweep.pad_before);
                let reach = (first + 1).saturating_sub(sweep.extent()).div_ceil(sweep.stride);
                reach.min(first / sweep.stride)..count.min(last / sweep.stride + 1)
            }
            Mapping::Resize(tables) => tables.needs(rows),
            Mapping::Slice(slice) => {
                let row = |index| slice.start + index * slice.step.unsigned_abs();
                row(rows.start)..row(last) + 1
            }
            Mapping::Pad(pad) => {
                let row = |index: usize| index.saturating_sub(pad.before).min(count);
                row(rows.start)..row(rows.end)
            }
            _ => rows.clone(),
        }
    }

    /// Whether a piece's kernel call depends on where the piece lies, and not only on its operator.
    pub fn is_positional(&self) -> bool {
        let mut inputs = self.node.inputs.iter().zip(&self.inputs);
        matches!(self.mapping, Mapping::Resize(_) | Mapping::Accumulate(_))
            || inputs.any(|(&input, rows)| rows.is_some() && self.graph[input].constant.is_some())
    }

    /// The operator that gives `rows` from just those that they need.
    pub fn op_for(&self, rows: &Range<usize>) -> Op {
        let (needed, mut op) = (self.needs(rows), self.node.op);
        let axis = self.rows.axis;
        match (&self.mapping, &mut op) {
            (Mapping::Window(sweep), Op::Convolution(op)) => {
                *along(&mut op.window, axis) = window_for(sweep, rows, &needed);
            }
            (Mapping::Window(sweep), Op::Pooling(op)) => {
                *along(&mut op.window, axis) = window_for(sweep, rows, &needed);
            }
            (Mapping::Spread(sweep), Op::Deconvolution(op)) => {
                let pad_before = rows.start + sweep.pad_before - needed.start * sweep.stride;
                let full = needed.len().saturating_sub(1) * sweep.stride + sweep.extent();
                let wanted = pad_before + rows.len();
                let pad_after = full.saturating_sub(wanted);
                *along(&mut op.window, axis) = Sweep { pad_before, pad_after, ..*sweep };
                let Pair { height, width } = &mut op.extra;
                *(if axis == 1 { height } else { width }) = wanted.saturating_sub(full);
            }
            (Mapping::Slice(_), Op::Slice(op)) => (op.start, op.count) = (0, rows.len()),
            (Mapping::Pad(_), Op::Pad(op)) => {
                op.before = op.before.saturating_sub(rows.start).min(rows.len());
                op.after = rows.len() - op.before - needed.len();
            }
            _ => {}
        }
        op
    }

    /// The kernel call that computes `rows`. Its inputs start with the first row that it needs.
    pub fn lower(
        &self,
        rows: &Range<usize>,
        tuning: Tuning,
        scratch_bytes: usize,
    ) -> Result<Lowered> {
        let (graph, needed) = (self.graph, self.needs(rows));
        match &self.mapping {
            Mapping::Resize(tables) => return tables.lower(rows),
            Mapping::Permute(order, _) => return self.permute(order, rows.len()),
            Mapping::Feed => return feed(rows.len() * self.rows.bytes),
            Mapping::Accumulate(it) => return it.lower(self.node, rows),
            _ => {}
        }
        let whole = graph[self.node.output()].shape;
        let mut piece = Graph::piece(Piece { whole, scratch_bytes });
        piece.stored = graph.stored;
        let mut node = Node { op: self.op_for(rows), ..self.node.clone() };
        for (input, own) in node.inputs.iter_mut().zip(&self.inputs) {
            *input = piece.adopt(cut(&graph[*input], *own, &needed)?);
        }
        let output = cut(&graph[self.node.output()], Some(self.rows), rows)?;
        let shapes: Vec<_> = node.inputs.iter().map(|&input| piece[input].shape).collect();
        node.op.output_shape(&shapes, piece.layout)?.expect_equal(&output.shape)?;
        node.outputs = vec![piece.adopt(output)];
        let lowered = lower(&piece, &node, tuning)?;
        Ok(Lowered { input_shapes: lowered.input_shapes.or(Some(shapes)), ..lowered })
    }

    /// Gathers some rows from all over the input.
    fn permute(&self, order: &Permutation, count: usize) -> Result<Lowered> {
        let input = &self.graph[self.node.inputs[0]];
        let all: Vec<_> = Axis::of(&input.shape).collect();
        let mut axes: Vec<_> = order.iter().map(|&axis| all[axis]).collect();
        axes[self.rows.axis].length = count;
        let last: usize = axes.iter().map(|axis| (axis.length - 1) * axis.stride as usize).sum();
        let lowered = walk(input.encoding.dtype, 0, axes)?;
        Ok(Lowered { input_shapes: Some(vec![Shape::new(&[last + 1])?]), ..lowered })
    }
}

fn mapping(graph: &Graph, node: &Node, rows: Rows, tuning: Tuning) -> Option<Mapping> {
    let (axis, rank) = (rows.axis, graph[node.output()].shape.rank());
    let input = &graph[node.inputs[0]];
    let same_if = |is_same: bool| is_same.then_some(Mapping::Same);
    // On the first axis the rows of a map are whole examples, and on the last they are channels.
    let spatial = |mut window: Window, mapping: fn(Sweep) -> Mapping| match axis {
        0 => Some(Mapping::Same),
        1 | 2 if axis == 1 || input.shape[1] == 1 => Some(mapping(*along(&mut window, axis))),
        _ => None,
    };
    match node.op {
        Op::Convolution(op) => spatial(op.window, Mapping::Window),
        Op::Pooling(op) => spatial(op.window, Mapping::Window),
        Op::Deconvolution(op) => spatial(op.window, Mapping::Spread),
        Op::Resize(_) if axis == 0 => Some(Mapping::Same),
        Op::Resize(_) => Tables::of(graph, node, axis, tuning).map(Mapping::Resize),
        Op::InnerProduct(_) => same_if(axis + 1 < rank),
        Op::Slice(op) if op.axis == axis => (op.step > 0).then_some(Mapping::Slice(op)),
        Op::Pad(op) if op.axis == axis => Some(Mapping::Pad(op)),
        Op::Slice(op) => same_if(op.axis > axis),
        Op::Pad(op) => same_if(op.axis > axis),
        Op::Concat(op) => same_if(op.axis > axis),
        Op::Softmax(op) => same_if(op.axis > axis),
        Op::ArgMax(op) => same_if(op.axis > axis),
        Op::Reduce(op) => same_if(!(0..=axis).any(|axis| op.reduces(axis))),
        Op::Lrn(op) => same_if(axis == 0 || axis < 3 && op.region == LrnRegion::AcrossChannels),
        Op::Permute(order) if (0..=axis).all(|axis| order[axis] == axis) => Some(Mapping::Same),
        Op::Permute(order) => {
            let step = input.shape.strides()[order[axis]] * input.encoding.dtype.size();
            Some(Mapping::Permute(order, step))
        }
        op => {
            let facts = Facts::of(&op);
            same_if(facts.rows == RowRule::Same && facts.axes == Axes::Any)
        }
    }
}

fn along(window: &mut Window, axis: usize) -> &mut Sweep {
    if axis == 1 { &mut window.rows } else { &mut window.columns }
}

/// The sweep that gives `rows` from the `needed` inputs alone.
fn window_for(sweep: &Sweep, rows: &Range<usize>, needed: &Range<usize>) -> Sweep {
    let end = (rows.end - 1) * sweep.stride + sweep.extent();
    Sweep {
        pad_before: sweep.pad_before.saturating_sub(rows.start * sweep.stride),
        // A pooling's last window may hang over its padding.
        pad_after: end.saturating_sub(sweep.pad_before + needed.end).min(sweep.pad_after),
        ..*sweep
    }
}

/// Some rows of a value, or all of one that is not taken by rows.
fn cut(value: &Value, own: Option<Rows>, rows: &Range<usize>) -> Result<Value> {
    let Some(own) = own else { return Ok(value.clone()) };
    let shape = value.shape.with_length(own.axis, rows.len())?;
    let part = |whole: &Tensor| {
        Tensor::from_bytes(whole.dtype(), shape, &whole.bytes()[own.bytes_of(rows)])
    };
    let constant = value.constant.as_ref().map(part).transpose()?;
    Ok(Value { shape, constant, encoding: value.encoding, rows: None })
}
