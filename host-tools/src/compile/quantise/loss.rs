//! What quantising costs.

use std::fmt;

/// What int8 costs one output, by one measure.
#[derive(Clone, Debug)]
pub struct Loss {
    pub points: f64,
    pub allowed: f64,
    pub(super) measure: &'static str,
    pub(super) output: String,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { points, allowed, measure, output } = self;
        write!(f, "{points:.1} points of {measure} in {output:?}, where {allowed:.1} are allowed")
    }
}
