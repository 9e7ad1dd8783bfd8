//! Int8 functions of one element, as tables.

use tazzina::format::elementwise::Repeat;
use tazzina::format::requantise::Multiplier;
use tazzina::kernel::TABLE_8;
use tazzina::kernel::elementwise::evaluate;
use tazzina::kernel::quantised::rsqrt;
use tazzina::op::{Clamp, Function, Op};
use tazzina::tensor::Quantisation;

use crate::Result;
use crate::compile::lower::lowered::in_place_with;
use crate::compile::lower::{Lowered, fixed_point};
use crate::ir::{Int8Rule, Rounding, Value};

pub fn table(
    function: Function,
    input: &Value,
    output: &Value,
    rounding: Rounding,
) -> Result<Lowered> {
    let (from, to) = (input.encoding.affine(), output.encoding.affine());
    in_place_with(
        TABLE_8,
        &Repeat { entries: 1, run: 1 },
        &function_table(function, from, to, rounding),
    )
}

/// The result for each byte, taken as unsigned.
pub fn function_table(
    function: Function,
    from: Quantisation,
    to: Quantisation,
    rounding: Rounding,
) -> [i8; 256] {
    let clamp = if let Function::Clamp(clamp) = function { clamp } else { Clamp::NONE };
    let output_stage = rounding.output_stage(to, clamp);
    std::array::from_fn(|byte| {
        let integer = i32::from(byte as i8);
        let fixed_point = as_tflite(function, integer - from.zero_point, from, to);
        let steps = fixed_point.filter(|_| rounding == Rounding::Double).unwrap_or_else(|| {
            let mut real = [from.dequantise(integer)];
            evaluate(function, &mut real);
            let steps = real[0] / to.scale;
            rounding.choose(steps.round(), steps.round_ties_even()) as i16 as i32
        });
        output_stage.apply(steps)
    })
}

/// From one scale to another, times `gain`. TFLite Micro works this out in `f64`.
pub fn rescaling(from: Quantisation, gain: f32, to: Quantisation) -> Multiplier {
    Multiplier::new(f64::from(from.scale) * f64::from(gain) / f64::from(to.scale))
}

/// What TFLite Micro makes of `x`, if it has the function. Neither has its zero point.
fn as_tflite(function: Function, x: i32, from: Quantisation, to: Quantisation) -> Option<i32> {
    let times = |gain: f32| rescaling(from, gain, to).apply(x);
    let has_usual_output = Int8Rule::of(&Op::Unary(function)) == Int8Rule::Fixed(to);
    match function {
        Function::LeakyRelu { slope } if x < 0 => Some(times(slope.abs()) * slope.signum() as i32),
        Function::LeakyRelu { .. } | Function::Clamp(_) => Some(times(1.0)),
        Function::Sigmoid if has_usual_output => Some(fixed_point::sigmoid(x, from.scale)),
        Function::Tanh if has_usual_output => Some(fixed_point::tanh(x, from.scale)),
        Function::Abs => Some(rescaling(from, 1.0, to).apply(x.abs())),
        Function::Power { power: -0.5, scale: 1.0, shift: 0.0 } if x >= 0 => {
            Some(rsqrt(x, fixed_point::rsqrt_multiplier(from.scale, to.scale)))
        }
        Function::Elu { alpha: 1.0 } => {
            let real = from.scale * x as f32;
            let result = if real < 0.0 { f64::from(real).exp() as f32 - 1.0 } else { real };
            Some(((result * to.scale.recip()).round() as i16).into())
        }
        Function::HardSwish => fixed_point::hard_swish(x, from.scale, to.scale),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// TFLite Micro's int16 ABS gave these. A ratio in `f32` gives one less.
    #[test]
    fn a_rescaling_keeps_more_bits_than_a_float() {
        let [from, to] =
            [2.073_441_3e-4, 1.962_015_1e-4].map(|scale| Quantisation { scale, zero_point: 0 });
        assert_eq!([-8584, -26157].map(|x| rescaling(from, -1.0, to).apply(x)), [9072, 27643]);
    }
}
