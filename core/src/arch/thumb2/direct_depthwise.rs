//! Int8 depthwise convolution of four channels, with no copy of the input.

/// Each channel's sum over taps that lie `step` apart. `None` if there are none, or too few inputs.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn sums(input: &[i8], step: usize, weights: &[[i8; 4]]) -> Option<[i32; 4]> {
    input.get(super::last(weights.len(), step)?..)?.first_chunk::<4>()?;
    let [mut first, mut second, mut third, mut fourth] = [0; 4];
    // SAFETY: it reads the weights, and four inputs for each tap. Word loads need no alignment.
    unsafe {
        core::arch::asm!(
            "2: ldr {x}, [{input}]",
            "ldr {w}, [{weights}], #4",
            "add {input}, {step}",
            "sxtb16 {even_x}, {x}",
            "sxtb16 {even_w}, {w}",
            "smlabb {first}, {even_x}, {even_w}, {first}",
            "smlatt {third}, {even_x}, {even_w}, {third}",
            "sxtb16 {x}, {x}, ror #8",
            "sxtb16 {w}, {w}, ror #8",
            "smlabb {second}, {x}, {w}, {second}",
            "smlatt {fourth}, {x}, {w}, {fourth}",
            "cmp {weights}, {end}",
            "bne 2b",
            input = inout(reg) input.as_ptr() => _,
            weights = inout(reg) weights.as_ptr() => _,
            step = in(reg) step,
            end = in(reg) weights.as_ptr_range().end,
            first = inout(reg) first,
            second = inout(reg) second,
            third = inout(reg) third,
            fourth = inout(reg) fourth,
            x = out(reg) _, w = out(reg) _, even_x = out(reg) _, even_w = out(reg) _,
            options(nostack, readonly),
        );
    }
    Some([first, second, third, fourth])
}
