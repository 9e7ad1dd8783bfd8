//! Softmax along any axis.

use core::ops::Range;

use crate::arithmetic::quotient;
use crate::format::Fault;
use crate::format::reduce::SoftmaxI8Params;
use crate::format::requantise::high_product;
use crate::kernel::elementwise::unary::exp;
use crate::kernel::slices::InPlace;
use crate::kernel::{Axes, Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Softmax;
use crate::tensor::Element;

/// The lines of a tensor along one axis.
pub(crate) struct Lanes<T> {
    buffers: InPlace<T>,
    count: usize,
    length: usize,
    /// How far apart a lane's elements lie.
    step: usize,
}

impl<T: Element> Lanes<T> {
    #[inline(always)]
    pub(crate) fn new(
        layer: &mut LayerReader<'_>,
        (input, axes): (Buffer<T>, Axes<'_>),
        axis: usize,
    ) -> Result<Self, Fault> {
        let (length, step) = axes.over(axis..axis.wrapping_add(1)).ok_or(Fault::Shape)?;
        let count = quotient(input.len(), length);
        let buffers = InPlace::new(input, layer.output_of(input.len())?)?;
        Ok(Self { buffers, count, length, step })
    }

    pub(crate) fn work(&self) -> Work {
        Work { units: self.count, per_unit: self.length.saturating_mul(16) }
    }

    /// Lane number `index` of the output, holding the input.
    pub(crate) fn take<'m>(
        &self,
        memory: &'m mut Memory<'_>,
        index: usize,
    ) -> Result<Lane<'m, T>, Fault> {
        let step = self.step.max(1);
        let outer = quotient(index, step) * step;
        let first = outer * self.length + (index - outer);
        let last = first + (self.length - 1) * step;
        let (source, span) = self.buffers.both(memory, first..last + 1)?;
        let mut position = 0;
        while let Some((to, from)) = span.get_mut(position).zip(source.get(position)) {
            *to = *from;
            position += step;
        }
        Ok(Lane { span, step })
    }
}

pub(crate) struct Lane<'m, T> {
    span: &'m mut [T],
    step: usize,
}

impl<T> Lane<'_, T> {
    #[inline]
    pub(crate) fn each(&mut self, mut visit: impl FnMut(&mut T)) {
        let mut position = 0;
        while let Some(value) = self.span.get_mut(position) {
            visit(value);
            position += self.step;
        }
    }

    /// As [`each`](Self::each), from the last element on if `backwards`.
    #[inline]
    pub(crate) fn each_from_either_end(&mut self, backwards: bool, mut visit: impl FnMut(&mut T)) {
        let last = self.span.len().wrapping_sub(1);
        let (mut position, step) =
            if backwards { (last, self.step.wrapping_neg()) } else { (0, self.step) };
        while let Some(value) = self.span.get_mut(position) {
            visit(value);
            position = position.wrapping_add(step);
        }
    }
}

pub(crate) struct Float {
    lanes: Lanes<f32>,
    beta: f32,
    log: bool,
}

impl Float {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, Softmax { axis, beta, log }) = (layer.input_axes()?, layer.parameters()?);
        Ok(Self { lanes: Lanes::new(layer, input, axis)?, beta, log })
    }
}

impl Routine for Float {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Self { beta, log, .. } = *self;
        for index in units {
            let mut lane = self.lanes.take(memory, index)?;
            let mut greatest = f32::NEG_INFINITY;
            // The maximum's own 1 stays out of the sum, so that small terms are not rounded away.
            let (mut ties, mut rest) = (-1.0, 0.0);
            lane.each(|x| {
                *x *= beta;
                greatest = if *x > greatest { *x } else { greatest };
            });
            lane.each(|x| {
                let power = exp(*x - greatest);
                *(if *x == greatest { &mut ties } else { &mut rest }) += power;
                *x = if log { *x - greatest } else { power };
            });
            if log {
                let log_sum = libm::log1pf(ties + rest);
                lane.each(|x| *x -= log_sum);
            } else {
                let sum = 1.0 + ties + rest;
                lane.each(|x| *x /= sum);
            }
        }
        Ok(())
    }
}

/// About `2^30 / (1 + x / 2^31)` for `x >= 0`, by three Newton-Raphson steps as in TFLite.
pub fn reciprocal(x: i32) -> i32 {
    let half = ((x as u32 | 1 << 31) >> 1) as i32;
    // The line 48/17 - 32/17 * half, with 29 bits of fraction.
    let guess = 1_515_870_810 + high_product(half, -1_010_580_540);
    (0..3).fold(guess, |y, _| y + 4 * high_product(y, (1 << 29) - high_product(half, y)))
}

/// `2^31` over the mantissa of `sum`, which is from 1 to 2.
#[inline]
pub(super) fn inverse_sum(sum: u32) -> i32 {
    reciprocal(sum.wrapping_shl(sum.leading_zeros()) as i32 & i32::MAX).saturating_mul(2)
}

/// `x / 2^shift`, with ties rounded up, for `x >= 0` and `shift > 0`.
#[inline]
pub(super) fn rounded(x: i32, shift: u32) -> u32 {
    (x as u32).wrapping_shr(shift - 1).wrapping_add(1) >> 1
}

pub(crate) struct Int8<'a> {
    lanes: Lanes<i8>,
    /// Entry `d` is the exponential, in 2^-31, of an input `d` below the greatest. The rest are 0.
    powers: &'a [i32],
}

impl<'a> Int8<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, SoftmaxI8Params { axis, entries }) = (layer.input_axes()?, layer.parameters()?);
        Ok(Self { lanes: Lanes::new(layer, input, axis)?, powers: layer.data(entries)? })
    }
}

impl Routine for Int8<'_> {
    fn work(&self) -> Work {
        self.lanes.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for index in units {
            let mut lane = self.lanes.take(memory, index)?;
            let (mut greatest, mut sum) = (i32::MIN, 0_u32);
            lane.each(|x| greatest = greatest.max((*x).into()));
            let power =
                |x: i8| self.powers.get((greatest - i32::from(x)) as usize).map_or(0, |&p| p);
            lane.each(|x| sum = sum.saturating_add(rounded(power(*x), 12)));
            let zeros = sum.leading_zeros();
            // TFLM's shift overflows on a sum this large. Every output then rounds to 0.
            let share = if zeros < 4 { 0 } else { inverse_sum(sum) };
            lane.each(|x| {
                let steps = rounded(high_product(share, power(*x)), 35 - zeros);
                *x = (steps.min(255) ^ 128) as i8;
            });
        }
        Ok(())
    }
}
