//! The image area as NOR flash, given a chip's way to erase and program it.

use core::marker::PhantomData;
use core::sync::atomic::{Ordering, compiler_fence};

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};
use tazzina::slots::MappedFlash;

use super::cpu::areas;

/// A chip's flash controller. Each call returns when the flash can be read again.
pub trait Programmer {
    /// The bytes that are erased together.
    const PAGE: usize;

    /// # Safety
    /// `page` must be the start of a page that nothing borrows or runs from.
    unsafe fn erase(page: *mut u8);

    /// Programs a whole number of words.
    ///
    /// # Safety
    /// `start` must be aligned to a word, in flash that nothing borrows or runs from.
    unsafe fn program(start: *mut u8, bytes: &[u8]);
}

/// While this is in use, the image area is read only through it.
pub struct Flash<P>(PhantomData<P>);

impl<P> Flash<P> {
    pub(super) fn new() -> Self {
        Self(PhantomData)
    }
}

fn at(offset: u32) -> *mut u8 {
    areas::image().cast::<u8>().wrapping_add(offset as usize)
}

impl<P: Programmer> MappedFlash for Flash<P> {
    fn mapped(&self) -> &[u8] {
        // SAFETY: the board file says that this memory exists, and changing it takes `&mut self`.
        unsafe { &*areas::image() }
    }
}

impl<P> ErrorType for Flash<P> {
    type Error = NorFlashErrorKind;
}

impl<P: Programmer> ReadNorFlash for Flash<P> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(&self.mapped()[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        areas::image().len()
    }
}

impl<P: Programmer> NorFlash for Flash<P> {
    const WRITE_SIZE: usize = size_of::<u32>();
    const ERASE_SIZE: usize = P::PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to)?;
        // A board file with smaller pages than the chip's could put the program in the first one.
        if !at(from).addr().is_multiple_of(P::PAGE) {
            return Err(NorFlashErrorKind::NotAligned);
        }
        for offset in (from..to).step_by(P::PAGE) {
            // SAFETY: the page is in the image area, and `&mut self` rules out borrows of that.
            unsafe { P::erase(at(offset)) };
        }
        // The compiler has not seen the flash change.
        compiler_fence(Ordering::SeqCst);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len())?;
        // SAFETY: the words are in the image area, and `&mut self` rules out borrows of that.
        unsafe { P::program(at(offset), bytes) };
        compiler_fence(Ordering::SeqCst);
        Ok(())
    }
}
