//! Joins the parts of a mixed depthwise convolution (MixConv), whose groups of channels have
//! filters of different lengths. One layer with some zero weights spares copying each group out.

use tazzina::op::{Convolution, Op, Slice, Sweep, Window};
use tazzina::tensor::{DType, Shape};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::ir::{Node, ValueId, Weights, generated_name};

/// A copied element takes about as long as this many multiply-accumulates.
const COST_OF_A_COPY: usize = 2;

/// An int8 depthwise convolution down a column of pixels, of a part of `source`.
struct Part {
    node: Node,
    source: ValueId,
    /// The rows and the channels of `source`.
    whole: [usize; 2],
    first_row: usize,
    first_channel: usize,
    channels: usize,
    taps: usize,
    rows: usize,
}

pub fn join(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let Some(parts) = parts(rewriter, node) else { return Ok(Verdict::Keep) };
    let Part { source, whole: [height, outputs], rows, .. } = parts[0];
    let start = parts.iter().fold(height, |start, part| start.min(part.first_row));
    let taps = parts.iter().fold(0, |taps, part| taps.max(part.first_row + part.taps - start));
    let zeros: usize = parts.iter().map(|part| part.channels * (taps - part.taps)).sum();
    if zeros * rows > COST_OF_A_COPY * height * outputs {
        return Ok(Verdict::Keep);
    }

    let (mut all_values, mut all_scales, mut all_biases) = (Vec::new(), Vec::new(), Vec::new());
    for part in &parts {
        let Some(Weights::Int8 { values, scales, bias }) = &part.node.weights else {
            return Ok(Verdict::Keep);
        };
        for filter in values.chunks(part.taps) {
            let end = all_values.len() + taps;
            all_values.extend(std::iter::repeat_n(&0, part.first_row - start).chain(filter));
            all_values.resize(end, 0);
        }
        all_scales.extend(scales.iter().cycle().take(part.channels));
        all_biases.extend(bias);
    }
    let (graph, first) = (&mut *rewriter.graph, &parts[0].node);
    let mut input = graph.reshape(&first.name, source, Shape::new(&[1, height, 1, outputs])?)?;
    if let count = rows + taps - 1
        && count < height
    {
        let crop = Op::Slice(Slice { axis: 1, start, step: 1, count });
        input = graph.add(&generated_name(&first.name, "rows"), crop, &[input])?;
    }
    let output = graph.value(Shape::new(&[1, rows, 1, outputs])?, graph[node.output()].encoding);
    let window = Window { rows: Sweep::new(taps, 1, 0), columns: Sweep::POINT };
    let weights = Weights::Int8 { values: all_values.into(), scales: all_scales, bias: all_biases };
    graph.nodes.push(Node {
        name: Vec::from_iter(parts.iter().map(|part| part.node.name.as_str())).join("+"),
        op: Op::Convolution(Convolution { outputs, groups: outputs, window }),
        inputs: vec![input],
        outputs: vec![output],
        weights: Some(weights),
        ..first.clone()
    });
    Ok(Verdict::Replace(graph.reshape(&node.name, output, graph[node.output()].shape)?))
}

/// The layers that `concat` joins, if they divide one tensor's channels among them in order.
fn parts(rewriter: &Rewriter<'_>, concat: &Node) -> Option<Vec<Part>> {
    let (Op::Concat(op), graph) = (concat.op, &*rewriter.graph) else { return None };
    let parts: Vec<_> =
        concat.inputs.iter().map(|&it| part(rewriter, it)).collect::<Option<_>>()?;
    let (first, mut channels) = (&parts[0], 0);
    for (part, &joined) in parts.iter().zip(&concat.inputs) {
        let (input, output) = (&graph[part.node.inputs[0]], &graph[part.node.output()]);
        let is_alike = (part.source, part.whole, part.rows)
            == (first.source, first.whole, first.rows)
            && (part.node.clamp, part.node.rounding) == (first.node.clamp, first.node.rounding)
            && input.encoding == graph[part.source].encoding
            && output.encoding == graph[joined].encoding
            && graph[joined].shape.around(op.axis).ok()? == [part.rows, part.channels, 1];
        (is_alike && part.first_channel == channels).then_some(())?;
        channels += part.channels;
    }
    (parts.len() > 1 && channels == first.whole[1]).then_some(parts)
}

fn part(rewriter: &Rewriter<'_>, output: ValueId) -> Option<Part> {
    let graph = &*rewriter.graph;
    let node = &graph.nodes[rewriter.private_source(output)?];
    let (Op::Convolution(op), mut source) = (node.op, node.inputs[0]) else { return None };
    let (taps, &[1, mut height, 1, channels]) = (op.window.rows.size, &graph[source].shape[..])
    else {
        return None;
    };
    let is_plain = op.window == Window { rows: Sweep::new(taps, 1, 0), columns: Sweep::POINT }
        && [op.groups, op.outputs] == [channels; 2]
        && [source, output].iter().all(|&it| graph[it].encoding.dtype == DType::I8);
    is_plain.then_some(())?;

    // Slices are followed back until one has taken channels.
    let (rows, mut first_row) = (height + 1 - taps, 0);
    loop {
        let cut @ Node { op: Op::Slice(slice @ Slice { step: 1, .. }), .. } =
            rewriter.source(source)?
        else {
            return None;
        };
        source = cut.inputs[0];
        match graph[source].shape.around(slice.axis).ok()? {
            [outer, width, 1] if (outer, slice.count) == (height, channels) => {
                let (node, whole, first_channel) = (node.clone(), [height, width], slice.start);
                return Some(Part {
                    node,
                    source,
                    whole,
                    first_row,
                    first_channel,
                    channels,
                    taps,
                    rows,
                });
            }
            [1, length, inner] if inner == channels => {
                (height, first_row) = (length, first_row + slice.start);
            }
            _ => return None,
        }
    }
}
