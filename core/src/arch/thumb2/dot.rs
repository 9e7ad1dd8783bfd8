//! Int8 dot products of unpacked rows, with SMLAD.

use crate::arch::args::DOT_ROWS;

/// The dot products of the first `ROWS` rows with a patch of whole quads.
#[inline(always)]
pub(crate) fn row_sums<const ROWS: usize>(rows: &[i8], patch: &[i8]) -> Option<[i32; DOT_ROWS]> {
    const { assert!(1 <= ROWS && ROWS <= DOT_ROWS) };
    if patch.is_empty() || !patch.len().is_multiple_of(4) || rows.len() < ROWS * patch.len() {
        return None;
    }
    let [mut first, mut second, mut third] = [0; DOT_ROWS];
    // SAFETY: it reads the patch, and `ROWS` times as many weights. Word loads need no alignment.
    unsafe {
        core::arch::asm!(
            // `even` and `odd` hold the patch's quad as halfwords, `v` and `w` the rows' bytes.
            ".macro accumulate sum, word",
            "sxtb16 {spare}, \\word",
            "sxtb16 \\word, \\word, ror #8",
            "smlad \\sum, {spare}, {even}, \\sum",
            "smlad \\sum, \\word, {odd}, \\sum",
            ".endm",
            "2: ldr {odd}, [{patch}], #4",
            ".if {rows} > 1",
            "ldr {v}, [{weights}, {depth}]",
            ".endif",
            ".if {rows} > 2",
            "ldr {w}, [{weights}, {depth}, lsl #1]",
            ".else",
            "ldr {w}, [{weights}], #4",
            ".endif",
            "sxtb16 {even}, {odd}",
            "sxtb16 {odd}, {odd}, ror #8",
            ".if {rows} > 2",
            "accumulate {third}, {w}",
            "ldr {w}, [{weights}], #4",
            ".endif",
            ".if {rows} > 1",
            "accumulate {second}, {v}",
            ".endif",
            "accumulate {first}, {w}",
            "cmp {patch}, {end}",
            "bne 2b",
            ".purgem accumulate",
            rows = const ROWS,
            weights = inout(reg) rows.as_ptr() => _,
            patch = inout(reg) patch.as_ptr() => _,
            depth = in(reg) patch.len(),
            end = in(reg) patch.as_ptr_range().end,
            first = inout(reg) first,
            second = inout(reg) second,
            third = inout(reg) third,
            even = out(reg) _, odd = out(reg) _, spare = out(reg) _, v = out(reg) _, w = out(reg) _,
            options(nostack, readonly),
        );
    }
    Some([first, second, third])
}
