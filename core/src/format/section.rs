//! The tags of an image's sections.

use core::fmt;

use serde::{Deserialize, Serialize};

/// What a section holds. A reader may skip an odd tag that it does not know, never an even one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SectionTag(pub u16);

impl SectionTag {
    /// A tensor dictionary.
    pub const TENSORS: Self = Self(0);
    /// A model.
    pub const MODEL: Self = Self(2);
    /// One split of a dataset.
    pub const SPLIT: Self = Self(4);
    /// How a sensor's data reaches the model, and how answers become events.
    pub const STREAM: Self = Self(6);
    /// The names of the model's or the dataset's classes.
    pub const CLASSES: Self = Self(1);
    /// The names and shapes of the model's layers, for people to read.
    pub const LAYER_NOTES: Self = Self(3);
    /// A seed, and the checksum of what the model makes of it.
    pub const SELF_TEST: Self = Self(5);
    /// A sequence number and a signature.
    pub const SIGNATURE: Self = Self(7);
    /// How the host prepares pictures for the model, and the model's mean and scale.
    pub const PREPARATION: Self = Self(9);
    /// A signed summary of the image, which a device checks before it erases anything.
    pub const MANIFEST: Self = Self(11);
    /// The name and the version that the image was given.
    pub const NAME: Self = Self(13);
    /// The settings of the stream, for the host and for people to read.
    pub const STREAM_NOTES: Self = Self(15);
    /// What other RAM budgets would give, for people to read.
    pub const OFFERS: Self = Self(19);

    fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::TENSORS => "tensors",
            Self::MODEL => "model",
            Self::SPLIT => "dataset",
            Self::STREAM => "stream",
            Self::CLASSES => "classes",
            Self::LAYER_NOTES => "layer notes",
            Self::SELF_TEST => "self-test",
            Self::SIGNATURE => "signature",
            Self::PREPARATION => "preparation",
            Self::MANIFEST => "manifest",
            Self::NAME => "name",
            Self::STREAM_NOTES => "stream notes",
            Self::OFFERS => "RAM offers",
            _ => return None,
        })
    }

    pub(crate) fn is_readable(self) -> bool {
        self.0 % 2 == 1 || self.name().is_some()
    }
}

impl fmt::Display for SectionTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "number {}", self.0),
        }
    }
}
