//! Receiving an image into the spare slot, and switching to it.

use core::mem;

use serde::{Deserialize, Serialize};

use super::area::Slot;
#[cfg(feature = "signing")]
use super::head::Head;
use super::record::{Previous, Trial};
use super::transfer::Transfer;
use super::{MappedFlash, SlotError, Slots};
use crate::Image;
use crate::image::Header;
use crate::kernel::Kernel;
use crate::model::Interface;

/// How an image is installed.
// The link carries this, so its fields never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Options {
    /// The image runs from its commit on, and after the next start. The start after that goes back
    /// to the previous image, unless [`Slots::confirm`] has been called.
    pub trial: bool,
    /// Its inputs and outputs may differ from the current model's in number, type or shape.
    pub new_interface: bool,
}

/// How far an update has come.
#[derive(Debug, Default)]
pub(super) enum Stage {
    #[default]
    Idle,
    /// A first pass has verified the image with this header.
    #[cfg(feature = "signing")]
    Approved(Header),
    /// Nothing is authenticated yet, and so nothing is erased.
    #[cfg(feature = "signing")]
    AwaitingManifest(Head),
    Writing(Transfer),
}

impl<F: MappedFlash> Slots<F> {
    /// Starts an update with the first bytes of the new image, at least [`Header::SIZE`] of them.
    ///
    /// This ends any unfinished update, and gives up the previous image. With a key, that is kept
    /// until the manifest in the image's first 256 bytes has arrived and has been verified.
    pub fn begin(&mut self, start: &[u8]) -> Result<(), SlotError> {
        self.begin_with(start, Options::default())
    }

    /// As [`begin`](Self::begin), for a trial or a new interface.
    pub fn begin_with(&mut self, start: &[u8], options: Options) -> Result<(), SlotError> {
        self.options = options;
        let begun = self.announce(start);
        self.end_on_error(begun)?;
        self.append(start)
    }

    /// Takes the new image's next bytes, any number of them. An error ends the update.
    pub fn append(&mut self, bytes: &[u8]) -> Result<(), SlotError> {
        let taken = match &mut self.stage {
            Stage::Writing(transfer) => transfer.append(&mut self.area, bytes),
            #[cfg(feature = "signing")]
            Stage::AwaitingManifest(_) => self.await_manifest(bytes),
            _ => Err(SlotError::NotBegun),
        };
        self.end_on_error(taken)
    }

    /// Makes the new image current, if it is whole, its model opens with `kernels`, and that
    /// passes its [`SelfTest`](crate::SelfTest) in `arena`. With no kernels, it need not have a model.
    pub fn commit(&mut self, kernels: &[Kernel], arena: &mut [u8]) -> Result<(), SlotError> {
        self.commit_in(kernels, &mut [arena])
    }

    /// As [`commit`](Self::commit), with a buffer for each [RAM region](crate::Model::runner_in).
    pub fn commit_in(
        &mut self,
        kernels: &[Kernel],
        regions: &mut [&mut [u8]],
    ) -> Result<(), SlotError> {
        self.end_transfer()?;
        let sequence = self.admit(self.record.spare())?;
        self.expect_working(kernels, regions)?;
        self.expect_announced()?;
        let trial = if self.options.trial { Trial::Pending } else { Trial::Confirmed };
        self.enact(self.record.switched(trial), sequence)
    }

    fn announce(&mut self, start: &[u8]) -> Result<(), SlotError> {
        let header = Header::parse(start)?;
        if header.length > self.room() {
            return Err(SlotError::TooLarge { needed: header.length, found: self.room() });
        }
        #[cfg(feature = "signing")]
        if self.verifier.is_some() && !matches!(self.stage, Stage::Approved(it) if it == header) {
            self.stage = Stage::AwaitingManifest(Head::new(header));
            return Ok(());
        }
        self.expect_spare_free()?;
        self.give_up_spare(header)
    }

    /// Makes sure that the spare slot does not hold the only image that can be relied on.
    pub(super) fn expect_spare_free(&mut self) -> Result<(), SlotError> {
        if self.record.current.is_some() && self.expect_current_whole().is_err() {
            self.choose(false);
        }
        let is_fallback = self.is_on_trial() && self.record.previous == Previous::Confirmed;
        if is_fallback && self.admit(self.record.spare()).is_ok() {
            return Err(SlotError::OnTrial);
        }
        Ok(())
    }

    #[inline(never)] // Keeps its locals off the stack while a signature is checked.
    pub(super) fn give_up_spare(&mut self, header: Header) -> Result<(), SlotError> {
        // A stray record might name the spare slot, with a floor that only its image reaches.
        if self.journal.is_in_doubt {
            self.journal.store_both(&mut self.area, &self.record)?;
        }
        // An image in the first slot that the record does not expect counts as freshly flashed.
        // So the old one goes before the record changes, and the new one comes after.
        let spare = self.record.spare();
        self.record.previous = Previous::None;
        let transfer = Transfer::start(&mut self.area, spare, header.length)?;
        if spare == Slot::First {
            self.record.first_checksum = header.checksum;
        }
        self.journal.store_both(&mut self.area, &self.record)?;
        self.stage = Stage::Writing(transfer);
        Ok(())
    }

    #[inline(never)] // As above.
    fn end_transfer(&mut self) -> Result<(), SlotError> {
        match mem::take(&mut self.stage) {
            Stage::Writing(transfer) => Ok(transfer.expect_complete()?),
            #[cfg(feature = "signing")]
            Stage::AwaitingManifest(head) => Err(head.truncation().into()),
            _ => Err(SlotError::NotBegun),
        }
    }

    fn end_on_error(&mut self, result: Result<(), SlotError>) -> Result<(), SlotError> {
        result.inspect_err(|_| self.stage = Stage::Idle)
    }

    /// Checks the spare slot's image against its manifest, and against the current interface.
    #[inline(never)] // As above.
    fn expect_announced(&self) -> Result<(), SlotError> {
        let image = Image::reopen(self.area.image(self.record.spare()))?;
        #[cfg(feature = "signing")]
        self.expect_described(&image)?;
        self.expect_interface(Interface::of(&image))
    }

    #[inline(never)] // As above.
    pub(super) fn expect_interface(&self, next: Interface) -> Result<(), SlotError> {
        let differs = self.current().is_ok_and(|image| !Interface::of(&image).admits(next));
        if differs && !self.options.new_interface { Err(SlotError::Interface) } else { Ok(()) }
    }
}
