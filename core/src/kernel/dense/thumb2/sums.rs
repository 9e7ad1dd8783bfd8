//! Sums alone, for the packings that are requantised in Rust.

use crate::kernel::dense::packing::paired::{Quad, Sums};

/// The sums of a tile's two pairs of channels, over as many quads as both slices have.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(in super::super) fn tile_sums(quads: &[Quad], inputs: &[[i8; 4]]) -> [Sums; 2] {
    let (mut low, mut high) = (Sums::default(), Sums::default());
    // SAFETY: it reads one element of each slice for each quad that it counts, and puts back the
    // stack, r6 and r7.
    unsafe {
        with_arithmetic!(
            "sums.s",
            inout("r0") inputs.as_ptr().wrapping_byte_sub(4) => low.even,
            inout("r1") quads.as_ptr().wrapping_byte_sub(4) => low.both,
            inout("r12") quads.len().min(inputs.len()) => _,
            out("r8") high.even,
            out("r9") high.both,
            out("r2") _, out("r3") _, out("r4") _, out("r5") _, out("r10") _, out("r11") _,
            options(readonly),
        );
    }
    [low, high]
}

/// The dot products of the first `ROWS` rows, one or two, with a patch of whole quads.
#[cfg(dsp)]
pub(in super::super) fn row_sums<const ROWS: usize>(
    rows: &[i8],
    patch: &[i8],
) -> Option<[i32; ROWS]> {
    const { assert!(ROWS == 1 || ROWS == 2) };
    if patch.is_empty() || !patch.len().is_multiple_of(4) || rows.len() / ROWS < patch.len() {
        return None;
    }
    let (mut first, mut second) = (0, 0);
    // SAFETY: it reads the patch, and `ROWS` times as many weights. Word loads need no alignment.
    unsafe {
        core::arch::asm!(
            "2:",
            ".if {rows} == 2",
            "ldr {v}, [{weights}, {depth}]",
            ".endif",
            "ldr {w}, [{weights}], #4",
            "ldr {odd}, [{patch}], #4",
            "sxtb16 {even}, {odd}",
            "sxtb16 {odd}, {odd}, ror #8",
            "sxtb16 {half}, {w}",
            "sxtb16 {w}, {w}, ror #8",
            "smlad {first}, {half}, {even}, {first}",
            "smlad {first}, {w}, {odd}, {first}",
            ".if {rows} == 2",
            "sxtb16 {half}, {v}",
            "sxtb16 {v}, {v}, ror #8",
            "smlad {second}, {half}, {even}, {second}",
            "smlad {second}, {v}, {odd}, {second}",
            ".endif",
            "cmp {patch}, {end}",
            "bne 2b",
            rows = const ROWS,
            weights = inout(reg) rows.as_ptr() => _,
            patch = inout(reg) patch.as_ptr() => _,
            depth = in(reg) patch.len(),
            end = in(reg) patch.as_ptr_range().end,
            first = inout(reg) first,
            second = inout(reg) second,
            even = out(reg) _, odd = out(reg) _, half = out(reg) _, v = out(reg) _, w = out(reg) _,
            options(nostack, readonly),
        );
    }
    [first, second].first_chunk().copied()
}
