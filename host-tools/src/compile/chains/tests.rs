//! Random graphs under random budgets, against the same graphs run a layer at a time.

use proptest::prelude::*;
use tazzina::kernel::{self, KernelId};
use tazzina::model::Progress;
use tazzina::op::{
    Binary, Clamp, Concat, Convolution, Deconvolution, Function, Grid, InnerProduct, Interpolation,
    Op, Pad, Pool, Pooling, Reduce, Reduction, Resize, Rounding, Slice, Softmax, Sweep, Window,
};
use tazzina::tensor::{DType, Layout, Permutation, Quantisation};
use zerocopy::IntoBytes;

use super::Layers;
use crate::base::image_file::ImageFile;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::compile::emit::{Emitted, emit_with};
use crate::compile::fit::{Budget, Ram};
use crate::compile::schedule;
use crate::compile::testing::{Random, image_as_is, run_in_steps, seeded, shape};
use crate::ir::{self, Encoding, Graph, Int8Rule, ValueId, Weights};
use crate::target::Tuning;

const GUARD: usize = 64;
const PAINT: u8 = 0xA5;

/// A channel-last net in float, int8 or int16, grown a layer at a time.
struct Net {
    graph: Graph,
    random: Random,
    encoding: Encoding,
    rounding: ir::Rounding,
    /// Every map so far.
    maps: Vec<ValueId>,
}

impl Net {
    fn random(seed: u32) -> Graph {
        let mut random = Random::new(seed);
        let int8 = Encoding::int8(Quantisation { scale: 0.03, zero_point: -7 });
        let quantisation = Some(Quantisation { scale: 1.2e-4, zero_point: 0 });
        let int16 = Encoding { dtype: DType::I16, quantisation };
        let encoding = random.pick(&[Encoding::FLOAT, int8, int8, int16]);
        let other = if encoding == int16 { ir::Rounding::Wide } else { ir::Rounding::NearestEven };
        let rounding = random.pick(&[ir::Rounding::Double, other]);
        let (long, short, channels) =
            (random.within(8..=40), random.within(2..=9), random.within(1..=5));
        let mut net =
            Self { graph: Graph::new("net"), random, encoding, rounding, maps: Vec::new() };
        net.graph.layout = Layout::ChannelLast;
        let lengths = net.random.pick(&[
            [1, long, short],
            [1, long, short],
            [1, long, short],
            [1, 1, 4 * long],
            [3, 6, short],
        ]);
        if net.random.within(0..=4) == 0 {
            let planes = shape(&[lengths[0], channels, lengths[1], lengths[2]]);
            let input = net.graph.input("x", planes, encoding);
            net.add(Op::Permute(Permutation::new(&[0, 2, 3, 1]).unwrap()), &[input]);
        } else {
            let input =
                net.graph.input("x", shape(&[&lengths[..], &[channels]].concat()), encoding);
            net.maps.push(input);
        }
        for _ in 0..net.random.within(2..=9) {
            net.any_layer();
        }
        if net.random.within(0..=3) == 0 {
            let earlier = net.maps[net.random.within(0..=net.maps.len() - 1)];
            net.graph.output("side", earlier);
        }
        net.any_end();
        net.graph.output("y", net.top());
        net.graph.prune();
        net.graph
    }

    fn top(&self) -> ValueId {
        *self.maps.last().unwrap()
    }

    /// Nothing is added if the operator does not suit the inputs.
    fn add(&mut self, op: Op, inputs: &[ValueId]) {
        let Ok(output) = self.graph.add(op.name(), op, inputs) else { return };
        if let (Int8Rule::Fixed(fixed), DType::I8) = (Int8Rule::of(&op), self.encoding.dtype) {
            self.graph[output].encoding = Encoding::int8(fixed);
        }
        if self.rounding != ir::Rounding::Wide || op.name().ends_with("volution") {
            self.graph.last_node().rounding = self.rounding;
        }
        self.maps.push(output);
    }

    fn weighted(&mut self, op: Op, rows: usize, depth: usize) {
        let (gain, before) = ((3.0 / depth as f32).sqrt(), self.maps.len());
        let weights = if self.encoding == Encoding::FLOAT {
            let values = self.random.floats(rows * depth).iter().map(|w| w * gain).collect();
            Weights::Float { values, bias: self.random.floats(rows) }
        } else {
            let scales =
                self.random.floats(rows).iter().map(|s| gain * (1.5 + s) / 190.0).collect();
            let bias = self.random.bytes(rows).into_iter().map(|b| 9 * i64::from(b)).collect();
            Weights::Int8 {
                values: self.random.bytes(rows * depth).into_iter().collect(),
                scales,
                bias,
            }
        };
        self.add(op, &[self.top()]);
        if self.maps.len() > before {
            let node = self.graph.last_node();
            (node.weights, node.clamp) =
                (Some(weights), self.random.pick(&[Clamp::NONE, Clamp::RELU]));
        }
    }

    fn window(&mut self, dilations: usize) -> Window {
        let lengths = self.graph[self.top()].shape;
        let [rows, columns] = [lengths[1], lengths[2]].map(|length| {
            let (size, stride) = (self.random.within(1..=4), self.random.pick(&[1, 1, 1, 2, 3]));
            let [pad_before, pad_after] = [(); 2].map(|()| self.random.within(0..=size - 1));
            let dilation = self.random.within(1..=dilations);
            if length == 1 {
                Sweep::POINT
            } else {
                Sweep { size, stride, dilation, pad_before, pad_after }
            }
        });
        Window { rows, columns }
    }

    fn any_layer(&mut self) {
        let (top, lengths) = (self.top(), self.graph[self.top()].shape);
        let (channels, outputs) = (lengths[3], self.random.within(2..=24));
        let (axis, is_small) = (self.random.within(1..=3), lengths.elements() < 3000);
        let (other, same) = (self.earlier(), Window::square(Sweep::new(3, 1, 1)));
        match self.random.within(0..=15) {
            0..=2 => {
                let window = self.window(2);
                let op = Convolution { outputs, groups: 1, window };
                self.weighted(Op::Convolution(op), outputs, window.taps() * channels);
            }
            3 | 4 => {
                let op = Convolution { outputs: channels, groups: 1, window: same };
                self.weighted(Op::Convolution(op), channels, 9 * channels);
            }
            5 | 6 => {
                let (window, outputs) = (self.window(2), channels * self.random.pick(&[1, 1, 2]));
                let op = Convolution { outputs, groups: channels, window };
                self.weighted(Op::Convolution(op), outputs, window.taps());
            }
            7 if is_small => {
                let (window, extra) =
                    (self.window(1), (usize::from(lengths[1] > 1) * (axis % 2), 0).into());
                let op = Deconvolution { outputs, groups: 1, window, extra };
                self.weighted(Op::Deconvolution(op), outputs, window.taps() * channels);
            }
            8 => {
                let pool = self.random.pick(&[Pool::Max, Pool::Average, Pool::PaddedAverage]);
                let rounding =
                    self.random.pick(&[Rounding::Down, Rounding::Up, Rounding::UpInside]);
                let window = self.window(1);
                self.add(Op::Pooling(Pooling { pool, window, rounding }), &[top]);
            }
            9 if is_small => {
                let (more, fewer) = self.random.pick(&[(2, 1), (2, 1), (3, 2), (1, 2)]);
                let size =
                    [lengths[1], lengths[2]].map(|it| if it == 1 { 1 } else { it * more / fewer });
                let interpolation =
                    self.random.pick(&[Interpolation::Nearest, Interpolation::Bilinear]);
                let grid = self.random.pick(&[Grid::Origin, Grid::Centres, Grid::Corners]);
                self.add(
                    Op::Resize(Resize { size: (size[0], size[1]).into(), interpolation, grid }),
                    &[top],
                );
            }
            10 => {
                self.add(Op::Pad(Pad { axis, before: outputs % 3, after: 1, value: 0.5 }), &[top])
            }
            11 => {
                let (start, step) = (outputs % 3, 1 + outputs % 2);
                let count = lengths[axis].saturating_sub(start + 1) / step;
                self.add(Op::Slice(Slice { axis, start, step: step as isize, count }), &[top]);
            }
            12 => self.add(Op::Concat(Concat { axis: 3 }), &[top, other]),
            13 => self.add(Op::Unary(Function::HardSwish), &[top]),
            14 if self.encoding == Encoding::FLOAT => {
                let constant =
                    self.graph.constant(self.random.tensor(&[1, lengths[1], 1, channels]));
                self.add(Op::Binary(Binary::Mul), &[top, constant]);
            }
            15 if self.encoding == Encoding::FLOAT && outputs % 2 == 0 => self.softmax(),
            _ => self.add(Op::Binary(Binary::Add), &[other, top]),
        }
    }

    fn softmax(&mut self) {
        self.add(Op::Softmax(Softmax { axis: 3, beta: 1.0, log: false }), &[self.top()]);
    }

    /// The first map that is as high and as wide as the last.
    fn earlier(&self) -> ValueId {
        let size = |map: ValueId| self.graph[map].shape[..3].to_vec();
        *self.maps.iter().find(|&&map| size(map) == size(self.top())).unwrap()
    }

    fn any_end(&mut self) {
        let (top, lengths) = (self.top(), self.graph[self.top()].shape);
        match self.random.within(0..=4) {
            0 => {
                let [rows, columns] = [1, 2].map(|axis| Sweep::new(lengths[axis], 1, 0));
                let (pool, window) =
                    (self.random.pick(&[Pool::Max, Pool::Average]), Window { rows, columns });
                return self
                    .add(Op::Pooling(Pooling { pool, window, rounding: Rounding::Down }), &[top]);
            }
            1 => {
                let reduction = self.random.pick(&[
                    Reduction::Mean,
                    Reduction::Mean,
                    Reduction::Max,
                    Reduction::Min,
                ]);
                self.add(Op::Reduce(Reduce::new(reduction, [1, 2]).unwrap()), &[top]);
            }
            2 => {
                let features = lengths.elements() / lengths[0];
                self.add(Op::Reshape(shape(&[lengths[0], features])), &[top]);
                self.weighted(Op::InnerProduct(InnerProduct { outputs: 4 }), 4, features);
            }
            3 if self.encoding.dtype != DType::I16 => return self.softmax(),
            _ => return,
        }
        if self.random.within(0..=2) == 0 {
            let top = self.top();
            self.graph[top].encoding = Encoding::FLOAT;
        }
    }
}

fn input_for(graph: &Graph) -> Tensor {
    let (input, mut random) = (&graph[graph.inputs[0].value], Random::new(1));
    match input.encoding.dtype {
        DType::F32 => random.tensor(&input.shape),
        dtype => {
            let bytes = random.bytes(input.bytes());
            Tensor::from_bytes(dtype, input.shape, bytes.as_bytes()).unwrap()
        }
    }
}

fn fitted(graph: &Graph, tuning: Tuning, budget: Budget) -> (Emitted, ImageFile) {
    let emitted = emit_with(graph.clone(), tuning, Some(&budget), &|_| ()).unwrap();
    let image = ImageFile::assemble(&emitted.sections).unwrap();
    (emitted, image)
}

fn within(ram: Ram) -> Budget {
    Budget { ram: Some(ram), ..Budget::default() }
}

/// One inference in small steps, with each region in a dirty buffer between guards.
fn run_guarded(image: &ImageFile, input: &Tensor) -> Vec<Tensor> {
    let model = image.model().unwrap();
    let mut buffers: Vec<_> =
        model.region_bytes().map(|bytes| AlignedBytes::zeroed(bytes + 2 * GUARD)).collect();
    buffers.iter_mut().for_each(|buffer| buffer.fill(PAINT));
    let mut runner =
        model.runner_in(buffers.iter_mut().map(|buffer| &mut buffer[GUARD..])).unwrap();
    // A model without inputs asks for its rows as it goes.
    let (mut unfed, mut finished) = (input.bytes(), None);
    if let Ok(bytes) = runner.input_bytes(0) {
        bytes.copy_from_slice(unfed);
    }
    loop {
        let progress = runner.advance(300, Some(&mut finished)).unwrap();
        if let Some(call) = finished.take().filter(|call| call.kernel == kernel::FEED.id()) {
            let rows = unfed.split_off(..call.output.len()).unwrap();
            runner.bytes_mut(call.output).unwrap().copy_from_slice(rows);
        }
        if progress == Progress::Done {
            break;
        }
    }
    let outputs = (0..model.outputs().count())
        .map(|index| runner.output_tensor(index).unwrap().into())
        .collect();
    for buffer in &buffers {
        assert!(
            buffer[..GUARD]
                .iter()
                .chain(&buffer[buffer.len() - GUARD..])
                .all(|&byte| byte == PAINT)
        );
    }
    outputs
}

fn bytes(tensors: &[Tensor]) -> Vec<&[u8]> {
    tensors.iter().map(Tensor::bytes).collect()
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn any_budget_gives_the_unbudgeted_bytes(seed: u32, percent in 0..100usize, is_helium: bool, is_fed: bool) {
        let (graph, tuning) = (Net::random(seed), if is_helium { Tuning::Helium } else { Tuning::default() });
        let (input, whole) = (input_for(&graph), image_as_is(graph.clone(), None));
        let expected = run_in_steps(&whole, std::slice::from_ref(&input), usize::MAX);

        let (least, image) = fitted(&graph, tuning, Budget { is_fed, ..within(Ram::Min) });
        prop_assert!(bytes(&run_guarded(&image, &input)) == bytes(&expected));
        let least = least.plan.arena_bytes;
        let budget = least + whole.model().unwrap().arena_bytes().saturating_sub(least) * percent / 100;
        let (emitted, image) = fitted(&graph, tuning, Budget { is_fed, ..within(Ram::Bytes(budget)) });
        prop_assert!(emitted.plan.arena_bytes <= budget);
        prop_assert!(bytes(&run_guarded(&image, &input)) == bytes(&expected));
    }
}

proptest! {
    #![proptest_config(seeded(60))]
    #[test]
    fn several_regions_give_the_same_bytes(seed: u32, first in 1..100usize, second in 1..100usize) {
        let graph = Net::random(seed);
        let (input, whole) = (input_for(&graph), image_as_is(graph.clone(), None));
        let size = whole.model().unwrap().arena_bytes();
        let regions: Vec<_> = [first, second, 150].iter().map(|percent| (size * percent / 100).next_multiple_of(8) + 8).collect();
        let (_, image) = fitted(&graph, Tuning::default(), Budget { regions: regions.clone(), ..Budget::default() });
        prop_assert!(image.model().unwrap().region_bytes().zip(regions).all(|(used, room)| used <= room));
        let expected = run_in_steps(&whole, std::slice::from_ref(&input), usize::MAX);
        prop_assert!(bytes(&run_guarded(&image, &input)) == bytes(&expected));
    }
}

/// The property tests prove nothing of a kind of layer that never gets into a chain.
#[test]
fn every_kind_of_layer_is_chained() {
    let (mut operators, mut kernels) = (Vec::new(), Vec::<KernelId>::new());
    for seed in 0..250 {
        let (Emitted { schedule, .. }, image) =
            fitted(&Net::random(seed), Tuning::default(), within(Ram::Min));
        let calls = schedule.loops.iter().flat_map(|it| &schedule.calls[it.calls.clone()]);
        operators.extend(calls.map(|call| call.layer.op));
        kernels.extend(image.model().unwrap().kernels());
    }
    let kinds = [
        "Convolution",
        "Deconvolution",
        "Pooling",
        "Resize",
        "Pad",
        "Slice",
        "Concat",
        "Add",
        "Mul",
        "Permute",
        "Softmax",
    ];
    assert_eq!(Vec::from_iter(kinds.iter().filter(|kind| !operators.contains(kind))), [&""; 0]);
    let ends = [
        kernel::ACCUMULATE_I8,
        kernel::ACCUMULATE_F32,
        kernel::ACCUMULATE_PRODUCTS_I8,
        kernel::ACCUMULATE_PRODUCTS_F32,
        kernel::REQUANTISE_TOTALS,
        kernel::DEQUANTISE_TOTALS,
        kernel::ACCUMULATE_I16,
        kernel::ACCUMULATE_PRODUCTS_I16,
        kernel::REQUANTISE_WIDE_TOTALS,
        kernel::DEQUANTISE_WIDE_TOTALS,
    ];
    assert_eq!(
        Vec::from_iter(ends.iter().map(|it| it.id()).filter(|id| !kernels.contains(id))),
        []
    );
}

#[test]
fn a_layer_after_one_that_accumulates_takes_no_rows_from_it() {
    for (rows, channels) in [(4, 1), (4, 6), (16, 40)] {
        let mut graph = Graph::new("net");
        let input = graph.input("x", shape(&[rows, channels]), Encoding::FLOAT);
        let relu = graph.add("relu", Op::Unary(Function::Clamp(Clamp::RELU)), &[input]).unwrap();
        let sum = Op::Reduce(Reduce::new(Reduction::Sum, [0]).unwrap());
        let total = graph.add("sum", sum, &[relu]).unwrap();
        let values = Random::new(1).floats(channels).into();
        let (dense, weights) =
            (InnerProduct { outputs: 1 }, Weights::Float { values, bias: vec![0.5] });
        let output = graph.add_weighted("dense", Op::InnerProduct(dense), total, weights).unwrap();
        graph.output("y", output);

        let (schedule, _) = schedule::build(&graph, Tuning::default()).unwrap();
        let layers = Layers::of(&graph, &schedule, Tuning::default()).all;
        assert_eq!(Vec::from_iter(layers.iter().map(Option::is_some)), [true, true, false]);
    }
}

#[test]
fn the_busiest_buffer_gets_the_fastest_region() {
    let mut graph = Graph::new("net");
    let [idle, busy] =
        ["idle", "busy"].map(|name| graph.input(name, shape(&[256]), Encoding::FLOAT));
    let last = (0..8).fold(busy, |top, _| graph.binary("add", Binary::Add, top, busy).unwrap());
    graph.output("idle", idle);
    graph.output("y", last);
    let (_, image) = fitted(
        &graph,
        Tuning::default(),
        Budget { regions: vec![2048, 4096], ..Budget::default() },
    );
    let model = image.model().unwrap();
    assert_eq!(Vec::from_iter(model.region_bytes()), [2048, 1024]);
    assert_eq!(model.inputs().next().unwrap().offset, 2048);
}

#[test]
fn branches_run_in_the_order_with_the_lowest_peak() {
    let mut graph = Graph::new("net");
    let input = graph.input("x", shape(&[1, 4]), Encoding::FLOAT);
    let mut dense = |input: ValueId, outputs: usize| {
        let depth = graph[input].channels();
        let weights = Weights::Float {
            values: vec![0.5; depth * outputs].into_iter().collect(),
            bias: vec![0.0; outputs],
        };
        graph
            .add_weighted("dense", Op::InnerProduct(InnerProduct { outputs }), input, weights)
            .unwrap()
    };
    let wide = [(); 3].map(|()| dense(input, 1000));
    let narrow = wide.map(|wide| dense(wide, 2));
    narrow.into_iter().for_each(|output| graph.output("y", output));
    assert!(image_as_is(graph.clone(), None).model().unwrap().arena_bytes() > 12_000);
    assert!(fitted(&graph, Tuning::default(), within(Ram::Min)).0.plan.arena_bytes < 4_100);
}
