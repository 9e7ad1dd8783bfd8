//! The 16-bit front end, four complex numbers at a time. The rounding multiplies round as KISS FFT does, and
//! cannot saturate on numbers that have been divided by four.

use crate::arch::complex::Complex;
use crate::arch::thumb2;
pub(crate) use crate::arch::thumb2::fft::split;

/// `helium!` with the macro `butterflies`. That takes q0 to q3 and leaves its results there. It calls
/// `twiddle ROW`, which must put that row's twiddles in q7.
macro_rules! with_butterflies {
    ($($line:literal,)* @ $($operands:tt)*) => {
        helium!(
            ".macro rotate result, x, row",
            "vqrdmulh.s16 \\x, \\x, {quarter}",
            "twiddle \\row",
            "vqrdmlsdh.s16 \\result, \\x, q7",
            "vqrdmladhx.s16 \\result, \\x, q7",
            ".endm",
            ".macro butterflies",
            "rotate q4, q1, 1",
            "rotate q5, q2, 2",
            "rotate q6, q3, 3",
            "vqrdmulh.s16 q0, q0, {quarter}",
            "vsub.i16 q7, q0, q5",
            "vadd.i16 q0, q0, q5",
            "vsub.i16 q5, q4, q6",
            "vadd.i16 q4, q4, q6",
            "vsub.i16 q2, q0, q4",
            "vadd.i16 q0, q0, q4",
            "vcadd.i16 q1, q7, q5, #270",
            "vcadd.i16 q3, q7, q5, #90",
            ".endm",
            $($line,)*
            ".purgem rotate",
            ".purgem butterflies",
            ".purgem twiddle",
            quarter = in(reg) i32::from(i16::MAX / 4),
            $($operands)*
        )
    };
}

/// See [`butterflies::radix4`](crate::arch::butterflies::radix4).
pub(crate) fn radix4(points: &mut [Complex<i16>], twiddles: &[Complex<i16>]) -> Option<()> {
    let span = twiddles.len() / 3;
    let fills_vectors =
        points.len().is_multiple_of(16) && points.as_ptr().cast::<u32>().is_aligned();
    match twiddles.first_chunk() {
        Some(twiddles) if span == 1 && fills_vectors => across_groups(points, twiddles),
        Some(_) if span.is_multiple_of(4) => along_rows(points, twiddles, span),
        _ => return thumb2::fft::radix4(points, twiddles),
    }
    Some(())
}

/// `span` is a third of the twiddles, and a multiple of 4 that is not 0.
#[inline(never)]
fn along_rows(points: &mut [Complex<i16>], twiddles: &[Complex<i16>], span: usize) {
    for group in points.chunks_exact_mut(4 * span) {
        let (group, twiddles) = (group.as_mut_ptr(), twiddles.as_ptr());
        // SAFETY: it takes `span / 4` steps of four points, along the group's four rows of `span`
        // and the twiddles' three. Halfword vectors need only their elements' alignment.
        unsafe {
            with_butterflies!(
                ".macro twiddle row",
                "vldrh.16 q7, [r\\row], #16",
                ".endm",
                "dls lr, {steps}",
                "2:",
                "vldrh.16 q0, [r0]",
                "vldrh.16 q1, [{b}]",
                "vldrh.16 q2, [{c}]",
                "vldrh.16 q3, [{d}]",
                "butterflies",
                "vstrh.16 q0, [r0], #16",
                "vstrh.16 q1, [{b}], #16",
                "vstrh.16 q2, [{c}], #16",
                "vstrh.16 q3, [{d}], #16",
                "le lr, 2b",
                @
                steps = in(reg) span / 4,
                b = inout(reg) group.wrapping_add(span) => _,
                c = inout(reg) group.wrapping_add(2 * span) => _,
                d = inout(reg) group.wrapping_add(3 * span) => _,
                inout("r0") group => _,
                inout("r1") twiddles => _,
                inout("r2") twiddles.wrapping_add(span) => _,
                inout("r3") twiddles.wrapping_add(2 * span) => _,
            );
        }
    }
}

/// The first pass, whose groups are one butterfly each. The points start on a word.
#[inline(never)]
fn across_groups(points: &mut [Complex<i16>], twiddles: &[Complex<i16>; 3]) {
    let [first, second, third]: [u32; 3] = zerocopy::transmute!(*twiddles);
    // SAFETY: it takes a step for each sixteen points, which are aligned as word vectors must be.
    unsafe {
        with_butterflies!(
            ".macro twiddle row",
            "vdup.32 q7, r\\row",
            ".endm",
            "wls lr, {steps}, 3f",
            "2:",
            "vld40.32 {{q0, q1, q2, q3}}, [r0]",
            "vld41.32 {{q0, q1, q2, q3}}, [r0]",
            "vld42.32 {{q0, q1, q2, q3}}, [r0]",
            "vld43.32 {{q0, q1, q2, q3}}, [r0]",
            "butterflies",
            "vst40.32 {{q0, q1, q2, q3}}, [r0]",
            "vst41.32 {{q0, q1, q2, q3}}, [r0]",
            "vst42.32 {{q0, q1, q2, q3}}, [r0]",
            "vst43.32 {{q0, q1, q2, q3}}, [r0]!",
            "le lr, 2b",
            "3:",
            @
            steps = in(reg) points.len() / 16,
            inout("r0") points.as_mut_ptr() => _,
            in("r1") first,
            in("r2") second,
            in("r3") third,
        );
    }
}

/// See [`portable::fft::taper`](crate::arch::portable::fft::taper).
#[inline(never)]
pub(crate) fn taper(
    points: &mut [u32],
    positions: &[u16],
    samples: &[[i16; 2]],
    weights: &[[i16; 2]],
) -> Option<u32> {
    let (mask, whole) = (points.len().checked_sub(1)?, positions.len() / 4 * 4);
    let (samples, weights) = (samples.split_at_checked(whole)?, weights.split_at_checked(whole)?);
    let mut peaks = [0_u32; 4];
    // SAFETY: it reads four pairs of samples and of weights for each four positions, and the mask
    // keeps every store among the points. Halfword vectors need only their elements' alignment.
    unsafe {
        helium!(
            "vdup.32 q6, {mask}",
            "vmov.i32 q7, #0",
            "wls lr, {steps}, 3f",
            "2:",
            "vldrh.16 q0, [r0], #16",
            "vldrh.16 q1, [r1], #16",
            "vmullb.s16 q2, q0, q1",
            "vmullt.s16 q3, q0, q1",
            "vldrh.u32 q1, [r2], #8",
            "vshrnb.i32 q0, q2, #12",
            "vshrnt.i32 q0, q3, #12",
            "vand q1, q1, q6",
            "vabs.s16 q2, q0",
            "vstrw.32 q0, [{points}, q1, uxtw #2]",
            "vorr q7, q7, q2",
            "le lr, 2b",
            "3:",
            "vstrw.32 q7, [{peaks}]",
            steps = in(reg) whole / 4,
            mask = in(reg) mask,
            points = in(reg) points.as_mut_ptr(),
            peaks = in(reg) peaks.as_mut_ptr(),
            inout("r0") samples.0.as_ptr() => _,
            inout("r1") weights.0.as_ptr() => _,
            inout("r2") positions.as_ptr() => _,
        );
    }
    let rest = thumb2::fft::taper(points, positions.get(whole..)?, samples.1, weights.1)?;
    Some(peaks.into_iter().fold(rest, |all, lane| all | lane))
}

/// The weighted sum of the bins' squared magnitudes.
#[inline(never)]
pub(crate) fn weighted_energy(weights: &[u16], bins: &[u32]) -> u64 {
    let (mut low, mut high) = (0_u32, 0_u32);
    // SAFETY: The loop is predicated, so it reads just as many weights and bins as both slices have.
    unsafe {
        helium!(
            "wlstp.32 lr, {count}, 3f",
            "2:",
            "vldrw.32 q0, [r0], #16",
            "vmullb.s16 q1, q0, q0",
            "vmullt.s16 q2, q0, q0",
            "vldrh.u32 q3, [r1], #8",
            "vadd.i32 q1, q1, q2",
            "vmlaldava.u32 r2, r3, q1, q3",
            "letp lr, 2b",
            "3:",
            count = in(reg) weights.len().min(bins.len()),
            inout("r0") bins.as_ptr() => _,
            inout("r1") weights.as_ptr() => _,
            inout("r2") low,
            inout("r3") high,
        );
    }
    u64::from(high) << 32 | u64::from(low)
}
