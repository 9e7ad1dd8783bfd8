//! Copying bytes, in a fifth of the instructions of the compiler's `memcpy`.

/// Copies as many bytes as both have.
#[inline(never)]
pub(crate) fn copy(source: &[u8], target: &mut [u8]) {
    // SAFETY: Tail predication keeps each load and store inside that length, which may be 0.
    unsafe {
        helium!(
            "wlstp.8 lr, {length}, 3f",
            "2: vldrb.u8 q0, [{source}], #16",
            "vstrb.8 q0, [{target}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) source.len().min(target.len()),
            source = inout(reg) source.as_ptr() => _,
            target = inout(reg) target.as_mut_ptr() => _,
        );
    }
}
