//! Two images in NOR flash, so that a model can be replaced while the power may fail.
//!
//! A new image goes into the spare slot, and the current one stays usable meanwhile. One small
//! record then switches over, after the new image has passed every check. `docs/slots.md`
//! specifies what is stored.
//!
//! ```
//! use tazzina::kernel;
//! use tazzina::slots::{MappedFlash, SlotError, Slots};
//!
//! fn install<'a>(
//!     slots: &mut Slots<impl MappedFlash>,
//!     mut packets: impl Iterator<Item = &'a [u8]>,
//!     arena: &mut [u8],
//! ) -> Result<(), SlotError> {
//!     slots.begin(packets.next().unwrap_or_default())?;
//!     packets.try_for_each(|packet| slots.append(packet))?;
//!     slots.commit(kernel::ALL, arena)
//! }
//! ```

mod area;
mod record;
#[cfg(test)]
mod strict_flash;
#[cfg(test)]
mod tests;
mod transfer;

pub use area::MappedFlash;

use crate::image::{Header, SectionTag};
use crate::kernel::Kernel;
use crate::self_test::SelfTest;
#[cfg(feature = "signing")]
use crate::signing::{PublicKey, SignatureError};
use crate::{Error, Image, Model};
use area::{Area, Slot};
use record::{Journal, Record};
use transfer::Transfer;

/// Why there is no current image, or why it was not replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum SlotError {
    #[error("the flash is not two equal slots, each of two or more whole pages")]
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
    #[error("the image's sequence number {offered} is lower than the running one's, {running}")]
    Older { offered: u64, running: u64 },
    #[cfg(feature = "signing")]
    #[error(transparent)]
    Signature(#[from] SignatureError),
    #[error(transparent)]
    Image(#[from] Error),
}

/// A slot whose image is whole and trusted.
#[derive(Clone, Copy, Debug)]
struct Current {
    slot: Slot,
    sequence: u64,
}

/// The current image, and room for the next or the previous one.
///
/// Whenever the power fails, opening the flash again finds the image that was current before the
/// interrupted call or the one that would have been after it.
#[derive(Debug)]
pub struct Slots<F> {
    area: Area<F>,
    journal: Journal,
    current: Result<Current, SlotError>,
    /// Whether the spare slot holds an image that was current once.
    has_previous: bool,
    transfer: Option<Transfer>,
    #[cfg(feature = "signing")]
    key: Option<PublicKey>,
}

impl<F: MappedFlash> Slots<F> {
    /// Finds the current image, if there is one. It writes nothing.
    pub fn open(flash: F) -> Result<Self, SlotError> {
        Self::unread(flash).map(Self::read)
    }

    /// As [`open`](Self::open), but only images signed for `key` count, and none replaces one with
    /// a higher sequence number.
    #[cfg(feature = "signing")]
    pub fn open_signed(flash: F, key: PublicKey) -> Result<Self, SlotError> {
        Ok(Self { key: Some(key), ..Self::unread(flash)? }.read())
    }

    /// The current image. Its checksum and signature were checked when it became so.
    pub fn current(&self) -> Result<Image<'_>, SlotError> {
        Ok(Image::reopen(self.area.image(self.current?.slot))?)
    }

    /// The longest image that a slot can hold.
    pub fn room(&self) -> usize {
        self.area.room()
    }

    /// Starts an update with the first bytes of the new image, at least [`Header::SIZE`] of them.
    ///
    /// This gives up the previous image, and any unfinished update.
    pub fn begin(&mut self, start: &[u8]) -> Result<(), SlotError> {
        self.transfer = None;
        let Header { length, checksum } = Header::parse(start)?;
        if length > self.room() {
            return Err(SlotError::TooLarge { needed: length, found: self.room() });
        }
        // An image in the first slot that the record does not expect counts as freshly flashed.
        // So the old one goes before the record changes, and the new one comes after.
        let spare = self.spare();
        self.has_previous = false;
        let transfer = Transfer::start(&mut self.area, spare, length)?;
        let record = Record {
            current: self.current.ok().map(|current| current.slot),
            has_previous: false,
            first_checksum: if spare == Slot::First { checksum } else { self.first_checksum() },
        };
        self.journal.store(&mut self.area, record)?;
        self.transfer = Some(transfer);
        self.append(start)
    }

    /// Takes the new image's next bytes, any number of them. An error ends the update.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), SlotError> {
        let mut transfer = self.transfer.take().ok_or(SlotError::NotBegun)?;
        transfer.append(&mut self.area, bytes)?;
        self.transfer = Some(transfer);
        Ok(())
    }

    /// Makes the new image current, if it is whole, its model opens with `kernels`, and that
    /// passes its [`SelfTest`] in `arena`. With no kernels, it need not have a model.
    pub fn commit(&mut self, kernels: &[Kernel], arena: &mut [u8]) -> Result<(), SlotError> {
        self.transfer.take().ok_or(SlotError::NotBegun)?.expect_complete()?;
        self.switch(kernels, arena)
    }

    /// Returns to the previous image, after the checks of [`commit`](Self::commit). The image that
    /// was current becomes the previous one.
    pub fn roll_back(&mut self, kernels: &[Kernel], arena: &mut [u8]) -> Result<(), SlotError> {
        if self.has_previous { self.switch(kernels, arena) } else { Err(SlotError::NoPrevious) }
    }

    /// Gives the flash back.
    pub fn release(self) -> F {
        self.area.release()
    }

    fn unread(flash: F) -> Result<Self, SlotError> {
        Ok(Self {
            area: Area::new(flash)?,
            journal: Journal::EMPTY,
            current: Err(Error::NotAnImage.into()),
            has_previous: false,
            transfer: None,
            #[cfg(feature = "signing")]
            key: None,
        })
    }

    /// Takes the first good image of: one freshly flashed, the current one, the previous one.
    fn read(mut self) -> Self {
        let record;
        (self.journal, record) = Journal::load(&self.area);
        let is_expected = record.is_some_and(|it| it.first_checksum == self.first_checksum());
        let current = record.and_then(|record| record.current);
        let previous =
            current.filter(|_| record.is_some_and(|it| it.has_previous)).map(Slot::other);
        let fresh = (!is_expected).then_some(Slot::First);
        for slot in [fresh, current, previous].into_iter().flatten() {
            self.current = self.inspect(slot).map(|(_, found)| found);
            if self.current.is_ok() {
                self.has_previous = is_expected && previous == Some(slot.other());
                break;
            }
        }
        self
    }

    fn spare(&self) -> Slot {
        self.current.map_or(Slot::First, |current| current.slot.other())
    }

    /// The checksum that the header in the first slot claims.
    fn first_checksum(&self) -> u32 {
        Header::parse(self.area.image(Slot::First)).map_or(0, |header| header.checksum)
    }

    /// The image in a slot, if it is whole and trusted.
    fn inspect(&self, slot: Slot) -> Result<(Image<'_>, Current), SlotError> {
        let image = Image::open(self.area.image(slot))?;
        #[cfg(feature = "signing")]
        if let Some(key) = &self.key {
            return Ok((image, Current { slot, sequence: key.verify(&image)? }));
        }
        Ok((image, Current { slot, sequence: 0 }))
    }

    fn switch(&mut self, kernels: &[Kernel], arena: &mut [u8]) -> Result<(), SlotError> {
        let (image, next) = self.inspect(self.spare())?;
        let running = self.current.map_or(0, |current| current.sequence);
        if next.sequence < running {
            return Err(SlotError::Older { offered: next.sequence, running });
        }
        expect_working(&image, kernels, arena)?;
        let record = Record {
            current: Some(next.slot),
            has_previous: self.current.is_ok(),
            first_checksum: self.first_checksum(),
        };
        self.journal.store(&mut self.area, record)?;
        (self.current, self.has_previous) = (Ok(next), record.has_previous);
        Ok(())
    }
}

#[inline(never)] // Keeps its locals off the stack while a signature is checked.
fn expect_working(
    image: &Image<'_>,
    kernels: &[Kernel],
    arena: &mut [u8],
) -> Result<(), SlotError> {
    if kernels.is_empty() && image.section(SectionTag::MODEL).is_err() {
        return Ok(());
    }
    let model = Model::open(image, kernels)?;
    let passes = SelfTest::open(image)?.passes(&mut model.runner(arena)?)?;
    if passes { Ok(()) } else { Err(SlotError::SelfTest) }
}
