//! The sine and cosine of floats. `libm`'s compute in `f64`, which most cores must emulate.

use core::f32::consts::{FRAC_PI_4, TAU};
use core::ops::Range;

use crate::format::Fault;
use crate::kernel::slices::InPlace;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::Function;

/// The bits of `1 / 2π`, after 64 before the point.
const TURNS_PER_RADIAN: [u64; 4] =
    [0, 0x28be_60db_9391_054a, 0x7f09_d5f4_7d4d_3770, 0x36d8_a566_4f10_e410];

/// A finite `x` of at least π/4 as quarter turns, and a rest within π/4. This is Payne and Hanek's
/// reduction: the bits of `1 / 2π` that would give whole turns are left out of the product.
fn reduce(x: f32) -> (u32, f32) {
    let mantissa = u64::from(x.to_bits() & 0x7f_ffff | 0x80_0000);
    let first_bit = (x.to_bits() >> 23).saturating_sub(150 - 64);
    let word = |index: u32| TURNS_PER_RADIAN.get(index as usize).map_or(0, |&word| word);
    let (index, shift) = (first_bit / 64, first_bit % 64);
    let turns = mantissa.wrapping_mul(word(index) << shift | word(index + 1) >> 1 >> (63 - shift));
    let rest = (turns >> 30) as i32;
    ((turns.wrapping_add(1 << 61) >> 62) as u32, rest as f32 * (TAU / (1_u64 << 34) as f32))
}

/// `sin(|x| + quarters * π/2)`.
fn shifted_sine(x: f32, quarters: u32) -> f32 {
    if !x.is_finite() {
        return f32::NAN;
    }
    let (own, r) = if x.abs() < FRAC_PI_4 { (0, x.abs()) } else { reduce(x.abs()) };
    let (quarters, s) = (own + quarters, r * r);
    let size = if quarters % 2 == 0 {
        r + r * s * (-1.0 / 6.0 + s * (1.0 / 120.0 + s * (-1.0 / 5040.0 + s * (1.0 / 362_880.0))))
    } else {
        1.0 + s * (-0.5 + s * (1.0 / 24.0 + s * (-1.0 / 720.0 + s * (1.0 / 40_320.0))))
    };
    if quarters & 2 == 0 { size } else { -size }
}

/// Applies `function` if it is the sine or the cosine, and says whether it did.
pub(super) fn apply(function: Function, values: &mut [f32]) -> bool {
    let [for_positive, for_negative] = match function {
        Function::Sin => [0, 2],
        Function::Cos => [1, 1],
        _ => return false,
    };
    for x in values {
        *x = shifted_sine(*x, if x.is_sign_negative() { for_negative } else { for_positive });
    }
    true
}

pub(crate) struct Sine {
    buffers: InPlace<f32>,
    function: Function,
}

impl Sine {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let function @ (Function::Sin | Function::Cos) = layer.parameters()? else {
            return Err(Fault::Parameters);
        };
        Ok(Self { buffers: InPlace::new(input.buffer, layer.output(&input.shape)?)?, function })
    }
}

impl Routine for Sine {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: 32 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        apply(self.function, self.buffers.take(memory, units)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_are_within_a_rounding_or_two_at_every_size() {
        let finite = (0..=u32::MAX).step_by(20_011).map(f32::from_bits).filter(|x| x.is_finite());
        for x in finite {
            let mut found = [x; 2];
            apply(Function::Sin, &mut found[..1]);
            apply(Function::Cos, &mut found[1..]);
            for (found, exact) in found.into_iter().zip([libm::sin, libm::cos]) {
                let expected = exact(x.into());
                assert!(
                    (f64::from(found) - expected).abs() < 2.5e-7 * expected.abs() + 1e-9,
                    "{x}"
                );
            }
        }
    }
}
