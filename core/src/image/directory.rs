//! The directory follows the header: a postcard sequence of [`Entry`]. The sections follow it in
//! the same order, each at the next multiple of [`ALIGNMENT`], so none can overlap another.

use core::ops::Range;

use serde::{Deserialize, Serialize};

use super::{ALIGNMENT, Header};
use crate::Error;
use crate::format::SectionTag;
use crate::wire::Reader;

/// One section, as the directory lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Entry {
    /// What it holds.
    pub tag: SectionTag,
    /// Its bytes, without padding.
    pub length: usize,
}

impl Entry {
    /// Where this section lies if whatever precedes it ends at `end`.
    pub(super) fn range_after(self, end: usize) -> Option<Range<usize>> {
        let start = end.checked_next_multiple_of(ALIGNMENT)?;
        Some(start..start.checked_add(self.length)?)
    }
}

/// A checked directory: every section lies inside the image, and may be read or skipped.
#[derive(Clone, Copy, Debug)]
pub struct Directory<'a> {
    entries: Reader<'a>,
    end: usize,
}

impl<'a> Directory<'a> {
    /// Reads the directory from the first bytes of an image. The sections need not be there, so
    /// this also serves images that are not in mapped memory.
    pub fn parse(start: &'a [u8]) -> Result<Self, Error> {
        Self::of_image(start, Header::parse(start)?.length)
    }

    /// The same, for an image whose header has given this `length`.
    pub(super) fn of_image(start: &'a [u8], length: usize) -> Result<Self, Error> {
        let mut reader = Reader::new(start.get(Header::SIZE..).unwrap_or_default());
        let count: usize = reader.read().ok_or(Error::Directory)?;
        let (first, mut left) = (reader, length);
        for _ in 0..count {
            let Entry { tag, length } = reader.read().ok_or(Error::Directory)?;
            if !tag.is_readable() {
                return Err(Error::NeedsNewerRuntime);
            }
            left = left.checked_sub(length).ok_or(Error::Directory)? / ALIGNMENT * ALIGNMENT;
        }
        let end = start.len() - reader.rest().len();
        let is_filled = length.is_multiple_of(ALIGNMENT) && left == end.next_multiple_of(ALIGNMENT);
        let entries = first.until(reader).filter(|_| is_filled).ok_or(Error::Directory)?;
        Ok(Self { entries, end })
    }

    /// Every section, with its place in the image.
    pub fn sections(&self) -> impl Iterator<Item = (SectionTag, Range<usize>)> + use<'a> {
        self.entries.items().scan(self.end, |end, Entry { tag, length }| {
            let start = end.next_multiple_of(ALIGNMENT);
            *end = start + length;
            Some((tag, start..*end))
        })
    }
}
