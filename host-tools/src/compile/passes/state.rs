//! Chooses what of its state a model stores, and in which order. No caller sees either.

use tazzina::op::{Op, Slice};
use tazzina::tensor::{Permutation, Shape};

use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Graph, State, ValueId, generated_name};

/// Brings sliding buffers to the form that the schedule knows: a concat along the outermost axis
/// reads the state, and a slice of that concat is the next state.
pub fn arrange_state(graph: &mut Graph) -> Result<()> {
    for index in 0..graph.state.len() {
        keep_only_what_is_read(graph, index)?;
        put_time_outermost(graph, index)?;
    }
    if !graph.state.is_empty() {
        graph.prune();
    }
    graph.verify_after("arrange_state")
}

/// Where only a slice reads the state, stores that slice.
fn keep_only_what_is_read(graph: &mut Graph, index: usize) -> Result<()> {
    let State { name, before, after, initial } = graph.state[index].clone();
    let mut value = before;
    let (reader, slice) = loop {
        let Some(reader) = only_reader(graph, value) else { return Ok(()) };
        let node = &graph.nodes[reader];
        match node.op {
            Op::Reshape(_) if graph[node.output()].encoding == graph[value].encoding => {
                value = node.output();
            }
            Op::Slice(slice) if slice.step == 1 => break (reader, slice),
            _ => return Ok(()),
        }
    };
    let shape = graph[value].shape;
    let before = graph.nodes.remove(reader).output();
    let whole = graph.reshape(&name, after, shape)?;
    let after = graph.add(&generated_name(&name, "kept"), Op::Slice(slice), &[whole])?;
    let initial = initial.map(|tensor| sliced(&tensor, &shape, slice)).transpose()?;
    graph.state[index] = State { name, before, after, initial };
    Ok(())
}

fn sliced(tensor: &Tensor, shape: &Shape, slice: Slice) -> Result<Tensor> {
    let [_, length, inner] = shape.around(slice.axis)?;
    let row = inner * tensor.dtype().size();
    let blocks = tensor.bytes().chunks(length * row);
    let parts: Vec<_> =
        blocks.map(|block| &block[slice.start * row..][..slice.count * row]).collect();
    Tensor::from_bytes(tensor.dtype(), slice.output_shape(shape)?, &parts.concat())
}

/// Stores channel-first state channel-last, if new frames then go at its end. The layout pass
/// cancels the permutes.
fn put_time_outermost(graph: &mut Graph, index: usize) -> Result<()> {
    let State { name, before, after, initial } = graph.state[index].clone();
    let shape = graph[before].shape;
    let is_behind_channels = |axis: usize| {
        axis > 1 && shape[1] > 1 && shape[..axis].iter().product::<usize>() == shape[1]
    };
    let reader = only_reader(graph, before).map(|reader| graph.nodes[reader].op);
    if !matches!(reader, Some(Op::Concat(concat)) if is_behind_channels(concat.axis)) {
        return Ok(());
    }
    let order = Permutation::collect([0].into_iter().chain(2..shape.rank()).chain([1]))?;
    let stored = graph.value(order.apply(&shape)?, graph[before].encoding);
    graph.permute(&name, stored, order.inverse())?;
    graph.last_node().outputs[0] = before;
    graph.nodes.rotate_right(1);
    let after = graph.permute(&name, after, order)?;
    let initial = initial.map(|tensor| tensor.permuted(&order)).transpose()?;
    graph.state[index] = State { name, before: stored, after, initial };
    Ok(())
}

/// The index of the one node that reads `value`, if nothing else needs it.
fn only_reader(graph: &Graph, value: ValueId) -> Option<usize> {
    let mut readers = graph.nodes.iter().enumerate().filter(|(_, it)| it.inputs.contains(&value));
    let (first, _) = readers.next()?;
    (readers.next().is_none() && graph.exits().all(|exit| exit != value)).then_some(first)
}
