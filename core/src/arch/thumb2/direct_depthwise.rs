//! Int8 depthwise convolution of one pixel, with no copy of the input.

use crate::arch::args::DirectTaps;
use crate::format::depthwise::DirectHead;

/// As the portable `sums`, but there must be a tap and a group.
pub(crate) fn sums(
    input: &[i8],
    weights: &[[i8; 4]],
    taps: &DirectTaps,
    sums: &mut [[i32; 4]],
) -> Option<()> {
    // SAFETY: Each group has its taps, and its sums.
    let run =
        |sums| unsafe { run::<false, _>(input.as_ptr(), weights.as_ptr(), taps, (&[], 0), sums) };
    taps.fit(sums.len(), input.len(), weights.len()).then(|| run(sums))
}

/// As the portable `saturated`.
pub(crate) fn saturated(
    input: &[i8],
    weights: &[[i8; 4]],
    taps: &DirectTaps,
    heads: &[DirectHead],
    zero_point: i8,
    output: &mut [[i8; 4]],
) -> bool {
    let fits = output.len() <= heads.len() && taps.fit(output.len(), input.len(), weights.len());
    if fits {
        // SAFETY: Each group has its taps, its head and its bytes.
        unsafe {
            run::<true, _>(input.as_ptr(), weights.as_ptr(), taps, (heads, zero_point), output)
        };
    }
    fits
}

/// # Safety
///
/// There must be a group of results, and the taps must fit so many. If `ROUNDS`, a result is a byte and
/// each group must have a head. Otherwise it is a word.
#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
unsafe fn run<const ROUNDS: bool, T>(
    input: *const i8,
    weights: *const [i8; 4],
    taps: &DirectTaps,
    (heads, zero_point): (&[DirectHead], i8),
    results: &mut [[T; 4]],
) {
    let results = results.as_mut_ptr_range();
    // SAFETY: The caller vouches for the memory. Word loads need no alignment. The stack, r6 and r7 are
    // put back.
    unsafe {
        core::arch::asm!(
            include_str!("direct_depthwise.s"),
            rounds = const ROUNDS as u8,
            inout("r0") input => _,
            inout("r1") weights => _,
            inout("r2") heads.as_ptr() => _,
            inout("r3") results.start => _,
            inout("r4") results.end => _,
            inout("r12") taps => _,
            inout("lr") 2 * i32::from(zero_point) + 1 => _,
            out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
        );
    }
}
