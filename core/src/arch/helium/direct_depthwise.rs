//! Int8 depthwise convolution of four channels, with no copy of the input.

/// Each channel's sum over taps that lie `step` apart. `None` if there are none, or too few inputs.
#[inline(never)]
pub(crate) fn sums(input: &[i8], step: usize, weights: &[[i8; 4]]) -> Option<[i32; 4]> {
    input.get(weights.len().checked_sub(1)?.checked_mul(step)?..)?.first_chunk::<4>()?;
    let mut sums = [0; 4];
    // SAFETY: it reads the weights and four inputs for each tap, and writes the four sums.
    unsafe {
        helium!(
            "vmov.i32 q0, #0",
            "dls lr, {taps}",
            "2:",
            "vldrb.s32 q1, [r0]",
            "add r0, {step}",
            "vldrb.s32 q2, [r1], #4",
            "vmul.i32 q1, q1, q2",
            "vadd.i32 q0, q0, q1",
            "le lr, 2b",
            "vstrw.32 q0, [{sums}]",
            taps = in(reg) weights.len(),
            step = in(reg) step,
            sums = in(reg) sums.as_mut_ptr(),
            inout("r0") input.as_ptr() => _,
            inout("r1") weights.as_ptr() => _,
        );
    }
    Some(sums)
}
