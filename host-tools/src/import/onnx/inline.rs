//! Replaces each call of one of the model's own functions with that function's nodes.

use std::collections::HashMap;

use prost::Message;

use super::proto::{Attribute, Function, Graph, Node};
use crate::Result;

const MAX_DEPTH: usize = 64;
/// How much the copies may come to, since calls that multiply can make a small file huge.
const MAX_BYTES: usize = 1 << 22;

/// It also lists what a node's subgraphs read among that node's inputs, after its own.
pub fn inline(graph: &mut Graph, functions: &[Function]) -> Result<()> {
    let stored: usize = functions.iter().map(Message::encoded_len).sum();
    let functions = functions.iter().map(|f| ([&*f.domain, &f.name, &f.overload], f)).collect();
    Inliner { functions, calls: 0, spare_bytes: MAX_BYTES + stored }.graph(graph, 0)
}

struct Inliner<'m> {
    functions: HashMap<[&'m str; 3], &'m Function>,
    calls: usize,
    spare_bytes: usize,
}

impl Inliner<'_> {
    fn graph(&mut self, graph: &mut Graph, depth: usize) -> Result<()> {
        let nodes = std::mem::take(&mut graph.nodes);
        nodes.into_iter().try_for_each(|node| self.append(node, &mut graph.nodes, depth))
    }

    fn append(&mut self, mut node: Node, nodes: &mut Vec<Node>, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            refuse!("functions and subgraphs can be nested at most {MAX_DEPTH} deep");
        }
        let Some(&function) = self.functions.get(&[&*node.domain, &node.operator, &node.overload])
        else {
            for subgraph in node.attributes.iter_mut().filter_map(|a| a.graph.as_deref_mut()) {
                self.graph(subgraph, depth + 1)?;
                node.inputs.extend(subgraph.nodes.iter().flat_map(|inner| inner.inputs.clone()));
                node.inputs.extend(subgraph.outputs.iter().map(|port| port.name.clone()));
            }
            nodes.push(node);
            return Ok(());
        };
        self.calls += 1;
        let call = Call::new(&node, function, self.calls);
        for mut inner in function.nodes.iter().cloned() {
            call.bind(&mut inner);
            let Some(rest) = self.spare_bytes.checked_sub(inner.encoded_len().max(8)) else {
                refuse!("the calls of its functions add more than {MAX_BYTES} bytes of nodes";
                    "inline them with onnx.inliner.inline_local_functions");
            };
            self.spare_bytes = rest;
            self.append(inner, nodes, depth + 1)?;
        }
        Ok(())
    }
}

/// What a function's names mean in one call.
struct Call<'a> {
    prefix: String,
    tensors: HashMap<&'a str, &'a str>,
    attributes: HashMap<&'a str, &'a Attribute>,
}

impl<'a> Call<'a> {
    fn new(node: &'a Node, function: &'a Function, number: usize) -> Self {
        let given = node.inputs.iter().map(String::as_str).chain(std::iter::repeat(""));
        let inputs = function.inputs.iter().map(String::as_str).zip(given);
        let outputs = function.outputs.iter().zip(&node.outputs).filter(|(_, to)| !to.is_empty());
        let attributes = function.defaults.iter().chain(&node.attributes);
        Self {
            prefix: format!("{}#{number}/", function.name),
            tensors: inputs.chain(outputs.map(|(from, to)| (&**from, &**to))).collect(),
            attributes: attributes.map(|attribute| (&*attribute.name, attribute)).collect(),
        }
    }

    fn rename(&self, name: &mut String) {
        match self.tensors.get(name.as_str()) {
            Some(&outer) => outer.clone_into(name),
            None if name.is_empty() => {}
            None => name.insert_str(0, &self.prefix),
        }
    }

    fn bind(&self, node: &mut Node) {
        node.inputs.iter_mut().chain(&mut node.outputs).for_each(|name| self.rename(name));
        for graph in node.subgraphs_mut() {
            graph.nodes.iter_mut().for_each(|inner| self.bind(inner));
            graph.initialisers.iter_mut().for_each(|tensor| self.rename(&mut tensor.name));
            graph
                .inputs
                .iter_mut()
                .chain(&mut graph.outputs)
                .for_each(|port| self.rename(&mut port.name));
        }
        let bound = |own: Attribute| match &*own.reference {
            "" => Some(own),
            outer => Some(Attribute { name: own.name, ..(*self.attributes.get(outer)?).clone() }),
        };
        node.attributes = node.attributes.drain(..).filter_map(bound).collect();
    }
}
