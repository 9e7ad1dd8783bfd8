//! Rules for `gain * x + offset` with constants for each channel: BatchNorm, Scale and Bias.

use tazzina::op::{Binary, Clamp, Convolution, Function, Op, Sweep, Window};
use tazzina::tensor::Shape;

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::compile::grid::Grid;
use crate::ir::{Encoding, Graph, Node, ValueId, Weights};

/// A float node that is such a function of one input.
struct Affine {
    input: ValueId,
    /// One for each position of the last axis, or one for all.
    terms: Vec<(f32, f32)>,
}

impl Affine {
    fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let output = &graph[node.output()];
        let (input, terms) = match (node.op, &node.inputs[..]) {
            (Op::Unary(Function::Power { power: 1.0, scale, shift }), &[input]) => {
                (input, vec![(scale, shift)])
            }
            (Op::Binary(binary), &[left, right]) => {
                let constant_first = graph[left].constant.is_some();
                let (input, constant) = if constant_first { (right, left) } else { (left, right) };
                let (channels, constant) =
                    (graph[constant].channels(), graph[constant].constant.as_ref()?);
                let term: fn(&f32) -> (f32, f32) = match (binary, constant_first) {
                    (Binary::Mul, _) => |&k| (k, 0.0),
                    (Binary::Add, _) => |&k| (1.0, k),
                    (Binary::Sub, false) => |&k| (1.0, -k),
                    (Binary::Sub, true) => |&k| (-1.0, k),
                    (Binary::Div, false) => |&k| (1.0 / k, 0.0),
                    _ => return None,
                };
                let values =
                    constant.values::<f32>().ok().filter(|values| values.len() == channels)?;
                (input, values.iter().map(term).collect())
            }
            _ => return None,
        };
        let finite = terms.iter().all(|(gain, offset)| gain.is_finite() && offset.is_finite());
        let plain = output.encoding == Encoding::FLOAT && node.clamp == Clamp::NONE;
        (finite && plain && graph[input].shape == output.shape).then_some(Self { input, terms })
    }

    /// The gain and offset of the element at `index` in memory.
    fn at(&self, index: usize) -> (f32, f32) {
        self.terms[index % self.terms.len()]
    }

    /// Whether each run of `channels` elements meets the same terms.
    fn repeats_every(&self, channels: usize) -> bool {
        channels.is_multiple_of(self.terms.len())
    }
}

/// Folds into the weights of the layer before.
pub fn fold_backwards(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Some(affine) = Affine::of(rewriter.graph, node) else { return Ok(Verdict::Keep) };
    if affine.terms.iter().all(|&term| term == (1.0, 0.0)) {
        return Ok(Verdict::Replace(affine.input));
    }
    match rewriter.private_source(affine.input).map(|index| &mut rewriter.graph.nodes[index]) {
        Some(Node { weights: Some(Weights::Float { values, bias }), clamp, .. })
            if *clamp == Clamp::NONE && affine.repeats_every(bias.len()) =>
        {
            let depth = values.len() / bias.len();
            for (channel, (row, bias)) in values.chunks_mut(depth).zip(bias).enumerate() {
                let (gain, offset) = affine.at(channel);
                row.iter_mut().for_each(|weight| *weight *= gain);
                *bias = *bias * gain + offset;
            }
            Ok(Verdict::Replace(affine.input))
        }
        _ => Ok(Verdict::Keep),
    }
}

/// Folds into the weights of the layer after. An offset cannot pass a border of zeros.
pub fn fold_forwards(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let is_padded = match node.op {
        Op::Convolution(op) => op.window.is_padded(),
        Op::InnerProduct(_) => false,
        _ => return Ok(Verdict::Keep),
    };
    let channel = rewriter.graph.channel_of_weight(node);
    let Some(Weights::Float { values, bias }) = &mut node.weights else { return Ok(Verdict::Keep) };
    let (mut input, shape) = (node.inputs[0], rewriter.graph[node.inputs[0]].shape);
    let (depth, channels) = (values.len() / bias.len(), rewriter.graph[input].channels());

    let mut chain = Vec::new();
    while let Some(affine) = rewriter
        .private_source(input)
        .and_then(|index| Affine::of(rewriter.graph, &rewriter.graph.nodes[index]))
    {
        input = affine.input;
        chain.push(affine);
    }
    // Half a BatchNorm would save no layer, and would leave its input unnormalised for int8.
    let folds = |affine: &Affine| {
        affine.repeats_every(channels)
            && !(is_padded && affine.terms.iter().any(|term| term.1 != 0.0))
    };
    // A model's own normalisation of its inputs is what makes them fit int8.
    if !chain.iter().all(folds) || rewriter.source(input).is_none() {
        return Ok(Verdict::Keep);
    }
    // A gain for each input would take a hybrid layer's weights off their grids.
    let is_hybrid =
        || rewriter.graph.stored.hybrid && Grid::of_rows(values, depth, u8::MAX).is_some();
    if !chain.is_empty() && is_hybrid() {
        return Ok(Verdict::Keep);
    }
    for affine in chain {
        for (output, (row, bias)) in values.chunks_mut(depth).zip(bias.iter_mut()).enumerate() {
            let mut sum = f64::from(*bias);
            for (tap, weight) in row.iter_mut().enumerate() {
                let (gain, offset) = affine.at(channel(output, tap));
                sum += f64::from(*weight) * f64::from(offset);
                *weight *= gain;
            }
            *bias = sum as f32;
        }
    }
    node.inputs[0] = rewriter.graph.reshape(&node.name, input, shape)?;
    Ok(Verdict::Keep)
}

/// Makes two in a row, with no weights to fold into, one depthwise convolution of a single tap.
pub fn merge_pair(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Some(second) = Affine::of(rewriter.graph, node) else { return Ok(Verdict::Keep) };
    let Some(source) =
        rewriter.private_source(second.input).map(|index| &rewriter.graph.nodes[index])
    else {
        return Ok(Verdict::Keep);
    };
    let shape = rewriter.graph[node.output()].shape;
    let outputs = rewriter.graph[node.output()].channels();
    let Some(first) =
        Affine::of(rewriter.graph, source).filter(|first| first.repeats_every(outputs))
    else {
        return Ok(Verdict::Keep);
    };

    // The conversion to int8 takes in a pair that normalises an input.
    if rewriter.source(first.input).is_none_or(|source| source.op == Op::Convert) {
        return Ok(Verdict::Keep);
    }

    let compose = |channel| {
        let ((inner_gain, inner_offset), (gain, offset)) = (first.at(channel), second.at(channel));
        (inner_gain * gain, inner_offset * gain + offset)
    };
    let (values, bias): (Vec<_>, _) = (0..outputs).map(compose).unzip();
    let graph = &mut *rewriter.graph;
    let pixels = Shape::new(&[1, shape.elements() / outputs, 1, outputs])?;
    let map = if shape.rank() == 4 { shape } else { pixels };
    let scaled = Node {
        op: Op::Convolution(Convolution {
            outputs,
            groups: outputs,
            window: Window::square(Sweep::POINT),
        }),
        inputs: vec![graph.reshape(&node.name, first.input, map)?],
        outputs: vec![graph.value(map, Encoding::FLOAT)],
        weights: Some(Weights::Float { values: values.into(), bias }),
        ..node.clone()
    };
    let output = scaled.output();
    graph.nodes.push(scaled);
    Ok(Verdict::Replace(graph.reshape(&node.name, output, shape)?))
}
