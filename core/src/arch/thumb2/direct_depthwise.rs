//! Int8 depthwise convolution of one pixel, with no copy of the input.

use crate::arch::args::DirectTaps;

/// As the portable `sums`, but there must be a tap and a group.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn sums(
    input: &[i8],
    weights: &[[i8; 4]],
    taps: &DirectTaps,
    sums: &mut [[i32; 4]],
) -> Option<()> {
    if !taps.fit(sums.len(), input.len(), weights.len()) {
        return None;
    }
    // SAFETY: Each tap of each group has four inputs and four weights, and each group its sums. Word
    // loads need no alignment. The stack, r6 and r7 are put back.
    unsafe {
        core::arch::asm!(
            include_str!("direct_depthwise.s"),
            inout("r0") input.as_ptr() => _,
            inout("r1") weights.as_ptr() => _,
            inout("r2") sums.as_mut_ptr() => _,
            inout("r3") sums.len() => _,
            inout("r12") taps => _,
            out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("lr") _,
        );
    }
    Some(())
}
