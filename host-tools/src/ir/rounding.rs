//! The rules by which quantised nodes round.

use tazzina::format::requantise::{Multiplier, OutputStage};
use tazzina::op::Clamp;
use tazzina::tensor::Quantisation;

/// How a node takes its results to the integers of its output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    /// The fixed-point arithmetic of TensorFlow Lite Micro, which rounds twice.
    #[default]
    Double,
    /// Once, to the nearest integer, with ties to even. ONNX defines its operators so.
    NearestEven,
    /// TensorFlow Lite Micro's for the 64-bit sums of an int16 layer with weights: once, with ties
    /// up, and with a multiplier of 16 bits.
    Wide,
}

impl Rounding {
    /// Whichever of two things belongs to this rule.
    pub fn choose<T>(self, double: T, nearest_even: T) -> T {
        match self {
            Self::Double | Self::Wide => double,
            Self::NearestEven => nearest_even,
        }
    }

    /// The integer that stands for `real`. The caller clamps it to its type.
    pub fn quantise(self, to: Quantisation, real: f32) -> i32 {
        let even = ((real / to.scale).round_ties_even() as i32).saturating_add(to.zero_point);
        self.choose(to.quantise(real), even)
    }

    /// For an output with this quantisation and activation.
    pub fn output_stage(self, to: Quantisation, clamp: Clamp) -> OutputStage {
        let byte = |real| self.quantise(to, real).clamp(i8::MIN.into(), i8::MAX.into()) as i8;
        OutputStage { zero_point: byte(0.0), min: byte(clamp.min), max: byte(clamp.max) }
    }

    /// A multiplier of integers, for a kernel whose outputs are bytes.
    pub fn multiplier(self, real: f64) -> Multiplier {
        Multiplier::new(self.choose(real, real.min(Multiplier::MAX_EVEN)))
    }

    /// `x` times such a multiplier, as the kernels compute it.
    pub fn apply(self, multiplier: Multiplier, x: i32) -> i32 {
        self.choose(multiplier.apply(x), multiplier.apply_even(x))
    }
}
