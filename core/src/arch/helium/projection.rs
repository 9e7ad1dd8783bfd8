//! A [`Projection`] of one vector. VLD4 parts the words of a tile into its four rows.

use zerocopy::IntoBytes;

use crate::format::recurrent::{Projection, QUAD};

/// Inputs of 8 bits become bytes. Zeros follow, for the weights that are read past a row's end.
pub(crate) fn stage<const BITS: u32, T: Copy + Into<i16>>(inputs: &[T], staged: &mut [i16]) {
    let count = inputs.len().min(staged.len());
    // SAFETY: The first loop is predicated, so it touches `count` elements of each slice. The second
    // fills the rest of `staged`, as bytes or halfwords.
    unsafe {
        helium!(
            "wlstp.16 lr, {count}, 3f",
            "2:",
            ".if {size} == 1",
            "vldrb.s16 q0, [r0], #8",
            ".else",
            "vldrh.u16 q0, [r0], #16",
            ".endif",
            ".if {bits} == 8",
            "vstrb.16 q0, [r1], #8",
            ".else",
            "vstrh.16 q0, [r1], #16",
            ".endif",
            "letp lr, 2b",
            "3: vmov.i8 q0, #0",
            "wlstp.8 lr, {rest}, 5f",
            "4: vstrb.8 q0, [r2], #16",
            "letp lr, 4b",
            "5:",
            size = const size_of::<T>(),
            bits = const BITS,
            count = in(reg) count,
            rest = in(reg) (staged.len() - count) * (BITS as usize / 8),
            inout("r0") inputs.as_ptr() => _,
            inout("r1") staged.as_mut_ptr() => _,
            inout("r2") staged.as_mut_bytes().as_mut_ptr().wrapping_add(count * (BITS as usize / 8)) => _,
        );
    }
}

#[inline(never)]
pub(crate) fn project<const BITS: u32>(
    tiles: &[u32],
    depth: usize,
    staged: &[i16],
    results: &mut [[i16; QUAD]],
) -> Option<()> {
    let size = Projection { tiles: results.len(), depth };
    if depth == 0
        || results.is_empty()
        || tiles.len() < size.words()
        || staged.len() < size.staged()
    {
        return None;
    }
    let results = results.as_mut_ptr_range();
    // SAFETY: It reads `staged`, and as many tiles as it writes results with at most the slack after
    // them. All were found to be there.
    unsafe {
        helium!(
            include_str!("projection.s"),
            bits = const BITS,
            inout("r1") tiles.as_ptr() => _,
            in("r11") staged.as_ptr(),
            in("r9") size.staged() / 16,
            in("r10") 4 * (size.staged() - depth.next_multiple_of(QUAD)),
            inout("r5") results.start => _,
            in("r12") results.end,
            out("r0") _, out("r2") _, out("r3") _, out("r4") _, out("r8") _,
        );
    }
    Some(())
}
