//! A `tazzina_flash`: the program's own flash driver, as [`MappedFlash`].

use core::ffi::{c_int, c_void};

use tazzina::Aligned;
use tazzina::dataset::Mapped;
use tazzina::slots::MappedFlash;
use tazzina::slots::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

use crate::pointer;

/// The header's `TAZZINA_WRITE_BYTES`.
const WRITE_BYTES: usize = 64;

/// The header's `tazzina_flash`. Only C makes these, so each is as the header asks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Driver {
    erase: Option<unsafe extern "C" fn(*mut c_void, usize) -> c_int>,
    write: Option<unsafe extern "C" fn(*mut c_void, usize, *const u8, usize) -> c_int>,
    map: Option<unsafe extern "C" fn(*mut c_void) -> *const u8>,
    context: *mut c_void,
    bytes: usize,
    page_bytes: usize,
    reserved: [u32; 4],
}

#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<Driver>() == 40);

pub struct Flash {
    driver: Driver,
    /// Not a reference, since the driver changes these bytes.
    mapped: *const u8,
}

impl Flash {
    /// `None` if the driver lacks a function, or does not map the flash where images can start.
    pub fn new(driver: &Driver) -> Option<Self> {
        driver.erase.and(driver.write)?;
        // SAFETY: it is called as the header says.
        let mapped = unsafe { driver.map?(driver.context) };
        let suits = !mapped.is_null() && mapped.cast::<Aligned<u8>>().is_aligned();
        suits.then_some(Self { driver: *driver, mapped })
    }

    /// Maps the flash again after an erase or a write, which returned `status`.
    fn finish(&mut self, status: Option<c_int>) -> Result<(), NorFlashErrorKind> {
        // SAFETY: as above.
        let mapped = self.driver.map.map(|map| unsafe { map(self.driver.context) });
        let is_done = status == Some(0) && mapped == Some(self.mapped);
        is_done.then_some(()).ok_or(NorFlashErrorKind::Other)
    }
}

impl MappedFlash for Flash {
    fn mapped(&self) -> &[u8] {
        // SAFETY: the driver mapped that many, and only the methods that take `&mut self` change them.
        unsafe { pointer::bytes(self.mapped, self.driver.bytes) }
    }

    fn page_bytes(&self) -> usize {
        self.driver.page_bytes
    }
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        Mapped(self.mapped()).read(offset, bytes)
    }

    fn capacity(&self) -> usize {
        self.driver.bytes
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = WRITE_BYTES;
    /// The least that `page_bytes` can be.
    const ERASE_SIZE: usize = WRITE_BYTES;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        let Driver { erase, context, page_bytes, .. } = self.driver;
        (from as usize..to as usize).step_by(page_bytes.max(1)).try_for_each(|offset| {
            // SAFETY: it is called as the header says, while nothing borrows the flash.
            self.finish(erase.map(|erase| unsafe { erase(context, offset) }))
        })
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let Driver { write, context, .. } = self.driver;
        let offsets = (offset as usize..).step_by(WRITE_BYTES);
        bytes.as_chunks::<WRITE_BYTES>().0.iter().zip(offsets).try_for_each(|(&block, offset)| {
            // Vendors' drivers read their source by words, and some while the flash is unreadable.
            let block = Aligned(block);
            // SAFETY: as for `erase`.
            self.finish(
                write.map(|write| unsafe { write(context, offset, block.0.as_ptr(), WRITE_BYTES) }),
            )
        })
    }
}
