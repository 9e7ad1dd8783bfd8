use crate::Error;
#[cfg(feature = "signing")]
use crate::signing::SignatureError;

/// Why there is no current image, or why it was not replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum SlotError {
    #[error("the flash is not two equal slots, each of two or more whole pages of 64-byte blocks")]
    Geometry,
    #[error("the flash could not be erased or written at offset {offset:#x}")]
    Flash { offset: usize },
    #[error("the image needs {needed} bytes and a slot has {found}")]
    TooLarge { needed: usize, found: usize },
    #[error("no update is under way")]
    NotBegun,
    #[error("the image goes on beyond the {length} bytes that its header gives")]
    Excess { length: usize },
    #[error("the model failed its self-test: its output is not what the host computed")]
    SelfTest,
    #[error("there is no previous image")]
    NoPrevious,
    /// `running` is the [floor](super::Slots::floor).
    #[error("the image's sequence number {offered} is lower than the device's floor, {running}")]
    Older { offered: u64, running: u64 },
    #[error("the model's inputs, outputs or preparation differ from the running one's")]
    Interface,
    #[error("the running image is on trial, and an update would erase the last confirmed one")]
    OnTrial,
    #[error("there is no previous image: the spare one was on trial, and never confirmed")]
    FailedTrial,
    #[error("the image has no manifest, so a first pass must verify it")]
    NeedsFirstPass,
    #[error("there is no key to verify the image with")]
    NoKey,
    #[cfg(feature = "signing")]
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error(transparent)]
    Image(#[from] Error),
}
