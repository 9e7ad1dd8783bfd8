use core::ops::Deref;

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, IntoBytes};

use super::{MAX_ELEMENTS, Shape, ShapeError};

/// Where the channels of a feature map are. The batch always comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Layout {
    /// NCW, NCHW or NCDHW, as Caffe and PyTorch have it.
    ChannelFirst,
    /// NWC, NHWC or NDHWC, as TensorFlow and every kernel here have it.
    ChannelLast,
}

impl Layout {
    /// The permutation that takes a tensor of `rank` axes from this layout to `target`.
    pub fn permutation_to(self, target: Self, rank: usize) -> Result<Permutation, ShapeError> {
        let last = rank.saturating_sub(1);
        Permutation::collect((0..rank).map(|axis| match (self, target) {
            _ if self == target || axis == 0 => axis,
            (_, Self::ChannelLast) => {
                if axis == last {
                    1
                } else {
                    axis + 1
                }
            }
            (_, Self::ChannelFirst) => {
                if axis == 1 {
                    last
                } else {
                    axis - 1
                }
            }
        }))
    }
}

/// The lengths of a two-dimensional feature map, whatever its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
#[repr(C)]
pub struct Map {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Map {
    /// Reads a shape of four axes.
    pub fn of(shape: &Shape, layout: Layout) -> Result<Self, ShapeError> {
        match (layout, &**shape) {
            (Layout::ChannelFirst, &[batch, channels, height, width])
            | (Layout::ChannelLast, &[batch, height, width, channels]) => {
                Ok(Self { batch, height, width, channels })
            }
            _ => Err(ShapeError::Rank { expected: 4, found: shape.rank() }),
        }
    }

    /// Its elements, unless it is too large to have a shape.
    #[inline(never)]
    pub(crate) fn elements(&self) -> Result<usize, ShapeError> {
        let lengths = [self.batch, self.height, self.width, self.channels];
        match lengths.into_iter().try_fold(1, crate::arithmetic::checked_product) {
            Some(elements @ ..=MAX_ELEMENTS) => Ok(elements),
            _ => Err(ShapeError::TooLarge),
        }
    }

    /// The shape of this map in a layout.
    pub fn shape(self, layout: Layout) -> Result<Shape, ShapeError> {
        let Self { batch, height, width, channels } = self;
        Shape::new(&match layout {
            Layout::ChannelFirst => [batch, channels, height, width],
            Layout::ChannelLast => [batch, height, width, channels],
        })
    }
}

/// A reordering of axes: axis `i` of the result is axis `self[i]` of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(try_from = "Shape")]
pub struct Permutation(Shape);

impl Permutation {
    /// The order of no axes.
    pub const SCALAR: Self = Self(Shape::SCALAR);

    /// The permutation with this order, which must name every axis once.
    pub fn new(order: &[usize]) -> Result<Self, ShapeError> {
        Shape::new(order)?.try_into()
    }

    /// As [`new`](Self::new), from an iterator.
    pub fn collect(order: impl IntoIterator<Item = usize>) -> Result<Self, ShapeError> {
        Shape::collect(order)?.try_into()
    }

    /// The permutation from one order of axes to another, each spelled with a letter an axis.
    ///
    /// ```
    /// # use tazzina::tensor::Permutation;
    /// assert_eq!(*Permutation::between("NHWC", "NCHW").unwrap(), [0, 3, 1, 2]);
    /// assert!(Permutation::between("OIHW", "HWI").is_err());
    /// ```
    pub fn between(from: &str, to: &str) -> Result<Self, ShapeError> {
        let rank = from.chars().count();
        let axis = |letter| from.chars().position(|found| found == letter).unwrap_or(rank);
        let order = Shape::collect(to.chars().map(axis))?;
        order.expect_rank(rank)?;
        order.try_into()
    }

    /// The permutation that leaves the axes of `shape` where they are.
    pub fn identity(shape: &Shape) -> Self {
        Self::valid(0..shape.rank())
    }

    /// For orders derived from valid ones, which always fit.
    fn valid(order: impl Iterator<Item = usize>) -> Self {
        Self(Shape::collect(order).unwrap_or_default())
    }

    /// The permutation that undoes this one.
    pub fn inverse(&self) -> Self {
        Self::valid((0..self.len()).filter_map(|axis| self.iter().position(|&from| from == axis)))
    }

    /// This permutation and then `next`, as one.
    pub fn then(&self, next: &Self) -> Result<Self, ShapeError> {
        next.apply(&self.0).map(Self)
    }

    /// The shape that a tensor has after this permutation.
    pub fn apply(&self, shape: &Shape) -> Result<Shape, ShapeError> {
        shape.expect_rank(self.len())?;
        Shape::collect(self.iter().filter_map(|&axis| shape.get(axis).copied()))
    }
}

impl TryFrom<Shape> for Permutation {
    type Error = ShapeError;

    fn try_from(order: Shape) -> Result<Self, ShapeError> {
        if (0..order.rank()).all(|axis| order.contains(&axis)) {
            Ok(Self(order))
        } else {
            Err(ShapeError::Parameter("an order must name every axis once"))
        }
    }
}

impl Deref for Permutation {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_agree_with_their_spellings() {
        for (first, last) in [("NCW", "NWC"), ("NCHW", "NHWC"), ("NCDHW", "NDHWC")] {
            let order = Layout::ChannelFirst.permutation_to(Layout::ChannelLast, first.len());
            assert_eq!(order, Permutation::between(first, last));
            let back = Layout::ChannelLast.permutation_to(Layout::ChannelFirst, first.len());
            assert_eq!(back, Permutation::between(last, first));
        }
    }
}
