//! Removes the channels of an int8 model that provably change no output byte.
//!
//! Training with ReLUs often leaves filters that never fire. A forward sweep bounds every channel
//! and moves the constant ones into their readers' biases. A backward sweep then drops the channels
//! that only weights of zero read.

use std::collections::HashMap;

use tazzina::format::requantise::OutputStage;
use tazzina::op::{Binary, Clamp, Op, Reduction, Rounding};
use tazzina::tensor::DType;

use crate::Result;
use crate::compile::regions::{self, Region};
use crate::ir::{Graph, Node, ValueId, Weights};

/// Tuned kernels are quickest on whole words, so a few dead channels may stay to fill one.
const CHANNEL_MULTIPLE: usize = 4;

/// The least and the greatest that a channel can be, counted from its zero point.
type Bounds = (i64, i64);

pub fn remove(graph: &mut Graph) -> Result<()> {
    let mut known: HashMap<ValueId, Vec<Bounds>> = HashMap::new();
    for index in 0..graph.nodes.len() {
        // Taking the weights out spares a copy when they change.
        let mut node =
            Node { weights: graph.nodes[index].weights.take(), ..graph.nodes[index].clone() };
        if let Some(bounds) = bound(graph, &mut node, &known) {
            known.insert(node.output(), bounds);
        }
        graph.nodes[index] = node;
    }
    let regions = regions::find(graph, |node| keeps_channels_apart(graph, node));
    for region in regions.iter().rev() {
        if let Some(kept) = needed_channels(graph, region).filter(|kept| kept.contains(&false)) {
            drop_channels(graph, region, &kept)?;
        }
    }
    Ok(())
}

/// The bounds of each channel of the node's output, if anything is known of them.
fn bound(
    graph: &Graph,
    node: &mut Node,
    known: &HashMap<ValueId, Vec<Bounds>>,
) -> Option<Vec<Bounds>> {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let found = known.get(&node.inputs[0]);
    let any = |value: &crate::ir::Value| {
        let zero = i64::from(value.encoding.affine().zero_point);
        (-128 - zero, 127 - zero)
    };
    match node.op {
        _ if output.encoding.dtype != DType::I8 => None,
        Op::Convolution(_) | Op::InnerProduct(_) => {
            let inputs = found.cloned().unwrap_or_else(|| vec![any(input); input.channels()]);
            bound_sums(graph, node, &inputs)
        }
        Op::Reshape(_)
            if input.encoding == output.encoding
                && output.channels().is_multiple_of(input.channels()) =>
        {
            Some(found?.repeat(output.channels() / input.channels()))
        }
        Op::Pooling(op) if !op.window.is_padded() && op.rounding == Rounding::Down => {
            let clamps = graph.output_stage(node);
            let clamp = |x: i64| centred(clamps, x as i32);
            Some(found?.iter().map(|&(least, greatest)| (clamp(least), clamp(greatest))).collect())
        }
        Op::Reduce(op)
            if op.reduction == Reduction::Mean
                && !op.reduces(input.shape.rank().checked_sub(1)?)
                && node.clamp == Clamp::NONE =>
        {
            Some(
                found?
                    .iter()
                    .map(|&bounds| if bounds == (0, 0) { bounds } else { any(output) })
                    .collect(),
            )
        }
        _ => None,
    }
}

fn centred(output_stage: OutputStage, x: i32) -> i64 {
    i64::from(output_stage.apply(x)) - i64::from(output_stage.zero_point)
}

/// Bounds a layer with weights, and zeroes each weight whose effect a bias can have.
fn bound_sums(graph: &Graph, node: &mut Node, inputs: &[Bounds]) -> Option<Vec<Bounds>> {
    let is_padded = matches!(node.op, Op::Convolution(op) if op.window.is_padded());
    let (channel, multipliers) = (graph.channel_of_weight(node), graph.multipliers(node)?);
    let (output_stage, rounding) = (graph.output_stage(node), node.rounding);
    let Some(Weights::Int8 { values, bias, .. }) = &mut node.weights else { return None };
    let depth = values.len() / bias.len();

    let mut outputs = Vec::new();
    for (index, (row, bias)) in values.chunks_mut(depth).zip(bias).enumerate() {
        let (mut least, mut greatest) = (i64::from(*bias as i32), i64::from(*bias as i32));
        for (position, weight) in row.iter_mut().enumerate() {
            let (low, high) = inputs[channel(index, position)];
            let (low, high) = if is_padded { (low.min(0), high.max(0)) } else { (low, high) };
            let ends = [low, high].map(|input| input * i64::from(*weight));
            (least, greatest) = (least + ends[0].min(ends[1]), greatest + ends[0].max(ends[1]));
            if low == high {
                (*bias, *weight) = (bias.wrapping_add(ends[0]), 0);
            }
        }
        // Requantising keeps the order of sums, as long as nothing wraps.
        let multiplier = multipliers[index];
        let narrow = |sum: i64| {
            i32::try_from(sum.checked_mul(1 << multiplier.exponent.max(0))?).ok()?;
            Some(centred(output_stage, rounding.apply(multiplier, sum as i32)))
        };
        let bounds = narrow(least).zip(narrow(greatest));
        if bounds.is_some_and(|(low, high)| low == high) {
            *bias = 0.clamp(least, greatest);
            row.fill(0);
        }
        outputs
            .push(bounds.unwrap_or([i32::MIN, i32::MAX].map(|x| centred(output_stage, x)).into()));
    }
    Some(outputs)
}

fn keeps_channels_apart(graph: &Graph, node: &Node) -> bool {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let last = input.shape.rank().saturating_sub(1);
    match node.op {
        Op::Convolution(op) => {
            op.groups > 1 && op.groups == input.channels() && op.groups == op.outputs
        }
        Op::Pooling(_) | Op::Resize(_) | Op::Unary(_) | Op::Reshape(_) => input.constant.is_none(),
        Op::Binary(Binary::Add) => node
            .inputs
            .iter()
            .all(|&input| graph[input].constant.is_none() && graph[input].shape == output.shape),
        Op::Reduce(op) => !op.reduces(last),
        _ => false,
    }
}

/// Which channels of a region must stay, if any can be dropped there at all.
fn needed_channels(graph: &Graph, region: &Region) -> Option<Vec<bool>> {
    let mut ends = region.writers.iter().chain(&region.readers).map(|&node| &graph.nodes[node]);
    ends.all(|node| node.groups() == 1).then_some(())?;
    let mut kept = vec![false; region.channels];
    for node in region.readers.iter().map(|&node| &graph.nodes[node]) {
        let Some(Weights::Int8 { values, .. }) = &node.weights else { return None };
        for (index, &weight) in values.iter().enumerate() {
            kept[index % region.channels] |= weight != 0;
        }
    }
    let count = kept.iter().filter(|&&kept| kept).count();
    let fillers = count.max(1).next_multiple_of(CHANNEL_MULTIPLE) - count;
    kept.iter_mut().filter(|kept| !**kept).take(fillers).for_each(|kept| *kept = true);
    Some(kept)
}

fn drop_channels(graph: &mut Graph, region: &Region, kept: &[bool]) -> Result<()> {
    let count = kept.iter().filter(|&&kept| kept).count();
    for &value in &region.values {
        let (shape, channels) = (graph[value].shape, graph[value].channels());
        graph[value].shape = shape.with_length(shape.rank() - 1, channels / kept.len() * count)?;
    }
    for &index in region.writers.iter().chain(&region.inner) {
        let output = &graph[graph.nodes[index].output()];
        let (shape, outputs) = (output.shape, output.channels());
        let node = &mut graph.nodes[index];
        match &mut node.op {
            Op::Convolution(op) => {
                (op.outputs, op.groups) = (outputs, if op.groups > 1 { outputs } else { 1 })
            }
            Op::Deconvolution(op) => op.outputs = outputs,
            Op::InnerProduct(op) => op.outputs = outputs,
            Op::Reshape(old) => *old = shape,
            _ => {}
        }
        let depth = node.weights.as_ref().map_or(1, Weights::depth);
        match &mut node.weights {
            Some(Weights::Int8 { values, scales, bias }) => {
                *values = retained(values, depth, kept);
                *bias = retained(bias, 1, kept);
                if scales.len() > 1 {
                    *scales = retained(scales, 1, kept);
                }
            }
            Some(Weights::Float { values, bias }) => {
                *values = retained(values, depth, kept);
                *bias = retained(bias, 1, kept);
            }
            Some(Weights::Uint8 { values, bias, .. }) => {
                *values = retained(values, depth, kept);
                *bias = retained(bias, 1, kept);
            }
            None => {}
        }
    }
    for &index in &region.readers {
        if let Some(Weights::Int8 { values, .. }) = &mut graph.nodes[index].weights {
            *values = retained(values, 1, kept);
        }
    }
    Ok(())
}

/// Those runs of `run` items whose channel is kept. The channels go round and round.
fn retained<T: Copy, C: FromIterator<T>>(items: &[T], run: usize, kept: &[bool]) -> C {
    let runs = items.chunks(run).zip(kept.iter().cycle());
    runs.filter(|(_, kept)| **kept).flat_map(|(run, _)| run).copied().collect()
}
