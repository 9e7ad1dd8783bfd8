//! What passes ask of a graph.

use tazzina::op::{Classical, Op};
use tazzina::tensor::DType;

use super::{Encoding, Graph, Node, ValueId};

impl Graph {
    /// Whether a node computes in int8, and gives floats straight from its accumulators.
    pub fn dequantises(&self, node: &Node) -> bool {
        node.op != Op::Convert
            && self[node.inputs[0]].encoding.quantisation.is_some()
            && self[node.output()].encoding == Encoding::FLOAT
    }

    /// Whether a channel-last node is an inner product, or a convolution whose one window covers all
    /// of its input.
    pub fn is_inner_product(&self, node: &Node) -> bool {
        let (input, Some(weights)) = (&self[node.inputs[0]], &node.weights) else { return false };
        match node.op {
            Op::Convolution(op) if op.groups == 1 && !op.window.is_padded() => {
                input.shape.elements() == weights.depth() && self.piece.is_none()
            }
            op => matches!(op, Op::InnerProduct(_)),
        }
    }

    /// Whether a node is an inner product that takes the least code, rather than the least time.
    pub fn is_slight_product(&self, node: &Node) -> bool {
        self.has_slight_products
            && self[node.inputs[0]].encoding.dtype == DType::I8
            && self.is_inner_product(node)
    }

    /// The node that writes `value`.
    pub fn producer(&self, value: ValueId) -> Option<&Node> {
        self.nodes.iter().rfind(|node| node.outputs.contains(&value))
    }

    /// A node's multiply-accumulates, padding and zero weights included.
    pub fn macs(&self, node: &Node) -> u64 {
        let (input, output) = (&self[node.inputs[0]].shape, &self[node.output()].shape);
        let depth = node.weights.as_ref().map_or(0, |weights| weights.depth());
        let (sums, terms) = match node.op {
            Op::Deconvolution(op) => (input.elements(), op.window.taps() * op.outputs / op.groups),
            Op::Classical(Classical::Svm(op)) => {
                (input[0] * op.vectors, input[1] + op.classes.0 - 1)
            }
            Op::MatMul(_) => (output.elements(), input[2]),
            Op::Recurrent(op) => (input[0] * input[1] * op.rows(), input[2] + op.hidden),
            Op::Svdf(op) => (input[0] * op.filters(), input[1] + op.memory),
            _ => (output.elements(), depth),
        };
        sums as u64 * terms as u64
    }

    /// The node that gives `value`'s numbers, looking through reshapes, permutes and conversions.
    pub fn last_computation(&self, value: ValueId) -> Option<&Node> {
        let mut chain =
            std::iter::successors(self.producer(value), |node| self.producer(node.inputs[0]));
        chain.find(|node| {
            !matches!(
                (node.op, node.inputs.len()),
                (Op::Reshape(_) | Op::Permute(_) | Op::Convert, 1)
            )
        })
    }

    /// A node's inputs that are not constants.
    pub fn variable_inputs(&self, node: &Node) -> impl Iterator<Item = ValueId> {
        node.inputs.iter().copied().filter(|&input| self[input].constant.is_none())
    }

    /// For a channel-last node with weights: the input channel that meets a row's weight.
    pub fn channel_of_weight(&self, node: &Node) -> impl Fn(usize, usize) -> usize + use<> {
        let inputs = self[node.inputs[0]].channels() / node.groups();
        let rows = self[node.output()].channels() / node.groups();
        move |row, position| row / rows * inputs + position % inputs
    }
}
