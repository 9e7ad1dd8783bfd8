//! Channel equalisation.
//!
//! All channels of a value share one scale, so a channel far larger than the others leaves them
//! few levels. Scaling those up where they are written, and down again where they are read,
//! changes nothing in float.

use tazzina::op::{Binary, Clamp, Function, Op};

use super::observations::Observations;
use super::weights::peak;
use crate::compile::regions::{self, Region};
use crate::ir::{Graph, Node, Weights};

/// A channel is raised to at most this share of the largest. The rest is room for data unlike the
/// calibration's.
const HEADROOM: f32 = 0.5;

/// A region is left alone unless its median channel would grow at least this much.
const LEAST_GAIN: f32 = 1.5;

/// The graph with its channels evened out, if any are uneven.
pub fn channels(graph: &Graph, seen: &Observations) -> Option<Graph> {
    let mut equalised = None;
    for region in regions::find(graph, |node| commutes_with_gain(graph, node)) {
        let current = equalised.as_ref().unwrap_or(graph);
        if let Some(gains) = gains(current, &region, seen) {
            apply(equalised.get_or_insert_with(|| graph.clone()), &region, &gains);
        }
    }
    equalised
}

/// No channel is raised beyond the largest, so a bound that it met is not met sooner.
fn spans_zero(clamp: Clamp) -> bool {
    clamp.min == 0.0 || (clamp.min <= -clamp.max && clamp.max > 0.0)
}

fn commutes_with_gain(graph: &Graph, node: &Node) -> bool {
    let (input, output) = (&graph[node.inputs[0]], &graph[node.output()]);
    let last = input.shape.rank().saturating_sub(1);
    let variables = graph.variable_inputs(node).count();
    let alike =
        graph.variable_inputs(node).all(|input| graph[input].channels() == output.channels());
    spans_zero(node.clamp)
        && match node.op {
            Op::Reshape(_)
            | Op::Pooling(_)
            | Op::Resize(_)
            | Op::Unary(Function::LeakyRelu { .. }) => true,
            Op::Unary(Function::Clamp(clamp)) => spans_zero(clamp),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Max | Binary::Min) => {
                alike && variables == 2
            }
            Op::Binary(Binary::Mul | Binary::PRelu) => {
                alike && variables == 1 && input.constant.is_none()
            }
            Op::Reduce(op) => !op.reduces(last),
            Op::Pad(op) => op.axis != last && op.value == 0.0,
            Op::Slice(op) => op.axis != last,
            _ => false,
        }
}

/// A gain of at least 1 for each channel.
fn gains(graph: &Graph, region: &Region, seen: &Observations) -> Option<Vec<f32>> {
    let mut ends = region.writers.iter().chain(&region.readers).map(|&node| &graph.nodes[node]);
    let can_change = ends.all(|node| matches!(node.weights, Some(Weights::Float { .. })));
    if !can_change || !region.writers.iter().all(|&node| spans_zero(graph.nodes[node].clamp)) {
        return None;
    }
    let mut peaks = vec![0f32; region.channels];
    for value in &region.values {
        for (position, &peak) in seen.values.get(value)?.peaks.iter().enumerate() {
            peaks[position % region.channels] = peaks[position % region.channels].max(peak);
        }
    }
    // Where a row of weights mixes channels, raising one costs its weights their levels. Meeting
    // halfway is best.
    let levels: Vec<_> = match weight_shares(graph, region) {
        Some(shares) => {
            peaks.iter().zip(shares).map(|(peak, share)| (peak / share.max(1e-6)).sqrt()).collect()
        }
        None => peaks.clone(),
    };
    let live = || (0..region.channels).filter(|&channel| peaks[channel] > 0.0);
    let largest = live().max_by(|&a, &b| peaks[a].total_cmp(&peaks[b]))?;
    let gain = |channel: usize| {
        (levels[largest] / levels[channel]).min(HEADROOM * peaks[largest] / peaks[channel]).max(1.0)
    };
    let mut sorted: Vec<_> = live().map(gain).collect();
    sorted.sort_by(f32::total_cmp);
    let median = sorted[sorted.len() / 2];
    let gains = (0..region.channels)
        .map(|channel| if peaks[channel] > 0.0 { gain(channel) } else { median });
    // A few small channels matter too, if large weights read them.
    let is_uneven = median >= LEAST_GAIN || sorted[sorted.len() - 1] >= 8.0 * LEAST_GAIN;
    is_uneven.then(|| gains.collect())
}

/// How much of its row's range the largest weight on each channel takes, if any row mixes them.
fn weight_shares(graph: &Graph, region: &Region) -> Option<Vec<f32>> {
    let mut shares = None;
    for node in region.readers.iter().map(|&node| &graph.nodes[node]) {
        let Some(Weights::Float { values, bias }) = &node.weights else { continue };
        if node.groups() == graph[node.inputs[0]].channels() {
            continue;
        }
        let shares = shares.get_or_insert_with(|| vec![0f32; region.channels]);
        let channel = graph.channel_of_weight(node);
        for (index, row) in values.chunks(values.len() / bias.len()).enumerate() {
            let peak = peak(row).max(f32::MIN_POSITIVE);
            for (tap, weight) in row.iter().enumerate() {
                let share = &mut shares[channel(index, tap) % region.channels];
                *share = share.max(weight.abs() / peak);
            }
        }
    }
    shares
}

fn apply(graph: &mut Graph, region: &Region, gains: &[f32]) {
    for &node in &region.writers {
        if let Some(Weights::Float { values, bias }) = &mut graph.nodes[node].weights {
            let depth = values.len() / bias.len();
            for ((row, bias), gain) in values.chunks_mut(depth).zip(bias).zip(gains) {
                row.iter_mut().chain([bias]).for_each(|weight| *weight *= gain);
            }
        }
    }
    for &node in &region.readers {
        let channel = graph.channel_of_weight(&graph.nodes[node]);
        if let Some(Weights::Float { values, bias }) = &mut graph.nodes[node].weights {
            let depth = values.len() / bias.len();
            for (index, weight) in values.iter_mut().enumerate() {
                *weight /= gains[channel(index / depth, index % depth) % gains.len()];
            }
        }
    }
}
