//! Reductions and Softmax in int16.

use core::ops::Range;

use super::axes::{Reducible, Reducing, combine_wrapping};
use super::softmax::{Lanes, inverse_sum, rounded};
use crate::format::Fault;
use crate::format::int16::{Dequantise, Requantise, SoftmaxParams, Table, scale_sum};
use crate::format::reduce::SoftmaxI8Params;
use crate::format::requantise::{Multiplier, high_product};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Reduction;

impl Reducible for i16 {
    type Input = i16;
    type Total = i64;
    type Output = i16;
    type Finish = Requantise;

    #[inline]
    fn combine(reduction: Reduction, a: i64, b: i64) -> i64 {
        combine_wrapping(reduction, a, b)
    }

    fn finish(reducing: &Reducing<Self>, total: i64) -> i16 {
        let Requantise { bias, multiplier, output } = reducing.finish;
        output.apply(scale_sum(multiplier, total.wrapping_add(bias), true))
    }
}

/// Int16 inputs, whose total becomes a float without being rounded to int16 first.
pub(crate) struct Dequantising;

impl Reducible for Dequantising {
    type Input = i16;
    type Total = i64;
    type Output = f32;
    type Finish = Dequantise;

    #[inline]
    fn combine(reduction: Reduction, a: i64, b: i64) -> i64 {
        combine_wrapping(reduction, a, b)
    }

    fn finish(reducing: &Reducing<Self>, total: i64) -> f32 {
        let Dequantise { bias, scale } = reducing.finish;
        total.wrapping_add(bias) as f32 * scale
    }
}

pub(crate) struct Softmax<'a> {
    lanes: Lanes<i16>,
    multiplier: Multiplier,
    powers: &'a Table,
    reciprocals: &'a Table,
}

impl<'a> Softmax<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, SoftmaxParams { axis, multiplier }) =
            (layer.input_axes()?, layer.parameters()?);
        let [powers, reciprocals] = layer.data(2)? else { return Err(Fault::Data) };
        Ok(Self { lanes: Lanes::new(layer, input, axis)?, multiplier, powers, reciprocals })
    }
}

#[inline]
fn saturate(x: i32) -> i16 {
    x.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

impl Routine for Softmax<'_> {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for index in units {
            let mut lane = self.lanes.take(memory, index)?;
            let (mut greatest, mut sum) = (i16::MIN, 0_i32);
            lane.each(|x| greatest = greatest.max(*x));
            lane.each(|x| {
                let distance = self.multiplier.apply(i32::from(*x) - i32::from(greatest));
                *x = self.powers.at(saturate(distance.saturating_add(i16::MAX.into())));
                sum = sum.saturating_add((*x).into());
            });
            // The sum is `mantissa * 2^(bits - 16)`, and the table spans mantissas from 2^16 to 2^17.
            let bits = sum.max(2).ilog2();
            let mantissa = rounded(sum.max(2) << (30 - bits), 14) as i32;
            let share = i32::from(self.reciprocals.at(saturate(mantissa - (3 << 15))));
            lane.each(|x| *x = saturate(rounded((i32::from(*x) * share).max(0), bits) as i32));
        }
        Ok(())
    }
}

/// Softmax of int8 inputs, in 65,536ths.
pub(crate) struct WideningSoftmax<'a> {
    input: Buffer<i8>,
    output: Buffer<i16>,
    /// The lanes before the axis, its length, and the lanes after it.
    around: [usize; 3],
    /// As for the int8 Softmax.
    powers: &'a [i32],
}

impl<'a> WideningSoftmax<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, SoftmaxI8Params { axis, entries }) = (layer.input()?, layer.parameters()?);
        let (around, output) = (input.shape.around(axis)?, layer.output(&input.shape)?);
        input.buffer.expect_apart(output)?;
        Ok(Self { input: input.buffer, output, around, powers: layer.data(entries)? })
    }
}

impl Routine for WideningSoftmax<'_> {
    fn work(&self) -> Work {
        let [outer, length, step] = self.around;
        Work { units: outer * step, per_unit: length.saturating_mul(16) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (length, step) = (self.around[1], self.around[2].max(1));
        for index in units {
            let (first, span) =
                (index / step * step * length + index % step, (length - 1) * step + 1);
            let (input, output) =
                memory.split(self.input.part(first, span)?, self.output.part(first, span)?)?;
            let lane = input.iter().step_by(step);
            let greatest = lane.clone().fold(i8::MIN, |greatest, &x| greatest.max(x));
            let power = |&x| self.powers.get(usize::from(greatest.abs_diff(x))).map_or(0, |&p| p);
            let sum = lane.clone().fold(0_u32, |sum, x| sum.saturating_add(rounded(power(x), 12)));
            let zeros = sum.leading_zeros().min(26);
            let share = inverse_sum(sum);
            for (y, x) in output.iter_mut().step_by(step).zip(lane) {
                let steps = rounded(high_product(share, power(x)), 27 - zeros);
                *y = (steps.min(0xffff) ^ 0x8000) as i16;
            }
        }
        Ok(())
    }
}
