//! Int8 dot products of unpacked rows.

use crate::arch::args::DOT_ROWS;

/// The dot products of the first `ROWS` rows with a patch.
#[inline(always)]
pub(crate) fn row_sums<const ROWS: usize>(rows: &[i8], patch: &[i8]) -> Option<[i32; DOT_ROWS]> {
    const { assert!(1 <= ROWS && ROWS <= DOT_ROWS) };
    let (depth, rows) = (patch.len(), rows.get(..ROWS * patch.len())?.as_ptr());
    let [mut first, mut second, mut third] = [0; DOT_ROWS];
    // SAFETY: It reads only `ROWS` rows, and tail predication keeps each load inside its row.
    unsafe {
        helium!(
            "wlstp.8 lr, r12, 3f",
            "2: vldrb.s8 q0, [r1], #16",
            "vldrb.s8 q1, [r3], #16",
            "vmladava.s8 r0, q0, q1",
            ".if {rows} > 1",
            "vldrb.s8 q1, [r5], #16",
            "vmladava.s8 r2, q0, q1",
            ".endif",
            ".if {rows} > 2",
            "vldrb.s8 q1, [r8], #16",
            "vmladava.s8 r4, q0, q1",
            ".endif",
            "letp lr, 2b",
            "3:",
            rows = const ROWS,
            // Sums can only be made in even registers.
            inout("r0") first, inout("r2") second, inout("r4") third,
            inout("r1") patch.as_ptr() => _,
            inout("r3") rows => _,
            inout("r5") rows.wrapping_add(depth) => _,
            inout("r8") rows.wrapping_add(2 * depth) => _,
            in("r12") depth,
        );
    }
    Some([first, second, third])
}
