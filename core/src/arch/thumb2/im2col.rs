//! im2col, a word at a time. Single loads and stores need no alignment on these cores.

use crate::arch::args::Im2colBlock;
use crate::tensor::Element;

/// `asm!` with the macros of `im2col_block.s`, which check a block against a source, and a panel with
/// room for so many elements. `None` if it does not fit.
macro_rules! place_block {
    ($block:expr, $source:expr, ($panel:expr, $room:expr), $($arguments:tt)*) => {{
        let (room, fits): (usize, usize);
        room = $room;
        core::arch::asm!(
            include_str!("../thumb2/im2col_block.s"),
            $($arguments)*
            inout("r0") core::ptr::from_ref($block) => fits,
            inout("r1") $source.as_ptr() => _,
            inout("r2") $source.len() => _,
            inout("r3") $panel.as_mut_ptr() => _,
            inout("lr") room => _,
            out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("r12") _,
        );
        (fits != 0).then_some(())
    }};
}
#[cfg(helium)]
pub(crate) use place_block;

/// As the portable `copy`.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn copy<T: Element>(block: &Im2colBlock, source: &[T], panel: &mut [T]) -> Option<()> {
    // SAFETY: The assembly checks that every run is inside both slices, and no piece is longer than
    // its run.
    unsafe {
        place_block!(
            block,
            source,
            (panel, panel.len()),
            include_str!("im2col_copy.s"),
            size = const size_of::<T>(),
        )
    }
}

/// As the portable `widen`.
#[inline(never)] // As for `copy`.
pub(crate) fn widen(block: &Im2colBlock, source: &[i8], panel: &mut [i8]) -> Option<()> {
    // SAFETY: The assembly checks that every run is whole words inside the source. Each word's two
    // stores are in the 16 bytes that it and its partner's word have in the panel, where an element
    // takes two.
    unsafe {
        place_block!(
            block,
            source,
            (panel, panel.len() / 2),
            include_str!("im2col_widen.s"),
            dsp = const cfg!(dsp) as u8,
        )
    }
}
