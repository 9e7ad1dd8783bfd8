//! Lowers a graph to a schedule, node for node.

use std::collections::HashMap;

use super::state;
use super::views::Views;
use super::{Buffer, BufferId, Call, Endpoint, Lifetime, Operand, Origin, Region, Schedule};
use crate::Result;
use crate::base::error::Context;
use crate::base::memory;
use crate::compile::lower::{Lowered, lower};
use crate::ir::{Facts, Graph, Node, Port, ValueId, Weights};
use crate::target::Tuning;

/// The schedule of a channel-last graph whose nodes have one output each, and where each of the
/// graph's inputs and computed values lies. No buffer has its offset yet.
pub fn build(graph: &Graph, tuning: Tuning) -> Result<(Schedule, HashMap<ValueId, Operand>)> {
    let (views, working) = Views::find(graph);
    let (schedule, owned, constants) = Default::default();
    let mut builder = Builder { graph, views, schedule, owned, constants };
    builder.schedule.inputs = graph.inputs.iter().map(|port| builder.endpoint(port)).collect();
    for node in working.into_iter().map(|index| &graph.nodes[index]) {
        let call = builder.call(node, tuning).at(|| format!("layer {:?}", node.name))?;
        builder.schedule.calls.push(call);
    }
    builder.schedule.outputs = graph.outputs.iter().map(|port| builder.endpoint(port)).collect();

    let computed = graph.nodes.iter().flat_map(|node| node.outputs.iter().copied());
    let values = graph.entries().chain(computed).chain(graph.exits());
    let mut operands: HashMap<_, _> = values.map(|value| (value, builder.operand(value))).collect();
    super::loops::add(graph, &mut builder.schedule, &mut operands);
    let places = graph.state.iter().map(|it| [it.before, it.after].map(|it| operands[&it]));
    state::keep(&mut builder.schedule, graph, places.collect())?;
    Ok((builder.schedule, operands))
}

struct Builder<'g> {
    graph: &'g Graph,
    views: Views,
    schedule: Schedule,
    /// The buffer of each value that is no view of another.
    owned: HashMap<ValueId, BufferId>,
    /// Equal constants share a buffer.
    constants: HashMap<&'g [u8], BufferId>,
}

impl Builder<'_> {
    fn call(&mut self, node: &Node, tuning: Tuning) -> Result<Call> {
        let graph = self.graph;
        memory::expect_room(node.weights.as_ref().map_or(0, Weights::bytes))?;
        let Lowered { kernel, input_shapes, parameters, data, scratch, overlap, roomier } =
            lower(graph, node, tuning)?;
        let shapes = input_shapes
            .unwrap_or_else(|| node.inputs.iter().map(|&input| graph[input].shape).collect());
        let mut inputs: Vec<_> = node
            .inputs
            .iter()
            .zip(shapes)
            .map(|(&input, shape)| (self.operand(input), shape))
            .collect();
        if Facts::of(&node.op).updates_state {
            inputs.push((self.operand(node.outputs[1]), graph[node.outputs[1]].shape));
        }
        let output = self.operand(node.output());
        let scratch =
            (scratch > 0).then(|| add(&mut self.schedule, in_arena(scratch, Lifetime::Call)));
        let layer = Origin {
            name: node.name.clone(),
            op: node.op.name(),
            output: node.output(),
            dtype: if graph.dequantises(node) {
                graph[node.inputs[0]].encoding.dtype
            } else {
                output.dtype
            },
            macs: graph.macs(node),
            shape: None,
        };
        let (rows, repeat) = (graph[node.output()].rows.clone(), Default::default());
        Ok(Call {
            kernel,
            parameters,
            data,
            inputs,
            output,
            rows,
            scratch,
            overlap,
            roomier,
            layer,
            repeat,
        })
    }

    fn endpoint(&mut self, port: &Port) -> Endpoint {
        let quantisation = self.graph[port.value].encoding.quantisation;
        Endpoint { name: port.name.clone(), operand: self.operand(port.value), quantisation }
    }

    fn operand(&mut self, value: ValueId) -> Operand {
        let Self { graph, views, schedule, owned, constants } = self;
        let (graph, (owner, offset)) = (*graph, views.resolve(value));
        let size = graph[owner].bytes();
        let buffer = *match &graph[owner].constant {
            Some(tensor) => constants.entry(tensor.bytes()).or_insert_with(|| {
                let (region, contents) = (Region::Constants, Some(tensor.clone()));
                add(
                    schedule,
                    Buffer { region, offset: 0, size, lifetime: Lifetime::Kept, contents },
                )
            }),
            None => owned
                .entry(owner)
                .or_insert_with(|| add(schedule, in_arena(size, Lifetime::Inference))),
        };
        Operand { buffer, offset, dtype: graph[value].encoding.dtype, shape: graph[value].shape }
    }
}

fn in_arena(size: usize, lifetime: Lifetime) -> Buffer {
    Buffer { region: Region::Arena, offset: 0, size, lifetime, contents: None }
}

fn add(schedule: &mut Schedule, buffer: Buffer) -> BufferId {
    schedule.buffers.push(buffer);
    BufferId(schedule.buffers.len() - 1)
}
