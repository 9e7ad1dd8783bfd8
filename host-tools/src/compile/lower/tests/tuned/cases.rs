//! Seeded random layers, and what naive loops make of their inputs.

use tazzina::op::{
    Binary, Clamp, Convolution, Op, Pool, Pooling, Reduce, Reduction, Rounding, Sweep, Window,
};
use tazzina::tensor::{Layout, Map, Quantisation, Shape};

use crate::base::tensor::Tensor;
use crate::compile::testing::{Random, fixed_point, rounded_twice, scaled, shape};
use crate::ir::{self, Encoding, Graph, ValueId, Weights};

/// Layers side by side in one graph, each with inputs and an output of its own.
pub struct Cases {
    pub graph: Graph,
    pub inputs: Vec<Tensor>,
    pub expected: Vec<Tensor>,
    rounding: ir::Rounding,
}

/// Adds a layer to the cases.
pub type Maker = fn(&mut Cases, &mut Random);

pub const MAKERS: [Maker; 7] = [
    |cases, random| pooling(cases, random, false),
    |cases, random| pooling(cases, random, true),
    |cases, random| depthwise(cases, random, false),
    |cases, random| depthwise(cases, random, true),
    |cases, random| binary(cases, random, Binary::Add),
    mean,
    |cases, random| binary(cases, random, Binary::Mul),
];

impl Cases {
    pub fn new(seed: u32, rounding: ir::Rounding, makers: impl IntoIterator<Item = Maker>) -> Self {
        let mut cases =
            Self { graph: Graph::new("cases"), inputs: vec![], expected: vec![], rounding };
        cases.graph.layout = Layout::ChannelLast;
        let mut random = Random::new(seed);
        makers.into_iter().for_each(|maker| maker(&mut cases, &mut random));
        cases
    }

    /// An input that holds `values`, as floats unless it has a `coding`.
    fn input(&mut self, shape: Shape, values: &[i8], coding: Option<Quantisation>) -> ValueId {
        let name = format!("x{}", self.inputs.len());
        let tensor = match coding {
            Some(_) => Tensor::new(&shape, values),
            None => Tensor::new(&shape, &floats(values)),
        };
        self.inputs.push(tensor.unwrap());
        self.graph.input(&name, shape, coding.map_or(Encoding::FLOAT, Encoding::int8))
    }

    /// Finishes the last layer. Its `results` are floats, or stored bytes before rounding and bounds.
    fn output(&mut self, results: &[f32], clamp: Clamp, coding: Option<Quantisation>) {
        let output = self.graph.last_node().output();
        self.graph.last_node().clamp = clamp;
        self.graph.last_node().rounding = self.rounding;
        self.graph[output].encoding = coding.map_or(Encoding::FLOAT, Encoding::int8);
        self.graph.output(&format!("y{}", self.expected.len()), output);
        let (shape, results) = (&self.graph[output].shape, results.iter().copied());
        let expected = match coding {
            Some(Quantisation { scale, zero_point }) => {
                let limit = |real: f32| ((real / scale).round() + zero_point as f32) as i8;
                let even = |y: f32| (y - zero_point as f32).round_ties_even() + zero_point as f32;
                let byte = |y: f32| {
                    (self.rounding.choose(y.round(), even(y)) as i8)
                        .clamp(limit(clamp.min), limit(clamp.max))
                };
                Tensor::new(shape, &results.map(byte).collect::<Vec<_>>())
            }
            None => Tensor::new(shape, &results.map(|y| clamp.apply(y)).collect::<Vec<_>>()),
        };
        self.expected.push(expected.unwrap());
    }
}

/// Powers of two among the scales make ties common.
fn quantisation(random: &mut Random) -> Quantisation {
    let zero_point = random.pick(&[-128, -128, -37, 0, 5, 127]);
    Quantisation { scale: random.pick(&[0.03125, 0.0625, 0.0173, 0.047, 0.11]), zero_point }
}

fn bytes(random: &mut Random, count: usize) -> Vec<i8> {
    match random.within(0..=9) {
        0 => vec![random.pick(&[i8::MIN, i8::MAX]); count],
        1 => (0..count).map(|_| random.pick(&[i8::MIN, i8::MAX])).collect(),
        _ => random.bytes(count),
    }
}

/// Whole numbers, whose sums are exact in float in any order.
fn floats(bytes: &[i8]) -> Vec<f32> {
    bytes.iter().map(|&byte| byte.into()).collect()
}

fn clamp(random: &mut Random) -> Clamp {
    random.pick(&[Clamp::NONE, Clamp::NONE, Clamp::RELU, Clamp::RELU6])
}

/// A map and a window that fits it. Some are a single row or column.
fn geometry(random: &mut Random, dilations: &[usize]) -> (Map, Window) {
    let flat = random.within(0..=7);
    let [(height, rows), (width, columns)] = [0, 1].map(|axis| {
        if axis == flat {
            return (1, Sweep::POINT);
        }
        let size = random.pick(&[1, 2, 3, 3, 3, 4, 5, 7, if flat < 2 { 17 } else { 3 }]);
        let (stride, dilation) = (random.pick(&[1, 1, 1, 2, 2, 3]), random.pick(dilations));
        let [pad_before, pad_after] = [(); 2].map(|()| random.pick(&[0, 1, size / 2, size]));
        let sweep = Sweep { size, stride, dilation, pad_before, pad_after };
        let least = sweep.extent().saturating_sub(pad_before + pad_after).max(1);
        let spare = if flat < 2 { 500 } else { random.pick(&[3, 8, 8, 24]) };
        (least + random.within(0..=spare), sweep)
    });
    let channels = random.pick(&[2, 3, 4, 7, 8, 13, 16, 22, 37]);
    (Map { batch: random.pick(&[1, 1, 2]), height, width, channels }, Window { rows, columns })
}

/// A tap of a window, and what it meets.
enum Tap {
    Pixel(usize),
    Padding,
    Overhang,
}

/// The taps of each output pixel.
fn windows(input: Map, window: Window, output: &[usize]) -> Vec<Vec<Tap>> {
    let taps = |sweep: Sweep, output: usize, length: usize| {
        (0..sweep.size).map(move |tap| {
            let padded = output * sweep.stride + tap * sweep.dilation;
            let inside = padded.checked_sub(sweep.pad_before).filter(|&at| at < length);
            (inside, padded < sweep.pad_before + length + sweep.pad_after)
        })
    };
    let pixel = |index: usize| {
        let (line, x) = (index / output[2], index % output[2]);
        let (image, y) = (line / output[1], line % output[1]);
        let taps = taps(window.rows, y, input.height).flat_map(|row| {
            taps(window.columns, x, input.width).map(move |column| match (row, column) {
                ((Some(y), _), (Some(x), _)) => {
                    Tap::Pixel(((image * input.height + y) * input.width + x) * input.channels)
                }
                ((_, true), (_, true)) => Tap::Padding,
                _ => Tap::Overhang,
            })
        });
        taps.collect()
    };
    (0..output[..3].iter().product()).map(pixel).collect()
}

fn pooling(cases: &mut Cases, random: &mut Random, int8: bool) {
    let (map, mut window) = geometry(random, &[1]);
    if random.within(0..=5) == 0 {
        (window.rows, window.columns) = (Sweep::new(map.height, 1, 0), Sweep::new(map.width, 1, 0));
    }
    let pool = random.pick(&[Pool::Max, Pool::Max, Pool::Average, Pool::PaddedAverage]);
    let rounding = random.pick(&[Rounding::Down, Rounding::Up, Rounding::UpInside]);
    let coding = int8.then(|| quantisation(random));
    let shape = map.shape(Layout::ChannelLast).unwrap();
    let x = bytes(random, shape.elements());
    let input = cases.input(shape, &x, coding);
    let op = Op::Pooling(Pooling { pool, window, rounding });
    let output = cases.graph.add("pooling", op, &[input]).unwrap();

    let zero = coding.map_or(0.0, |coding| coding.zero_point as f32);
    let mut results = Vec::new();
    for taps in windows(map, window, &cases.graph[output].shape) {
        for channel in 0..map.channels {
            let cells = taps.iter().filter_map(|tap| match tap {
                Tap::Pixel(pixel) => Some(f32::from(x[pixel + channel])),
                Tap::Padding if pool == Pool::PaddedAverage => Some(zero),
                _ => None,
            });
            results.push(match (pool, cells.clone().count()) {
                (Pool::Max, _) => cells.fold(f32::MIN, f32::max),
                (_, 0) if int8 => zero,
                (_, count) => cells.sum::<f32>() / count as f32,
            });
        }
    }
    cases.output(&results, clamp(random), coding);
}

/// A layer of a MobileNet, for which there are loops of their own. Half have a tiny output.
fn mobile_geometry(random: &mut Random) -> (Map, Window) {
    let (size, stride) = (random.pick(&[3, 3, 3, 5]), random.pick(&[1, 1, 2]));
    let most = random.pick(&[2 * stride, 15]);
    let [height, width] = [(); 2].map(|()| random.within(1..=most));
    let [rows, columns] = [height, width].map(|it| Sweep::new(size, stride, 0).padded_same(it));
    (Map { batch: 1, height, width, channels: random.pick(&[4, 8, 44]) }, Window { rows, columns })
}

fn depthwise(cases: &mut Cases, random: &mut Random, int8: bool) {
    let is_mobile = random.within(0..=2) == 0;
    let (map, window) =
        if is_mobile { mobile_geometry(random) } else { geometry(random, &[1, 1, 1, 1, 1, 2, 3]) };
    let multiplier = if is_mobile { 1 } else { random.pick(&[1, 1, 1, 1, 2, 3]) };
    let (outputs, size) = (map.channels * multiplier, window.taps());
    let [from, to] = [(); 2].map(|()| int8.then(|| quantisation(random)));
    let shape = map.shape(Layout::ChannelLast).unwrap();
    let (x, w) = (bytes(random, shape.elements()), bytes(random, outputs * size));
    // The last few are for channels that the shortest ways to round cannot do, or only just.
    let scales = [0.0078125, 0.00390625, 0.0021, 0.0047, 0.0009, 2e-4, 1e-7, 1e-12, 0.25, 0.7, 1.9];
    let scales = &scales[..random.pick(&[4, 6, 7, 11])];
    let scales: Vec<f32> = (0..outputs).map(|_| random.pick(scales)).collect();
    let reach = |scale: f32| match scale {
        ..1e-6 if int8 => 1 << 23,
        ..5e-4 if int8 => 1 << 13,
        _ => 16,
    };
    let bias = scales.iter().zip(random.bytes(outputs));
    let bias: Vec<_> = bias.map(|(&scale, byte)| i32::from(byte) * reach(scale)).collect();

    let input = cases.input(shape, &x, from);
    let weights = if int8 {
        Weights::Int8 {
            values: w.clone().into(),
            scales: scales.clone(),
            bias: bias.iter().map(|&b| b.into()).collect(),
        }
    } else {
        Weights::Float {
            values: Vec::into(floats(&w)),
            bias: bias.iter().map(|&b| b as f32).collect(),
        }
    };
    let op = Op::Convolution(Convolution { outputs, groups: map.channels, window });
    let output = cases.graph.add_weighted("depthwise", op, input, weights).unwrap();

    let zero = from.map_or(0, |from| i64::from(from.zero_point));
    let mut results = Vec::new();
    for taps in windows(map, window, &cases.graph[output].shape) {
        for channel in 0..outputs {
            let products = taps.iter().zip(&w[channel * size..]).map(|(tap, &w)| match tap {
                Tap::Pixel(at) => (i64::from(x[at + channel / multiplier]) - zero) * i64::from(w),
                _ => 0,
            });
            let sum = i64::from(bias[channel]) + products.sum::<i64>();
            results.push(from.zip(to).map_or(sum, |(from, to)| {
                let real = f64::from(from.scale) * f64::from(scales[channel]) / f64::from(to.scale);
                let once = sum as f64 * f64::from(from.scale * scales[channel] / to.scale);
                cases.rounding.choose(scaled(sum, real), once.round_ties_even() as i64)
                    + i64::from(to.zero_point)
            }) as f32);
        }
    }
    cases.output(&results, clamp(random), to);
}

/// Sometimes of a value to itself or to one byte, and sometimes of every pair of bytes.
fn binary(cases: &mut Cases, random: &mut Random, op: Binary) {
    let [rows, width] =
        random.pick(&[[1, 1], [1, 3], [2, 2], [3, 7], [5, 60], [7, 143], [256, 256]]);
    let count = rows * width;
    let mut values = [random.bytes(count), random.bytes(count)];
    if count == 1 << 16 {
        values = [0, 8].map(|shift| (0..count).map(|pair| (pair >> shift) as i8).collect());
    }
    let [mut left, mut right, mut to] = [(); 3].map(|()| quantisation(random));
    if cases.rounding == ir::Rounding::NearestEven {
        // Sums that are within a millionth of a tie may go either way, so these have none.
        [left.scale, right.scale] = [(); 2].map(|()| random.pick(&[0.03125, 0.0625, 0.09375]));
        to.scale = match op {
            Binary::Mul => random.pick(&[0.0625, 0.25, 1.0]),
            _ => random.pick(&[0.0625, 0.125, 0.25, 0.15625, 0.21875]),
        };
    }
    // Either input may be one value, one row or one column, or both may be the same.
    let (kind, small) = (random.within(0..=7), random.within(0..=1));
    let mut shapes = [[rows, width]; 2];
    shapes[small] =
        *[[1, 1], [1, width], [1, width], [rows, 1]].get(kind).unwrap_or(&[rows, width]);
    let [height, length] = shapes[small];
    let given = values.clone();
    let stretched = |at: usize| given[small][at / width % height * length + at % width % length];
    values[small] = (0..count).map(stretched).collect();
    let mut terms = [(left, &values[0]), (right, &values[1])];
    let mut input = |at: usize| {
        let shape = shape(&shapes[at]);
        cases.input(shape, &given[at][..shape.elements()], Some(terms[at].0))
    };
    let mut inputs = [input(0); 2];
    match kind {
        4 => terms[1] = terms[0],
        _ => inputs[1] = input(1),
    }
    cases.graph.add("binary", Op::Binary(op), &inputs).unwrap();

    let common = 2.0 * f64::from(terms[0].0.scale.max(terms[1].0.scale));
    let result = |index: usize| {
        if cases.rounding == ir::Rounding::NearestEven {
            let [a, b] = terms.map(|(from, values)| from.dequantise(values[index].into()));
            let real = if op == Binary::Mul { a * b } else { a + b };
            return (real / to.scale).round_ties_even() + to.zero_point as f32;
        }
        if op == Binary::Mul {
            let [a, b] =
                terms.map(|(from, values)| i64::from(values[index]) - i64::from(from.zero_point));
            let real =
                f64::from(terms[0].0.scale) * f64::from(terms[1].0.scale) / f64::from(to.scale);
            return scaled(a * b, real) as f32 + to.zero_point as f32;
        }
        let [a, b] = terms.map(|(from, values)| {
            let x = i64::from(values[index]) - i64::from(from.zero_point);
            scaled(x << 20, f64::from(from.scale) / common)
        });
        scaled(a + b, common / f64::from(to.scale) / f64::from(1 << 20)) as f32
            + to.zero_point as f32
    };
    cases.output(&(0..count).map(result).collect::<Vec<_>>(), clamp(random), Some(to));
}

fn mean(cases: &mut Cases, random: &mut Random) {
    let [outer, height, width] = [2, 20, 20].map(|most| random.within(1..=most));
    let (terms, inner) = (height * width, random.pick(&[4, 7, 16, 24, 37]));
    let (from, to) = (quantisation(random), quantisation(random));
    let x = bytes(random, outer * terms * inner);
    let input = cases.input(shape(&[outer, height, width, inner]), &x, Some(from));
    let op = Op::Reduce(Reduce::new(Reduction::Mean, [1, 2]).unwrap());
    cases.graph.add("mean", op, &[input]).unwrap();

    let real = f64::from(from.scale) / f64::from(to.scale);
    let (mantissa, exponent) = fixed_point(real);
    let multiplier = ((mantissa << terms.ilog2()) / terms as i64, exponent - terms.ilog2() as i32);
    let result = |index: usize| {
        let values = x[index / inner * terms * inner + index % inner..].iter().step_by(inner);
        let sum: i64 = values.take(terms).map(|&x| i64::from(x) - i64::from(from.zero_point)).sum();
        let once = (sum as f64 * real / terms as f64).round_ties_even() as i64;
        cases.rounding.choose(rounded_twice(sum, multiplier), once) as f32 + to.zero_point as f32
    };
    cases.output(&(0..outer * inner).map(result).collect::<Vec<_>>(), Clamp::NONE, Some(to));
}
