use std::slice;

use tazzina::format::requantise::{Multiplier, OutputStage};
use tazzina::op::Op;

use super::{Graph, Node, Rounding, Weights};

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
