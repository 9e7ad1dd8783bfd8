//! Functions of one element or of several.

use tazzina::op::{Binary, Clamp, Function, Op};

use super::step::Step;
use super::{legacy, tensors};
use crate::Result;
use crate::import::common::{Comparison, Formula};
use crate::ir::ValueId;

pub fn unary(step: &mut Step<'_, '_>, function: Function) -> Result<ValueId> {
    step.input(0).and_then(|x| step.unary(function, x))
}

pub fn formula(step: &mut Step<'_, '_>, formula: Formula) -> Result<ValueId> {
    step.input(0).and_then(|x| step.formula(formula, x))
}

pub fn binary(step: &mut Step<'_, '_>, op: Binary) -> Result<ValueId> {
    legacy::operands(step).and_then(|inputs| step.combine(op, &inputs))
}

fn pair(step: &mut Step<'_, '_>) -> Result<(ValueId, ValueId)> {
    let [a, b] = legacy::operands(step)?[..] else { refuse!("it takes two inputs") };
    Ok((a, b))
}

pub fn compare(step: &mut Step<'_, '_>, comparison: Comparison) -> Result<ValueId> {
    pair(step).and_then(|(a, b)| step.compare(comparison, a, b))
}

pub fn select(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.inputs().and_then(|inputs| step.broadcast(Op::Select, &inputs))
}

pub fn is_nan(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.input(0).and_then(|x| step.compare(Comparison::NotEqual, x, x))
}

pub fn mean(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (sum, terms) = (binary(step, Binary::Add)?, step.node.inputs.len());
    step.formula(Formula::Line(1.0 / terms as f32, 0.0), sum)
}

pub fn power(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, exponent) = pair(step)?;
    match step.number(exponent) {
        Ok(power) if step.dtype(x).is_float() => {
            let rank = step[exponent].shape.rank();
            let x = step.raise_rank(x, rank)?;
            step.formula(Formula::Power(power as f32), x)
        }
        _ => step.binary(Binary::Pow, x, exponent),
    }
}

pub fn modulo(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (a, b) = step.pair()?;
    if !step.is_integer(a) {
        refuse!("it is supported only on integers");
    }
    if step.attributes.flag("fmod", false)? {
        let quotient = step.binary(Binary::Div, a, b)?;
        let whole = step.binary(Binary::Mul, quotient, b)?;
        return step.binary(Binary::Sub, a, whole);
    }
    step.modulo(a, b)
}

pub fn cast(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, to) = (step.input(0)?, tensors::dtype(step.attributes.required_integer("to")?)?);
    step.cast(x, to)
}

pub fn cast_like(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, to) = (step.input(0)?, step.moved(1).map(|model| step.dtype(model))?);
    step.cast(x, to)
}

pub fn clip(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (x, bounds) = (step.input(0)?, [step.optional(1)?, step.optional(2)?]);
    let known = |bound: Option<ValueId>, name, default| match bound {
        Some(bound) => step.number(bound).map(|number| number as f32),
        None => step.attributes.float(name, default),
    };
    match (known(bounds[0], "min", Clamp::NONE.min), known(bounds[1], "max", Clamp::NONE.max)) {
        // A float could not hold every integer bound.
        (Ok(min), Ok(max)) if !step.is_integer(x) || bounds == [None; 2] => {
            step.unary(Function::Clamp(Clamp { min, max }), x)
        }
        _ => bounds
            .into_iter()
            .zip([Binary::Max, Binary::Min])
            .try_fold(x, |x, (bound, op)| bound.map_or(Ok(x), |bound| step.binary(op, x, bound))),
    }
}

pub fn hard_sigmoid(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (scale, shift) =
        (step.attributes.float("alpha", 0.2)?, step.attributes.float("beta", 0.5)?);
    unary(step, Function::HardSigmoid { scale, shift })
}

pub fn gelu(step: &mut Step<'_, '_>) -> Result<ValueId> {
    if step.attributes.choice("approximate", &[("none", false), ("tanh", true)])? {
        formula(step, Formula::TanhGelu)
    } else {
        unary(step, Function::Gelu)
    }
}

pub fn selu(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let alpha = step.attributes.float("alpha", 1.673_263_2)?;
    let gamma = step.attributes.float("gamma", 1.050_701)?;
    let elu = unary(step, Function::Elu { alpha })?;
    step.formula(Formula::Line(gamma, 0.0), elu)
}

pub fn celu(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let alpha = step.attributes.float("alpha", 1.0)?;
    if alpha <= 0.0 {
        refuse!("its alpha must be positive");
    }
    let scaled = formula(step, Formula::Line(1.0 / alpha, 0.0))?;
    let elu = step.unary(Function::Elu { alpha: 1.0 }, scaled)?;
    step.formula(Formula::Line(alpha, 0.0), elu)
}

/// The input times these functions of it, one after another.
pub fn gated(step: &mut Step<'_, '_>, gate: &[Function]) -> Result<ValueId> {
    let x = step.input(0)?;
    let gate = gate.iter().try_fold(x, |so_far, &function| step.unary(function, so_far))?;
    step.binary(Binary::Mul, x, gate)
}

pub fn swish(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let scale = step.attributes.float("alpha", 1.0)?;
    gated(step, &[Function::Power { power: 1.0, scale, shift: 0.0 }, Function::Sigmoid])
}

pub fn softsign(step: &mut Step<'_, '_>) -> Result<ValueId> {
    gated(step, &[Function::Abs, Function::Power { power: -1.0, scale: 1.0, shift: 1.0 }])
}

pub fn thresholded_relu(step: &mut Step<'_, '_>) -> Result<ValueId> {
    gated(step, &[Function::Threshold { threshold: step.attributes.float("alpha", 1.0)? }])
}
