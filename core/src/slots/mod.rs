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
mod error;
#[cfg(feature = "signing")]
mod head;
mod journal;
mod record;
#[cfg(feature = "signing")]
mod signed;
mod start;
mod status;
#[cfg(test)]
mod tests;
mod transfer;
mod update;

#[cfg(feature = "signing")]
pub use crate::signing::FirstPass;
pub use area::MappedFlash;
/// The traits that a [`MappedFlash`] builds on.
pub use embedded_storage::nor_flash;
pub use error::SlotError;
pub use status::Status;
pub use update::Options;

use crate::image::SectionTag;
use crate::kernel::Kernel;
use crate::{Error, Image, Model, SelfTest};
use area::{Area, Slot};
use journal::Journal;
use record::{Previous, Record, Trial};
use update::Stage;

/// The current image, and room for the next or the previous one.
///
/// Whenever the power fails, opening the flash again finds the image that it would have found
/// before the interrupted call, or after it.
#[derive(Debug)]
pub struct Slots<F> {
    area: Area<F>,
    journal: Journal,
    /// What holds now. The stored record lags behind where every start would conclude the same.
    record: Record,
    /// The current image's sequence number, 0 without a key; or why there is no such image.
    sequence: Result<u64, SlotError>,
    stage: Stage,
    options: Options,
    #[cfg(feature = "signing")]
    verifier: Option<signed::Verifier>,
}

impl<F: MappedFlash> Slots<F> {
    /// Finds the current image, if there is one.
    ///
    /// Call it once after each reset: it counts as a start for an image on [trial](Options::trial).
    /// It writes only to count that start, or to store a floor that a record lacks.
    pub fn open(flash: F) -> Result<Self, SlotError> {
        let mut slots = Self::unstarted(flash);
        slots.iter_mut().for_each(Self::start);
        slots
    }

    /// The current image. Its checksum and signature were checked when it became so.
    pub fn current(&self) -> Result<Image<'_>, SlotError> {
        self.sequence?;
        Ok(Image::reopen(self.area.image(self.record.spare().other()))?)
    }

    /// Describes the current image.
    pub fn running(&self) -> Option<Status<'_>> {
        Some(Status { trial: self.is_on_trial(), ..Status::of(&self.current().ok()?) })
    }

    /// Describes the previous image, or the one whose trial failed. It checks the image afresh.
    pub fn spare(&self) -> Option<Status<'_>> {
        let trial = match self.record.previous {
            Previous::None => return None,
            previous => previous == Previous::Unconfirmed,
        };
        // One that is below the floor is there all the same.
        if let Ok(_) | Err(SlotError::Older { .. }) = self.admit(self.record.spare()) {
            let image = Image::reopen(self.area.image(self.record.spare())).ok()?;
            return Some(Status { trial, ..Status::of(&image) });
        }
        None
    }

    /// Whether the current image was installed on trial, and has not been confirmed.
    pub fn is_on_trial(&self) -> bool {
        self.record.trial != Trial::Confirmed
    }

    /// The highest sequence number that has been confirmed under a key. No lower one runs.
    pub fn floor(&self) -> u64 {
        self.record.floor
    }

    /// The longest image that a slot can hold.
    pub fn room(&self) -> usize {
        self.area.room()
    }

    /// Keeps the image that is on trial, and raises the floor to it. With none, it does nothing.
    pub fn confirm(&mut self) -> Result<(), SlotError> {
        if !self.is_on_trial() {
            return Ok(());
        }
        self.expect_current_whole()?;
        self.enact(Record { trial: Trial::Confirmed, ..self.record }, self.sequence?)
    }

    /// Returns to the previous image, whatever its interface, after the other checks of
    /// [`commit`](Self::commit). The image that was current becomes the previous one, and any trial
    /// of it has failed.
    pub fn roll_back(&mut self, kernels: &[Kernel], arena: &mut [u8]) -> Result<(), SlotError> {
        self.roll_back_in(kernels, &mut [arena])
    }

    /// As [`roll_back`](Self::roll_back), with a buffer for each [RAM region](Model::runner_in).
    pub fn roll_back_in(
        &mut self,
        kernels: &[Kernel],
        regions: &mut [&mut [u8]],
    ) -> Result<(), SlotError> {
        let sequence = match self.record.previous {
            Previous::None => Err(SlotError::NoPrevious),
            Previous::Unconfirmed => Err(SlotError::FailedTrial),
            Previous::Confirmed => self.admit(self.record.spare()),
        }?;
        self.expect_working(kernels, regions)?;
        self.enact(self.record.switched(Trial::Confirmed), sequence)
    }

    /// Gives the flash back.
    pub fn release(self) -> F {
        self.area.release()
    }

    /// The first half of opening. Firmware that is short of stack puts this in its place, and then
    /// starts it, so that no copy lies under the signature's check.
    #[doc(hidden)]
    #[inline(never)]
    pub fn unstarted(flash: F) -> Result<Self, SlotError> {
        // Otherwise every image would count as damaged.
        crate::arch::check().map_err(Error::from)?;
        Ok(Self {
            area: Area::new(flash)?,
            journal: Journal::EMPTY,
            record: Record::BLANK,
            sequence: Err(Error::NotAnImage.into()),
            stage: Stage::Idle,
            options: Options::default(),
            #[cfg(feature = "signing")]
            verifier: None,
        })
    }

    /// The sequence number of a slot's image, if that may run.
    fn admit(&self, slot: Slot) -> Result<u64, SlotError> {
        let image = Image::open(self.area.image(slot));
        #[cfg(feature = "signing")]
        if let (Ok(image), Some(verifier)) = (&image, &self.verifier) {
            return self.expect_floor((verifier.verify_image)(&verifier.key, image)?);
        }
        Ok(image.map(|_| 0)?)
    }

    /// The current image may have been damaged since the start.
    fn expect_current_whole(&self) -> Result<(), SlotError> {
        Ok(Image::open(self.current()?.bytes()).map(drop)?)
    }

    /// Runs the self-test of the spare slot's image.
    #[inline(never)] // Keeps its locals off the stack while a signature is checked.
    fn expect_working(
        &self,
        kernels: &[Kernel],
        regions: &mut [&mut [u8]],
    ) -> Result<(), SlotError> {
        let image = &Image::reopen(self.area.image(self.record.spare()))?;
        if kernels.is_empty() && image.section(SectionTag::MODEL).is_err() {
            return Ok(());
        }
        let model = Model::open(image, kernels)?;
        let regions = regions.iter_mut().map(|region| &mut **region);
        let passes = SelfTest::open(image)?.passes(&mut model.runner_in(regions)?)?;
        if passes { Ok(()) } else { Err(SlotError::SelfTest) }
    }

    /// Stores a record whose current image has this sequence number, and goes by it.
    fn enact(&mut self, record: Record, sequence: u64) -> Result<(), SlotError> {
        let record = record.raised(sequence);
        self.journal.store(&mut self.area, &record)?;
        (self.record, self.sequence) = (record, Ok(sequence));
        Ok(())
    }
}
