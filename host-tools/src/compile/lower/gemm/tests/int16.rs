//! The int16 layers with weights, depthwise ones too, against the same naive reference.

use std::collections::BTreeSet;

use tazzina::kernel::{self, KernelId};
use tazzina::op::{Clamp, Convolution, Op};
use tazzina::tensor::{Layout, Quantisation};

use super::cases::{self, Case, operator};
use super::{kernels, reference};
use crate::base::engine::Engine;
use crate::base::tensor::Tensor;
use crate::compile::testing::{Random, fixed_point, image_as_is, run_in_steps};
use crate::device::Device;
use crate::ir::{Encoding, Rounding, Weights};
use crate::target::board::Board;

/// `sum * real`, as TFLite Micro computes it for 64-bit sums.
fn rounded_once(sum: i64, real: f64) -> i64 {
    let (mantissa, exponent) = fixed_point(real);
    let short = ((mantissa + (1 << 15)) >> 16).min(32767);
    (sum * short + (1 << (14 - exponent))) >> (15 - exponent)
}

fn random_case(random: &mut Random) -> Case {
    let (mut op, mut shape, mut outputs, mut depth) = operator(random);
    if let (Op::Convolution(dense), 0) = (op, random.within(0..=2)) {
        let groups = random.pick(&[2, 3, 4, 5, 8, 11]);
        (outputs, depth) = (groups * random.pick(&[1, 1, 2, 3]), dense.window.taps());
        op = Op::Convolution(Convolution { outputs, groups, ..dense });
        shape = shape.with_length(3, groups).unwrap();
    }
    let mut input: Vec<_> =
        random.floats(shape.elements()).iter().map(|x| (x * 33_000.0) as i16).collect();
    let mut values = random.bytes(outputs * depth);
    // The size of a typical sum, which the output's scale is chosen for.
    let mut typical = 1.4e6 * (depth as f32).sqrt();
    let mut scales: Vec<_> = random.floats(outputs).iter().map(|x| 1.5 + x).collect();
    match random.within(0..=4) {
        // The largest sums there are.
        0 => {
            let sign = random.pick(&[127, -128]);
            values.iter_mut().for_each(|w| *w = if *w > 120 { !sign } else { sign });
            input.iter_mut().for_each(|x| *x = if *x > 30_000 { i16::MAX } else { i16::MIN });
            typical = 4e6 * depth as f32;
        }
        // Small sums and round scales, which often meet ties.
        1 => {
            values.iter_mut().for_each(|w| *w /= 100);
            typical = 16_384.0 * random.pick(&[0.5, 2.0, 4.0, 16.0]);
            scales.iter_mut().for_each(|scale| *scale = random.pick(&[0.5, 1.0, 0.75]));
        }
        _ => {}
    }
    let mut bias: Vec<_> = random.floats(outputs).iter().map(|x| (x * typical) as i64).collect();
    let rounding = random.pick(&[Rounding::Wide, Rounding::Wide, Rounding::Double]);
    if rounding == Rounding::Wide && random.within(0..=2) == 0 {
        // A channel that training has all but silenced has a bias beyond 32 bits.
        let channel = random.within(0..=outputs - 1);
        (scales[channel], bias[channel]) = (scales[channel] / 4096.0, bias[channel] * 4096);
    }

    let zero_points = [(); 2].map(|()| random.pick(&[0, 0, 0, -32768, 700]));
    let from = Quantisation { scale: 0.5, zero_point: zero_points[0] };
    let to = Quantisation { scale: typical / 32_768.0, zero_point: zero_points[1] };
    let (least, most) = random.pick(&[(-99_999, 99_999), (0, 99_999), (0, 9_000), (-700, 700)]);
    let clamp = Clamp { min: least as f32 * to.scale, max: most as f32 * to.scale };

    let centred: Vec<_> =
        input.iter().map(|&x| i64::from(x) - i64::from(from.zero_point)).collect();
    let weights: Vec<_> = values.iter().map(|&w| i64::from(w)).collect();
    let sums = reference::sums(&op, &shape, &centred, &weights, &bias);
    let results = sums.into_iter().zip(scales.iter().cycle());
    let output = op.output_shape(&[shape], Layout::ChannelLast).unwrap();
    let (expected, encoding) = if random.within(0..=5) == 0 {
        let real = |(sum, scale): (i64, &f32)| {
            (sum as f32 * (from.scale * scale)).clamp(clamp.min, clamp.max)
        };
        (Tensor::new(&output, &results.map(real).collect::<Vec<_>>()), Encoding::FLOAT)
    } else {
        let integer = |(sum, &scale): (i64, &f32)| {
            let real = f64::from(from.scale) * f64::from(scale) / f64::from(to.scale);
            let steps = match rounding == Rounding::Double && i32::try_from(sum).is_ok() {
                true => reference::requantise(sum, real),
                false => rounded_once(sum, real),
            };
            (steps.clamp(least, most) + i64::from(to.zero_point)).clamp(-32768, 32767) as i16
        };
        (Tensor::new(&output, &results.map(integer).collect::<Vec<_>>()), Encoding::int16(to))
    };
    Case {
        op,
        input: Tensor::new(&shape, &input).unwrap(),
        expected: expected.unwrap(),
        weights: Weights::Int8 { values: values.into(), scales, bias },
        clamp,
        rounding,
        encodings: [Encoding::int16(from), encoding],
    }
}

fn random_cases(seed: u32, count: usize) -> Vec<Case> {
    let mut random = Random::new(seed);
    (0..count).map(|_| random_case(&mut random)).collect()
}

fn family() -> BTreeSet<KernelId> {
    let has_weights = |name: String| {
        let operators = ["CONVOLUTION_I16", "INNER_PRODUCT_I16", "DEPTHWISE_I16"];
        operators.iter().any(|operator| name.contains(operator))
    };
    kernel::ALL.iter().map(|kernel| kernel.id()).filter(|id| has_weights(id.to_string())).collect()
}

#[test]
fn every_kernel_matches_the_reference_in_place_and_in_steps() {
    let mut seen = BTreeSet::new();
    for (index, case) in random_cases(1, 500).chunks(1).enumerate() {
        let image = image_as_is(cases::graph(case), None);
        let Case { op, input, expected, .. } = &case[0];
        let outputs = run_in_steps(&image, std::slice::from_ref(input), [1, usize::MAX][index % 2]);
        let kernel = kernels(&image)[0];
        assert!(outputs[0] == *expected, "case {index}: {kernel}, {op:?} on {}", input.shape());
        seen.insert(kernel);
    }
    assert_eq!(seen, family());
}

/// The cases side by side in a few images, between guard bytes.
#[test]
fn on_device_every_kernel_matches_the_reference() {
    let cases = random_cases(2, 300);
    for board in ["mps2-an385", "mps2-an386", "mps3-an547"].map(|it| Board::find(it).unwrap()) {
        let mut seen = BTreeSet::new();
        for cases in cases.chunks(100) {
            let image = image_as_is(cases::graph(cases), Some(board.core));
            let inputs: Vec<_> = cases.iter().map(|case| case.input.clone()).collect();
            let outputs = Device::emulated(&board, &image).unwrap().infer(&inputs).unwrap();
            for ((case, output), kernel) in cases.iter().zip(outputs).zip(kernels(&image)) {
                let (Case { op, input, expected, .. }, board) = (case, &board.name);
                assert!(output == *expected, "{board}: {kernel}, {op:?} on {}", input.shape());
                seen.insert(kernel);
            }
        }
        assert_eq!(seen, family());
    }
}
