//! Operators that make constants dense, or that quantise them.

use tazzina::op::{Clamp, Function};
use tazzina::tensor::Quantisation;

use super::fields::fake_quant;
use super::step::Step;
use crate::Result;
use crate::ir::{Encoding, ValueId};

/// DENSIFY, whose input was made dense as it was read.
pub fn densify(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (value, declared) = (step.stored(0)?, step.declared(0)?);
    step.tensor(value)?;
    if declared.scales.len() == 1 {
        step.graph[value].encoding = declared.encoding()?;
    }
    Ok(vec![value])
}

/// QUANTIZE. Weights with a scale for each channel become plain integers, as stored ones are.
pub fn quantise(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let output = step.declared_output()?;
    if output.scales.len() == 1 || step.is_computed(0) {
        let x = step.as_stored(0)?;
        return Ok(vec![step.convert(x, output.encoding()?)?]);
    }
    let reals = step.real(0)?;
    let shape = step[reals].shape;
    let [_, channels, run] = shape.around(output.quantised_axis)?;
    if [output.scales.len(), output.zero_points.len()] != [channels; 2] {
        refuse!("expected 1 or {channels} scales and zero points, found {}", output.scales.len());
    }
    let stored = |(index, real): (usize, f32)| {
        let channel = index / run % channels;
        f64::from((real / output.scales[channel]).round()) + output.zero_points[channel] as f64
    };
    let integers = step.floats(reals)?.into_iter().enumerate().map(stored);
    Ok(vec![step.constant(output.dtype, shape, integers)?])
}

/// FAKE_QUANT, which rounds floats to a grid that is nudged to have 0.
pub fn fake_quantise(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (min, max): (f32, f32) =
        (step.options.number(fake_quant::MIN)?, step.options.number(fake_quant::MAX)?);
    let bits = step.option(fake_quant::NUM_BITS)?;
    if !(2..=16).contains(&bits) || !(max - min).is_normal() || max < min {
        refuse!("{bits} bits from {min} to {max} are not valid");
    }
    let least = i32::from(step.options.flag(fake_quant::NARROW_RANGE)?) - (1 << (bits - 1));
    let greatest = (1 << (bits - 1)) - 1;
    let scale = (max - min) / (greatest - least) as f32;
    let zero_point = least + ((-min / scale).round() as i32).clamp(0, greatest - least);
    let grid = Quantisation { scale, zero_point };
    let clamp = Clamp { min: grid.dequantise(least), max: grid.dequantise(greatest) };
    let held = step.real(0).and_then(|x| step.unary(Function::Clamp(clamp), x))?;
    let integers =
        step.convert(held, if bits > 8 { Encoding::int16(grid) } else { Encoding::int8(grid) })?;
    Ok(vec![step.convert(integers, Encoding::FLOAT)?])
}
