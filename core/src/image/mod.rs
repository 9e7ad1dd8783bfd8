//! The flash image: a header, a directory and aligned sections. `docs/image-format.md` specifies it.

mod crc;
mod directory;
mod header;
mod write;

#[doc(inline)]
pub use crate::format::SectionTag;
pub use header::{FORMAT_VERSION, Header};
#[doc(hidden)]
pub use {
    crc::Crc,
    directory::{Directory, Entry},
    header::Checksum,
    write::{length_of, write},
};

use crate::{Error, arch};

/// The alignment that an image, each of its sections, and an arena need.
pub const ALIGNMENT: usize = 8;

/// Gives a byte array the alignment of an image or an arena.
///
/// ```
/// let mut arena = tazzina::Aligned([0u8; 4096]);
/// assert_eq!(arena.0.as_mut_ptr().addr() % tazzina::image::ALIGNMENT, 0);
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Aligned<T: ?Sized>(pub T);

pub(crate) fn expect_aligned(bytes: &[u8]) -> Result<(), Error> {
    if bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        Ok(())
    } else {
        Err(Error::Misaligned { needed: ALIGNMENT })
    }
}

/// An image in memory, usually in mapped flash.
///
/// Holding one proves that it is whole, that its checksum matches and that its sections lie inside
/// it. It proves nothing about what they hold: each is checked by the type that opens it.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    bytes: &'a [u8],
    directory: Directory<'a>,
}

impl<'a> Image<'a> {
    /// Opens the image at the start of `flash`, which may go on beyond it. It first
    /// [checks the core](arch::check).
    #[inline]
    pub fn open(flash: &'a [u8]) -> Result<Self, Error> {
        Self::open_with(flash, Crc::of)
    }

    /// As [`open`](Self::open), with the checksum from `crc32`, such as your chip's CRC unit.
    ///
    /// It must give zlib's CRC-32 of the bytes that it gets, which start at a multiple of 8. To open
    /// an image again without reading it, have it give the [`checksum`](Self::checksum) from last time.
    #[inline]
    pub fn open_with(flash: &'a [u8], crc32: impl FnOnce(&[u8]) -> u32) -> Result<Self, Error> {
        arch::check()?;
        Self::check(flash, crc32)
    }

    // Keeps its instructions behind the check of the core, and its locals off the stack while the
    // model is checked.
    #[inline(never)]
    fn check(flash: &'a [u8], crc32: impl FnOnce(&[u8]) -> u32) -> Result<Self, Error> {
        let header = Header::parse(flash)?;
        let truncated = Error::Truncated { needed: header.length, found: flash.len() };
        let bytes = flash.get(..header.length).ok_or(truncated)?;
        expect_aligned(bytes)?;
        if crc32(bytes.get(header::CHECKED_FROM..).unwrap_or_default()) != header.checksum {
            return Err(Error::Checksum);
        }
        Ok(Self { bytes, directory: Directory::of_image(bytes, header.length)? })
    }

    /// As [`open`](Self::open), for bytes that it has accepted and that have not changed since.
    pub(crate) fn reopen(flash: &'a [u8]) -> Result<Self, Error> {
        let bytes = flash.get(..Header::parse(flash)?.length).unwrap_or_default();
        Ok(Self { bytes, directory: Directory::parse(bytes)? })
    }

    /// The whole image, without whatever follows it in flash.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The checksum in its header.
    pub fn checksum(&self) -> u32 {
        Header::parse(self.bytes).map_or(0, |header| header.checksum)
    }

    /// Every section, in the order stored.
    pub fn sections(&self) -> impl Iterator<Item = (SectionTag, &'a [u8])> + use<'a> {
        let bytes = self.bytes;
        self.directory.sections().filter_map(move |(tag, range)| Some((tag, bytes.get(range)?)))
    }

    /// The first section with this tag.
    pub fn section(&self, tag: SectionTag) -> Result<&'a [u8], Error> {
        self.sections()
            .find(|&(found, _)| found == tag)
            .map(|(_, bytes)| bytes)
            .ok_or(Error::Missing(tag))
    }
}
