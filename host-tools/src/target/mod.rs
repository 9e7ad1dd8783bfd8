//! The cores and boards that an image can be built for, as data.

pub mod board;
pub mod embedded_sources;

use std::fmt;

use serde::{Deserialize, Serialize};

/// A Cortex-M core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Core {
    /// Armv6-M.
    CortexM0,
    /// Armv6-M.
    CortexM0plus,
    /// Armv7-M.
    CortexM3,
    /// Armv7E-M: the DSP extension.
    CortexM4,
    /// Armv7E-M: the DSP extension.
    CortexM7,
    /// Armv8-M with the DSP extension.
    CortexM33,
    /// Armv8.1-M with Helium.
    CortexM55,
}

/// The instructions that weights are packed for. Every packing runs on every core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tuning {
    /// Tiles and depthwise3, which suit every core without Helium.
    #[default]
    Portable,
    /// The same, but with unpaired tiles in convolutions, where a product serves two pixels.
    Thumb1,
    /// The same, in those convolutions that are deep and wide enough to gain by it.
    Thumb2,
    Helium,
}

impl Core {
    pub(crate) fn tuning(self) -> Tuning {
        match self {
            Self::CortexM0 | Self::CortexM0plus => Tuning::Thumb1,
            Self::CortexM3 => Tuning::Thumb2,
            Self::CortexM4 | Self::CortexM7 | Self::CortexM33 => Tuning::Portable,
            Self::CortexM55 => Tuning::Helium,
        }
    }
}

/// The name that `--core` and rustc's `target-cpu` both take.
impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::CortexM0 => "cortex-m0",
            Self::CortexM0plus => "cortex-m0plus",
            Self::CortexM3 => "cortex-m3",
            Self::CortexM4 => "cortex-m4",
            Self::CortexM7 => "cortex-m7",
            Self::CortexM33 => "cortex-m33",
            Self::CortexM55 => "cortex-m55",
        })
    }
}
