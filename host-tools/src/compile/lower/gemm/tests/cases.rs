//! Seeded random layers, each with an input and the output that it must give.

use tazzina::op::{Clamp, Convolution, Deconvolution, InnerProduct, Op, Pair, Sweep, Window};
use tazzina::tensor::{Layout, Quantisation, Shape};

use super::reference;
use crate::base::tensor::Tensor;
use crate::compile::testing::{Random, shape};
use crate::ir::{self, Encoding, Graph, Weights};

pub struct Case {
    pub op: Op,
    pub input: Tensor,
    pub expected: Tensor,
    pub weights: Weights,
    pub clamp: Clamp,
    pub rounding: ir::Rounding,
    pub encodings: [Encoding; 2],
}

/// A channel-last graph of the cases side by side.
pub fn graph(cases: &[Case]) -> Graph {
    let mut graph = Graph::new("cases");
    graph.layout = Layout::ChannelLast;
    for (index, case) in cases.iter().enumerate() {
        let input = graph.input(&format!("x{index}"), *case.input.shape(), case.encodings[0]);
        let output = graph.add_weighted("layer", case.op, input, case.weights.clone()).unwrap();
        (graph.last_node().clamp, graph[output].encoding) = (case.clamp, case.encodings[1]);
        graph.last_node().rounding = case.rounding;
        graph.output(&format!("y{index}"), output);
    }
    graph
}

fn sweep(random: &mut Random, dilations: &[usize]) -> Sweep {
    match random.within(0..=3) {
        0 => Sweep::POINT,
        _ => Sweep {
            size: random.within(1..=4),
            stride: random.pick(&[1, 1, 2, 3]),
            dilation: random.pick(dilations),
            pad_before: random.pick(&[0, 0, 1, 1, 2, 4]),
            pad_after: random.pick(&[0, 0, 1, 1, 2, 4]),
        },
    }
}

fn window(random: &mut Random, dilations: &[usize]) -> Window {
    Window { rows: sweep(random, dilations), columns: sweep(random, dilations) }
}

/// An operator, the shape of its input, and the number and the length of its filters.
pub fn operator(random: &mut Random) -> (Op, Shape, usize, usize) {
    loop {
        let groups = random.pick(&[1, 1, 1, 2, 3]);
        // One input to each of several groups would be a depthwise convolution.
        let inputs = random.pick(&[1, 2, 3, 4, 5, 8, 12, 33, 36]).max(groups.min(2));
        let outputs = groups * random.pick(&[1, 2, 3, 4, 4, 5, 6, 7, 8, 13]);
        let sides = [(); 2].map(|()| random.pick(&[1, 2, 3, 4, 5, 6, 9]));
        let map = shape(&[random.pick(&[1, 1, 2]), sides[0], sides[1], groups * inputs]);
        let filters = window(random, &[1, 1, 1, 2, 3]);
        let convolution = Convolution { outputs, groups, window: filters };
        let op = match random.within(0..=5) {
            0 => {
                let depth = random.pick(&[1, 3, 4, 8, 21, 64, 100, 512, 1030, 2500]);
                let (input, outputs) = (shape(&[sides[0].min(3), depth]), random.within(1..=21));
                return (Op::InnerProduct(InnerProduct { outputs }), input, outputs, depth);
            }
            1 => {
                let extra = Pair { height: random.within(0..=1), width: random.within(0..=2) };
                Op::Deconvolution(Deconvolution { outputs, groups, window: filters, extra })
            }
            _ => Op::Convolution(convolution),
        };
        if op.output_shape(&[map], Layout::ChannelLast).is_ok_and(|shape| shape.elements() < 3000) {
            return (op, map, outputs, filters.taps() * inputs);
        }
    }
}

impl Case {
    /// Small whole numbers, whose sums are exact in any order.
    pub fn float(random: &mut Random) -> Self {
        let (op, shape, outputs, depth) = operator(random);
        let mut numbers = |count| -> Vec<f32> {
            random.bytes(count).into_iter().map(|byte| f32::from(byte / 8)).collect()
        };
        let (input, values, bias) =
            (numbers(shape.elements()), numbers(outputs * depth), numbers(outputs));
        let clamp = random.pick(&[Clamp::NONE, Clamp::RELU, Clamp { min: -90.0, max: 70.0 }]);
        let sums = reference::sums(&op, &shape, &input, &values, &bias);
        let results: Vec<_> = sums.iter().map(|sum| sum.clamp(clamp.min, clamp.max)).collect();
        let expected = shaped(op, &shape, Tensor::new(&[results.len()], &results).unwrap());
        // The average of an empty window is a NaN, whose sign depends on the processor.
        if expected.view().values::<f32>().unwrap().iter().any(|x| x.is_nan()) {
            return Self::float(random);
        }
        let (input, weights) =
            (Tensor::new(&shape, &input).unwrap(), Weights::Float { values: values.into(), bias });
        let rounding = ir::Rounding::default();
        Self { op, input, expected, weights, clamp, rounding, encodings: [Encoding::FLOAT; 2] }
    }

    pub fn int8(random: &mut Random, rounding: ir::Rounding) -> Self {
        let (op, shape, outputs, depth) = operator(random);
        let (mut input, mut values) =
            (random.bytes(shape.elements()), random.bytes(outputs * depth));
        // The size of a typical sum, which the output's scale is chosen for.
        let mut typical = 5500.0 * (depth as f32).sqrt();
        let mut scales: Vec<_> = random.floats(outputs).iter().map(|x| 1.5 + x).collect();
        match random.within(0..=7) {
            // Any byte, -128 too.
            0 => {}
            // The largest sums there are.
            1 => {
                let sign = random.pick(&[127, -127]);
                values.iter_mut().for_each(|w| *w = if *w > 100 { -sign } else { sign });
                input.iter_mut().for_each(|x| *x = if *x > 100 { 127 } else { -128 });
                typical = 16_000.0 * depth as f32;
            }
            // Small sums and round scales, which often meet ties.
            2 | 3 => {
                values.iter_mut().for_each(|w| *w /= 100);
                typical = random.pick(&[16.0, 64.0, 128.0, 256.0, 512.0]);
                let choices = &[0.5, 1.0, 0.75][..random.within(2..=3)];
                scales.iter_mut().for_each(|scale| *scale = random.pick(choices));
            }
            _ => values.iter_mut().for_each(|w| *w = (*w).max(-127)),
        }
        let mut bias: Vec<_> =
            random.floats(outputs).iter().map(|x| (x * typical) as i32).collect();
        if random.within(0..=3) == 0 {
            // A channel that training has all but silenced.
            let (channel, factor) = (random.within(0..=outputs - 1), random.pick(&[64.0, 1024.0]));
            scales[channel] /= factor;
            bias[channel] = (bias[channel] as f32 * factor).clamp(-1e9, 1e9) as i32;
        }

        let zero_points = [(); 2].map(|()| random.pick(&[-128, -128, -7, 0, 127]));
        let from = Quantisation { scale: 0.5, zero_point: zero_points[0] };
        let to = Quantisation { scale: typical / 128.0, zero_point: zero_points[1] };
        let (least, most) = random.pick(&[(-999, 999), (-999, 999), (0, 999), (0, 60), (-40, 40)]);
        let clamp = Clamp { min: least as f32 * to.scale, max: most as f32 * to.scale };

        let widen = |bytes: &[i8], zero: i32| -> Vec<i64> {
            bytes.iter().map(|&byte| i64::from(byte) - i64::from(zero)).collect()
        };
        let biases: Vec<_> = bias.iter().map(|&bias| bias.into()).collect();
        let sums = reference::sums(
            &op,
            &shape,
            &widen(&input, from.zero_point),
            &widen(&values, 0),
            &biases,
        );
        let result = |(&sum, &scale): (&i64, &f32)| {
            let real = f64::from(from.scale) * f64::from(scale) / f64::from(to.scale);
            let once = (sum as f64 * f64::from(from.scale * scale / to.scale)).round_ties_even();
            (rounding.choose(reference::requantise(sum, real), once as i64).clamp(least, most)
                + i64::from(to.zero_point))
            .clamp(-128, 127) as i8
        };
        let results: Vec<_> = sums.iter().zip(scales.iter().cycle()).map(result).collect();
        let encodings = [from, to].map(Encoding::int8);
        let expected = shaped(op, &shape, Tensor::new(&[results.len()], &results).unwrap());
        let (input, weights) = (
            Tensor::new(&shape, &input).unwrap(),
            Weights::Int8 { values: values.into(), scales, bias: biases },
        );
        Self { op, input, expected, weights, clamp, rounding, encodings }
    }

    /// A pointwise convolution whose filters repeat every pattern of four of these two weights. Its
    /// pixels hold one byte each, and make every pair of the least and the greatest.
    pub fn extreme(extremes: &[i8; 2]) -> Self {
        const DEPTH: usize = 64;
        let (outputs, scale, shape) = (16, 9000.0, shape(&[1, 1, 8, DEPTH]));
        let window = Window { rows: Sweep::POINT, columns: Sweep::POINT };
        let op = Op::Convolution(Convolution { outputs, groups: 1, window });
        let input = [-128_i8, -128, -128, 127, 127, -128, 127, 127].map(|x| [x; DEPTH]).concat();
        let weight = |index: usize| extremes[(index / DEPTH) >> (index % 4) & 1];
        let values = Vec::from_iter((0..outputs * DEPTH).map(weight));

        let widen = |bytes: &[i8]| Vec::from_iter(bytes.iter().map(|&byte| i64::from(byte)));
        let (scales, bias) = (vec![1.0; outputs], vec![0; outputs]);
        let sums = reference::sums(&op, &shape, &widen(&input), &widen(&values), &bias);
        let result = |&sum: &i64| reference::requantise(sum, 1.0 / f64::from(scale)) as i8;
        let results = Vec::from_iter(sums.iter().map(result));
        Self {
            op,
            input: Tensor::new(&shape, &input).unwrap(),
            expected: shaped(op, &shape, Tensor::new(&[results.len()], &results).unwrap()),
            weights: Weights::Int8 { values: values.into(), scales, bias },
            clamp: Clamp::NONE,
            rounding: ir::Rounding::Double,
            encodings: [1.0, scale]
                .map(|scale| Encoding::int8(Quantisation { scale, zero_point: 0 })),
        }
    }
}

fn shaped(op: Op, input: &Shape, results: Tensor) -> Tensor {
    results.reshaped(op.output_shape(&[*input], Layout::ChannelLast).unwrap()).unwrap()
}
