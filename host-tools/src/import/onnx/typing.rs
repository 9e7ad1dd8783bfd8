//! Infers each tensor's element type, and refuses operands that their operator's schema forbids.
//!
//! The readers compute with numbers whatever their type, and would give such a node some result.

use std::collections::HashMap;

use super::proto::{Attribute, Graph, Node};
use super::signatures::{self, Element, Signature};
use crate::Result;
use crate::base::error::Context;

/// Checks these nodes of a graph. A type that is not known, such as bfloat16, is left to the readers.
pub fn check<'m>(
    graph: &'m Graph,
    nodes: impl Iterator<Item = &'m Node>,
    opset: i64,
) -> Result<()> {
    Typing { opset, types: HashMap::new() }.graph(graph, &mut { nodes })
}

struct Typing<'m> {
    opset: i64,
    types: HashMap<&'m str, Option<Element>>,
}

impl<'m> Typing<'m> {
    fn graph(&mut self, graph: &'m Graph, nodes: &mut dyn Iterator<Item = &'m Node>) -> Result<()> {
        for input in &graph.inputs {
            self.types
                .insert(&input.name, input.tensor().and_then(|it| signatures::element(it.dtype)));
        }
        for tensor in &graph.initialisers {
            self.types.insert(&tensor.name, signatures::element(tensor.dtype));
        }
        for node in nodes {
            self.node(node).at(|| format!("{} {:?}", node.operator, node.label()))?;
        }
        Ok(())
    }

    fn type_of(&self, name: &str) -> Option<Element> {
        self.types.get(name).copied().flatten().filter(|_| !name.is_empty())
    }

    fn node(&mut self, node: &'m Node) -> Result<()> {
        let Some(signature) = Signature::of(&node.full_operator(), self.opset) else {
            return Ok(());
        };
        let bound = self.bind(node, signature)?;
        for branch in node.subgraphs() {
            self.graph(branch, &mut branch.nodes.iter())?;
            // A Loop's body gives its condition first.
            let results = branch.outputs.iter().skip(usize::from(node.operator == "Loop"));
            for (name, result) in node.outputs.iter().zip(results) {
                self.types.insert(name, self.type_of(&result.name));
            }
        }
        for (position, name) in
            node.outputs.iter().enumerate().filter(|_| node.subgraphs().next().is_none())
        {
            let output = signature.output(position).and_then(|output| match output.allowed[..] {
                [only] => Some(only),
                _ => match bound.get(output.variable) {
                    Some(&(_, element)) => Some(element),
                    None => self.chosen_type(node),
                },
            });
            self.types.insert(name, output);
        }
        Ok(())
    }

    /// For each of the signature's variables, the first input that has it, and that input's type.
    fn bind(
        &self,
        node: &'m Node,
        signature: &Signature,
    ) -> Result<HashMap<&'static str, (&'m str, Element)>> {
        let mut bound = HashMap::new();
        for (position, name) in node.inputs.iter().enumerate() {
            let (Some(found), Some(input)) = (self.type_of(name), signature.input(position)) else {
                continue;
            };
            if !input.allowed.contains(&found) {
                let (operator, allowed) = (&node.operator, input.allowed.join(", "));
                let help = match Signature::first_to_allow(operator, self.opset, position, found) {
                    Some(opset) => format!("export the model with opset {opset} or later"),
                    None if matches!(found, "i8" | "u8") => {
                        "put a DequantizeLinear or a Cast before it".to_owned()
                    }
                    None => "put a Cast before it".to_owned(),
                };
                refuse!("its input {name:?} is {found}, and ONNX allows only {allowed}"; "{help}");
            }
            let (first, wanted) = *bound.entry(input.variable).or_insert((name.as_str(), found));
            if found != wanted {
                refuse!(
                    "its inputs {first:?} and {name:?} must have one type, and are {wanted} and {found}";
                    "put a Cast before one of them"
                );
            }
        }
        Ok(bound)
    }

    /// The type of an output that follows from no input's variable.
    fn chosen_type(&self, node: &Node) -> Option<Element> {
        let attribute = |name| node.attributes.iter().find(|it| it.name == name);
        let named = |name| attribute(name).map(|it| it.integer).filter(|&code| code != 0);
        let named_or = |name, default| named(name).map_or(default, signatures::element);
        match &*node.operator {
            "Cast" => named_or("to", None),
            "Constant" => node.attributes.first().and_then(type_of_value),
            "ConstantOfShape" => attribute("value").map_or(Some("f32"), type_of_value),
            "DequantizeLinear" => named_or("output_dtype", self.type_of(node.inputs.get(1)?)),
            "LayerNormalization" => named_or("stash_type", Some("f32")),
            "LinearClassifier" | "SVMClassifier" | "TreeEnsembleClassifier" => Some("i64"),
            "QuantizeLinear" if node.inputs.get(2).is_none_or(String::is_empty) => {
                named_or("output_dtype", Some("u8"))
            }
            _ => None,
        }
    }
}

fn type_of_value(attribute: &Attribute) -> Option<Element> {
    match &*attribute.name {
        "value" => signatures::element(attribute.tensor.as_ref()?.dtype),
        "value_float" | "value_floats" => Some("f32"),
        "value_int" | "value_ints" => Some("i64"),
        _ => None,
    }
}
