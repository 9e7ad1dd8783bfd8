//! `--state-pair`: an output that is fed back to an input becomes state.

use crate::Result;
use crate::base::error::Context;
use crate::ir::{Graph, Port, State};

/// Each pair names an input and an output. Neither is seen from outside any more, unless the model
/// would be left without an output.
pub fn apply(mut graph: Graph, pairs: &[(String, String)]) -> Result<Graph> {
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
