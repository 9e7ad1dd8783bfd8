//! The processor cores that an image can be tuned for.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// A Cortex-M core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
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
    #[default]
    Portable,
    Dsp,
    Helium,
}

impl Core {
    pub(crate) fn tuning(self) -> Tuning {
        match self {
            Self::CortexM0 | Self::CortexM0plus | Self::CortexM3 => Tuning::Portable,
            Self::CortexM4 | Self::CortexM7 | Self::CortexM33 => Tuning::Dsp,
            Self::CortexM55 => Tuning::Helium,
        }
    }
}

/// The name that `--core` and rustc's `target-cpu` both take.
impl fmt::Display for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no variant is hidden").get_name())
    }
}
