//! im2col, a vector at a time.

pub(crate) use crate::arch::thumb2::im2col::widen;

use crate::arch::args::Im2colBlock;
use crate::arch::thumb2::im2col::place_block;
use crate::tensor::Element;

/// As the portable `copy`.
#[inline(never)]
pub(crate) fn copy<T: Element>(block: &Im2colBlock, source: &[T], panel: &mut [T]) -> Option<()> {
    // SAFETY: The assembly checks that every run is inside both slices, and keeps to the runs.
    unsafe {
        place_block!(
            block,
            source,
            (panel, panel.len()),
            include_str!("im2col_copy.s"),
            size = const size_of::<T>(),
            out("q0") _,
        )
    }
}
