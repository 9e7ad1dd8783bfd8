//! Activations and binary operators in int16.

use core::ops::Range;

use super::binary::each;
use super::broadcast::Broadcast;
use crate::format::elementwise::{Arithmetic, Term};
use crate::format::int16::{BinaryParams, ReluParams, SigmoidParams, Table};
use crate::format::{Fault, sigmoid};
use crate::kernel::slices::{BLOCK, InPlace};
use crate::kernel::{LayerReader, Memory, Routine, Work};

/// A function of one element, as a layer stores it.
pub(crate) trait Function<'a>: Copy {
    fn read(layer: &mut LayerReader<'a>) -> Result<Self, Fault>;

    fn at(self, x: i16) -> i16;
}

impl<'a> Function<'a> for &'a Table {
    fn read(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        layer.parameters::<()>()?;
        layer.data(1)?.first().ok_or(Fault::Data)
    }

    #[inline(always)]
    fn at(self, x: i16) -> i16 {
        Table::at(self, x)
    }
}

impl Function<'_> for ReluParams {
    fn read(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        layer.parameters()
    }

    #[inline(always)]
    fn at(self, x: i16) -> i16 {
        let x = i32::from(x) - i32::from(self.zero_point);
        self.output.apply(if x < 0 { self.negative } else { self.positive }.apply(x))
    }
}

impl Function<'_> for SigmoidParams {
    fn read(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        layer.parameters()
    }

    #[inline(always)]
    fn at(self, x: i16) -> i16 {
        let half = (1_u32.wrapping_shl(self.shift.into()) >> 1) as i32;
        let scaled = i32::from(x).saturating_mul(self.multiplier).saturating_add(half);
        let argument = scaled.wrapping_shr(self.shift.into());
        (if self.is_tanh { sigmoid::tanh(argument) } else { sigmoid::sigmoid(argument) }) as i16
    }
}

pub(crate) struct Unary<F> {
    buffers: InPlace<i16>,
    function: F,
}

impl<'a, F: Function<'a>> Unary<F> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, function) = (layer.input()?, F::read(layer)?);
        Ok(Self { buffers: InPlace::new(input.buffer, layer.output(&input.shape)?)?, function })
    }
}

impl<'a, F: Function<'a>> Routine for Unary<F> {
    fn work(&self) -> Work {
        Work { units: self.buffers.output.len(), per_unit: 8 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let function = self.function;
        self.buffers.take(memory, units)?.iter_mut().for_each(|x| *x = function.at(*x));
        Ok(())
    }
}

pub(crate) struct Binary {
    operands: Broadcast<i16, 2>,
    parameters: BinaryParams,
}

impl Binary {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        Ok(Self { operands, parameters: layer.parameters()? })
    }

    #[inline]
    fn each(&self, output: &mut [i16], inputs: &[[i16; BLOCK]; 2], f: impl Fn(i32, i32) -> i32) {
        let BinaryParams { zero_points, output: output_stage, .. } = self.parameters;
        let [zero_a, zero_b] = zero_points.map(i32::from);
        each(output, inputs, |a, b| {
            output_stage.apply(f(i32::from(a) - zero_a, i32::from(b) - zero_b))
        });
    }
}

impl Routine for Binary {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: 12 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let term = |Term(multiplier), x: i32| multiplier.apply(x << BinaryParams::HEADROOM);
        let arithmetic = self.parameters.arithmetic;
        self.operands.run(memory, units, |y, x| match arithmetic {
            Arithmetic::Add(left, right, sum) | Arithmetic::Sub(left, right, sum) => {
                let sign = if matches!(arithmetic, Arithmetic::Add(..)) { 1 } else { -1 };
                self.each(y, x, |a, b| {
                    sum.apply(term(right, b).wrapping_mul(sign).wrapping_add(term(left, a)))
                });
            }
            Arithmetic::Mul(product) => self.each(y, x, |a, b| product.apply(a.wrapping_mul(b))),
            Arithmetic::PRelu(plain, sloped) => self.each(y, x, |a, b| {
                if a >= 0 { plain.apply(a) } else { sloped.apply(a.wrapping_mul(b)) }
            }),
            Arithmetic::Max => self.each(y, x, i32::max),
            Arithmetic::Min => self.each(y, x, i32::min),
        })
    }
}
