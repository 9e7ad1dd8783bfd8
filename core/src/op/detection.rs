//! Non-maximum suppression.

use serde::{Deserialize, Serialize};

use super::require;
use crate::tensor::{Shape, ShapeError};

/// Keeps the best-scoring boxes that overlap no better one.
///
/// Its inputs are scores, `[boxes, classes]`; the boxes, `[boxes, 1 or classes, 4 or more]`; and
/// for [`BoxCoding::Offsets`] the anchors, `[boxes, 4]`. Its output is one vector with a part for
/// each of the [`rows`](Self::rows)' classes, box numbers, scores and corners, and then the count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Suppression {
    /// How a box's four numbers give its corners.
    pub coding: BoxCoding,
    /// Which boxes suppress each other.
    pub rivals: Rivals,
    /// The most boxes that are kept.
    pub detections: usize,
    /// The least score that counts.
    pub min_score: f32,
    /// The intersection over union above which a box is suppressed.
    pub max_overlap: f32,
    /// A class that is never detected.
    pub background: Option<u16>,
    /// What is taken off each class's number in the output.
    pub class_offset: u16,
    /// What unused rows hold.
    pub filler: f32,
}

/// How four numbers describe a box. The two axes may come in either order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum BoxCoding {
    /// The lesser corner, then the greater. Any other box is empty.
    Corners,
    /// Any two opposite corners.
    AnyCorners,
    /// The centre, then the size.
    Centre,
    /// Times these gains, a shift in sizes of the anchor, then the logarithm of the size in those.
    /// An anchor is a centre, then a size.
    Offsets([f32; 4]),
}

/// Which boxes suppress each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Rivals {
    /// All do, each by its best score.
    All {
        /// How many of a kept box's best classes get a row.
        rows_per_box: usize,
    },
    /// Those of one class do.
    SameClass {
        /// How many of a class's best boxes are looked at.
        candidates: u32,
        /// How many of them may be kept.
        kept: u32,
        /// Each kept box multiplies its class's `max_overlap` by this, while that is above 0.5.
        eta: f32,
        /// Order the rows by class, and only then by score.
        by_class: bool,
    },
}

impl Suppression {
    /// The most boxes or classes that it takes.
    pub const MAX_LENGTH: usize = u16::MAX as usize;

    /// The rows of the output, used or not.
    pub fn rows(&self) -> usize {
        match self.rivals {
            Rivals::All { rows_per_box } => self.detections.saturating_mul(rows_per_box),
            Rivals::SameClass { .. } => self.detections,
        }
    }

    /// The shape of the output.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, ShapeError> {
        let expected = if matches!(self.coding, BoxCoding::Offsets(_)) { 3 } else { 2 };
        let ([scores, boxes, anchors @ ..], true) = (inputs, inputs.len() == expected) else {
            return Err(ShapeError::Inputs { expected, found: inputs.len() });
        };
        let (&[count, classes], &[listed, variants, numbers]) = (&**scores, &**boxes) else {
            return Err(ShapeError::Parameter("scores must have two axes, and boxes three"));
        };
        let is_paired = listed == count && (variants == 1 || variants == classes) && numbers >= 4;
        require(is_paired, "each row of scores needs a box of four numbers")?;
        require(anchors.iter().all(|it| **it == [count, 4]), "each box needs one anchor")?;
        require(count.max(classes) <= Self::MAX_LENGTH, "the limit is 65535 boxes and classes")?;
        require(self.rows() > 0, "it must keep at least one box")?;
        Shape::new(&[self.rows().saturating_mul(7).saturating_add(1)])
    }
}
