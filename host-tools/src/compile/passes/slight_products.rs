//! Finds whether a model's inner products are too slight to be worth code of their own.
//!
//! Most convolutional networks end with one small inner product. Its tuned kernel would be a tenth
//! of their code, and gain a thousandth of their time.

use tazzina::op::Op;
use tazzina::tensor::DType;

use crate::ir::{Graph, Node};

/// How many times the work of its inner products a model's convolutions must have.
const RATIO: u64 = 512;

/// What a convolution takes to start, in multiply-accumulates.
const FIXED_WORK: u64 = 2048;

/// A convolution copies its window, so a longer row could raise the arena's peak.
const MOST_INPUTS: usize = 1024;

pub fn mark(graph: &mut Graph) {
    let input = |node: &Node| &graph[node.inputs[0]];
    let (mut convolutions, mut products, mut are_short) = (0, 0, true);
    for node in graph.nodes.iter().filter(|it| it.weights.is_some()) {
        match node.op {
            _ if input(node).encoding.dtype != DType::I8 => {}
            _ if graph.is_inner_product(node) => {
                products += graph.macs(node) + FIXED_WORK;
                are_short &= input(node).shape.elements() <= MOST_INPUTS;
            }
            Op::Convolution(op) if op.groups == 1 => convolutions += graph.macs(node),
            _ => {}
        }
    }
    graph.has_slight_products = are_short && products > 0 && products <= convolutions / RATIO;
}
