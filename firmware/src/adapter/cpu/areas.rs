//! The board's image area and arena, which `areas.x` locates.

use core::{array, ptr};

use crate::arena::Regions;

unsafe extern "C" {
    static _image_start: u8;
    static _image_end: u8;
    static _arena_start: u8;
    static _arena_end: u8;
    static _second_arena_start: u8;
    static _second_arena_end: u8;
    static _third_arena_start: u8;
    static _third_arena_end: u8;
}

fn between(start: *const u8, end: *const u8) -> *mut [u8] {
    let first = ptr::with_exposed_provenance_mut(start.addr());
    ptr::slice_from_raw_parts_mut(first, end.addr() - start.addr())
}

pub(in crate::adapter) fn image() -> *mut [u8] {
    between(&raw const _image_start, &raw const _image_end)
}

pub(in crate::adapter) fn arena(region: usize) -> *mut [u8] {
    match region {
        0 => between(&raw const _arena_start, &raw const _arena_end),
        1 => between(&raw const _second_arena_start, &raw const _second_arena_end),
        _ => between(&raw const _third_arena_start, &raw const _third_arena_end),
    }
}

/// Exclusive access to the image area.
pub struct ImageArea(());

impl ImageArea {
    /// Makes it read-only for good.
    pub fn read_only(self) -> &'static [u8] {
        // SAFETY: the board file says that this memory exists and overlaps nothing, and only the
        // holder of `self` could write to it.
        unsafe { &*image() }
    }

    /// For a board whose image area is RAM.
    pub fn into_ram(self) -> &'static mut [u8] {
        // SAFETY: as above, and `self` was the only way to it.
        unsafe { &mut *image() }
    }
}

/// The image area and the arena, the first time that it is called.
pub fn take() -> Option<(ImageArea, Regions<'static>)> {
    cortex_m::singleton!(: () = ())?;
    // SAFETY: the board file says that this memory exists and overlaps nothing, and this line is
    // reached once.
    Some((ImageArea(()), array::from_fn(|region| unsafe { &mut *arena(region) })))
}
