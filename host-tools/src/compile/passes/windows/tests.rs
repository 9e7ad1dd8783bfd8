//! Random networks, streamed, against the same networks on each whole window.

use proptest::prelude::*;
use tazzina::op::{
    Binary, Concat, Convolution, Function, InnerProduct, Op, Pool, Pooling, Rounding, Slice, Sweep,
    Window,
};
use tazzina::tensor::{Layout, Quantisation};

use super::{macs, slide};
use crate::base::engine::{Engine, Host};
use crate::base::tensor::Tensor;
use crate::compile::passes::specialise;
use crate::compile::testing::{Random, image_as_is, seeded, shape};
use crate::ir::Rounding::{Double, NearestEven};
use crate::ir::{Encoding, Graph, ValueId, Weights};
use crate::target::Core;

const INT8: Encoding = Encoding::int8(Quantisation { scale: 0.02, zero_point: -7 });

/// A channel-last net whose time runs along `axis`.
struct Net {
    graph: Graph,
    top: ValueId,
    axis: usize,
    random: Random,
}

impl Net {
    fn new(seed: u32, [frames, width, channels]: [usize; 3], encoding: Encoding) -> Self {
        let mut graph = Graph::new("net");
        graph.layout = Layout::ChannelLast;
        let x = graph.input("x", shape(&[1, frames, width * channels]), Encoding::FLOAT);
        let x = graph.convert("x", x, encoding).unwrap();
        // Keras gives a 1-D convolution a map of one row.
        let axis = if width == 1 { 1 + seed as usize % 2 } else { 1 };
        let map = shape(&[1, 1, width, channels]).with_length(axis, frames).unwrap();
        let top = graph.reshape("x", x, map).unwrap();
        Self { graph, top, axis, random: Random::new(seed) }
    }

    fn add(&mut self, op: Op, inputs: &[ValueId]) -> ValueId {
        self.graph.add(op.name(), op, inputs).unwrap()
    }

    fn weighted(&mut self, op: Op, rows: usize, depth: usize) -> ValueId {
        let gain = (3.0 / depth as f32).sqrt();
        let weights = if self.graph[self.top].encoding == INT8 {
            let bias = self.random.bytes(rows).into_iter().map(Into::into).collect();
            let values = self.random.bytes(rows * depth).into_iter().map(|w| w.max(-127)).collect();
            Weights::Int8 { values, scales: vec![gain / 127.0], bias }
        } else {
            let values = self.random.floats(rows * depth).iter().map(|w| w * gain).collect();
            Weights::Float { values, bias: self.random.floats(rows) }
        };
        let output = self.graph.add_weighted(op.name(), op, self.top, weights).unwrap();
        self.graph.last_node().rounding = self.random.pick(&[Double, NearestEven]);
        output
    }

    fn window(&self, sweep: Sweep) -> Window {
        let across = match self.graph[self.top].shape[3 - self.axis] {
            1 => Sweep::POINT,
            _ => Sweep::new(3, 1, 1),
        };
        let [rows, columns] = if self.axis == 1 { [sweep, across] } else { [across, sweep] };
        Window { rows, columns }
    }

    fn convolve(&mut self, sweep: Sweep, outputs: usize, groups: usize) -> ValueId {
        let window = self.window(sweep);
        let depth = window.taps() * self.graph[self.top].channels() / groups;
        self.weighted(Op::Convolution(Convolution { outputs, groups, window }), outputs, depth)
    }

    fn any_layer(&mut self) {
        let (top, axis) = (self.top, self.axis);
        let (rows, channels) = (self.graph[top].shape[axis], self.graph[top].channels());
        let (size, outputs) = (self.random.within(1..=4), self.random.pick(&[1, 3, 4, 8]));
        let sweep = Sweep {
            size,
            stride: self.random.pick(&[1, 1, 1, 2]),
            dilation: self.random.pick(&[1, 1, 2]),
            pad_before: self.random.pick(&[0, 0, size / 2, size - 1]),
            pad_after: self.random.pick(&[0, 0, size / 2]),
        };
        let same = Sweep { stride: 1, ..sweep }.padded_same(rows);
        self.top = match self.random.within(0..=8) {
            _ if rows < sweep.extent() + 2 => return,
            0 | 1 => self.convolve(sweep, outputs, 1),
            2 => self.convolve(sweep, channels, channels),
            3 => {
                let pool = self.random.pick(&[Pool::Max, Pool::Average]);
                let window = self.window(Sweep { dilation: 1, ..sweep });
                self.add(Op::Pooling(Pooling { pool, window, rounding: Rounding::Down }), &[top])
            }
            4 => {
                let branch = self.convolve(same, channels, 1);
                self.add(Op::Binary(Binary::Add), &[top, branch])
            }
            5 => {
                let branch = self.convolve(same, outputs, 1);
                self.add(Op::Concat(Concat { axis: 3 }), &[branch, top])
            }
            6 => {
                let crop = Slice { axis, start: size % 3, step: 1, count: rows - 2 };
                self.add(Op::Slice(crop), &[top])
            }
            7 => self.weighted(Op::InnerProduct(InnerProduct { outputs }), outputs, channels),
            _ => self.add(Op::Unary(Function::Abs), &[top]),
        };
    }

    /// It gives all of the last layer, or only its last row.
    fn finish(mut self) -> Graph {
        let (axis, rows) = (self.axis, self.graph[self.top].shape[self.axis]);
        if self.random.within(0..=2) == 0 {
            let last = Slice { axis, start: rows - 1, step: 1, count: 1 };
            self.top = self.add(Op::Slice(last), &[self.top]);
        }
        let y = self.graph.convert("y", self.top, Encoding::FLOAT).unwrap();
        self.graph.output("y", y);
        specialise(&mut self.graph, false, false).unwrap();
        self.graph
    }
}

/// Each answer after the warm-up, with that of its whole window.
fn answers(whole: &Graph, streamed: Graph, core: Option<Core>) -> Vec<[Tensor; 2]> {
    let [frames, block] = [whole, &streamed].map(|it| it[it.inputs[0].value].shape[1]);
    let width = whole[whole.inputs[0].value].channels();
    let images = [whole.clone(), streamed].map(|graph| image_as_is(graph, core));
    let [mut whole, mut streamed] = images.each_ref().map(|it| Host::new(it.model().unwrap()));

    let ends = (1..frames.div_ceil(block) + 20).map(|count| count * block);
    let stream = Random::new(1).floats(ends.clone().next_back().unwrap() * width);
    let last = |count: usize, end: usize| {
        [Tensor::new(&[1, count, width], &stream[(end - count) * width..end * width]).unwrap()]
    };
    let answer = |end| {
        let found = streamed.infer(&last(block, end)).unwrap().remove(0);
        (end >= frames).then(|| [found, whole.infer(&last(frames, end)).unwrap().remove(0)])
    };
    ends.filter_map(answer).collect()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_answer_is_that_of_its_whole_window(
        seed: u32,
        frames in 8..40_usize,
        block in prop::sample::select(&[1, 2, 2, 3, 4, 4, 8][..]),
        frame in prop::sample::select(&[[1, 4], [1, 3], [1, 8], [2, 4], [3, 1]][..]),
        encoding in prop::sample::select(&[INT8, Encoding::FLOAT][..]),
        core in prop::sample::select(&[None, Some(Core::CortexM4), Some(Core::CortexM55)][..]),
        reuses_rows in prop::bool::weighted(0.9),
    ) {
        let mut net = Net::new(seed, [frames, frame[0], frame[1]], encoding);
        (0..1 + seed % 6).for_each(|_| net.any_layer());
        let whole = net.finish();
        let mut streamed = whole.clone();
        slide(&mut streamed, block, reuses_rows).unwrap();
        for [found, expected] in answers(&whole, streamed, core) {
            prop_assert_eq!(found.values::<f32>().unwrap(), expected.values::<f32>().unwrap());
        }
    }
}

/// The rows that three layers of three taps compute for an answer, of a window of 30 frames.
fn rows_computed(sweep: Sweep, block: usize, reuses_rows: bool) -> f64 {
    let mut net = Net::new(0, [30, 1, 4], INT8);
    for _ in 0..3 {
        net.top = net.convolve(sweep, 4, 1);
    }
    net.graph.output("y", net.top);
    slide(&mut net.graph, block, reuses_rows).unwrap();
    macs(&net.graph) / (3.0 * 4.0 * 4.0)
}

#[test]
fn only_new_rows_and_those_that_padding_touches_are_computed() {
    assert_eq!(rows_computed(Sweep::new(3, 1, 0), 2, true), 3.0 * 2.0);
    assert_eq!(rows_computed(Sweep::new(3, 1, 1), 2, true), 3.0 * 2.0 + 2.0 + 4.0 + 6.0);
}

#[test]
fn whole_windows_remain_where_nothing_is_gained() {
    assert_eq!(rows_computed(Sweep::new(3, 1, 1), 2, false), 90.0);
    assert_eq!(rows_computed(Sweep::new(3, 1, 1), 24, true), 90.0);
    assert_eq!(rows_computed(Sweep::new(3, 2, 1), 1, true), 15.0 + 8.0 + 4.0);
}
