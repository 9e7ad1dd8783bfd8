//! ```text
//! 0        4          8         12       16
//! | "TAZZ" | checksum | version | length |
//! ```
//! Each number is a little-endian `u32`. The checksum covers everything after itself.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Crc;
use crate::Error;

/// The version of the image format that this crate reads and writes.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: [u8; 4] = *b"TAZZ";

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Fields {
    magic: [u8; 4],
    checksum: U32,
    version: U32,
    length: U32,
}

/// The first byte that the checksum covers.
pub(super) const CHECKED_FROM: usize = core::mem::offset_of!(Fields, version);

/// What the first bytes of an image say about the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Header {
    /// Bytes in the whole image.
    pub length: usize,
    /// The CRC-32 of all that follows this number.
    pub checksum: u32,
}

impl Header {
    /// Bytes in a header.
    pub const SIZE: usize = size_of::<Fields>();

    /// The longest image. Sums of two offsets into one still fit 32 bits.
    pub const MAX_LENGTH: usize = i32::MAX as usize;

    /// Reads the header at the start of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotAnImage);
        }
        let (fields, _) = Fields::read_from_prefix(bytes)
            .map_err(|_| Error::Truncated { needed: Self::SIZE, found: bytes.len() })?;
        if fields.version != FORMAT_VERSION {
            return Err(Error::NeedsNewerRuntime);
        }
        match fields.length.get() as usize {
            length @ Self::SIZE..=Self::MAX_LENGTH => {
                Ok(Self { length, checksum: fields.checksum.get() })
            }
            _ => Err(Error::NotAnImage),
        }
    }

    /// Writes the header that makes all of `image` an image.
    #[doc(hidden)]
    pub fn seal(image: &mut [u8]) -> Result<(), Error> {
        let found = image.len();
        let short = Error::BufferTooSmall { needed: Self::SIZE, found };
        let mut fields = Fields {
            magic: MAGIC,
            checksum: U32::ZERO,
            version: U32::new(FORMAT_VERSION),
            length: U32::new(u32::try_from(found).map_err(|_| Error::TooLarge)?),
        };
        fields.write_to_prefix(image).map_err(|_| short)?;
        fields.checksum.set(Checksum::of(image));
        fields.write_to_prefix(image).map_err(|_| short)
    }
}

/// The CRC-32 of an image, taken piece by piece from its first byte.
#[derive(Clone)]
pub struct Checksum {
    crc: Crc,
    to_skip: usize,
}

impl Checksum {
    /// The checksum of a whole image.
    pub fn of(image: &[u8]) -> u32 {
        let mut checksum = Self::default();
        checksum.update(image);
        checksum.finish()
    }

    /// Takes in the image's next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.crc.update(bytes.get(self.to_skip..).unwrap_or_default());
        self.to_skip = self.to_skip.saturating_sub(bytes.len());
    }

    /// The checksum of all that was taken in.
    pub fn finish(self) -> u32 {
        self.crc.0
    }
}

impl Default for Checksum {
    fn default() -> Self {
        Self { crc: Crc::default(), to_skip: CHECKED_FROM }
    }
}
