//! ```text
//! 0        4        8            12               16        17             18         64
//! | "SLOT" | CRC-32 | generation | first checksum | current | has previous | reserved |
//! ```
//! The two record pages take turns, so the last good record outlives a failed attempt at the next.
//! Reserved bytes are written as zeros and ignored when read, so that later releases can use them.

use zerocopy::little_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use super::SlotError;
use super::area::{Area, MappedFlash, Slot};
use crate::image::Crc;

const MAGIC: [u8; 4] = *b"SLOT";
const NO_SLOT: u8 = 2;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Stored {
    magic: [u8; 4],
    crc: U32,
    body: Body,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Body {
    generation: U32,
    first_checksum: U32,
    current: u8,
    has_previous: u8,
    reserved: [u8; 46],
}

impl Body {
    fn crc(&self) -> U32 {
        Crc::of(self.as_bytes()).into()
    }
}

/// What the slots hold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub(super) current: Option<Slot>,
    /// Whether the other slot's image was current once.
    pub(super) has_previous: bool,
    /// That of the image which is in the first slot, or on its way there.
    pub(super) first_checksum: u32,
}

/// Where the newest record is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Journal {
    page: Slot,
    generation: u32,
}

impl Journal {
    pub(super) const EMPTY: Self = Self { page: Slot::Second, generation: 0 };

    pub(super) fn load(area: &Area<impl MappedFlash>) -> (Self, Option<Record>) {
        let found = [Slot::First, Slot::Second].into_iter().filter_map(|page| Self::at(area, page));
        let newest = found.reduce(|a, b| if b.0.follows(a.0) { b } else { a });
        newest.map_or((Self::EMPTY, None), |(journal, record)| (journal, Some(record)))
    }

    pub(super) fn store(
        &mut self,
        area: &mut Area<impl MappedFlash>,
        record: Record,
    ) -> Result<(), SlotError> {
        let next = Self { page: self.page.other(), generation: self.generation.wrapping_add(1) };
        let body = Body {
            generation: next.generation.into(),
            first_checksum: record.first_checksum.into(),
            current: record.current.map_or(NO_SLOT, |slot| slot as u8),
            has_previous: record.has_previous.into(),
            reserved: [0; _],
        };
        let offset = area.record_start(next.page);
        area.erase_page(offset)?;
        area.write(offset, &transmute!(Stored { magic: MAGIC, crc: body.crc(), body }))?;
        *self = next;
        Ok(())
    }

    fn at(area: &Area<impl MappedFlash>, page: Slot) -> Option<(Self, Record)> {
        let bytes = area.read(area.record_start(page), size_of::<Stored>());
        let Stored { magic, crc, body } = Stored::read_from_bytes(bytes).ok()?;
        let record = Record {
            current: [Slot::First, Slot::Second].get(usize::from(body.current)).copied(),
            has_previous: body.has_previous != 0,
            first_checksum: body.first_checksum.get(),
        };
        let journal = Self { page, generation: body.generation.get() };
        (magic == MAGIC && crc == body.crc()).then_some((journal, record))
    }

    fn follows(self, other: Self) -> bool {
        self.generation == other.generation.wrapping_add(1)
    }
}
