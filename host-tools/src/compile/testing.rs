//! What the compiler's and the kernels' tests share.

use std::ops::RangeInclusive;

use proptest::test_runner::{Config, RngSeed};
use rand_mt::Mt;
use tazzina::model::Progress;
use tazzina::tensor::Shape;

use crate::base::image_file::ImageFile;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::ir::Graph;
use crate::target::Core;

/// A board that runs a Cortex-M0's code, with room for any test.
pub const CORTEX_M0: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/device/cortex-m0.toml");

/// Property tests that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn shape(lengths: &[usize]) -> Shape {
    Shape::new(lengths).unwrap()
}

/// Seeded random test data.
pub struct Random(Mt);

impl Random {
    pub fn new(seed: u32) -> Self {
        Self(Mt::new(seed))
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.0.next_u32() as usize % (range.end() - range.start() + 1)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..=choices.len() - 1)]
    }

    /// From -1 to 1.
    pub fn floats(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| self.0.next_u32() as i32 as f32 / i32::MAX as f32).collect()
    }

    pub fn bytes(&mut self, count: usize) -> Vec<i8> {
        (0..count).map(|_| self.0.next_u32() as i8).collect()
    }

    pub fn tensor(&mut self, lengths: &[usize]) -> Tensor {
        Tensor::new(lengths, &self.floats(lengths.iter().product())).unwrap()
    }
}

/// An image of `graph`, node for node. Its spatial operators must be channel-last already.
pub fn image_as_is(graph: Graph, core: Option<Core>) -> ImageFile {
    let emitted = super::emit::emit(graph, core.map(Core::tuning).unwrap_or_default()).unwrap();
    ImageFile::assemble(&emitted.sections).unwrap()
}

/// One inference on the host, in a dirty arena and in steps of `work`.
pub fn run_in_steps(image: &ImageFile, inputs: &[Tensor], work: usize) -> Vec<Tensor> {
    let model = image.model().unwrap();
    let mut arena = AlignedBytes::zeroed(model.arena_bytes());
    arena.fill(0xA5);
    let mut runner = model.runner(&mut arena).unwrap();
    for (index, input) in inputs.iter().enumerate() {
        runner.input_bytes(index).unwrap().copy_from_slice(input.bytes());
    }
    while runner.step(work).unwrap() != Progress::Done {}
    (0..model.outputs().count()).map(|index| runner.output_tensor(index).unwrap().into()).collect()
}

/// The mantissa and the exponent in which TensorFlow Lite Micro holds `real`.
pub fn fixed_point(real: f64) -> (i64, i32) {
    let exponent = real.log2().floor() as i32 + 1;
    ((real * 2_f64.powi(31 - exponent)).round() as i64, exponent)
}

/// `x` times such a number, with TensorFlow Lite Micro's two roundings.
pub fn rounded_twice(x: i64, (mantissa, exponent): (i64, i32)) -> i64 {
    let high = ((x << exponent.max(0)) * mantissa + (1 << 30)) >> 31;
    (high as f64 / 2_f64.powi(-exponent.min(0))).round() as i64
}

/// `x * real`, as TensorFlow Lite Micro computes it.
pub fn scaled(x: i64, real: f64) -> i64 {
    rounded_twice(x, fixed_point(real))
}
