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

#[cfg(test)]
mod tests {
    use tazzina::op::{Convolution, InnerProduct, Sweep, Window};
    use tazzina::tensor::{Layout, Quantisation};

    use super::*;
    use crate::base::tensor::Tensor;
    use crate::compile::testing::{Random, image_as_is, run_in_steps, shape};
    use crate::ir::{Encoding, Weights};

    /// The kernel and the output of an inner product, beside a convolution on a map of this side.
    fn product_beside(side: usize) -> (String, Tensor) {
        let (mut graph, mut random, mut inputs) = (Graph::new("net"), Random::new(1), Vec::new());
        graph.layout = Layout::ChannelLast;
        let int8 = |scale| Encoding::int8(Quantisation { scale, zero_point: -3 });
        let window = Window::square(Sweep::new(3, 1, 1));
        let convolution = Op::Convolution(Convolution { outputs: 10, groups: 1, window });
        let layers = [
            ("product", Op::InnerProduct(InnerProduct { outputs: 10 }), vec![2, 33], 33),
            ("convolution", convolution, vec![1, side, side, 16], 9 * 16),
        ];
        for (name, op, lengths, depth) in layers {
            let input = graph.input(&format!("{name} input"), shape(&lengths), int8(0.02));
            inputs.push(Tensor::new(&lengths, &random.bytes(lengths.iter().product())).unwrap());
            let (values, scales, bias) =
                (random.bytes(10 * depth).into(), vec![0.01; 10], vec![900; 10]);
            let output =
                graph.add_weighted(name, op, input, Weights::Int8 { values, scales, bias });
            let output = output.unwrap();
            graph[output].encoding = int8(0.2);
            graph.output(name, output);
        }
        let image = image_as_is(graph, None);
        let kernel = image.model().unwrap().footprints().next().unwrap().kernel;
        (kernel.to_string(), run_in_steps(&image, &inputs, usize::MAX).remove(0))
    }

    #[test]
    fn only_a_slight_inner_product_runs_as_a_convolution_and_its_bytes_stay() {
        let [(notable, tuned), (slight, plain)] = [8, 32].map(product_beside);
        assert_eq!([notable, slight], ["INNER_PRODUCT_I8_UNPAIRED", "CONVOLUTION_I8"]);
        assert_eq!(plain, tuned);
    }
}
