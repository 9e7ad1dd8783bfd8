//! Gives a channels-first model inputs and outputs with their channels last.

use std::collections::HashSet;

use tazzina::op::Op;
use tazzina::tensor::{Permutation, Shape};

use super::ports;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Axes, Facts, Graph, Node, ValueId};

/// Only those that are maps change. The layout pass then cancels the permutes that this adds.
pub fn expose(graph: &mut Graph) -> Result<()> {
    let maps = channel_first_maps(graph);
    let mean_and_scale = ports::mean_and_scale(graph)?;
    for index in (0..graph.inputs.len()).rev() {
        let port = graph.inputs[index].clone();
        if maps.contains(&port.value) {
            let (own, later) = (graph[port.value].clone(), std::mem::take(&mut graph.nodes));
            let order = channels_to_last(&own.shape)?;
            let input = graph
                .value(Shape::collect(order.iter().map(|&axis| own.shape[axis]))?, own.encoding);
            graph.add(&port.name, Op::Permute(order.inverse()), &[input])?;
            graph.last_node().outputs[0] = port.value;
            graph.nodes.extend(later);
            graph.inputs[index].value = input;
            if let (0, Some([mean, scale])) = (index, mean_and_scale.clone()) {
                let moved = |tensor: Tensor| {
                    let ones = std::iter::repeat_n(1, own.shape.rank() - tensor.shape().rank());
                    let shape = Shape::collect(ones.chain(tensor.shape().iter().copied()))?;
                    tensor.reshaped(shape)?.permuted(&order).map(Some)
                };
                (graph.preprocessing.mean, graph.preprocessing.scale) =
                    (moved(mean)?, moved(scale)?);
            }
        }
    }
    for index in 0..graph.outputs.len() {
        let port = graph.outputs[index].clone();
        if maps.contains(&port.value) {
            let order = channels_to_last(&graph[port.value].shape)?;
            graph.outputs[index].value = graph.permute(&port.name, port.value, order)?;
        }
    }
    Ok(())
}

fn channels_to_last(shape: &Shape) -> Result<Permutation> {
    Ok(Permutation::new(&Vec::from_iter([0].into_iter().chain(2..shape.rank()).chain([1])))?)
}

/// The values of three or four axes that meet a spatial operator with their axes in the same order.
fn channel_first_maps(graph: &Graph) -> HashSet<ValueId> {
    let values = |node: &Node| {
        Vec::from_iter(graph.variable_inputs(node).chain(node.outputs.iter().copied()))
    };
    let is_spatial = |node: &&Node| Facts::of(&node.op).axes == Axes::Spatial;
    let mut maps: HashSet<_> = graph.nodes.iter().filter(is_spatial).flat_map(values).collect();
    let keeps_order = |node: &&Node| match node.op {
        Op::Permute(_) => false,
        // A sequence becomes a map by an axis of length 1.
        Op::Reshape(shape) => shape.get(..2) == graph[node.inputs[0]].shape.get(..2),
        op => Facts::of(&op).axes == Axes::Any,
    };
    for node in graph.nodes.iter().rev().chain(&graph.nodes).filter(keeps_order) {
        let values = values(node);
        if values.iter().any(|value| maps.contains(value)) {
            maps.extend(values);
        }
    }
    maps.retain(|&value| matches!(graph[value].shape.rank(), 3 | 4));
    maps
}
