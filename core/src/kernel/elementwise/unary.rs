//! Functions of one float.

use core::f32::consts::FRAC_1_SQRT_2;
use core::ops::Range;

use micromath::F32;

use crate::format::Fault;
use crate::kernel::slices::InPlace;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::{Clamp, Function};

const UNIT: Clamp = Clamp { min: 0.0, max: 1.0 };

/// `e^x`. Going through [`F32`] keeps `std`'s version out, so host and device agree.
#[inline(never)]
pub(crate) fn exp(x: f32) -> f32 {
    F32(x).exp().0
}

/// `e^x - 1`, from its series where the subtraction would cancel.
fn exp_minus_one(x: f32) -> f32 {
    if x.abs() < 0.25 {
        let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0];
        x * terms.iter().fold(1.0 / 720.0, |sum, term| term + x * sum)
    } else {
        exp(x) - 1.0
    }
}

pub(crate) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

pub(crate) fn tanh(x: f32) -> f32 {
    let fall = exp_minus_one(-2.0 * x.abs());
    (fall / (fall + 2.0)).copysign(x)
}

#[inline]
fn each(values: &mut [f32], f: impl Fn(f32) -> f32) -> bool {
    values.iter_mut().for_each(|x| *x = f(*x));
    true
}

/// Applies `function` if it is in the set that `RARE` names, and says whether it did.
///
/// The rare functions need `powf`, `logf` or `erff`, which most firmware should not link.
fn apply<const RARE: bool>(function: Function, values: &mut [f32]) -> bool {
    let common = !RARE;
    match function {
        Function::Clamp(clamp) => common && each(values, |x| clamp.apply(x)),
        Function::LeakyRelu { slope } => {
            common && each(values, |x| if x > 0.0 { x } else { slope * x })
        }
        Function::Elu { alpha } => {
            common && each(values, |x| if x > 0.0 { x } else { alpha * exp_minus_one(x) })
        }
        Function::Sigmoid => common && each(values, sigmoid),
        Function::Tanh => common && each(values, tanh),
        Function::Abs => common && each(values, f32::abs),
        Function::Power { power: 1.0, scale, shift } => {
            common && each(values, |x| shift + scale * x)
        }
        Function::Power { power: 2.0, scale, shift } => {
            common && each(values, |x| (shift + scale * x) * (shift + scale * x))
        }
        Function::Exp { scale, shift } => common && each(values, |x| exp(shift + scale * x)),
        Function::Threshold { threshold } => common && each(values, |x| (x > threshold).into()),
        Function::HardSigmoid { scale, shift } => {
            common && each(values, |x| UNIT.apply(shift + scale * x))
        }
        Function::HardSwish => {
            common && each(values, |x| x * (Clamp::RELU6.apply(x + 3.0) * (1.0 / 6.0)))
        }
        Function::Softplus => RARE && each(values, |x| x.max(0.0) + libm::log1pf(exp(-x.abs()))),
        Function::Power { power: 0.5, scale, shift } => {
            RARE && each(values, |x| libm::sqrtf(shift + scale * x))
        }
        Function::Power { power, scale, shift } => {
            RARE && each(values, |x| libm::powf(shift + scale * x, power))
        }
        Function::Log { gain, scale, shift } => {
            RARE && each(values, |x| gain * libm::logf(shift + scale * x))
        }
        Function::Erf => RARE && each(values, libm::erff),
        Function::Gelu => RARE && each(values, |x| 0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2))),
        Function::Floor => RARE && each(values, libm::floorf),
        Function::Sin | Function::Cos => false,
    }
}

/// Whether `UNARY_F32` has this function.
pub fn is_common(function: Function) -> bool {
    apply::<false>(function, &mut [])
}

/// Applies any function to each value.
pub fn evaluate(function: Function, values: &mut [f32]) {
    let _ = apply_either(function, values) || super::sine::apply(function, values);
}

fn apply_either(function: Function, values: &mut [f32]) -> bool {
    apply::<false>(function, values) || apply::<true>(function, values)
}

/// Without `RARE`, it has only the [common](is_common) functions.
pub(crate) struct Unary<const RARE: bool> {
    buffers: InPlace<f32>,
    function: Function,
}

impl<const RARE: bool> Unary<RARE> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, function) = (layer.input()?, layer.parameters()?);
        let is_known = if RARE {
            !matches!(function, Function::Sin | Function::Cos)
        } else {
            is_common(function)
        };
        if !is_known {
            return Err(Fault::Parameters);
        }
        Ok(Self { buffers: InPlace::new(input.buffer, layer.output(&input.shape)?)?, function })
    }
}

impl<const RARE: bool> Routine for Unary<RARE> {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: if RARE { 32 } else { 8 } }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let values = self.buffers.take(memory, units)?;
        if RARE {
            apply_either(self.function, values);
        } else {
            apply::<false>(self.function, values);
        }
        Ok(())
    }
}
