//! im2col, a word at a time. Single loads and stores need no alignment on these cores.

use crate::arch::args::Im2colBlock;
use crate::tensor::Element;

/// As the portable `copy`.
pub(crate) fn copy<T: Element>(block: &Im2colBlock, source: &[T], panel: &mut [T]) -> Option<()> {
    if !block.fits(source.len(), panel.len()) {
        return None;
    }
    let bytes = |elements: usize| elements.wrapping_mul(size_of::<T>());
    // A count, and its steps in the source and the panel. Assembly runs the longer loop.
    let pixels = (block.pixels, bytes(block.pixel_step), bytes(block.depth));
    let rows = (block.rows, bytes(block.row_step), bytes(block.pitch));
    let (outer, inner) = if pixels.0 < rows.0 { (pixels, rows) } else { (rows, pixels) };
    let mut from = source.as_ptr();
    let mut to = panel.as_mut_ptr().wrapping_add(block.patch * block.depth + block.offset);
    for _ in 0..outer.0 {
        // SAFETY: every run is inside both slices, and no piece is longer than its run.
        unsafe {
            core::arch::asm!(
                include_str!("im2col_copy.s"),
                from = inout(reg) from => _,
                to = inout(reg) to => _,
                runs = inout(reg) inner.0 => _,
                length = inout(reg) bytes(block.length) => _,
                from_step = in(reg) inner.1,
                to_step = in(reg) inner.2,
                at = out(reg) _, a = out(reg) _, b = out(reg) _, c = out(reg) _,
                options(nostack),
            );
        }
        (from, to) = (from.wrapping_byte_add(outer.1), to.wrapping_byte_add(outer.2));
    }
    Some(())
}

/// As the portable `widen`.
pub(crate) fn widen(block: &Im2colBlock, source: &[i8], panel: &mut [i8]) -> Option<()> {
    let &Im2colBlock { pixels, rows, length, pixel_step, row_step, patch, depth, offset, pitch } =
        block;
    // An element takes two bytes, and a patch has room only together with its partner.
    let pairs = panel.len() / 4 / depth.max(1);
    if !block.fits(source.len(), 2 * pairs * depth) || !length.is_multiple_of(4) {
        return None;
    }
    let to = panel.as_mut_ptr().wrapping_add(4 * (patch / 2 * depth + offset + patch % 2));
    // SAFETY: every run is whole words inside the source. Each word's two stores are in the 16 bytes
    // that it and its partner's word have in the panel. The stack is put back.
    unsafe {
        with_arithmetic!(
            "im2col_widen.s",
            inout("r0") source.as_ptr() => _,
            inout("r1") to => _,
            inout("r2") patch % 2 => _,
            inout("r3") rows => _,
            inout("r4") pixel_step.wrapping_sub(rows.wrapping_mul(row_step)) => _,
            inout("r5") depth.wrapping_sub(rows.wrapping_mul(pitch)).wrapping_mul(4) => _,
            in("r8") length,
            in("r9") row_step.wrapping_sub(length),
            in("r10") pitch.wrapping_sub(length).wrapping_mul(4),
            in("r11") pixel_step,
            inout("r12") pixels => _,
            out("lr") _,
        );
    }
    Some(())
}
