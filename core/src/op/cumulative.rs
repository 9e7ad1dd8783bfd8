//! Running sums.

use serde::{Deserialize, Serialize};

use crate::tensor::{Shape, ShapeError};

/// Each element becomes the sum of those up to it along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CumSum {
    /// The axis along which it sums.
    pub axis: usize,
    /// Leave each element out of its own sum.
    pub exclusive: bool,
    /// Start from the axis's end.
    pub reverse: bool,
}

impl CumSum {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        input.length(self.axis).map(|_| *input)
    }
}
