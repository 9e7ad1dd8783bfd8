//! Random layers against naive loops.

use std::ops::Range;

use tazzina::layer::{Clamp, Convolution, Op, Pool, Pooling, Rounding, Sweep, Window};
use tazzina::tensor::{Layout, Map, Quantisation};

use crate::compile::testing::{Random, image_as_is, run_in_steps, shape};
use crate::graph::{Encoding, Graph, ValueId, Weights};
use crate::target::Core;
use crate::tensor::Tensor;

/// One layer, and what it must make of its inputs.
struct Case {
    graph: Graph,
    inputs: Vec<Tensor>,
    expected: Tensor,
}

/// TensorFlow Lite Micro's `x * real`, in wide integers.
fn scaled(x: i64, real: f64) -> i64 {
    let exponent = real.log2().floor() as i32 + 1;
    let mantissa = (real * 2_f64.powi(31 - exponent)).round() as i64;
    let high = ((x << exponent.max(0)) * mantissa + (1 << 30)) >> 31;
    (high as f64 / 2_f64.powi(-exponent.min(0))).round() as i64
}

fn bounded(byte: i64, clamp: Clamp, Quantisation { scale, zero_point }: Quantisation) -> i8 {
    let limit = |real: f32| ((real / scale).round() + zero_point as f32) as i8;
    byte.clamp(limit(clamp.min).into(), limit(clamp.max).into()) as i8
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
        let spare = if flat < 2 { 500 } else { random.pick(&[3, 8, 24]) };
        (least + random.within(0..=spare), sweep)
    });
    let channels = random.pick(&[2, 3, 4, 7, 8, 13, 16, 22, 37]);
    (Map { batch: random.pick(&[1, 1, 2]), height, width, channels }, Window { rows, columns })
}

fn start(lengths: &[usize], values: &[i8], encoding: Encoding) -> (Graph, ValueId, Tensor) {
    let mut graph = Graph::new("case");
    graph.layout = Layout::ChannelLast;
    let input = graph.input("x", shape(lengths), encoding);
    let tensor = match encoding.quantisation {
        Some(_) => Tensor::new(lengths, values),
        None => Tensor::new(lengths, &floats(values)),
    };
    (graph, input, tensor.unwrap())
}

/// A tap of a window, and what it meets.
enum Tap {
    Pixel(usize),
    Padding,
    Overhang,
}

/// The taps of each output pixel, with each output channel.
fn windows(input: Map, window: Window, output: &[usize]) -> Vec<(Vec<Tap>, Range<usize>)> {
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
        (taps.collect(), 0..output[3])
    };
    (0..output[..3].iter().product()).map(pixel).collect()
}

fn pooling(random: &mut Random, int8: bool) -> Case {
    let (map, mut window) = geometry(random, &[1]);
    if random.within(0..=5) == 0 {
        window =
            Window { rows: Sweep::new(map.height, 1, 0), columns: Sweep::new(map.width, 1, 0) };
    }
    let pool = random.pick(&[Pool::Max, Pool::Max, Pool::Average, Pool::PaddedAverage]);
    let rounding = random.pick(&[Rounding::Down, Rounding::Up, Rounding::UpInside]);
    let (coding, clamp) = (quantisation(random), clamp(random));
    let lengths = map.shape(Layout::ChannelLast).unwrap();
    let x = bytes(random, lengths.elements());
    let encoding = if int8 { Encoding::int8(coding) } else { Encoding::FLOAT };
    let (mut graph, input, tensor) = start(&lengths, &x, encoding);
    let output = graph.add("y", Op::Pooling(Pooling { pool, window, rounding }), &[input]).unwrap();
    graph.last_node().clamp = clamp;
    graph.output("y", output);

    let zero = if int8 { coding.zero_point as f32 } else { 0.0 };
    let mut pooled = Vec::new();
    for (taps, channels) in windows(map, window, &graph[output].shape) {
        for channel in channels {
            let cells = taps.iter().filter_map(|tap| match tap {
                Tap::Pixel(pixel) => Some(f32::from(x[pixel + channel])),
                Tap::Padding if pool == Pool::PaddedAverage => Some(zero),
                _ => None,
            });
            pooled.push(match (pool, cells.clone().count()) {
                (Pool::Max, _) => cells.fold(f32::MIN, f32::max),
                (_, 0) if int8 => zero,
                (_, count) => cells.sum::<f32>() / count as f32,
            });
        }
    }
    let lengths = &graph[output].shape;
    let expected = if int8 {
        let byte = |&y: &f32| bounded(y.round() as i64, clamp, coding);
        Tensor::new(lengths, &pooled.iter().map(byte).collect::<Vec<_>>())
    } else {
        Tensor::new(lengths, &pooled.iter().map(|&y| clamp.apply(y)).collect::<Vec<_>>())
    };
    Case { inputs: vec![tensor], expected: expected.unwrap(), graph }
}

fn depthwise(random: &mut Random, int8: bool) -> Case {
    let (map, window) = geometry(random, &[1, 1, 1, 1, 2, 3]);
    let multiplier = random.pick(&[1, 1, 1, 1, 2, 3]);
    let (outputs, size) = (map.channels * multiplier, window.taps());
    let (from, to, clamp) = (quantisation(random), quantisation(random), clamp(random));
    let lengths = map.shape(Layout::ChannelLast).unwrap();
    let (x, w) = (bytes(random, lengths.elements()), bytes(random, outputs * size));
    let scales = [0.0078125, 0.00390625, 0.0021, 0.0047, 0.0009, 0.25, 0.7, 1.9, 1e-7];
    let scales: Vec<f32> = (0..outputs).map(|_| random.pick(&scales)).collect();
    let reach = |scale: f32| if int8 && scale < 1e-6 { 1 << 23 } else { 16 };
    let bias = scales.iter().zip(random.bytes(outputs));
    let bias: Vec<_> = bias.map(|(&scale, byte)| i32::from(byte) * reach(scale)).collect();

    let encoding = |coding| if int8 { Encoding::int8(coding) } else { Encoding::FLOAT };
    let (mut graph, input, tensor) = start(&lengths, &x, encoding(from));
    let weights = if int8 {
        Weights::Int8 { values: w.clone(), scales: scales.clone(), bias: bias.clone() }
    } else {
        Weights::Float { values: floats(&w), bias: bias.iter().map(|&b| b as f32).collect() }
    };
    let op = Op::Convolution(Convolution { outputs, groups: map.channels, window });
    let output = graph.add_weighted("y", op, input, weights).unwrap();
    (graph.last_node().clamp, graph[output].encoding) = (clamp, encoding(to));
    graph.output("y", output);

    let zero = i64::from(encoding(from).affine().zero_point);
    let mut sums = Vec::new();
    for (taps, channels) in windows(map, window, &graph[output].shape) {
        for channel in channels {
            let products = taps.iter().zip(&w[channel * size..]).map(|(tap, &w)| match tap {
                Tap::Pixel(at) => (i64::from(x[at + channel / multiplier]) - zero) * i64::from(w),
                _ => 0,
            });
            sums.push(i64::from(bias[channel]) + products.sum::<i64>());
        }
    }
    let lengths = &graph[output].shape;
    let expected = if int8 {
        let byte = |(&sum, &scale)| {
            let real = f64::from(from.scale) * f64::from(scale) / f64::from(to.scale);
            bounded(scaled(sum, real) + i64::from(to.zero_point), clamp, to)
        };
        Tensor::new(lengths, &sums.iter().zip(scales.iter().cycle()).map(byte).collect::<Vec<_>>())
    } else {
        Tensor::new(lengths, &sums.iter().map(|&y| clamp.apply(y as f32)).collect::<Vec<_>>())
    };
    Case { inputs: vec![tensor], expected: expected.unwrap(), graph }
}

/// Runs cases on the host: packed for each kind of core in turn, and in steps of several sizes.
fn check_on_host(count: u32, case: impl Fn(&mut Random) -> Case) {
    for seed in 0..count {
        let mut random = Random::new(seed);
        let Case { graph, inputs, expected } = case(&mut random);
        let op = graph.nodes[0].op;
        let image = image_as_is(graph, Some(random.pick(&[Core::CortexM3, Core::CortexM4])));
        let found = &run_in_steps(&image, &inputs, random.pick(&[1, 3000, usize::MAX]))[0];
        let same = match (found.values::<f32>(), expected.values::<f32>()) {
            (Ok(found), Ok(expected)) => {
                found.iter().zip(expected).all(|(a, b)| a == b || a.is_nan() && b.is_nan())
            }
            _ => found.bytes() == expected.bytes(),
        };
        assert!(same, "seed {seed}: {op:?} on {}", inputs[0].shape());
    }
}

#[test]
fn float_pooling_matches_naive_loops() {
    check_on_host(60, |random| pooling(random, false));
}

#[test]
fn int8_pooling_matches_naive_loops() {
    check_on_host(120, |random| pooling(random, true));
}

#[test]
fn float_depthwise_matches_naive_loops() {
    check_on_host(40, |random| depthwise(random, false));
}

#[test]
fn int8_depthwise_matches_naive_loops() {
    check_on_host(150, |random| depthwise(random, true));
}
