//! Int8 kernels that take a whole line of a tensor at a time.

use core::ops::Range;

use super::fixed_point::{inverse_sqrt, log, scale_down};
use crate::format::Fault;
use crate::format::quantised::{CumSumParams, LogSoftmaxParams};
use crate::format::requantise::{Multiplier, rounding_shift};
use crate::kernel::reduce::softmax::Lanes;
use crate::kernel::{Axes, Buffer, LayerReader, Memory, Routine, Work};

fn last_axis(
    layer: &mut LayerReader<'_>,
    input: (Buffer<i8>, Axes<'_>),
) -> Result<Lanes<i8>, Fault> {
    Lanes::new(layer, input, input.1.last().ok_or(Fault::Shape)?)
}

fn saturate(x: i32) -> i8 {
    x.clamp(i8::MIN.into(), i8::MAX.into()) as i8
}

pub(crate) struct L2Normalise {
    lanes: Lanes<i8>,
    zero_point: i8,
}

impl L2Normalise {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, zero_point) = (layer.input_axes()?, layer.parameters()?);
        Ok(Self { lanes: last_axis(layer, input)?, zero_point })
    }
}

impl Routine for L2Normalise {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let centred = |x: i8| i32::from(x) - i32::from(self.zero_point);
        for index in units {
            let (mut lane, mut squares) = (self.lanes.take(memory, index)?, 0_i32);
            lane.each(|x| squares = squares.saturating_add(centred(*x) * centred(*x)));
            let inverse = inverse_sqrt(squares);
            let in_128ths = Multiplier { exponent: inverse.exponent + 7, ..inverse };
            lane.each(|x| *x = saturate(in_128ths.apply(centred(*x))));
        }
        Ok(())
    }
}

pub(crate) struct LogSoftmax<'a> {
    lanes: Lanes<i8>,
    multiplier: Multiplier,
    radius: u8,
    /// Entry `d` is the exponential, in 2^-19, of an input `d` below the greatest. The rest are 0.
    powers: &'a [i32],
}

impl<'a> LogSoftmax<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = layer.input_axes()?;
        let LogSoftmaxParams { multiplier, radius, entries } = layer.parameters()?;
        let lanes = last_axis(layer, input)?;
        Ok(Self { lanes, multiplier, radius, powers: layer.data(entries)? })
    }
}

impl Routine for LogSoftmax<'_> {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for index in units {
            let mut lane = self.lanes.take(memory, index)?;
            let (mut greatest, mut sum) = (i8::MIN, 0_i32);
            lane.each(|x| greatest = greatest.max(*x));
            let power = |x: i8| self.powers.get(usize::from(greatest.abs_diff(x)));
            lane.each(|x| sum = sum.saturating_add(power(*x).map_or(0, |&power| power)));
            let log_sum = log(sum);
            lane.each(|x| {
                let distance = greatest.abs_diff(*x);
                let real = self.multiplier.apply(-i32::from(distance)).saturating_sub(log_sum);
                let steps = saturate(rounding_shift(real, 22) + 127);
                *x = if distance > self.radius { i8::MIN } else { steps };
            });
        }
        Ok(())
    }
}

pub(crate) struct CumSum {
    lanes: Lanes<i8>,
    params: CumSumParams,
}

impl CumSum {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input_axes()?;
        let params: CumSumParams = layer.parameters()?;
        Ok(Self { lanes: Lanes::new(layer, input, params.op.axis)?, params })
    }
}

impl Routine for CumSum {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let CumSumParams { op, zero_points, multiplier } = self.params;
        let [input_zero, output_zero] = zero_points.map(i32::from);
        for index in units {
            let mut sum = -input_zero;
            self.lanes.take(memory, index)?.each_from_either_end(op.reverse, |x| {
                let before = sum;
                sum = sum.saturating_add(i32::from(*x) - input_zero);
                // The product keeps 19 bits of fraction until its second rounding.
                let own = i64::from(if op.exclusive { before } else { sum });
                let product = (own * i64::from(multiplier.mantissa) + (1 << 11)) >> 12;
                *x = saturate(
                    scale_down(product, 19 - i32::from(multiplier.exponent)) + output_zero,
                );
            });
        }
        Ok(())
    }
}
