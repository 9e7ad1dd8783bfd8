//! Complex numbers for the FFT. Integers are fractions, and round and wrap as in KISS FFT.

use core::ops::{Add, Mul, Sub};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::tensor::Element;

/// The arithmetic of one part of a complex number.
pub(crate) trait Scalar: Element {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `a * b + c * d`, or with `SUBTRACTS` `a * b - c * d`. An integer is rounded once.
    fn products<const SUBTRACTS: bool>(factors: [Self; 4]) -> Self;
    fn half_sum(self, other: Self) -> Self;
    fn half_difference(self, other: Self) -> Self;
    /// An integer divided by `RADIX`, so that a butterfly's sums fit. A float stays as it is.
    fn scaled<const RADIX: usize>(self) -> Self;
}

macro_rules! fractions {
    ($($narrow:ty: $wide:ty),*) => {$(
        impl Scalar for $narrow {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                Self::products::<false>([self, other, 0, 0])
            }

            #[inline(always)]
            fn products<const SUBTRACTS: bool>([a, b, c, d]: [Self; 4]) -> Self {
                let (first, second) = (a as $wide * b as $wide, c as $wide * d as $wide);
                let sum = first.wrapping_add(if SUBTRACTS { -second } else { second });
                (sum.wrapping_add(1 << (Self::BITS - 2)) >> (Self::BITS - 1)) as Self
            }

            // C widens 16 bits to an `int` first, and lets 32 bits wrap.
            #[inline(always)]
            fn half_sum(self, other: Self) -> Self {
                (i32::from(self).wrapping_add(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn half_difference(self, other: Self) -> Self {
                (i32::from(self).wrapping_sub(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn scaled<const RADIX: usize>(self) -> Self {
                self.times(Self::MAX / RADIX as Self)
            }
        }
    )*};
}

fractions!(i16: i32, i32: i64);

impl Scalar for f32 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn products<const SUBTRACTS: bool>([a, b, c, d]: [Self; 4]) -> Self {
        if SUBTRACTS { a * b - c * d } else { a * b + c * d }
    }

    #[inline(always)]
    fn half_sum(self, other: Self) -> Self {
        (self + other) * 0.5
    }

    #[inline(always)]
    fn half_difference(self, other: Self) -> Self {
        (self - other) * 0.5
    }

    #[inline(always)]
    fn scaled<const RADIX: usize>(self) -> Self {
        self
    }
}

/// The squared magnitude.
#[inline(always)]
pub(crate) fn energy([re, im]: [i16; 2]) -> u32 {
    let (re, im) = (i32::from(re), i32::from(im));
    (re * re).wrapping_add(im * im) as u32
}

/// The real part, then the imaginary.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub(crate) struct Complex<T>(pub(crate) [T; 2]);

impl<T: Scalar> Complex<T> {
    #[inline(always)]
    pub(crate) fn scaled<const RADIX: usize>(self) -> Self {
        let Self([re, im]) = self;
        Self([re.scaled::<RADIX>(), im.scaled::<RADIX>()])
    }

    #[inline(always)]
    pub(crate) fn times_real(self, factor: T) -> Self {
        let Self([re, im]) = self;
        Self([re.times(factor), im.times(factor)])
    }

    #[inline(always)]
    pub(crate) fn conjugate(self) -> Self {
        let Self([re, im]) = self;
        Self([re, T::default().minus(im)])
    }

    /// `self - i * other` and `self + i * other`.
    #[inline(always)]
    pub(crate) fn cross(self, Self([c, d]): Self) -> [Self; 2] {
        let Self([a, b]) = self;
        [Self([a.plus(d), b.minus(c)]), Self([a.minus(d), b.plus(c)])]
    }
}

impl<T: Scalar> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, Self([c, d]): Self) -> Self {
        let Self([a, b]) = self;
        Self([a.plus(c), b.plus(d)])
    }
}

impl<T: Scalar> Sub for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, Self([c, d]): Self) -> Self {
        let Self([a, b]) = self;
        Self([a.minus(c), b.minus(d)])
    }
}

impl<T: Scalar> Mul for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, Self([c, d]): Self) -> Self {
        let Self([a, b]) = self;
        Self([T::products::<true>([a, c, b, d]), T::products::<false>([a, d, b, c])])
    }
}
