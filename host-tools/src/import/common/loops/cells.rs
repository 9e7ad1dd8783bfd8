//! Recognises a loop whose body is exactly an LSTM, a GRU or a plain RNN, and gives it to the
//! recurrent kernel. That is one call in place of a dozen each turn, and has an integer form.

use std::collections::HashMap;

use tazzina::op::{
    Activation, Binary, Cell, Clamp, Edge, Function, Loop, Op, Recurrent, Slice, TurnRows,
};

use crate::Result;
use crate::base::tensor::Tensor;
use crate::import::common::{Builder, needed, recurrent::Operands};
use crate::ir::{Encoding, Graph, Node, ValueId, Weights};

/// How many additions and slices may lead to a gate. It bounds the search.
const DEEPEST_SUM: usize = 8;

impl Builder {
    /// A loop's `results` from a recurrent layer, if one can give them all.
    pub(super) fn fuse_cell(
        &mut self,
        own: Loop,
        first_node: usize,
        results: &[ValueId],
    ) -> Result<Option<Vec<ValueId>>> {
        let body = Body::new(&self.graph, own, first_node, results);
        let Some(found) = body.and_then(|body| body.layer(results)) else { return Ok(None) };
        let Layer { op, sequence, rows, features, hidden, cell, gates, sources } = found;
        let TurnRows { start, step, turns, .. } = rows;
        let sequence = self.slice(sequence, Slice { axis: 0, start, step, count: turns })?;
        let sequence = self.reshape_open(sequence, &[turns as i64, -1, features as i64])?;
        let sequence = self.transpose(sequence, &[1, 0, 2])?;
        let joined =
            |part: fn(&Sums) -> &Vec<f32>| Vec::from_iter(gates.iter().flat_map(part).copied());
        let biases = [joined(|it| &it.bias), joined(|it| &it.gated_bias)].concat();
        let mut constant = |lengths: [usize; 2], values: &[f32]| {
            self.reserve(values.len())?;
            Tensor::new(&lengths, values).map(|tensor| self.graph.constant(tensor))
        };
        let weights = constant([op.rows(), features], &joined(|it| &it.weights))?;
        let recurrent = constant([op.rows(), op.hidden], &joined(|it| &it.recurrent))?;
        let bias = constant([2, op.rows()], &biases)?;
        let operands = Operands { sequence, hidden, cell, weights, recurrent, bias, scales: None };
        let states = self.recurrent_afresh(op, operands)?;

        let replace = |(&result, source): (&ValueId, Source)| {
            let value = match source {
                Source::Outside => result,
                Source::Hidden => states.hidden,
                Source::Cell => states.cell.unwrap_or(states.hidden),
                Source::Steps(steps) => {
                    let by_step = self.transpose(states.all, &[1, 0, 2])?;
                    self.slice(by_step, steps)?
                }
            };
            let shape = self[result].shape;
            self.reshape(value, &shape)
        };
        results.iter().zip(sources).map(replace).collect::<Result<_>>().map(Some)
    }
}

/// What a loop has turned out to be.
struct Layer {
    op: Recurrent,
    sequence: ValueId,
    rows: TurnRows,
    features: usize,
    /// The first values of the state.
    hidden: ValueId,
    cell: Option<ValueId>,
    gates: Vec<Sums>,
    /// For each of the loop's results.
    sources: Vec<Source>,
}

enum Source {
    /// The loop does not compute it.
    Outside,
    Hidden,
    Cell,
    /// Some steps' hidden vectors.
    Steps(Slice),
}

/// What goes into a gate's activation.
struct Sums {
    weights: Vec<f32>,
    recurrent: Vec<f32>,
    bias: Vec<f32>,
    gated_bias: Vec<f32>,
    /// Each way in which the hidden vector comes in.
    paths: Vec<Path>,
}

#[derive(Clone, Copy, PartialEq)]
enum Path {
    Direct,
    /// Times this reset gate, before or after the weights.
    Gated {
        reset: ValueId,
        is_after: bool,
    },
}

/// A loop's nodes. Each value is taken as a matrix, with a row for each example of the batch.
struct Body<'g> {
    graph: &'g Graph,
    own: Loop,
    producers: HashMap<ValueId, &'g Node>,
    /// Each variable, with its next value.
    variables: Vec<(ValueId, ValueId)>,
    read: &'g Node,
}

/// A guess at which variable is the hidden vector.
struct Guess<'g> {
    body: &'g Body<'g>,
    input: ValueId,
    hidden: ValueId,
}

impl<'g> Body<'g> {
    fn new(graph: &'g Graph, own: Loop, first_node: usize, results: &'g [ValueId]) -> Option<Self> {
        let nodes = &graph.nodes[first_node..];
        let edges = || nodes.iter().filter_map(|node| Some((node.edge()?, node)));
        let is_simple = edges().all(|((other, edge), _)| other == own && edge != Edge::Guard);
        // The update of a list reads the rows that it replaces, but nothing uses them.
        let used = needed(nodes, results, |node| (&node.inputs, &node.outputs)).into_iter();
        let mut reads = used.filter(|node| matches!(node.op, Op::Loop(_, Edge::Read(_))));
        let read = reads.next().filter(|_| is_simple && reads.next().is_none())?;
        let nexts = edges().filter(|((_, edge), _)| *edge == Edge::Next);
        let variables = nexts.map(|(_, node)| (node.inputs[1], node.inputs[0])).collect();
        let producers = nodes.iter().map(|node| (node.output(), node)).collect();
        let is_invariant = graph.loops_of_values().get(&read.inputs[0]) != Some(&own.id);
        is_invariant.then_some(Self { graph, own, producers, variables, read })
    }

    fn layer(&self, results: &[ValueId]) -> Option<Layer> {
        let Op::Loop(_, Edge::Read(rows @ TurnRows { count: 1, .. })) = self.read.op else {
            return None;
        };
        let input = self.read.output();
        let batch =
            |value: ValueId| self.graph[value].shape.elements() / self.graph[value].channels();
        let is_float = |value: ValueId| self.graph[value].encoding == Encoding::FLOAT;
        let initial = |variable| self.producers[&variable].inputs[0];
        self.variables.iter().find_map(|&(hidden, next)| {
            (batch(hidden) == batch(input) && is_float(hidden) && is_float(input)).then_some(())?;
            let guess = Guess { body: self, input, hidden };
            let (op, gates, cell) =
                guess.lstm(next).or_else(|| guess.gru(next)).or_else(|| guess.plain(next))?;
            let source = |&result: &ValueId| self.source(result, self.matrix(next), cell);
            Some(Layer {
                op: Recurrent { kept: self.own.turns, ..op },
                sequence: self.read.inputs[0],
                rows,
                features: self.graph[input].channels(),
                hidden: initial(hidden),
                cell: cell.map(initial),
                gates,
                sources: results.iter().map(source).collect::<Option<_>>()?,
            })
        })
    }

    /// Which of a layer's outputs a result is. `hidden` is a turn's new hidden vector.
    fn source(&self, result: ValueId, hidden: ValueId, cell: Option<ValueId>) -> Option<Source> {
        let Some(exit) = self.producers.get(&self.elements(result)) else {
            return Some(Source::Outside);
        };
        let is_hidden = self.elements(exit.inputs[0]) == self.elements(hidden);
        match (exit.edge()?.1, &exit.inputs[1..]) {
            (Edge::Next, _) if is_hidden => Some(Source::Hidden),
            (Edge::Next, &[variable]) if cell == Some(variable) => Some(Source::Cell),
            (Edge::Write { rows: TurnRows { first_turn, turns, step, .. }, .. }, [])
                if is_hidden =>
            {
                let start = if step < 0 { first_turn + turns - 1 } else { first_turn };
                Some(Source::Steps(Slice { axis: 0, start, step: step.signum(), count: turns }))
            }
            _ => None,
        }
    }

    /// The value that has the same elements, before any reshapes that `keeps` allows.
    fn before_reshapes(&self, mut value: ValueId, keeps: impl Fn(ValueId) -> bool) -> ValueId {
        while let Some(Node { op: Op::Reshape(_), inputs, .. }) = self.producers.get(&value)
            && keeps(inputs[0])
        {
            value = inputs[0];
        }
        value
    }

    fn elements(&self, value: ValueId) -> ValueId {
        self.before_reshapes(value, |_| true)
    }

    fn matrix(&self, value: ValueId) -> ValueId {
        self.before_reshapes(value, |other| {
            self.graph[other].channels() == self.graph[value].channels()
        })
    }

    /// The node that computes a matrix in float.
    fn node(&self, value: ValueId) -> Option<&'g Node> {
        let node = *self.producers.get(&self.matrix(value))?;
        (self.graph[node.output()].encoding == Encoding::FLOAT).then_some(node)
    }

    /// Whether `operand` meets each element of `result` in its place: it is as large, or a constant row.
    fn is_aligned(&self, operand: ValueId, result: ValueId) -> bool {
        let (own, whole) = (&self.graph[operand], &self.graph[result]);
        own.shape == whole.shape
            || (own.constant.is_some() && own.shape.elements() == own.channels())
    }

    /// The operands of a binary operator, in both orders.
    fn pairs(&self, value: ValueId, op: Binary) -> impl Iterator<Item = [ValueId; 2]> + use<> {
        let fits = |node: &&Node| {
            (node.op, node.clamp) == (Op::Binary(op), Clamp::NONE)
                && node.inputs.iter().all(|&it| self.is_aligned(it, node.output()))
        };
        let pair =
            self.node(value).filter(fits).map(|it| [0, 1].map(|i| self.matrix(it.inputs[i])));
        pair.into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
    }

    /// What `factor` is multiplied by to give `value`.
    fn cofactor(&self, value: ValueId, factor: ValueId) -> Option<ValueId> {
        self.pairs(value, Binary::Mul).find(|pair| pair[1] == factor).map(|pair| pair[0])
    }

    /// An activation, and what it is applied to.
    fn activation(&self, value: ValueId) -> Option<(Activation, ValueId)> {
        let node = self.node(value)?;
        let activation = match node.op {
            Op::Unary(Function::Tanh) => Activation::Tanh,
            Op::Unary(Function::Sigmoid) => Activation::Sigmoid,
            Op::Unary(Function::Clamp(clamp)) => Activation::Clamp(clamp),
            _ => return None,
        };
        Some((activation, self.matrix(node.inputs[0])))
    }
}

/// An operator without its steps, its gates in order, and an LSTM's cell state.
type Found = (Recurrent, Vec<Sums>, Option<ValueId>);

impl Guess<'_> {
    fn width(&self) -> usize {
        self.body.graph[self.hidden].channels()
    }

    fn op(&self, cell: Cell, activation: Activation) -> Recurrent {
        Recurrent { activation, ..Recurrent::new(cell, self.width(), 1) }
    }

    /// `h = output * tanh(c)`, where `c = forget * c + input * candidate`.
    fn lstm(&self, next: ValueId) -> Option<Found> {
        let body = self.body;
        body.pairs(next, Binary::Mul).find_map(|[output, squashed]| {
            let (cell_activation, next_cell) = body.activation(squashed)?;
            let &(cell, _) = body.variables.iter().find(|it| body.matrix(it.1) == next_cell)?;
            body.pairs(next_cell, Binary::Add).find_map(|[kept, added]| {
                let forget = body.cofactor(kept, cell).filter(|_| cell != self.hidden)?;
                body.pairs(added, Binary::Mul).find_map(|[input, candidate]| {
                    let (activation, candidate) =
                        self.activated(candidate).filter(|it| it.1.is_direct())?;
                    let gates =
                        vec![self.gate(input)?, self.gate(output)?, self.gate(forget)?, candidate];
                    let op = Recurrent { cell_activation, ..self.op(Cell::Lstm, activation) };
                    Some((op, gates, Some(cell)))
                })
            })
        })
    }

    /// `h = update * h + (1 - update) * candidate`, or `candidate + update * (h - candidate)`.
    fn gru(&self, next: ValueId) -> Option<Found> {
        let body = self.body;
        let difference = |value| body.pairs(value, Binary::Sub).next();
        let is_one = |value: ValueId| {
            let values = body.graph[value].constant.as_ref().and_then(|it| it.values::<f32>().ok());
            values.is_some_and(|values| values.iter().all(|&x| x == 1.0))
        };
        let (update, candidate) = body.pairs(next, Binary::Add).find_map(|[first, second]| {
            body.pairs(second, Binary::Mul).find_map(|[factor, gap]| match difference(gap)? {
                [one, update]
                    if is_one(one) && body.cofactor(first, self.hidden) == Some(update) =>
                {
                    Some((update, factor))
                }
                pair => (pair == [self.hidden, first]).then_some((factor, first)),
            })
        })?;
        let (activation, candidate) = self.activated(candidate)?;
        let [Path::Gated { reset, is_after }] = candidate.paths[..] else { return None };
        let op = self.op(Cell::Gru { linear_before_reset: is_after }, activation);
        Some((op, vec![self.gate(update)?, self.gate(reset)?, candidate], None))
    }

    fn plain(&self, next: ValueId) -> Option<Found> {
        let (activation, sums) = self.activated(next).filter(|it| it.1.is_direct())?;
        Some((self.op(Cell::Plain, activation), vec![sums], None))
    }

    fn gate(&self, value: ValueId) -> Option<Sums> {
        let (activation, sums) = self.activated(value)?;
        (activation == Activation::Sigmoid && sums.is_direct()).then_some(sums)
    }

    /// An activation of sums. One that is a clamp may be a part of the last addition.
    fn activated(&self, value: ValueId) -> Option<(Activation, Sums)> {
        let (width, features) = (self.width(), self.body.graph[self.input].channels());
        let zeros = |columns: usize| vec![0.0; width * columns];
        let (weights, recurrent, bias, gated_bias) =
            (zeros(features), zeros(width), zeros(1), zeros(1));
        let mut sums = Sums { weights, recurrent, bias, gated_bias, paths: Vec::new() };
        let whole = Term { first: 0, reset: None, depth: 0 };
        let node = self.body.node(value).filter(|_| self.body.graph[value].channels() == width)?;
        match self.body.activation(value) {
            Some((activation, input)) => {
                self.add(&mut sums, input, whole).map(|()| (activation, sums))
            }
            None => self
                .add_node(&mut sums, node, whole)
                .map(|()| (Activation::Clamp(node.clamp), sums)),
        }
    }

    /// Adds some columns of `value` to `sums`, if they are linear in the input and the hidden vector.
    fn add(&self, sums: &mut Sums, value: ValueId, term: Term) -> Option<()> {
        if let Some(constant) = &self.body.graph[value].constant {
            term.add_bias(sums, constant.values().ok()?);
            return Some(());
        }
        let node = self
            .body
            .node(value)
            .filter(|it| it.clamp == Clamp::NONE && term.depth < DEEPEST_SUM)?;
        self.add_node(sums, node, Term { depth: term.depth + 1, ..term })
    }

    fn add_node(&self, sums: &mut Sums, node: &Node, term: Term) -> Option<()> {
        let (body, output) = (self.body, node.output());
        let is_last = |axis: usize, value: ValueId| axis + 1 == body.graph[value].shape.rank();
        match (node.op, &node.weights) {
            (Op::Binary(Binary::Add), _)
                if node.inputs.iter().all(|&it| body.is_aligned(it, output)) =>
            {
                node.inputs.iter().try_for_each(|&input| self.add(sums, input, term))
            }
            (Op::Slice(Slice { axis, start, step: 1, .. }), _) if is_last(axis, output) => {
                self.add(sums, node.inputs[0], Term { first: term.first + start, ..term })
            }
            (Op::Binary(Binary::Mul), _)
                if term.reset.is_none() && body.graph[output].channels() == self.width() =>
            {
                let is_gate = |pair: &[ValueId; 2]| body.activation(pair[0]).is_some();
                let [reset, gated] = body.pairs(output, Binary::Mul).find(is_gate)?;
                sums.paths.push(Path::Gated { reset, is_after: true });
                self.add(sums, gated, Term { reset: Some(reset), ..term })
            }
            (Op::InnerProduct(_), Some(Weights::Float { values, bias })) => {
                term.add_bias(sums, bias);
                let is_joined =
                    |it: &&Node| matches!(it.op, Op::Concat(op) if is_last(op.axis, it.output()));
                let parts = body
                    .node(node.inputs[0])
                    .filter(is_joined)
                    .map_or(&node.inputs, |it| &it.inputs);
                let (rows, mut column) =
                    (values.chunks(values.len() / bias.len()).skip(term.first), 0);
                for &part in parts {
                    let (target, columns) =
                        (self.target(sums, body.matrix(part), term)?, body.graph[part].channels());
                    for (own, row) in target.chunks_mut(columns).zip(rows.clone()) {
                        own.iter_mut().zip(&row[column..]).for_each(|(sum, weight)| *sum += weight);
                    }
                    column += columns;
                }
                Some(())
            }
            _ => None,
        }
    }

    /// The weights that multiply `operand`.
    fn target<'s>(
        &self,
        sums: &'s mut Sums,
        operand: ValueId,
        term: Term,
    ) -> Option<&'s mut [f32]> {
        let path = match term.reset {
            None if operand == self.input => return Some(&mut sums.weights),
            None if operand == self.hidden => Path::Direct,
            None => {
                Path::Gated { reset: self.body.cofactor(operand, self.hidden)?, is_after: false }
            }
            Some(_) => return (operand == self.hidden).then_some(&mut sums.recurrent),
        };
        sums.paths.push(path);
        Some(&mut sums.recurrent)
    }
}

/// Which part of a value goes into a gate's sums, and how.
#[derive(Clone, Copy)]
struct Term {
    /// Its first column.
    first: usize,
    /// The gate that multiplies it.
    reset: Option<ValueId>,
    depth: usize,
}

impl Term {
    /// `row` has one number, or one for each column.
    fn add_bias(self, sums: &mut Sums, row: &[f32]) {
        let bias = if self.reset.is_some() { &mut sums.gated_bias } else { &mut sums.bias };
        bias.iter_mut().zip(row.iter().cycle().skip(self.first)).for_each(|(sum, x)| *sum += x);
    }
}

impl Sums {
    fn is_direct(&self) -> bool {
        self.paths.iter().all(|&path| path == Path::Direct)
    }
}
