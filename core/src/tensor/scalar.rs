use core::fmt;

use half::f16;
use zerocopy::{FromBytes, IntoBytes};

use super::DType;

/// One element of any type, held without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Scalar {
    /// Any integer, or a `bool` as 0 or 1.
    Integer(i128),
    /// Any floating-point number.
    Float(f64),
}

impl Scalar {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// Whether this is not a number. Infinity is one.
    pub fn is_nan(self) -> bool {
        matches!(self, Self::Float(float) if float.is_nan())
    }

    /// Whether this is an infinity, of either sign.
    pub fn is_infinite(self) -> bool {
        matches!(self, Self::Float(float) if float.is_infinite())
    }

    /// Prints this in the fewest digits that an element of type `dtype` is read back from.
    pub fn display(self, dtype: DType) -> impl fmt::Display {
        // Unlike `Display`, `Debug` writes 1e300 with an exponent.
        fmt::from_fn(move |f| match self {
            Self::Integer(integer) => fmt::Display::fmt(&integer, f),
            Self::Float(float) if dtype == DType::F64 => fmt::Debug::fmt(&float, f),
            Self::Float(float) => fmt::Debug::fmt(&(float as f32), f),
        })
    }

    pub(super) fn is_below(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(this), Self::Integer(other)) => this < other,
            _ => self.to_f64() < other.to_f64(),
        }
    }

    /// The element at the start of `bytes`.
    #[inline]
    pub(crate) fn read(dtype: DType, bytes: &[u8]) -> Option<Self> {
        fn first<T: FromBytes + Into<Wide>, Wide>(bytes: &[u8]) -> Option<Wide> {
            T::read_from_prefix(bytes).ok().map(|(value, _)| value.into())
        }
        Some(match dtype {
            DType::Bool => Self::Integer((*bytes.first()? != 0).into()),
            DType::U8 => Self::Integer(first::<u8, _>(bytes)?),
            DType::I8 => Self::Integer(first::<i8, _>(bytes)?),
            DType::U16 => Self::Integer(first::<u16, _>(bytes)?),
            DType::I16 => Self::Integer(first::<i16, _>(bytes)?),
            DType::U32 => Self::Integer(first::<u32, _>(bytes)?),
            DType::I32 => Self::Integer(first::<i32, _>(bytes)?),
            DType::U64 => Self::Integer(first::<u64, _>(bytes)?),
            DType::I64 => Self::Integer(first::<i64, _>(bytes)?),
            DType::F16 => Self::Float(first::<f16, _>(bytes)?),
            DType::F32 => Self::Float(first::<f32, _>(bytes)?),
            DType::F64 => Self::Float(first::<f64, _>(bytes)?),
        })
    }

    /// What numpy's `astype` makes of this, or `None` where it would wrap.
    #[inline]
    pub(crate) fn cast(self, dtype: DType) -> Option<Self> {
        let rounded = match (dtype, self) {
            (DType::Bool, _) => return Some(Self::Integer((self.to_f64() != 0.0).into())),
            (DType::F16, _) => nearest_f16(self.to_f64()).into(),
            // Going by way of `f64` would round twice.
            (DType::F32, Self::Integer(integer)) => (integer as f32).into(),
            (DType::F32, Self::Float(float)) => (float as f32).into(),
            (DType::F64, _) => self.to_f64(),
            (_, Self::Integer(integer)) => return fitting(integer, dtype),
            (_, Self::Float(float)) if float.is_nan() => return None,
            (_, Self::Float(float)) => return fitting(float as i128, dtype),
        };
        Some(Self::Float(rounded))
    }

    /// Whether the two are the same number. Any NaN is the same as any other.
    #[inline]
    pub(crate) fn is_same_number(self, other: Self) -> bool {
        match (self, other) {
            (Self::Integer(integer), Self::Float(float))
            | (Self::Float(float), Self::Integer(integer)) => {
                integer as f64 == float && float as i128 == integer
            }
            _ => self == other || (self.is_nan() && other.is_nan()),
        }
    }

    /// Stores what [`cast`](Self::cast) gave for `dtype` in the bytes of one element.
    #[inline]
    pub(crate) fn write(self, dtype: DType, element: &mut [u8]) {
        let bits = match (self, dtype) {
            (Self::Integer(integer), _) => integer as u64,
            (Self::Float(float), DType::F16) => f16::from_f32(float as f32).to_bits().into(),
            (Self::Float(float), DType::F32) => (float as f32).to_bits().into(),
            (Self::Float(float), _) => float.to_bits(),
        };
        element.iter_mut().zip(bits.as_bytes()).for_each(|(to, from)| *to = *from);
    }
}

fn fitting(integer: i128, dtype: DType) -> Option<Scalar> {
    let count = 1 << (8 * dtype.size());
    let is_signed = matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64);
    let least = if is_signed { -count / 2 } else { 0 };
    (least..least + count).contains(&integer).then_some(Scalar::Integer(integer))
}

/// `f16::from_f64` drops low bits first, and so takes values just above a tie for the tie. Cutting
/// to what an `f32` holds, with the last bit set if anything was cut, keeps them apart.
fn nearest_f16(float: f64) -> f16 {
    const CUT: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let bits = float.to_bits();
    let odd = if bits & CUT == 0 { bits } else { bits & !CUT | (CUT + 1) };
    f16::from_f32(f64::from_bits(odd) as f32)
}
