//! Dot products of int8 inputs with rows that hold two filters, a nibble each.

/// For two rows that are `stride` apart: the dot product of a patch with the low nibbles, which
/// are unsigned, and that with the whole bytes.
#[inline(never)]
pub(crate) fn nibble_sums(rows: &[i8], stride: usize, patch: &[i8]) -> Option<[[i32; 2]; 2]> {
    let (first, second) = (rows.get(..patch.len())?, rows.get(stride..)?.get(..patch.len())?);
    let [[mut low, mut whole], [mut second_low, mut second_whole]] = [[0; 2]; 2];
    // SAFETY: The loop's tail predication keeps each load inside its slice.
    unsafe {
        helium!(
            "vmov.i8 q3, #0xF",
            "wlstp.8 lr, r12, 3f",
            "2: vldrb.s8 q0, [r1], #16",
            "vldrb.s8 q1, [r3], #16",
            "vmladava.s8 r2, q0, q1",
            "vand q1, q1, q3",
            "vmladava.s8 r0, q0, q1",
            "vldrb.s8 q2, [r5], #16",
            "vmladava.s8 r8, q0, q2",
            "vand q2, q2, q3",
            "vmladava.s8 r4, q0, q2",
            "letp lr, 2b",
            "3:",
            // Sums can only be made in even registers.
            inout("r0") low, inout("r2") whole, inout("r4") second_low, inout("r8") second_whole,
            inout("r1") patch.as_ptr() => _,
            inout("r3") first.as_ptr() => _,
            inout("r5") second.as_ptr() => _,
            in("r12") patch.len(),
        );
    }
    Some([[low, whole], [second_low, second_whole]])
}
