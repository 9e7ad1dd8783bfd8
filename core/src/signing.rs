//! Ed25519 signatures on images. `docs/sections/signature.md` specifies the section.

use ed25519_dalek::{SIGNATURE_LENGTH, Signature, VerifyingKey};

use crate::Image;
use crate::image::SectionTag;

/// The bytes in a signature section: a sequence number, then the signature.
#[doc(hidden)]
pub const SECTION_BYTES: usize = size_of::<u64>() + SIGNATURE_LENGTH;

/// The magic and the checksum, which itself covers the signature.
const UNSIGNED_BYTES: usize = 8;

/// Why an image is not trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum SignatureError {
    #[error("the image is not signed")]
    Unsigned,
    #[error("the image's signature is wrong: it was altered, or signed with another key")]
    Mismatch,
}

/// The public half of a key that `tazzina keygen` made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    /// Checks that the image is as the key's owner signed it, and gives its sequence number.
    #[inline(never)] // It needs more stack than anything else, so callers must not inherit that.
    pub fn verify(&self, image: &Image<'_>) -> Result<u64, SignatureError> {
        image.section(SectionTag::SIGNATURE).map_err(|_| SignatureError::Unsigned)?;
        self.signed_sequence(image.bytes()).ok_or(SignatureError::Mismatch)
    }

    fn signed_sequence(&self, image: &[u8]) -> Option<u64> {
        let (message, signature) = message(image).zip(image.last_chunk())?;
        let key = VerifyingKey::from_bytes(&self.0).ok()?;
        key.verify_strict(message, &Signature::from_bytes(signature)).ok()?;
        message.last_chunk().copied().map(u64::from_le_bytes)
    }
}

/// The bytes of an image that its signature covers. They end with the sequence number.
#[doc(hidden)]
pub fn message(image: &[u8]) -> Option<&[u8]> {
    image.get(UNSIGNED_BYTES..image.len().checked_sub(SIGNATURE_LENGTH)?)
}
