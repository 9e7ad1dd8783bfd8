//! What `--state` and `--state-pair` do to a graph, whatever its format.

use super::{Source, StateMode};
use crate::Result;
use crate::base::error::Context;
use crate::ir::{Graph, Port, State};

pub fn arrange(graph: Graph, source: &Source) -> Result<Graph> {
    let mut graph = pair(graph, &source.state_pairs)?;
    match source.state {
        // Readers have given state to the layers that can have it.
        Some(StateMode::Keep) if graph.state.is_empty() => refuse!(
            "the model has no state to keep: no LSTM, GRU or RNN of it is fused and starts from constants";
            "leave --state keep out, or export the state as inputs and outputs, and give --state-pair"
        ),
        Some(StateMode::Reset) => {
            for state in std::mem::take(&mut graph.state) {
                graph[state.before].constant = Some(graph.initial(&state)?);
            }
        }
        _ => {}
    }
    Ok(graph)
}

/// Each pair names an input and an output. Neither is seen from outside any more, unless the model
/// would be left without an output.
fn pair(mut graph: Graph, pairs: &[(String, String)]) -> Result<Graph> {
    for (input, output) in pairs {
        feed_back(&mut graph, input, output).at(|| format!("--state-pair {input}={output}"))?;
    }
    let is_own = |port: &Port| pairs.iter().all(|(_, output)| *output != port.name);
    if graph.outputs.iter().any(is_own) {
        graph.outputs.retain(is_own);
    }
    Ok(graph)
}

fn feed_back(graph: &mut Graph, input: &str, output: &str) -> Result<()> {
    let index = position(&graph.inputs, input, "input")?;
    let given = graph.outputs[position(&graph.outputs, output, "output")?].value;
    if graph.inputs.len() == 1 {
        refuse!("the model would have no input left"; "pair only the inputs that hold its state");
    }
    let before = graph.inputs.remove(index).value;
    let [taken, found] = [before, given].map(|value| graph[value].clone());
    let long_axes = [&taken, &found].map(|it| Vec::from_iter(it.shape.iter().filter(|&&n| n > 1)));
    if long_axes[0] != long_axes[1] || taken.encoding.dtype != found.encoding.dtype {
        refuse!(
            "the input is {} {}, and the output is {} {}",
            taken.encoding.dtype, taken.shape, found.encoding.dtype, found.shape;
            "pair an input with the output that gives its next value"
        );
    }
    let after = graph.reshape(output, given, taken.shape)?;
    let after = graph.convert(output, after, taken.encoding)?;
    graph.state.push(State { name: input.to_owned(), before, after, initial: None });
    Ok(())
}

fn position(ports: &[Port], name: &str, side: &str) -> Result<usize> {
    let names: Vec<_> = ports.iter().map(|port| port.name.as_str()).collect();
    let absent =
        || error!("there is no {side} {name:?}").help(format!("the {side}s are {names:?}"));
    names.iter().position(|&found| found == name).ok_or_else(absent)
}
