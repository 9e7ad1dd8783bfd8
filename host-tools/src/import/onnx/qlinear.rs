//! Operators on quantised tensors, as ONNX Runtime's `QuantFormat.QOperator` writes them. Each is
//! defined as a float operator between DequantizeLinear and QuantizeLinear, and is replaced with those.

use super::proto::{Attribute, Node};
use crate::import::common::typical::*;
use crate::import::common::{Operator, row};

/// The float operator, and how the quantised one lists its inputs.
pub struct Plain(&'static str, Inputs);

/// An operand is three inputs: the integers, their scale and their zero point.
#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    /// Operands, then the output's scale and zero point.
    OutputLast,
    /// The output's scale and zero point, then operands.
    OutputFirst,
    /// Two operands, the output's scale and zero point, and perhaps a bias.
    BiasLast,
    /// Two operands, a bias, and perhaps the output's scale and zero point.
    BiasFirst,
    /// A condition, two operands, and the output's scale and zero point.
    ConditionFirst,
}

#[rustfmt::skip]
pub const QUANTISED_OPERATORS: &[Operator<Plain>] = &[
    row("QLinearConv", &[CONVOLUTION], Plain("Conv", Inputs::BiasLast)),
    row("QLinearMatMul", &[INNER_PRODUCT], Plain("MatMul", Inputs::OutputLast)),
    row("com.microsoft.QGemm", &[INNER_PRODUCT], Plain("Gemm", Inputs::BiasFirst)),
    row("com.microsoft.QLinearAdd", &[ADD], Plain("Add", Inputs::OutputLast)),
    row("com.microsoft.QLinearAveragePool", &[POOLING], Plain("AveragePool", Inputs::OutputLast)),
    row("com.microsoft.QLinearConcat", &[CONCAT], Plain("Concat", Inputs::OutputFirst)),
    row("com.microsoft.QLinearGlobalAveragePool", &[REDUCE], Plain("GlobalAveragePool", Inputs::OutputLast)),
    row("com.microsoft.QLinearLeakyRelu", &[LEAKY_RELU], Plain("LeakyRelu", Inputs::OutputLast)),
    row("com.microsoft.QLinearMul", &[MUL], Plain("Mul", Inputs::OutputLast)),
    row("com.microsoft.QLinearSigmoid", &[SIGMOID], Plain("Sigmoid", Inputs::OutputLast)),
    row("com.microsoft.QLinearSoftmax", &[SOFTMAX], Plain("Softmax", Inputs::OutputLast)),
    row("com.microsoft.QLinearWhere", &[SELECT], Plain("Where", Inputs::ConditionFirst)),
];

/// Replaces those operators among a graph's nodes.
pub fn expand(nodes: &mut Vec<Node>) {
    for mut node in std::mem::take(nodes) {
        node.subgraphs_mut().for_each(|subgraph| expand(&mut subgraph.nodes));
        let name = node.full_operator();
        match QUANTISED_OPERATORS.iter().find(|known| known.name == name) {
            Some(known) if node.outputs.len() == 1 => Expansion { node, nodes }.write(&known.read),
            _ => nodes.push(node),
        }
    }
}

struct Expansion<'n> {
    node: Node,
    nodes: &'n mut Vec<Node>,
}

impl Expansion<'_> {
    fn write(mut self, &Plain(operator, inputs): &Plain) {
        // The last zero point may be left out.
        let length = self.node.inputs.len().saturating_sub(1) / 3 * 3;
        let (operands, bias, output) = match inputs {
            Inputs::OutputLast => (0..length, None, length),
            Inputs::OutputFirst => (2..length + 2, None, 0),
            Inputs::BiasLast => (0..6, Some(8), 6),
            Inputs::BiasFirst => (0..6, Some(6), 7),
            Inputs::ConditionFirst => (1..7, None, 7),
        };
        // Only weights have several scales, one for each output.
        let has_rows = inputs == Inputs::BiasLast || self.is_set("transB");
        let mut reals = Vec::from_iter((inputs == Inputs::ConditionFirst).then(|| self.input(0)));
        for first in operands.step_by(3) {
            let operand = [first, first + 1, first + 2].map(|position| self.input(position));
            reals.push(self.add("DequantizeLinear", &operand, vec![axis(has_rows)]));
        }
        if let Some(bias) = bias.map(|position| self.input(position)).filter(|it| !it.is_empty()) {
            let scale = self.add("Mul", &[self.input(1), self.input(4)], Vec::new());
            reals.push(self.add("DequantizeLinear", &[bias, scale], vec![axis(false)]));
        }
        let real = self.add(operator, &reals, self.float_attributes());
        if !self.input(output).is_empty() {
            self.add("QuantizeLinear", &[real, self.input(output), self.input(output + 1)], vec![]);
        }
        self.nodes.last_mut().expect("one was added").outputs = self.node.outputs;
    }

    fn input(&self, position: usize) -> String {
        self.node.inputs.get(position).cloned().unwrap_or_default()
    }

    fn is_set(&self, name: &str) -> bool {
        self.node.attributes.iter().any(|found| found.name == name && found.integer != 0)
    }

    fn float_attributes(&self) -> Vec<Attribute> {
        let mut attributes = self.node.attributes.clone();
        // If `channels_last` is set it stays, and so is refused.
        attributes
            .retain(|it| it.name != "opset" && (it.name != "channels_last" || it.integer != 0));
        // QGemm's alpha scales its bias too.
        let alpha =
            attributes.iter().find(|it| it.name == "alpha" && self.node.operator == "QGemm");
        let beta = alpha.map(|alpha| Attribute { name: "beta".to_owned(), ..alpha.clone() });
        attributes.into_iter().chain(beta).collect()
    }

    /// Appends a node, and gives the name of its output.
    fn add(&mut self, operator: &str, inputs: &[String], attributes: Vec<Attribute>) -> String {
        let output = format!("{}#{}", self.node.outputs[0], self.nodes.len());
        self.nodes.push(Node {
            inputs: inputs.to_vec(),
            outputs: vec![output.clone()],
            name: self.node.label().to_owned(),
            operator: operator.to_owned(),
            attributes,
            ..Node::default()
        });
        output
    }
}

/// The attribute that names the first axis, or else the last.
fn axis(is_first: bool) -> Attribute {
    Attribute::of_integer("axis", if is_first { 0 } else { -1 })
}
