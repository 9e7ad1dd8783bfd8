//! Binary operators and Select, with broadcasting.

use core::ops::Range;

use super::broadcast::Broadcast;
use crate::arch::args::Product;
use crate::arch::mul;
use crate::format::Fault;
use crate::format::elementwise::{Arithmetic, BinaryF32Params, BinaryI8Params};
use crate::format::requantise::OutputStage;
use crate::kernel::slices::BLOCK;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::{Binary, Clamp};
use crate::tensor::Element;

#[inline]
pub(super) fn each<T: Copy>(output: &mut [T], [a, b]: &[[T; BLOCK]; 2], f: impl Fn(T, T) -> T) {
    output.iter_mut().zip(a.iter().zip(b)).for_each(|(y, (&a, &b))| *y = f(a, b));
}

/// Without `RARE`, it lacks Pow.
pub(crate) struct Float<const RARE: bool> {
    operands: Broadcast<f32, 2>,
    op: Binary,
    clamp: Clamp,
}

impl<const RARE: bool> Float<RARE> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        match layer.parameters()? {
            BinaryF32Params { op: Binary::Pow, .. } if !RARE => Err(Fault::Parameters),
            BinaryF32Params { op, clamp } => Ok(Self { operands, op, clamp }),
        }
    }
}

impl<const RARE: bool> Routine for Float<RARE> {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: if RARE { 32 } else { 3 } }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let clamps = self.clamp != Clamp::NONE;
        self.operands.run(memory, units, |y, x| {
            match self.op {
                Binary::Add => each(y, x, |a, b| a + b),
                Binary::Sub => each(y, x, |a, b| a - b),
                Binary::Mul => each(y, x, |a, b| a * b),
                Binary::Div => each(y, x, |a, b| a / b),
                Binary::Max => each(y, x, greater),
                Binary::Min => each(y, x, lesser),
                Binary::Pow if RARE => each(y, x, libm::powf),
                Binary::Pow => {}
                Binary::PRelu => each(y, x, |a, b| if a > 0.0 { a } else { a * b }),
                Binary::Greater => each(y, x, |a, b| (a > b).into()),
                Binary::GreaterOrEqual => each(y, x, |a, b| (a >= b).into()),
                Binary::Equal => each(y, x, |a, b| (a == b).into()),
            }
            if clamps {
                y.iter_mut().for_each(|y| *y = self.clamp.apply(*y));
            }
        })
    }
}

/// The maximum, or NaN if either is.
pub(crate) fn greater(a: f32, b: f32) -> f32 {
    if a >= b || a.is_nan() { a } else { b }
}

/// The minimum, or NaN if either is.
pub(crate) fn lesser(a: f32, b: f32) -> f32 {
    if a <= b || a.is_nan() { a } else { b }
}

/// Arithmetic that wraps. Division rounds towards zero, and gives 0 for a divisor of 0.
pub(crate) struct Integer {
    operands: Broadcast<i64, 2>,
    op: Binary,
}

impl Integer {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        Ok(Self { operands, op: layer.parameters()? })
    }
}

impl Routine for Integer {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: 16 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.operands.run(memory, units, |y, x| each(y, x, |a, b| combine_integers(self.op, a, b)))
    }
}

/// What `BINARY_I64` makes of two elements.
pub fn combine_integers(op: Binary, a: i64, b: i64) -> i64 {
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div if b == 0 => 0,
        // Only the least integer over -1 overflows, and wraps to itself.
        Binary::Div => a.checked_div(b).unwrap_or(a),
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Pow if b < 0 && a.unsigned_abs() != 1 => 0,
        Binary::Pow => power(a, b.unsigned_abs()),
        Binary::PRelu if a > 0 => a,
        Binary::PRelu => a.wrapping_mul(b),
        Binary::Greater => (a > b).into(),
        Binary::GreaterOrEqual => (a >= b).into(),
        Binary::Equal => (a == b).into(),
    }
}

/// `wrapping_pow`, for an exponent of 64 bits.
fn power(base: i64, exponent: u64) -> i64 {
    let high = base.wrapping_pow((exponent >> 32) as u32);
    high.wrapping_pow(1 << 16)
        .wrapping_pow(1 << 16)
        .wrapping_mul(base.wrapping_pow(exponent as u32))
}

pub(crate) struct Select<T>(Broadcast<T, 3>);

impl<T: Element> Select<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let inputs = [layer.input()?, layer.input()?, layer.input()?];
        layer.parameters::<()>()?;
        Broadcast::new(inputs, layer).map(Self)
    }
}

impl<T: Element + PartialEq> Routine for Select<T> {
    fn work(&self) -> Work {
        Work { units: self.0.output.len(), per_unit: 4 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.0.run(memory, units, |output, [conditions, a, b]| {
            for ((y, &condition), (&a, &b)) in
                output.iter_mut().zip(conditions).zip(a.iter().zip(b))
            {
                *y = if condition == T::default() { b } else { a };
            }
        })
    }
}

pub(crate) struct Int8<const EVEN: bool> {
    operands: Broadcast<i8, 2>,
    zero_points: [i8; 2],
    arithmetic: Arithmetic,
    output_stage: OutputStage,
}

impl<const EVEN: bool> Int8<EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let mut operands = Broadcast::new([layer.input()?, layer.input()?], layer)?;
        let BinaryI8Params { mut zero_points, arithmetic, output: output_stage } =
            layer.parameters()?;
        let commutes = matches!(arithmetic, Arithmetic::Mul(_) | Arithmetic::Max | Arithmetic::Min);
        if commutes && operands.commute() {
            zero_points.reverse();
        }
        Ok(Self { operands, zero_points, arithmetic, output_stage })
    }

    #[inline]
    fn each(&self, firsts: &mut [i8], seconds: &[i8], f: impl Fn(i32, i32) -> i32) {
        let Self { zero_points: [zero_a, zero_b], output_stage, .. } = *self;
        for (a, &b) in firsts.iter_mut().zip(seconds) {
            *a = output_stage
                .apply(f(i32::from(*a) - i32::from(zero_a), i32::from(b) - i32::from(zero_b)));
        }
    }
}

impl<const EVEN: bool> Routine for Int8<EVEN> {
    fn work(&self) -> Work {
        Work { units: self.operands.output.len(), per_unit: 12 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        if let (Arithmetic::Mul(multiplier), false) = (self.arithmetic, EVEN)
            && let Some(product) = Product::new(self.zero_points, multiplier, self.output_stage)
        {
            return self.operands.update(memory, units, &|y, x| mul::multiply(&product, y, x));
        }
        self.operands.update(memory, units, &|y, x| match self.arithmetic {
            Arithmetic::Add(left, right, sum) => {
                self.each(y, x, |a, b| {
                    sum.round::<EVEN>(left.apply(a).wrapping_add(right.apply(b)))
                });
            }
            Arithmetic::Sub(left, right, sum) => {
                self.each(y, x, |a, b| {
                    sum.round::<EVEN>(left.apply(a).wrapping_sub(right.apply(b)))
                });
            }
            Arithmetic::Mul(product) => self.each(y, x, |a, b| product.round::<EVEN>(a * b)),
            Arithmetic::PRelu(plain, sloped) => {
                self.each(y, x, |a, b| {
                    if a >= 0 { plain.round::<EVEN>(a) } else { sloped.round::<EVEN>(a * b) }
                });
            }
            Arithmetic::Max => self.each(y, x, i32::max),
            Arithmetic::Min => self.each(y, x, i32::min),
        })
    }
}
