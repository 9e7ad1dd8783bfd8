//! The buffers that a program lends a model: its arena, in one piece or a region at a time, and
//! perhaps its state apart.

use core::ptr;

use tazzina::Model;
use tazzina::format::control::MAX_REGIONS;
use tazzina::model::trimmed;

use crate::handle::HandleError;
use crate::pointer;

/// Not a reference: between calls, the program and other models use the same bytes.
type Bank = *mut [u8];

const EMPTY: Bank = ptr::slice_from_raw_parts_mut(ptr::null_mut(), 0);

/// The header's `tazzina_buffer`.
#[repr(C)]
pub struct Buffer {
    pub data: *mut u8,
    pub bytes: usize,
}

/// Each bank is aligned, and exactly as long as the model needs.
#[derive(Clone)]
pub struct Memory {
    /// All empty until the model has its arena.
    regions: [Bank; MAX_REGIONS],
    /// Empty unless the state lies apart.
    state: Bank,
}

impl Memory {
    pub const NONE: Self = Self { regions: [EMPTY; MAX_REGIONS], state: EMPTY };

    pub fn has_state_apart(&self) -> bool {
        !self.state.is_empty()
    }

    /// Takes a buffer for each of the `wanted` sizes. The last buffer takes all that is left.
    ///
    /// # Safety
    ///
    /// The buffers must outlive the handle's use, and nothing else may touch them during a call.
    pub unsafe fn set_regions(
        &mut self,
        model: &Model<'_>,
        given: &[Buffer],
        mut wanted: impl Iterator<Item = usize>,
    ) -> Result<(), HandleError> {
        self.regions = Self::NONE.regions;
        let (mut regions, mut left) = (self.regions, model.arena_bytes() - self.state.len());
        for (index, (region, buffer)) in regions.iter_mut().zip(given).enumerate() {
            let own = wanted.next().filter(|_| index + 1 < given.len()).unwrap_or(left).min(left);
            // SAFETY: as above.
            *region = unsafe { buffer.bank(own) }?;
            left -= own;
        }
        if left > 0 {
            return Err(HandleError::NoArena);
        }
        self.regions = regions;
        Ok(())
    }

    /// Takes a buffer for the state. Any arena then has bytes to spare at its end.
    ///
    /// # Safety
    ///
    /// As for [`set_regions`](Self::set_regions).
    pub unsafe fn set_state(
        &mut self,
        model: &Model<'_>,
        state: &Buffer,
    ) -> Result<(), HandleError> {
        // SAFETY: as above.
        self.state = unsafe { state.bank(model.state_bytes()) }?;
        let mut left = model.arena_bytes() - self.state.len();
        for region in &mut self.regions {
            *region = ptr::slice_from_raw_parts_mut(region.cast(), region.len().min(left));
            left -= region.len();
        }
        Ok(())
    }

    /// The buffers, for one call on the handle.
    pub fn lend(&mut self) -> Result<[&mut [u8]; MAX_REGIONS + 1], HandleError> {
        let Self { regions: [first, second, third], state } = *self;
        if first.is_null() {
            return Err(HandleError::NoArena);
        }
        // SAFETY: the callers of `set_regions` and `set_state` promised it.
        Ok([first, second, third, state].map(|it| unsafe { pointer::buffer(it.cast(), it.len()) }))
    }

    /// Where an input or an output at this offset of the arena is, or null.
    pub fn address(&self, mut offset: usize) -> *mut u8 {
        for region in self.regions {
            if offset < region.len() {
                return region.cast::<u8>().wrapping_add(offset);
            }
            offset -= region.len();
        }
        ptr::null_mut()
    }
}

impl Buffer {
    /// # Safety
    ///
    /// Unless it is null, it has its bytes, which nothing else touches now.
    unsafe fn bank(&self, needed: usize) -> Result<Bank, HandleError> {
        if self.data.is_null() && needed > 0 {
            return Err(HandleError::NoArena);
        }
        // SAFETY: as above.
        trimmed(unsafe { pointer::buffer(self.data, self.bytes.min(needed)) }, needed)?;
        Ok(ptr::slice_from_raw_parts_mut(self.data, needed))
    }
}

/// Gives `work` the buffers as slices.
///
/// # Safety
///
/// There are `count` buffers, and nothing else touches them meanwhile.
pub unsafe fn lend<T>(
    buffers: *const Buffer,
    count: usize,
    work: impl FnOnce(&mut [&mut [u8]]) -> T,
) -> T {
    let mut all = <[&mut [u8]; MAX_REGIONS]>::default();
    let regions = &mut all[..count.min(MAX_REGIONS)];
    for (index, region) in regions.iter_mut().enumerate() {
        // SAFETY: as above.
        *region =
            unsafe { pointer::buffer((*buffers.add(index)).data, (*buffers.add(index)).bytes) };
    }
    work(regions)
}
