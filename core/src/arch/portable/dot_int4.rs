//! Dot products of int8 inputs with rows that hold two filters, a nibble each.

/// For two rows that are `stride` apart: the dot product of a patch with the low nibbles, which
/// are unsigned, and that with the whole bytes.
pub(crate) fn nibble_sums(rows: &[i8], stride: usize, patch: &[i8]) -> Option<[[i32; 2]; 2]> {
    let row = |start| Some(sums(rows.get(start..)?.get(..patch.len())?, patch));
    Some([row(0)?, row(stride)?])
}

#[inline(never)] // An M0 has no registers to spare.
fn sums(row: &[i8], patch: &[i8]) -> [i32; 2] {
    row.iter().zip(patch).fold([0; 2], |[low, whole], (&byte, &x)| {
        let (byte, x) = (i32::from(byte), i32::from(x));
        [low.wrapping_add((byte & 0xF) * x), whole.wrapping_add(byte * x)]
    })
}
