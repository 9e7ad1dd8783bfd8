//! Functions of two quantised elements, with broadcasting.

use core::ops::Range;

use super::fixed_point::{quotient, saturating_shl};
use crate::format::Fault;
use crate::format::quantised::{CompareParams, DivParams, SquaredDifferenceParams};
use crate::format::requantise::Multiplier;
use crate::kernel::elementwise::broadcast::Broadcast;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::Binary;
use crate::tensor::Element;

/// A kernel's parameters, which say what it makes of two elements of `T`.
pub(crate) trait PairFunction<T>: serde::de::DeserializeOwned + Copy {
    type Output: Element;
    const WORK: usize;

    fn apply(&self, a: i32, b: i32) -> Self::Output;
}

pub(crate) struct Pairs<T, F: PairFunction<T>> {
    operands: Broadcast<T, 2, F::Output>,
    function: F,
}

pub(crate) type SquaredDifference<T> = Pairs<T, SquaredDifferenceParams>;
pub(crate) type Div = Pairs<i8, DivParams>;
pub(crate) type Compare = Pairs<i8, CompareParams>;

impl<T: Element, F: PairFunction<T>> Pairs<T, F> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        Ok(Self { operands, function: layer.parameters()? })
    }
}

impl<T: Element + Into<i32>, F: PairFunction<T>> Routine for Pairs<T, F> {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: F::WORK }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let function = self.function;
        self.operands.run(memory, units, |output, [left, right]| {
            for (y, (&a, &b)) in output.iter_mut().zip(left.iter().zip(right)) {
                *y = function.apply(a.into(), b.into());
            }
        })
    }
}

impl SquaredDifferenceParams {
    #[inline]
    fn unsaturated(&self, a: i32, b: i32, element_bytes: usize) -> i32 {
        let (bits, [left, right]) = (Self::headroom(element_bytes), self.inputs);
        let difference = left.apply(a, bits).wrapping_sub(right.apply(b, bits));
        let (mut square, mut multiplier) = (difference.wrapping_mul(difference), self.multiplier);
        if multiplier.exponent > 0 {
            square = saturating_shl(square, multiplier.exponent as u32);
            multiplier = Multiplier { exponent: 0, ..multiplier };
        }
        multiplier.apply(square).saturating_add(self.zero_point.into())
    }
}

impl PairFunction<i8> for SquaredDifferenceParams {
    type Output = i8;
    const WORK: usize = 12;

    #[inline]
    fn apply(&self, a: i32, b: i32) -> i8 {
        self.unsaturated(a, b, 1).min(i8::MAX.into()) as i8
    }
}

impl PairFunction<i16> for SquaredDifferenceParams {
    type Output = i16;
    const WORK: usize = 12;

    #[inline]
    fn apply(&self, a: i32, b: i32) -> i16 {
        self.unsaturated(a, b, 2).min(i16::MAX.into()) as i16
    }
}

impl PairFunction<i8> for DivParams {
    type Output = i8;
    const WORK: usize = 48;

    fn apply(&self, a: i32, b: i32) -> i8 {
        let [zero_a, zero_b] = self.zero_points.map(i32::from);
        self.output.apply(quotient(a - zero_a, b - zero_b, self.multiplier))
    }
}

impl PairFunction<i8> for CompareParams {
    type Output = f32;
    const WORK: usize = 10;

    #[inline]
    fn apply(&self, a: i32, b: i32) -> f32 {
        let [left, right] = self.inputs;
        let (a, b) = (left.apply(a, 8), right.apply(b, 8));
        let holds = match self.op {
            Binary::Greater => a > b,
            Binary::GreaterOrEqual => a >= b,
            _ => a == b,
        };
        if holds { 1.0 } else { 0.0 }
    }
}
