//! Random graphs with state, against the same graphs with their state fed back from outside.

use proptest::prelude::*;
use tazzina::op::{Binary, Concat, Function, Op, Slice};
use tazzina::tensor::{Layout, Quantisation};

use crate::base::engine::{Engine, Host};
use crate::base::tensor::Tensor;
use crate::compile::testing::{Random, image_as_is, seeded, shape};
use crate::compile::{Options, compile};
use crate::ir::{Encoding, Graph, ValueId};

const INT8: Encoding = Encoding::int8(Quantisation { scale: 0.05, zero_point: 3 });

/// A graph whose values are `[1, width, 1]` or, with time outermost, `[1, 1, width]`.
struct Net {
    graph: Graph,
    rows: Vec<ValueId>,
    time: usize,
    random: Random,
}

impl Net {
    fn new(seed: u32, width: usize, time: usize, encoding: Encoding) -> Self {
        let mut graph = Graph::new("net");
        graph.layout = Layout::ChannelLast;
        let row = shape(&[1, width, width]).with_length(time, 1).unwrap();
        let rows = vec![graph.input("x", row, encoding)];
        Self { graph, rows, time, random: Random::new(seed) }
    }

    fn add(&mut self, op: Op, inputs: &[ValueId]) -> ValueId {
        self.graph.add(op.name(), op, inputs).unwrap()
    }

    fn part(&mut self, value: ValueId, start: usize, count: usize) -> ValueId {
        self.add(Op::Slice(Slice { axis: self.time, start, step: 1, count }), &[value])
    }

    fn noise(&mut self, like: ValueId) -> Tensor {
        let (shape, encoding) = (self.graph[like].shape, self.graph[like].encoding);
        match encoding {
            INT8 => Tensor::new(&shape, &self.random.bytes(shape.elements())).unwrap(),
            _ => self.random.tensor(&shape),
        }
    }

    fn state(&mut self, rows: usize) -> ValueId {
        let row = self.graph[self.rows[0]].clone();
        let shape = row.shape.with_length(self.time, rows).unwrap();
        let before = self.graph.add_state("state", shape, row.encoding);
        let initial = self.random.pick(&[false, true]).then(|| self.noise(before));
        self.graph.update(before, before).initial = initial;
        before
    }

    /// Appends `new` to a buffer of so many rows, in either form, and gives the window.
    fn slide(&mut self, new: &[ValueId], kept: usize, keeps_window: bool) -> ValueId {
        let concat = Op::Concat(Concat { axis: self.time });
        let before = self.state(kept + if keeps_window { new.len() } else { 0 });
        let old = if keeps_window { self.part(before, new.len(), kept) } else { before };
        let window = self.add(concat, &[&[old], new].concat());
        let after = if keeps_window { window } else { self.part(window, new.len(), kept) };
        self.graph.update(before, after);
        window
    }

    fn any_layer(&mut self) {
        let [a, b] = [(); 2].map(|()| self.random.pick(&self.rows));
        let row = match self.random.within(0..=5) {
            0 => self.add(Op::Unary(Function::Abs), &[a]),
            1 => self.add(Op::Binary(Binary::Sub), &[a, b]),
            2 => self.add(Op::Binary(Binary::Max), &[a, b]),
            _ => {
                let (kept, new) = (self.random.pick(&[1, 2, 7, 20]), self.random.within(1..=2));
                let keeps_window = self.random.pick(&[false, true]);
                let window = self.slide(&[a, b][..new], kept, keeps_window);
                let first = self.random.within(0..=kept);
                self.part(window, first, 1)
            }
        };
        self.rows.push(row);
    }
}

fn operators(graph: Graph) -> Vec<&'static str> {
    let schedule = compile(graph, &Options::default()).unwrap().schedule;
    schedule.layers().map(|calls| calls[0].layer.op).collect()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn kept_state_is_state_that_is_fed_back(
        seed: u32,
        width in prop::sample::select(&[1, 3, 4, 8][..]),
        time in 1..=2_usize,
        encoding in prop::sample::select(&[INT8, Encoding::FLOAT][..]),
    ) {
        let mut net = Net::new(seed, width, time, encoding);
        let cells: Vec<_> = (0..seed % 4).map(|_| net.state(1)).collect();
        net.rows.extend(&cells);
        (0..1 + seed % 7).for_each(|_| net.any_layer());
        for before in cells {
            net.graph.update(before, net.random.pick(&net.rows));
        }
        net.graph.output("y", *net.rows.last().unwrap());
        net.graph.output("z", net.random.pick(&net.rows));

        let mut exposed = net.graph.clone();
        let initial = exposed.expose_state().unwrap();
        let kept = compile(net.graph.clone(), &Options::default()).unwrap().image().unwrap();
        let images = [kept, image_as_is(exposed, None)];
        let [mut kept, mut exposed] = images.each_ref().map(|it| Host::new(it.model().unwrap()));
        for steps in [5, 30] {
            let mut state = initial.clone();
            for _ in 0..steps {
                let x = vec![net.noise(net.rows[0])];
                let mut expected = exposed.infer(&[x.clone(), state].concat()).unwrap();
                state = expected.split_off(2);
                prop_assert_eq!(kept.infer(&x).unwrap(), expected);
            }
            kept.reset();
        }
    }
}

#[test]
fn a_layer_writes_straight_into_a_sliding_buffer_whatever_its_form() {
    for (time, keeps_window) in [(1, false), (1, true), (2, false), (2, true)] {
        let mut net = Net::new(1, 8, time, INT8);
        let new = net.add(Op::Unary(Function::Abs), &[net.rows[0]]);
        let window = net.slide(&[new], 30, keeps_window);
        let oldest = net.part(window, 0, 1);
        let y = net.add(Op::Binary(Binary::Sub), &[oldest, new]);
        net.graph.output("y", y);
        // The window of 31 rows moves through 7 more, and a counter follows.
        let plan = compile(net.graph.clone(), &Options::default()).unwrap().plan;
        assert_eq!(plan.partition.state_bytes, (31 + 7) * 8 + 8);
        assert_eq!(operators(net.graph), ["State", "Abs", "Sub"]);
    }
}

#[test]
fn an_elementwise_update_is_made_in_place() {
    let mut net = Net::new(1, 8, 1, Encoding::FLOAT);
    let before = net.state(1);
    let sum = net.add(Op::Binary(Binary::Add), &[before, net.rows[0]]);
    net.graph.update(before, sum);
    let y = net.add(Op::Unary(Function::Tanh), &[sum]);
    net.graph.output("y", y);
    assert_eq!(operators(net.graph), ["State", "Add", "Tanh"]);
}
