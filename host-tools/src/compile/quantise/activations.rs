//! The types that calibration can give to activations.

use std::fmt;

use tazzina::tensor::DType;

/// The type of a quantised layer's inputs and output. Its weights are int8 either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Activations {
    /// The smallest and fastest.
    #[default]
    Int8,
    /// 256 times as fine, in twice the RAM.
    Int16,
}

impl Activations {
    pub(super) fn dtype(self) -> DType {
        match self {
            Self::Int8 => DType::I8,
            Self::Int16 => DType::I16,
        }
    }
}

impl fmt::Display for Activations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int8 => "int8",
            Self::Int16 => "int16",
        })
    }
}
