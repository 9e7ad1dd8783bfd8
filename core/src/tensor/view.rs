use core::fmt;

use zerocopy::{FromBytes, IntoBytes};

use super::{DType, Element, Scalar, Shape, ShapeError};

/// Why bytes are not the tensor that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum TensorError {
    #[error("expected {expected} elements, found {found}")]
    Type { expected: DType, found: DType },
    #[error("expected {expected} bytes, found {found}")]
    Bytes { expected: usize, found: usize },
    #[error("the data must be aligned to {needed} bytes")]
    Misaligned { needed: usize },
    #[error("element {index} is beyond the range of {dtype}")]
    OutOfRange { index: usize, dtype: DType },
    #[error("element {index} has no exact value in {dtype}")]
    Inexact { index: usize, dtype: DType },
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

/// A borrowed tensor in row-major order. Its bytes are exactly as many as its shape needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorView<'a> {
    dtype: DType,
    shape: Shape,
    bytes: &'a [u8],
}

impl<'a> TensorView<'a> {
    /// A tensor of these values.
    pub fn new<T: Element>(lengths: &[usize], values: &'a [T]) -> Result<Self, TensorError> {
        Self::from_bytes(T::DTYPE, Shape::new(lengths)?, values.as_bytes())
    }

    /// A tensor of little-endian bytes.
    pub fn from_bytes(dtype: DType, shape: Shape, bytes: &'a [u8]) -> Result<Self, TensorError> {
        let expected = shape.elements() * dtype.size();
        if bytes.len() != expected {
            return Err(TensorError::Bytes { expected, found: bytes.len() });
        }
        Ok(Self { dtype, shape, bytes })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The lengths of the axes.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The elements, as stored.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The elements, if they are of type `T`.
    pub fn values<T: Element>(&self) -> Result<&'a [T], TensorError> {
        if self.dtype != T::DTYPE {
            return Err(TensorError::Type { expected: T::DTYPE, found: self.dtype });
        }
        if self.bytes.is_empty() {
            return Ok(&[]);
        }
        <[T]>::ref_from_bytes(self.bytes)
            .map_err(|_| TensorError::Misaligned { needed: align_of::<T>() })
    }

    /// Fails, naming the first difference, unless the tensor has this type and shape.
    pub(crate) fn expect_like(&self, dtype: DType, shape: &Shape) -> Result<(), TensorError> {
        if self.dtype != dtype {
            return Err(TensorError::Type { expected: dtype, found: self.dtype });
        }
        Ok(self.shape.expect_equal(shape)?)
    }

    /// The elements, whatever their type.
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> + Clone + use<'a> {
        let dtype = self.dtype;
        self.bytes.chunks_exact(dtype.size()).map_while(move |bytes| Scalar::read(dtype, bytes))
    }
}

/// The type, the shape and every element: `i8 2x1 [3, -4]`. A precision applies to the elements.
impl fmt::Display for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} [", self.dtype, self.shape)?;
        for (index, value) in self.scalars().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            fmt::Display::fmt(&value.display(self.dtype), f)?;
        }
        f.write_str("]")
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for TensorView<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{} {} [", self.dtype, self.shape);
        for (index, value) in self.scalars().enumerate() {
            if index > 0 {
                defmt::write!(f, ", ");
            }
            match (value, self.dtype) {
                (Scalar::Integer(integer), DType::U64) => defmt::write!(f, "{}", integer as u64),
                (Scalar::Integer(integer), _) => defmt::write!(f, "{}", integer as i64),
                (Scalar::Float(float), DType::F64) => defmt::write!(f, "{}", float),
                (Scalar::Float(float), _) => defmt::write!(f, "{}", float as f32),
            }
        }
        defmt::write!(f, "]");
    }
}
