use super::{Scalar, TensorView};

/// What one pass over a tensor's elements finds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Summary {
    /// The least and the greatest element that is not NaN, if there is one.
    pub range: Option<(Scalar, Scalar)>,
    /// How many elements are NaN.
    pub nans: usize,
    /// How many elements are infinite.
    pub infinities: usize,
}

impl TensorView<'_> {
    /// The range of the elements, and how many are not finite.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary { range: None, nans: 0, infinities: 0 };
        for value in self.scalars() {
            if value.is_nan() {
                summary.nans += 1;
                continue;
            }
            summary.infinities += usize::from(value.is_infinite());
            let (least, greatest) = summary.range.get_or_insert((value, value));
            if value.is_below(*least) {
                *least = value;
            } else if greatest.is_below(value) {
                *greatest = value;
            }
        }
        summary
    }

    /// Whether any element is NaN. Infinity does not count.
    pub fn has_nan(&self) -> bool {
        self.dtype().is_float() && self.scalars().any(Scalar::is_nan)
    }

    /// The Euclidean norm of all the elements, summed in `f64`.
    pub fn norm(&self) -> f64 {
        let values = self.scalars().map(Scalar::to_f64);
        libm::sqrt(values.fold(0.0, |sum, value| sum + value * value))
    }
}
