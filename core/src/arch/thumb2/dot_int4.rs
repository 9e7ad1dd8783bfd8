//! Dot products of int8 inputs with rows that hold two filters, with SMLAD.

/// For two rows that are `stride` apart: the dot product of a patch of whole quads with the low
/// nibbles, which are unsigned, and that with the whole bytes.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn nibble_sums(rows: &[i8], stride: usize, patch: &[i8]) -> Option<[[i32; 2]; 2]> {
    if patch.is_empty() || !patch.len().is_multiple_of(4) || rows.get(stride..)?.len() < patch.len()
    {
        return None;
    }
    let [[mut low, mut whole], [mut second_low, mut second_whole]] = [[0; 2]; 2];
    // SAFETY: it reads the patch, and as many bytes of each row. Word loads need no alignment.
    unsafe {
        core::arch::asm!(
            // `even` and `odd` hold the patch's quad as halfwords.
            ".macro accumulate low, whole, inputs, word, rotation",
            "sxtb16 {spare}, \\word, ror #\\rotation",
            "smlad \\whole, {spare}, \\inputs, \\whole",
            "and {spare}, {spare}, #0x000F000F",
            "smlad \\low, {spare}, \\inputs, \\low",
            ".endm",
            "2: ldr {odd}, [{patch}], #4",
            "ldr {v}, [{weights}, {stride}]",
            "sxtb16 {even}, {odd}",
            "sxtb16 {odd}, {odd}, ror #8",
            "accumulate {second_low}, {second_whole}, {even}, {v}, 0",
            "accumulate {second_low}, {second_whole}, {odd}, {v}, 8",
            "ldr {v}, [{weights}], #4",
            "accumulate {low}, {whole}, {even}, {v}, 0",
            "accumulate {low}, {whole}, {odd}, {v}, 8",
            "cmp {patch}, {end}",
            "bne 2b",
            ".purgem accumulate",
            weights = inout(reg) rows.as_ptr() => _,
            patch = inout(reg) patch.as_ptr() => _,
            stride = in(reg) stride,
            end = in(reg) patch.as_ptr_range().end,
            low = inout(reg) low,
            whole = inout(reg) whole,
            second_low = inout(reg) second_low,
            second_whole = inout(reg) second_whole,
            even = out(reg) _, odd = out(reg) _, spare = out(reg) _, v = out(reg) _,
            options(nostack, readonly),
        );
    }
    Some([[low, whole], [second_low, second_whole]])
}
