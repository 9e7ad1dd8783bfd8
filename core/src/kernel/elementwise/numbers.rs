//! Loading and storing buffers whose element type is a parameter.

use half::f16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::arch::HARD_FLOAT;
use crate::format::Fault;
use crate::kernel::{Buffer, Inputs, LayerReader, Memory};
use crate::tensor::{DType, Element, Quantisation, Shape};

/// [`Quantisation::quantise`], nearly always without floating point.
///
/// A 16-bit product with the scale's reciprocal estimates the quotient. Only when the estimate is
/// too near a tie does it divide, which takes a Cortex-M0 hundreds of cycles.
pub(crate) struct Quantiser {
    exact: Quantisation,
    reciprocal: u32,
    /// Less the real's exponent, the shift that leaves the product 16 bits of fraction.
    shift: i32,
}

impl Quantiser {
    pub(super) fn new(exact: Quantisation) -> Self {
        let (reciprocal, exponent) = leading_bits(1.0 / exact.scale);
        let ordinary = exact.scale.is_sign_positive() && (27..227).contains(&exponent);
        Self { exact, reciprocal, shift: if ordinary { 268 - exponent } else { 0 } }
    }

    /// If `EVEN`, ties go to even, and only results below 2^22 are exact.
    #[inline]
    fn quantise<const EVEN: bool>(&self, real: f32) -> i32 {
        let (mantissa, exponent) = leading_bits(real);
        let shift = self.shift - exponent;
        // With an FPU, dividing is faster than estimating.
        if !HARD_FLOAT && shift >= 4 {
            let quotient = (mantissa * self.reciprocal).unbounded_shr(shift as u32);
            // Each factor lost less than one part in 2^15.
            let error = (quotient >> 13) + 2;
            let whole = (quotient + 0x8000 - error) >> 16;
            if whole == (quotient + 0x8000 + error) >> 16 {
                let whole = if real.is_sign_negative() { -(whole as i32) } else { whole as i32 };
                return whole.saturating_add(self.exact.zero_point);
            }
        }
        if !EVEN {
            return self.exact.quantise(real);
        }
        // Floats of this size are whole, so the addition itself rounds, with ties to even.
        const WHOLE: f32 = (3 << 22) as f32;
        ((real / self.exact.scale + WHOLE - WHOLE) as i32).saturating_add(self.exact.zero_point)
    }
}

/// The top 16 bits of a float's mantissa, and its biased exponent.
#[inline]
fn leading_bits(real: f32) -> (u32, i32) {
    let bits = real.to_bits();
    (bits >> 8 & 0x7fff | 0x8000, (bits >> 23 & 0xff) as i32)
}

/// An element that can stand for a `V`: a real `f32`, an `i32` that is less its zero point, or an
/// `i64` that is the element's own bits.
trait Stored<V>: Element {
    fn load(self, quantisation: Quantisation) -> V;
    fn store(value: V, quantiser: &Quantiser) -> Self;
}

macro_rules! quantised {
    ($($integer:ty),*) => {$(
        impl Stored<f32> for $integer {
            fn load(self, quantisation: Quantisation) -> f32 {
                quantisation.dequantise(self.into())
            }

            fn store(real: f32, quantiser: &Quantiser) -> Self {
                quantiser.quantise::<false>(real).clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }

        impl Stored<i32> for $integer {
            fn load(self, quantisation: Quantisation) -> i32 {
                i32::from(self).wrapping_sub(quantisation.zero_point)
            }

            fn store(steps: i32, quantiser: &Quantiser) -> Self {
                let integer = steps.saturating_add(quantiser.exact.zero_point);
                integer.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

quantised!(u8, i8, i16);

impl Stored<i32> for i32 {
    fn load(self, quantisation: Quantisation) -> i32 {
        self.wrapping_sub(quantisation.zero_point)
    }

    fn store(steps: i32, quantiser: &Quantiser) -> Self {
        steps.saturating_add(quantiser.exact.zero_point)
    }
}

macro_rules! wrapping {
    ($($integer:ty),*) => {$(
        impl Stored<i64> for $integer {
            fn load(self, _: Quantisation) -> i64 {
                self as i64
            }

            fn store(integer: i64, _: &Quantiser) -> Self {
                integer as Self
            }
        }
    )*};
}

wrapping!(u8, i8, u16, i16, u32, i32, u64, i64);

/// An `i8` whose ties are rounded to even.
#[derive(
    Clone, Copy, Default, PartialEq, PartialOrd, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub(crate) struct EvenByte(i8);

impl Element for EvenByte {
    const DTYPE: DType = DType::I8;
}

impl Stored<f32> for EvenByte {
    fn load(self, quantisation: Quantisation) -> f32 {
        self.0.load(quantisation)
    }

    fn store(real: f32, quantiser: &Quantiser) -> Self {
        Self(quantiser.quantise::<true>(real).clamp(i8::MIN.into(), i8::MAX.into()) as i8)
    }
}

/// A byte that is true unless it is 0.
#[derive(
    Clone, Copy, Default, PartialEq, PartialOrd, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(transparent)]
pub(crate) struct Truth(u8);

impl Element for Truth {
    const DTYPE: DType = DType::Bool;
}

macro_rules! plain {
    ($($($element:ty),+: |$x:ident| $load:expr, $store:expr;)*) => {$($(
        impl Stored<f32> for $element {
            fn load(self, _: Quantisation) -> f32 {
                let $x = self;
                $load
            }

            fn store($x: f32, _: &Quantiser) -> Self {
                $store
            }
        }
    )+)*};
}

plain! {
    f32: |x| x, x;
    f16: |x| x.to_f32(), Self::from_f32(x);
    f64: |x| x as f32, x.into();
    u16, u32, i32, u64, i64: |x| x as f32, libm::roundf(x) as Self;
    Truth: |x| (x.0 != 0).into(), Self((x != 0.0).into());
}

/// A buffer of one of several types. Kernels name a few, so that firmware links only those.
pub(crate) trait Numbers: Sized {
    type Value: Copy + Default;

    /// The first of `inputs`, and its shape.
    fn input(inputs: Inputs<'_>, dtype: DType) -> Result<(Self, Shape), Fault>;

    fn output(layer: &mut LayerReader<'_>, dtype: DType, shape: &Shape) -> Result<Self, Fault>;

    /// Fills `values` from element `start` on.
    fn load(
        &self,
        memory: &Memory<'_>,
        start: usize,
        values: &mut [Self::Value],
        quantisation: Quantisation,
    ) -> Result<(), Fault>;

    /// Writes `values` from element `start` on.
    fn store(
        &self,
        memory: &mut Memory<'_>,
        start: usize,
        values: &[Self::Value],
        quantiser: &Quantiser,
    ) -> Result<(), Fault>;
}

#[inline(never)] // On its own, the loop keeps everything in registers.
fn store_each<V: Copy, E: Stored<V>>(elements: &mut [E], values: &[V], quantiser: &Quantiser) {
    for (element, &value) in elements.iter_mut().zip(values) {
        *element = E::store(value, quantiser);
    }
}

macro_rules! numbers {
    ($name:ident of $value:ty: $($dtype:ident $element:ty),*) => {
        pub(crate) enum $name {
            $($dtype(Buffer<$element>)),*
        }

        impl Numbers for $name {
            type Value = $value;

            fn input(inputs: Inputs<'_>, dtype: DType) -> Result<(Self, Shape), Fault> {
                match dtype {
                    $(DType::$dtype => {
                        let input = inputs.iter().next().ok_or(Fault::Shape)??;
                        Ok((Self::$dtype(input.buffer), input.shape))
                    })*
                    _ => Err(Fault::Parameters),
                }
            }

            fn output(layer: &mut LayerReader<'_>, dtype: DType, shape: &Shape) -> Result<Self, Fault> {
                match dtype {
                    $(DType::$dtype => layer.output(shape).map(Self::$dtype),)*
                    _ => Err(Fault::Parameters),
                }
            }

            fn load(
                &self,
                memory: &Memory<'_>,
                start: usize,
                values: &mut [$value],
                quantisation: Quantisation,
            ) -> Result<(), Fault> {
                match self {
                    $(Self::$dtype(buffer) => {
                        let elements = memory.read(buffer.part(start, values.len())?)?;
                        for (value, element) in values.iter_mut().zip(elements) {
                            *value = element.load(quantisation);
                        }
                    })*
                }
                Ok(())
            }

            fn store(
                &self,
                memory: &mut Memory<'_>,
                start: usize,
                values: &[$value],
                quantiser: &Quantiser,
            ) -> Result<(), Fault> {
                match self {
                    $(Self::$dtype(buffer) => {
                        let elements = memory.write(buffer.part(start, values.len())?)?;
                        store_each(elements, values, quantiser);
                    })*
                }
                Ok(())
            }
        }
    };
}

numbers!(Integers of i32: U8 u8, I8 i8, I16 i16);
numbers!(Signed of i32: I8 i8, I16 i16, I32 i32);
numbers!(AnyInteger of i64: U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64);
numbers!(Common of f32: U8 u8, I8 i8, I16 i16, F32 f32);
numbers!(EvenBytes of f32: I8 EvenByte);
numbers!(Rare of f32: Bool Truth, U16 u16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F64 f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_never_differs_from_the_division() {
        for scale in [1.0, 0.003_921_569, 0.1, 1.999_999_9, 37.3, 1e-20, 1e-38, 3e38, 0.0, -0.5] {
            let exact = Quantisation { scale, zero_point: -7 };
            let quantiser = Quantiser::new(exact);
            let ties = (-3000..3000).map(|whole| ((whole as f32 + 0.5) * scale).to_bits());
            let near_ties = ties.flat_map(|tie| {
                [0, 1, -1, 90, -90, 700, 2500].map(|ulps| tie.wrapping_add_signed(ulps))
            });
            for real in (0..=u32::MAX).step_by(9973).chain(near_ties).map(f32::from_bits) {
                let expected = ((real / scale).round() as i32).saturating_add(-7);
                let found = [quantiser.quantise::<false>(real), exact.quantise(real)];
                assert_eq!(found, [expected; 2], "{real} / {scale}");
                let even = ((real / scale).round_ties_even() as i32).saturating_add(-7);
                let [found, even] =
                    [quantiser.quantise::<true>(real), even].map(|x| x.clamp(-9999, 9999));
                assert_eq!(found, even, "{real} / {scale}");
            }
        }
    }
}
