//! The passes against graphs run node for node, and the quantiser against its known enemies.

use proptest::prelude::*;
use tazzina::op::{
    Binary, Clamp, Convolution, Function, InnerProduct, Op, Pad, Pool, Pooling, Rounding, Slice,
    Sweep, TopK, Window,
};
use tazzina::tensor::{Layout, Permutation, Quantisation};

use super::testing::{Random, image_as_is, run_in_steps, seeded, shape};
use super::{Compiled, Options, compile};
use crate::base::tensor::Tensor;
use crate::data::Examples;
use crate::import::tensors;
use crate::ir::{Encoding, Graph, ValueId, Weights};

/// A channel-last float net with random weights, grown a layer at a time.
struct Net {
    graph: Graph,
    top: ValueId,
    random: Random,
}

impl Net {
    fn new(seed: u32, input: &[usize]) -> Self {
        let mut graph = Graph::new("net");
        graph.layout = Layout::ChannelLast;
        let top = graph.input("x", shape(input), Encoding::FLOAT);
        Self { graph, top, random: Random::new(seed) }
    }

    fn channels(&self) -> usize {
        self.graph[self.top].channels()
    }

    fn add(&mut self, op: Op) -> &mut Self {
        self.top = self.graph.add(op.name(), op, &[self.top]).unwrap();
        self
    }

    fn weighted(&mut self, op: Op, rows: usize, depth: usize) -> &mut Self {
        let gain = (3.0 / depth as f32).sqrt();
        let values = self.random.floats(rows * depth).iter().map(|w| w * gain).collect();
        let bias = self.random.floats(rows).iter().map(|b| b * 0.1).collect();
        self.top = self
            .graph
            .add_weighted(op.name(), op, self.top, Weights::Float { values, bias })
            .unwrap();
        self
    }

    fn convolve(&mut self, outputs: usize, groups: usize, size: usize, pad: usize) -> &mut Self {
        let op = Convolution { outputs, groups, window: Window::square(Sweep::new(size, 1, pad)) };
        self.weighted(Op::Convolution(op), outputs, size * size * self.channels() / groups)
    }

    fn by_channel(&mut self, op: Binary, values: &[f32]) -> &mut Self {
        let constant = self.graph.constant(Tensor::new(&[values.len()], values).unwrap());
        self.top = self.graph.binary(op.name(), op, self.top, constant).unwrap();
        self
    }

    fn relu(&mut self) -> &mut Self {
        self.add(Op::Unary(Function::Clamp(Clamp::RELU)))
    }

    fn pool(&mut self, pool: Pool, stride: usize) -> &mut Self {
        let window = Window::square(Sweep::new(2, stride, 0));
        self.add(Op::Pooling(Pooling { pool, window, rounding: Rounding::Down }))
    }

    fn classify(&mut self, outputs: usize) -> Graph {
        let features = self.graph[self.top].shape.elements();
        self.add(Op::Reshape(shape(&[1, features])));
        self.weighted(Op::InnerProduct(InnerProduct { outputs }), outputs, features);
        self.graph.output("y", self.top);
        self.graph.clone()
    }

    fn any_layer(&mut self) {
        let (channels, numbers) = (self.channels(), self.random.floats(64));
        let is_large = self.graph[self.top].shape[1..3].iter().all(|&length| length >= 3);
        let (outputs, pad) = (self.random.within(1..=6), self.random.within(0..=1));
        match self.random.within(0..=9) {
            0 if is_large => self.convolve(outputs, 1, 3, pad),
            1 if is_large => self.convolve(channels, channels, 3, pad),
            2 if is_large => self.pool([Pool::Max, Pool::PaddedAverage][pad], 1 + outputs % 2),
            3 => self.relu(),
            4 => self.by_channel(Binary::Mul, &numbers[..channels]),
            5 => self.by_channel([Binary::Add, Binary::Sub][pad], &numbers[..channels]),
            6 => {
                self.add(Op::Pad(Pad { axis: 1 + pad, before: outputs % 2, after: 1, value: 0.0 }))
            }
            7 => {
                self.add(Op::Permute(Permutation::new(&[[0, 3, 1, 2], [0, 2, 1, 3]][pad]).unwrap()))
            }
            _ => self.convolve(outputs, 1, 1, 0),
        };
    }
}

fn run(compiled: &Compiled, input: &Tensor) -> Tensor {
    run_in_steps(&compiled.image().unwrap(), std::slice::from_ref(input), usize::MAX).remove(0)
}

fn operators(compiled: &Compiled) -> Vec<&str> {
    compiled.schedule.layers().map(|calls| calls[0].layer.op).collect()
}

fn macs(compiled: &Compiled) -> u64 {
    compiled.schedule.layers().map(|calls| calls[0].layer.macs).sum()
}

fn expect_close(found: &Tensor, expected: &Tensor) {
    assert_eq!(found.shape(), expected.shape());
    for (found, expected) in
        found.values::<f32>().unwrap().iter().zip(expected.values::<f32>().unwrap())
    {
        assert!(
            (found - expected).abs() <= 1e-5 + 1e-5 * expected.abs(),
            "{found}, not {expected}"
        );
    }
}

fn calibrating(examples: Tensor) -> Options {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("examples.npy");
    tensors::write(&path, &vec![("x".to_owned(), examples)]).unwrap();
    Options {
        calibration: Some(Examples::open_for_calibration(&path).unwrap()),
        ..Options::default()
    }
}

/// The root mean square of int8's error over that of the float outputs, on inputs that are new.
fn error_on_new_inputs(graph: &Graph, int8: &Compiled) -> f32 {
    let (float, mut random) = (image_as_is(graph.clone(), None), Random::new(99));
    let (mut noise, mut signal) = (0.0, 0.0);
    for _ in 0..200 {
        let input = [random.tensor(&graph[graph.inputs[0].value].shape)];
        let (expected, found) =
            (run_in_steps(&float, &input, usize::MAX).remove(0), run(int8, &input[0]));
        for (expected, found) in
            expected.values::<f32>().unwrap().iter().zip(found.values::<f32>().unwrap())
        {
            (noise, signal) = (noise + (expected - found).powi(2), signal + expected.powi(2));
        }
    }
    (noise / signal).sqrt()
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn passes_keep_the_function(seed: u32, layers in 1..12usize) {
        let mut net = Net::new(seed, &[1, 7, 6, 3]);
        (0..layers).for_each(|_| net.any_layer());
        let (graph, input) = (net.classify(4), net.random.tensor(&[1, 7, 6, 3]));
        let found = run(&compile(graph.clone(), &Options::default()).unwrap(), &input);
        let expected = run_in_steps(&image_as_is(graph, None), &[input], usize::MAX).remove(0);
        expect_close(&found, &expected);
    }
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn a_layer_before_a_crop_computes_only_its_rows(seed: u32, layers in 0..5usize) {
        let mut net = Net::new(seed, &[1, 12, 5, 3]);
        (0..layers).for_each(|_| net.any_layer());
        let (stride, pad) = (net.random.within(1..=2), net.random.within(1..=3));
        let op = Convolution { outputs: 4, groups: 1, window: Window::square(Sweep::new(3, stride, pad)) };
        net.weighted(Op::Convolution(op), 4, 9 * net.channels());
        let rows = net.graph[net.top].shape[1];
        prop_assume!(rows >= 3);
        // The middle row meets the input, whatever the padding.
        let (start, end) = (net.random.within(1..=rows / 2), net.random.within(rows / 2 + 1..=rows));
        net.add(Op::Slice(Slice { axis: 1, start, step: 1, count: end - start }));
        net.graph.output("y", net.top);

        let compiled = compile(net.graph.clone(), &Options::default()).unwrap();
        prop_assert_eq!(compiled.schedule.calls.last().unwrap().rows.clone(), Some(start..end));
        let input = net.random.tensor(&[1, 12, 5, 3]);
        expect_close(&run(&compiled, &input), &run_in_steps(&image_as_is(net.graph, None), &[input], usize::MAX)[0]);
    }
}

#[test]
fn both_outputs_of_a_node_follow_a_change_of_layout() {
    let mut net = Net::new(1, &[1, 2, 3]);
    net.add(Op::Permute(Permutation::new(&[0, 2, 1]).unwrap()))
        .add(Op::TopK(TopK { axis: 1, count: 2 }));
    for output in net.graph.last_node().outputs.clone() {
        net.graph.output("y", output);
    }
    let image = compile(net.graph, &Options::default()).unwrap().image().unwrap();
    let input = Tensor::new(&[1, 2, 3], &[1_f32, 5.0, 3.0, 9.0, 7.0, 8.0]).unwrap();
    let outputs = run_in_steps(&image, &[input], usize::MAX);
    assert_eq!(outputs[0].values::<f32>().unwrap(), [5.0, 9.0, 3.0, 8.0]);
    assert_eq!(outputs[1].values::<f32>().unwrap(), [1.0, 0.0, 2.0, 2.0]);
}

proptest! {
    #![proptest_config(seeded(40))]
    #[test]
    fn any_net_quantises(seed: u32, layers in 1..8usize) {
        let mut net = Net::new(seed, &[1, 7, 6, 3]);
        (0..layers).for_each(|_| net.any_layer());
        let graph = net.classify(8);
        let int8 = compile(graph.clone(), &calibrating(net.random.tensor(&[400, 7, 6, 3]))).unwrap();
        prop_assert!(error_on_new_inputs(&graph, &int8) < 0.1);
    }

    #[test]
    fn dead_channels_go_and_no_byte_changes(seed: u32, pad in 0..=1usize) {
        let mut net = Net::new(seed, &[1, 8, 8, 3]);
        net.convolve(16, 1, 3, 1).convolve(16, 16, 3, pad).convolve(16, 1, 1 + 2 * pad, pad);
        let mut graph = net.pool(Pool::Average, 2).classify(5);
        let (random, scale) = (&mut net.random, 0.02);
        let encoding = Encoding::int8(Quantisation { scale, zero_point: -100 });
        let input = graph.inputs[0].value;
        graph[input].encoding = encoding;
        for index in 0..graph.nodes.len() {
            let output = graph.nodes[index].output();
            graph[output].encoding = encoding;
            let node = &mut graph.nodes[index];
            let Some((rows, depth)) = node.weights.as_ref().map(|weights| (weights.rows(), weights.depth())) else { continue };
            // Half the filters are zero, and some of the others can never get past the ReLU.
            let mut values = random.bytes(rows * depth);
            values.chunks_mut(depth).step_by(2).filter(|_| rows == 16).for_each(|row| row.fill(0));
            let bias = (0..rows).map(|_| random.pick(&[0, 900, 900, -900, -8_000_000])).collect();
            node.weights = Some(Weights::Int8 { values: values.into(), scales: vec![0.01 / (depth as f32).sqrt(); rows], bias });
            node.clamp = Clamp::RELU;
        }
        let [removed, kept] = [false, true].map(|keep_dead_channels| compile(graph.clone(), &Options { keep_dead_channels, ..Options::default() }).unwrap());
        prop_assert!(macs(&removed) < macs(&kept));
        for extreme in [None, Some(i8::MIN), Some(i8::MAX)] {
            let bytes: Vec<_> = random.bytes(192).into_iter().map(|byte| extreme.unwrap_or(byte)).collect();
            let input = Tensor::new(&[1, 8, 8, 3], &bytes).unwrap();
            prop_assert_eq!(run(&removed, &input), run(&kept, &input));
        }
    }
}

#[test]
fn batch_norm_and_activation_join_their_convolution_and_pooling_its_chain() {
    let mut net = Net::new(1, &[1, 16, 16, 3]);
    net.convolve(4, 1, 3, 1)
        .by_channel(Binary::Mul, &[1.0, 2.0, 3.0, 4.0])
        .by_channel(Binary::Add, &[0.5; 4]);
    let graph = net.pool(Pool::Max, 2).relu().classify(2);
    let compiled = compile(graph, &Options::default()).unwrap();
    assert_eq!(operators(&compiled), ["Convolution", "Pooling", "InnerProduct"]);
    assert_eq!(compiled.schedule.loops.len(), 1);
}

#[test]
fn a_models_own_normalisation_becomes_its_first_conversion() {
    let mut net = Net::new(1, &[1, 6, 6, 3]);
    net.by_channel(Binary::Sub, &[0.1, 0.2, 0.3]).by_channel(Binary::Div, &[0.5, 0.25, 0.4]);
    let graph = net.convolve(4, 1, 3, 1).classify(8);
    let int8 = compile(graph.clone(), &calibrating(net.random.tensor(&[400, 6, 6, 3]))).unwrap();
    assert_eq!(operators(&int8), ["Convert", "Convolution", "InnerProduct"]);
    assert!(error_on_new_inputs(&graph, &int8) < 0.03);
}

#[test]
fn a_channel_a_hundred_times_the_others_is_equalised() {
    for (groups, gain) in [(8, 100.0), (1, 100.0), (1, 0.01)] {
        let gains: Vec<f32> = (0..8).map(|channel| if channel == 2 { gain } else { 1.0 }).collect();
        let mut net = Net::new(1, &[1, 6, 6, 3]);
        net.convolve(8, 1, 3, 1)
            .by_channel(Binary::Mul, &gains)
            .relu()
            .by_channel(Binary::Div, &gains);
        let graph = net.convolve(8, groups, 3, 1).relu().classify(8);
        // Enough examples that the new inputs stay within the calibrated ranges.
        let examples = net.random.tensor(&[400, 6, 6, 3]);
        let int8 = compile(graph.clone(), &calibrating(examples)).unwrap();
        let error = error_on_new_inputs(&graph, &int8);
        let fidelity = int8.fidelity.unwrap();
        assert!(error < 0.04, "{groups} groups, gain {gain}: {error}\n{fidelity}");
        assert!(fidelity.remedies.iter().any(|remedy| remedy.name == "channel equalisation"));
    }
}

#[test]
fn outliers_in_the_calibration_data_are_ignored() {
    let mut net = Net::new(1, &[1, 6, 6, 3]);
    let graph = net.convolve(8, 1, 3, 1).relu().classify(8);
    let mut values = net.random.floats(100 * 108);
    values[3 * 108..4 * 108].iter_mut().for_each(|x| *x *= 100.0);
    values[50 * 108 + 7] = -1e4;
    let int8 = compile(graph.clone(), &calibrating(Tensor::new(&[100, 6, 6, 3], &values).unwrap()))
        .unwrap();
    let error = error_on_new_inputs(&graph, &int8);
    assert!(error < 0.04, "{error}");
}

#[test]
fn five_thousand_layers_need_no_more_ram_than_a_few() {
    let arena = |layers| {
        let mut net = Net::new(1, &[1, 4, 4, 2]);
        (0..layers).for_each(|_| _ = net.convolve(2, 1, 1, 0).add(Op::Unary(Function::Tanh)));
        compile(net.classify(2), &Options::default()).unwrap().plan.arena_bytes
    };
    assert!(arena(2500) <= 2 * arena(4));
}
