use core::fmt;
use core::ops::Deref;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 8;

/// The most elements that a tensor can have. At eight bytes each, they still fit 32 bits.
pub const MAX_ELEMENTS: usize = 1 << 28;

/// Why a shape, or an operator on it, makes no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum ShapeError {
    #[error("a tensor can have at most {MAX_RANK} axes")]
    TooManyAxes,
    #[error("a tensor can have at most {MAX_ELEMENTS} elements")]
    TooLarge,
    #[error("expected {expected} axes, found {found}")]
    Rank { expected: usize, found: usize },
    #[error("there is no axis {axis} among {rank}")]
    Axis { axis: usize, rank: usize },
    #[error("expected {expected} on axis {axis}, found {found}")]
    Length { axis: usize, expected: usize, found: usize },
    #[error("expected {expected} elements, found {found}")]
    Elements { expected: usize, found: usize },
    #[error("expected {expected} inputs, found {found}")]
    Inputs { expected: usize, found: usize },
    #[error("a window of {window} does not fit a padded input of {input}")]
    Window { window: usize, input: usize },
    #[error("{channels} channels do not divide into {groups} groups")]
    Groups { channels: usize, groups: usize },
    #[error("{0}")]
    Parameter(&'static str),
}

/// The lengths of a tensor's axes, outermost first. It derefs to a slice of them.
///
/// Holding one proves that the product of any of its lengths is at most [`MAX_ELEMENTS`], so
/// strides, indices and byte counts derived from it cannot overflow. A length may be zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    rank: usize,
    lengths: [usize; MAX_RANK],
}

impl Shape {
    /// The shape with no axes and one element.
    pub const SCALAR: Self = Self { rank: 0, lengths: [0; MAX_RANK] };

    /// A shape with these lengths.
    pub fn new(lengths: &[usize]) -> Result<Self, ShapeError> {
        Self::collect(lengths.iter().copied())
    }

    /// A shape with the lengths that an iterator gives.
    pub fn collect(lengths: impl IntoIterator<Item = usize>) -> Result<Self, ShapeError> {
        let (mut shape, mut bound) = (Self::SCALAR, 1);
        for length in lengths {
            bound = shape.push(length, bound)?;
        }
        Ok(shape)
    }

    /// Appends an axis. `bound` is the product of the non-zero lengths, before and after.
    #[inline]
    fn push(&mut self, length: usize, bound: usize) -> Result<usize, ShapeError> {
        let bound = grown(bound, self.rank, length)?;
        *self.lengths.get_mut(self.rank).ok_or(ShapeError::TooManyAxes)? = length;
        self.rank += 1;
        Ok(bound)
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.iter().product()
    }

    /// The length of one axis.
    pub fn length(&self, axis: usize) -> Result<usize, ShapeError> {
        self.get(axis).copied().ok_or(ShapeError::Axis { axis, rank: self.rank() })
    }

    /// This shape with another length on one axis.
    pub fn with_length(&self, axis: usize, length: usize) -> Result<Self, ShapeError> {
        self.length(axis)?;
        Self::collect(self.iter().enumerate().map(|(i, &old)| if i == axis { length } else { old }))
    }

    /// The tensor seen as three axes: all before `axis`, `axis` itself, and all after it.
    pub fn around(&self, axis: usize) -> Result<[usize; 3], ShapeError> {
        let length = self.length(axis)?;
        Ok([self.iter().take(axis).product(), length, self.iter().skip(axis + 1).product()])
    }

    /// How many elements apart the neighbours on each axis lie, in row-major order.
    pub fn strides(&self) -> [usize; MAX_RANK] {
        let (mut strides, mut stride) = ([0; MAX_RANK], 1);
        for (slot, length) in strides.iter_mut().zip(self.iter()).rev() {
            *slot = stride;
            stride *= length;
        }
        strides
    }

    /// Fails unless there are exactly `expected` axes.
    pub fn expect_rank(&self, expected: usize) -> Result<(), ShapeError> {
        let found = self.rank();
        if found == expected { Ok(()) } else { Err(ShapeError::Rank { expected, found }) }
    }

    /// Fails, naming the first difference, unless this is the shape `expected`.
    pub fn expect_equal(&self, expected: &Self) -> Result<(), ShapeError> {
        self.expect_rank(expected.rank())?;
        match self.iter().zip(expected.iter()).enumerate().find(|(_, (a, b))| a != b) {
            Some((axis, (&found, &expected))) => Err(ShapeError::Length { axis, expected, found }),
            None => Ok(()),
        }
    }

    /// The shape that two of equal rank stretch to, where a length of 1 matches any other.
    pub fn broadcast(&self, other: &Self) -> Result<Self, ShapeError> {
        other.expect_rank(self.rank())?;
        let pairs = || self.iter().copied().zip(other.iter().copied());
        match pairs().enumerate().find(|&(_, (a, b))| a != b && a != 1 && b != 1) {
            Some((axis, (expected, found))) => Err(ShapeError::Length { axis, expected, found }),
            None => Self::collect(pairs().map(|(a, b)| if a == 1 { b } else { a })),
        }
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        self.lengths.get(..self.rank()).unwrap_or_default()
    }
}

/// Written as the command line takes it: `1x3x32x32`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.split_first() else { return f.write_str("scalar") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|length| write!(f, "x{length}"))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Shape {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.deref().format(f);
    }
}

impl Serialize for Shape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.deref().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Lengths)
    }
}

struct Lengths;

impl<'de> Visitor<'de> for Lengths {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("axis lengths")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut lengths: A) -> Result<Shape, A::Error> {
        let (mut shape, mut bound) = (Shape::SCALAR, 1);
        while let Some(length) = lengths.next_element()? {
            bound = shape.push(length, bound).map_err(de::Error::custom)?;
        }
        Ok(shape)
    }
}

/// The elements of a stored [`Shape`], which is checked as one.
pub(crate) struct Elements(pub(crate) usize);

impl<'de> Deserialize<'de> for Elements {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(1))
    }
}

impl<'de> Visitor<'de> for Elements {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Lengths.expecting(f)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut lengths: A) -> Result<Self, A::Error> {
        let (mut rank, mut bound) = (0, 1);
        while let Some(length) = lengths.next_element()? {
            bound = grown(bound, rank, length).map_err(de::Error::custom)?;
            (rank, self.0) = (rank + 1, self.0 * length);
        }
        Ok(self)
    }
}

/// `bound` is the product of the non-zero lengths of so many axes. This gives it with one more.
#[inline]
fn grown(bound: usize, rank: usize, length: usize) -> Result<usize, ShapeError> {
    if rank >= MAX_RANK {
        return Err(ShapeError::TooManyAxes);
    }
    let bound = crate::arithmetic::checked_product(bound, length.max(1));
    bound.filter(|&it| it <= MAX_ELEMENTS).ok_or(ShapeError::TooLarge)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_axis_does_not_hide_huge_ones() {
        assert_eq!(Shape::new(&[0, 1 << 20, 1 << 20]), Err(ShapeError::TooLarge));
        assert_eq!(Shape::new(&[0, 7]).unwrap().elements(), 0);
    }

    #[test]
    fn decoding_checks_the_limits() {
        assert_eq!(*postcard::from_bytes::<Shape>(&[2, 3, 0x80, 1]).unwrap(), [3, 128]);
        assert!(postcard::from_bytes::<Shape>(&[9, 1, 1, 1, 1, 1, 1, 1, 1, 1]).is_err());
    }

    #[test]
    fn broadcasting_stretches_ones_only() {
        let shape = |lengths: &[usize]| Shape::new(lengths).unwrap();
        assert_eq!(shape(&[2, 1, 4]).broadcast(&shape(&[1, 3, 4])), Ok(shape(&[2, 3, 4])));
        assert_eq!(
            shape(&[2, 3]).broadcast(&shape(&[2, 4])),
            Err(ShapeError::Length { axis: 1, expected: 3, found: 4 })
        );
    }
}
