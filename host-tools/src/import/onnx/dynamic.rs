//! ONNX Runtime's dynamic quantisation, which quantises each layer's input as the model runs.
//!
//! Such a layer is replaced by a float one on its dequantised weights. That leaves out the input's
//! rounding, and the weights are still stored as bytes.

use std::collections::{HashMap, HashSet};

use super::proto::{Attribute, Graph, Kind, Node};
use crate::import::common::typical::*;
use crate::import::common::{Operator, row};

/// Appends the float nodes that stand for a node.
type Rewrite = fn(&mut Writer<'_>, &Node);

pub const DYNAMIC_OPERATORS: &[Operator<Rewrite>] = &[
    row("com.microsoft.DynamicQuantizeLSTM", &[RECURRENT], lstm),
    row("com.microsoft.DynamicQuantizeMatMul", &[INNER_PRODUCT], |writer, node| {
        let weights = writer.dequantised([1, 2, 3].map(|at| input(node, at)), -1);
        writer.matmul([input(node, 0), &weights, input(node, 4)]);
    }),
    row("com.microsoft.MatMulIntegerToFloat", &[INNER_PRODUCT], |writer, node| {
        let x = writer.dequantised([0, 2, 4].map(|at| input(node, at)), -2);
        let weights = writer.dequantised([1, 3, 5].map(|at| input(node, at)), -1);
        writer.matmul([&x, &weights, input(node, 6)]);
    }),
];

/// Replaces such layers among a graph's nodes, and says whether there were any. What they leave
/// unread is dropped later, as any other node that no output needs.
pub fn expand(Graph { nodes, initialisers, .. }: &mut Graph) -> bool {
    let scalars = initialisers.iter().filter(|it| it.lengths.iter().all(|&length| length == 1));
    let scalars = scalars.map(|tensor| &*tensor.name).collect();
    let old = std::mem::take(nodes);
    let producers =
        old.iter().flat_map(|node| node.outputs.iter().map(move |name| (&**name, node)));
    let (producers, mut replacements) = (producers.collect(), Vec::new());
    let is_dynamic = old.iter().any(|node| node.operator.starts_with("DynamicQuantize"));
    for node in &old {
        let mut writer =
            Writer { producers: &producers, scalars: &scalars, node, nodes: Vec::new() };
        match DYNAMIC_OPERATORS.iter().find(|known| known.name == node.full_operator()) {
            Some(known) => (known.read)(&mut writer, node),
            None if is_dynamic => _ = writer.scaled_product().or_else(|| writer.embedding()),
            None => {}
        }
        if let Some(last) = writer.nodes.last_mut() {
            last.outputs.clone_from(&node.outputs);
        }
        replacements.push(writer.nodes);
    }
    let found_any = replacements.iter().any(|nodes| !nodes.is_empty());
    for (node, replacement) in old.into_iter().zip(replacements) {
        nodes.extend(if replacement.is_empty() { vec![node] } else { replacement });
    }
    found_any
}

fn input(node: &Node, position: usize) -> &str {
    node.inputs.get(position).map_or("", String::as_str)
}

pub struct Writer<'n> {
    producers: &'n HashMap<&'n str, &'n Node>,
    /// The initialisers of one element.
    scalars: &'n HashSet<&'n str>,
    /// The node that is being replaced.
    node: &'n Node,
    nodes: Vec<Node>,
}

impl<'n> Writer<'n> {
    fn producer(&self, name: &str, operator: &str) -> Option<&'n Node> {
        self.producers.get(name).copied().filter(|node| node.full_operator() == operator)
    }

    /// The floats that DynamicQuantizeLinear made these integers, scale and zero point of.
    fn source(&self, parts: [&str; 3]) -> Option<&'n str> {
        let node = self.producer(parts[0], "DynamicQuantizeLinear")?;
        (node.outputs == parts).then(|| input(node, 0))
    }

    /// Replaces the Mul in `Cast(MatMulInteger(x, w)) * (x_scale * w_scale)`, or in the same with
    /// ConvInteger.
    fn scaled_product(&mut self) -> Option<()> {
        let either_way =
            |node: &'n Node| [[0, 1], [1, 0]].map(|order| order.map(|at| input(node, at)));
        (self.node.full_operator() == "Mul").then_some(())?;
        let (cast, scales) = either_way(self.node).into_iter().find_map(|[cast, scales]| {
            self.producer(cast, "Cast").zip(self.producer(scales, "Mul"))
        })?;
        let (layer, operator, axis) = [("MatMulInteger", "MatMul", -1), ("ConvInteger", "Conv", 0)]
            .into_iter()
            .find_map(|(integer, float, axis)| {
                Some((self.producer(input(cast, 0), integer)?, float, axis))
            })?;
        let (x, weight_scale) = either_way(scales).into_iter().find_map(|[own, other]| {
            Some((self.source([input(layer, 0), own, input(layer, 2)])?, other))
        })?;
        self.node = layer;
        let weights = self.dequantised([input(layer, 1), weight_scale, input(layer, 3)], axis);
        self.add(operator, &[x, &weights], layer.attributes.clone());
        Some(())
    }

    /// Replaces the DequantizeLinear of rows that are gathered from a stored table with one scale.
    fn embedding(&mut self) -> Option<()> {
        let (node, scale) = (self.node, input(self.node, 1));
        (node.full_operator() == "DequantizeLinear" && self.scalars.contains(scale))
            .then_some(())?;
        let gather = self.producer(input(node, 0), "Gather")?;
        (!self.producers.contains_key(input(gather, 0))).then_some(())?;
        self.node = gather;
        let table = self.dequantised([input(gather, 0), scale, input(node, 2)], 0);
        self.add("Gather", &[&table, input(gather, 1)], gather.attributes.clone());
        Some(())
    }

    /// The floats that integers, a scale and a zero point stand for.
    fn dequantised(&mut self, parts: [&str; 3], axis: i64) -> String {
        match self.source(parts) {
            Some(floats) => floats.to_owned(),
            None => self.add("DequantizeLinear", &parts, vec![integer("axis", axis)]),
        }
    }

    fn matmul(&mut self, [x, weights, bias]: [&str; 3]) {
        let product = self.add("MatMul", &[x, weights], Vec::new());
        if !bias.is_empty() {
            self.add("Add", &[&product, bias], Vec::new());
        }
    }

    /// Appends a node, and gives the name of its output.
    fn add(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let own = self.node.outputs.iter().find(|name| !name.is_empty());
        let output = format!("{}#float{}", own.unwrap_or(&self.node.name), self.nodes.len());
        self.nodes.push(Node {
            inputs: inputs.iter().map(|&name| name.to_owned()).collect(),
            outputs: vec![output.clone()],
            name: self.node.label().to_owned(),
            operator: operator.to_owned(),
            attributes,
            ..Node::default()
        });
        output
    }

    fn transposed(&mut self, name: &str, order: &[i64]) -> String {
        let (kind, integers) = (Kind::Integers as i32, order.to_vec());
        let order = Attribute { name: "perm".to_owned(), kind, integers, ..Attribute::default() };
        self.add(
            "Transpose",
            &[name],
            Vec::from_iter((!order.integers.is_empty()).then_some(order)),
        )
    }
}

fn integer(name: &str, integer: i64) -> Attribute {
    Attribute { name: name.to_owned(), integer, kind: Kind::Integer as i32, ..Attribute::default() }
}

/// Its weights are `[directions, inputs, gates]`, and their scales and zero points `[directions]`
/// or `[directions, gates]`. With the directions last, all broadcast.
fn lstm(writer: &mut Writer<'_>, node: &Node) {
    const FLOAT: i64 = 1;
    let [weights, recurrent] = [[1, 8, 9], [2, 10, 11]].map(|positions| {
        let mut parts = positions.iter().zip([&[1, 2, 0][..], &[], &[]]).map(|(&at, order)| {
            let floats = writer.add("Cast", &[input(node, at)], vec![integer("to", FLOAT)]);
            writer.transposed(&floats, order)
        });
        let [integers, scale, zero_point] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let steps = writer.add("Sub", &[&integers, &zero_point], Vec::new());
        let reals = writer.add("Mul", &[&steps, &scale], Vec::new());
        writer.transposed(&reals, &[])
    });
    let mut inputs: Vec<_> = (0..8).map(|position| input(node, position)).collect();
    (inputs[1], inputs[2]) = (&weights, &recurrent);
    writer.add("LSTM", &inputs, node.attributes.clone());
}
