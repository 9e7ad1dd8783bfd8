use std::slice;

use tazzina::format::requantise::{Multiplier, OutputStage};
use tazzina::op::{Clamp, Op};
use tazzina::tensor::Quantisation;

use super::{Graph, Node, Weights};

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

impl Graph {
    /// The zero point and the bounds of a node's int8 output.
    pub fn output_stage(&self, node: &Node) -> OutputStage {
        node.rounding.output_stage(self[node.output()].encoding.affine(), node.clamp)
    }

    /// For a node with int8 weights: what takes each row's sum to the output's scale, as
    /// TensorFlow Lite Micro derives it or, in `f32`, as ONNX Runtime does.
    pub fn multipliers(&self, node: &Node) -> Option<Vec<Multiplier>> {
        let (scales, bias) = match node.weights.as_ref()? {
            Weights::Int8 { scales, bias, .. } => (&scales[..], bias),
            Weights::Uint8 { quantisation, bias, .. } => {
                (slice::from_ref(&quantisation.scale), bias)
            }
            Weights::Float { .. } => return None,
        };
        let is_uint8 = matches!(node.weights, Some(Weights::Uint8 { .. }));
        let [input, output] =
            [node.inputs[0], node.output()].map(|value| self[value].encoding.affine().scale);
        let product = |scale: f32| match (node.op, scales.len()) {
            (Op::InnerProduct(_), 1) => f64::from(input * scale),
            _ if is_uint8 => f64::from(input * scale),
            _ => f64::from(input) * f64::from(scale),
        };
        let multiplier = |&scale| match node.rounding {
            Rounding::Double | Rounding::Wide => {
                Multiplier::new(product(scale) / f64::from(output))
            }
            Rounding::NearestEven => even_multiplier(input * scale / output),
        };
        Some(scales.iter().cycle().take(bias.len()).map(multiplier).collect())
    }
}

/// `real` in a form that every core rounds alike, though Helium keeps only some bits of fraction.
/// That changes only numbers below 2^-29, and ties that are rarer than one sum in 2^22.
fn even_multiplier(real: f32) -> Multiplier {
    let Multiplier { mantissa, exponent } = Rounding::NearestEven.multiplier(real.into());
    let held = exponent.max(-Multiplier::EVEN_BITS);
    let multiplier = Multiplier { mantissa: mantissa >> (held - exponent), exponent: held };
    let fraction_bits = 31 - multiplier.mantissa.trailing_zeros() as i8 - held;
    let loses_ties = multiplier.meets_ties() && fraction_bits > Multiplier::EVEN_BITS;
    Multiplier { mantissa: multiplier.mantissa | i32::from(loses_ties), ..multiplier }
}
