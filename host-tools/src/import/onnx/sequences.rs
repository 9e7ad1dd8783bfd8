//! Sequences of steps: lists that a Loop appends to, and ReverseSequence.

use super::proto::{Graph, Node};
use super::step::Step;
use crate::Result;
use crate::import::common::{axis_among, count};
use crate::ir::ValueId;

/// PyTorch exports a Python list that a loop appends to as a sequence. This makes each one a scan
/// output, so ConcatFromSequence gets one tensor with the items along its first axis.
pub fn stack_lists(graph: &mut Graph) {
    let starts = graph.nodes.iter().filter(|node| node.full_operator() == "SequenceEmpty");
    let empty: Vec<_> = starts.flat_map(|node| node.outputs.clone()).collect();
    for node in &mut graph.nodes {
        node.subgraphs_mut().for_each(stack_lists);
        if node.full_operator() == "Loop" {
            for position in (2..node.inputs.len()).rev() {
                if empty.contains(&node.inputs[position]) {
                    stack_list(node, position);
                }
            }
        }
    }
}

/// Does that for a Loop's input, if all that the body does to it is to append one item.
fn stack_list(node: &mut Node, position: usize) -> Option<()> {
    let outputs = node.outputs.len();
    let body = node.subgraphs_mut().next().filter(|body| body.outputs.len() == outputs + 1)?;
    let (list, longer) = (&body.inputs.get(position)?.name, &body.outputs.get(position - 1)?.name);
    let append = body.nodes.iter_mut().find(|it| {
        it.full_operator() == "SequenceInsert"
            && matches!(&it.inputs[..], [own, _] if own == list)
            && it.outputs.first() == Some(longer)
    })?;
    append.operator = "Identity".into();
    append.inputs.remove(0);
    body.inputs.remove(position);
    body.outputs[position - 1..].rotate_left(1);
    node.inputs.remove(position);
    node.outputs[position - 2..].rotate_left(1);
    Some(())
}

/// ConcatFromSequence, of what [`stack_lists`] leaves.
pub fn join(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (stack, axis) = (step.moved(0)?, step.attributes.required_integer("axis")?);
    let (rank, is_new) = (step[stack].shape.rank(), step.attributes.flag("new_axis", false)?);
    let axis = axis_among(rank.saturating_sub(usize::from(!is_new)), axis)?;
    let moved = step.move_axis(stack, 0, axis)?;
    let mut lengths = step[moved].shape.to_vec();
    if !is_new {
        let items = lengths.remove(axis);
        lengths[axis] *= items;
    }
    step.reshape(moved, &lengths)
}

/// ReverseSequence, with constant lengths.
pub fn reverse(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, lengths) = (step.moved(0)?, step.list_input(1)?);
    let time = step.axis(input, step.attributes.integer("time_axis", 0)?)?;
    let batch = step.axis(input, step.attributes.integer("batch_axis", 1)?)?;
    let steps = step[input].shape[time];
    // Neighbours of one length are reversed together.
    let runs: Vec<_> = lengths.chunk_by(|a, b| a == b).collect();
    let parts = step.split(input, batch, &runs.iter().map(|run| run.len()).collect::<Vec<_>>())?;
    let reverse = |(part, run): (ValueId, &[i64])| {
        let length = count(run[0])?.min(steps);
        let halves = step.split(part, time, &[length, steps - length])?;
        let reversed = step.reverse(halves[0], time)?;
        step.concat(&[reversed, halves[1]], time as i64)
    };
    let parts = parts.into_iter().zip(runs).map(reverse).collect::<Result<Vec<_>>>()?;
    step.concat(&parts, batch as i64)
}
