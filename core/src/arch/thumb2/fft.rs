//! The 16-bit front end with a complex number in each register.
//!
//! KISS FFT rounds a product as `(x + 2^14) >> 15`. With one factor doubled that is the top halfword
//! of `2x + 2^15`, so a pack instruction does the shift.

use crate::arch::complex::Complex;

const HALF: i32 = 1 << 15;

/// `asm!` with two macros: `quarter X` divides a register by four, and `butterfly` turns `a`, `b`,
/// `c` and `d` into `t`, `w`, `c` and `a`.
macro_rules! with_butterfly {
    ($($line:literal,)* @ $($operands:tt)*) => {
        core::arch::asm!(
            ".macro quarter x",
            "smlabb {t}, \\x, {quarter}, {half}",
            "smlatb \\x, \\x, {quarter}, {half}",
            "pkhtb \\x, \\x, {t}, asr #16",
            ".endm",
            ".macro butterfly",
            "sadd16 {t}, {a}, {c}",
            "ssub16 {a}, {a}, {c}",
            "sadd16 {w}, {b}, {d}",
            "ssub16 {b}, {b}, {d}",
            "ssub16 {c}, {t}, {w}",
            "sadd16 {t}, {t}, {w}",
            "ssax {w}, {a}, {b}",
            "sasx {a}, {a}, {b}",
            ".endm",
            $($line,)*
            ".purgem quarter",
            ".purgem butterfly",
            $($operands)*
            quarter = in(reg) 2 * i32::from(i16::MAX / 4),
            half = in(reg) HALF,
            a = out(reg) _, b = out(reg) _, c = out(reg) _, d = out(reg) _,
            t = out(reg) _, w = out(reg) _,
            options(nostack),
        )
    };
}

/// See [`butterflies::radix4`](crate::arch::butterflies::radix4).
pub(crate) fn radix4(points: &mut [Complex<i16>], twiddles: &[Complex<i16>]) -> Option<()> {
    match twiddles.len() / 3 {
        0 => return None,
        1 => first_pass(points),
        span => later_pass(points, twiddles, span),
    }
    Some(())
}

/// The first pass's twiddles are all 1, which changes no number that has been divided by four.
#[inline(never)]
fn first_pass(points: &mut [Complex<i16>]) {
    let groups = points.as_chunks_mut::<4>().0.as_mut_ptr_range();
    if groups.is_empty() {
        return;
    }
    // SAFETY: it takes a step for each group of four words. Word loads and stores need no alignment.
    unsafe {
        with_butterfly!(
            ".p2align 2",
            "2: ldr {a}, [{point}]",
            "ldr {b}, [{point}, #4]",
            "ldr {c}, [{point}, #8]",
            "ldr {d}, [{point}, #12]",
            ".irp x, {a}, {b}, {c}, {d}",
            "quarter \\x",
            ".endr",
            "butterfly",
            "str {w}, [{point}, #4]",
            "str {c}, [{point}, #8]",
            "str {a}, [{point}, #12]",
            "str {t}, [{point}], #16",
            "cmp {point}, {end}",
            "bne 2b",
            @
            point = inout(reg) groups.start => _,
            end = in(reg) groups.end,
        );
    }
}

/// `span` is a third of the twiddles, and is not 0.
#[inline(never)]
fn later_pass(points: &mut [Complex<i16>], twiddles: &[Complex<i16>], span: usize) {
    for group in points.chunks_exact_mut(4 * span) {
        // SAFETY: it takes `span` steps of one word, along the group's four rows of `span` words and
        // the twiddles' three. Word loads and stores need no alignment.
        unsafe {
            with_butterfly!(
                ".macro rotate x",
                "quarter \\x",
                "sadd16 \\x, \\x, \\x",
                "smlsd {t}, \\x, {w}, {half}",
                "smladx \\x, \\x, {w}, {half}",
                "pkhtb \\x, \\x, {t}, asr #16",
                ".endm",
                ".p2align 2",
                "2: ldr {w}, [{twiddle}, {row}, lsl #1]",
                "ldr {b}, [{point}, {row}]",
                "add {a}, {point}, {row}",
                "ldr {c}, [{point}, {row}, lsl #1]",
                "ldr {d}, [{a}, {row}, lsl #1]",
                "ldr {a}, [{point}]",
                "rotate {d}",
                "ldr {w}, [{twiddle}, {row}]",
                "rotate {c}",
                "ldr {w}, [{twiddle}], #4",
                "rotate {b}",
                "quarter {a}",
                "butterfly",
                "add {d}, {point}, {row}",
                "str {c}, [{point}, {row}, lsl #1]",
                "str {a}, [{d}, {row}, lsl #1]",
                "str {w}, [{d}]",
                "str {t}, [{point}], #4",
                "cmp {twiddle}, {end}",
                "bne 2b",
                ".purgem rotate",
                @
                point = inout(reg) group.as_mut_ptr() => _,
                twiddle = inout(reg) twiddles.as_ptr() => _,
                end = in(reg) twiddles.as_ptr().wrapping_add(span),
                row = in(reg) 4 * span,
            );
        }
    }
}

/// See [`butterflies::split`](crate::arch::butterflies::split).
#[inline(never)]
pub(crate) fn split(points: &mut [Complex<i16>], twiddles: &[Complex<i16>]) -> Option<()> {
    if twiddles.is_empty() || points.len() < twiddles.len() {
        return twiddles.is_empty().then_some(());
    }
    let ends = points.as_mut_ptr_range();
    // SAFETY: it takes a step of one word for each twiddle, forwards from the first point and
    // backwards from the last, and there are at least as many points.
    unsafe {
        core::arch::asm!(
            ".p2align 2",
            "2: ldr {b}, [{back}, #-4]!",
            "ldr {a}, [{front}]",
            "ldr {w}, [{twiddle}], #4",
            "smlabb {t}, {a}, {halve}, {half}",
            "smlatb {a}, {a}, {halve}, {half}",
            "pkhtb {a}, {a}, {t}, asr #16",
            // The top halfword of `half` is 0, so this negates the imaginary part.
            "ssub16 {t}, {half}, {b}",
            "smlatb {t}, {t}, {halve}, {half}",
            "smlabb {b}, {b}, {halve}, {half}",
            "pkhtb {b}, {t}, {b}, asr #16",
            "ssub16 {t}, {a}, {b}",
            "sadd16 {a}, {a}, {b}",
            // The difference has no bit to spare for doubling.
            "smlsd {b}, {t}, {w}, {rounding}",
            "smladx {t}, {t}, {w}, {rounding}",
            "lsr {b}, {b}, #15",
            "pkhbt {b}, {b}, {t}, lsl #1",
            "shadd16 {t}, {a}, {b}",
            "str {t}, [{front}], #4",
            "shsub16 {t}, {a}, {b}",
            "shsub16 {w}, {b}, {a}",
            "pkhbt {t}, {t}, {w}",
            "str {t}, [{back}]",
            "cmp {twiddle}, {end}",
            "bne 2b",
            front = inout(reg) ends.start => _,
            back = inout(reg) ends.end => _,
            twiddle = inout(reg) twiddles.as_ptr() => _,
            end = in(reg) twiddles.as_ptr_range().end,
            halve = in(reg) 2 * i32::from(i16::MAX / 2),
            half = in(reg) HALF,
            rounding = in(reg) HALF / 2,
            a = out(reg) _, b = out(reg) _, t = out(reg) _, w = out(reg) _,
            options(nostack),
        );
    }
    Some(())
}

/// See [`portable::fft::taper`](crate::arch::portable::fft::taper).
#[inline(never)]
pub(crate) fn taper(
    points: &mut [u32],
    positions: &[u16],
    samples: &[[i16; 2]],
    weights: &[[i16; 2]],
) -> Option<u32> {
    let (mask, mut peaks) = (points.len().checked_sub(1)?, 0);
    if positions.is_empty() || samples.len().min(weights.len()) < positions.len() {
        return positions.is_empty().then_some(0);
    }
    // SAFETY: it reads a word of samples and one of weights for each position, and the mask keeps
    // every store among the points. Word loads need no alignment.
    unsafe {
        core::arch::asm!(
            ".p2align 2",
            "2: ldr {x}, [{sample}], #4",
            "ldr {w}, [{weight}], #4",
            "ldrh {at}, [{position}], #2",
            "smultt {t}, {x}, {w}",
            "smulbb {x}, {x}, {w}",
            "and {at}, {at}, {mask}",
            "lsl {t}, {t}, #4",
            "pkhtb {x}, {t}, {x}, asr #12",
            "str {x}, [{points}, {at}, lsl #2]",
            "ssub16 {t}, {zero}, {x}",
            "sel {t}, {t}, {x}",
            "orr {peaks}, {peaks}, {t}",
            "cmp {position}, {end}",
            "bne 2b",
            sample = inout(reg) samples.as_ptr() => _,
            weight = inout(reg) weights.as_ptr() => _,
            position = inout(reg) positions.as_ptr() => _,
            end = in(reg) positions.as_ptr_range().end,
            points = in(reg) points.as_mut_ptr(),
            mask = in(reg) mask,
            zero = in(reg) 0,
            peaks = inout(reg) peaks,
            x = out(reg) _, w = out(reg) _, t = out(reg) _, at = out(reg) _,
            options(nostack),
        );
    }
    Some(peaks)
}

/// The weighted sum of the bins' squared magnitudes.
#[inline(always)]
pub(crate) fn weighted_energy(weights: &[u16], bins: &[u32]) -> u64 {
    let (mut low, mut high) = (0_u32, 0_u32);
    // SAFETY: it reads as many weights and bins as both slices have.
    unsafe {
        core::arch::asm!(
            "cmp {count}, #0",
            "beq 3f",
            "2: ldr {x}, [{bin}], #4",
            "ldrh {w}, [{weight}], #2",
            "smuad {x}, {x}, {x}",
            "umlal {low}, {high}, {x}, {w}",
            "subs {count}, #1",
            "bne 2b",
            "3:",
            count = inout(reg) weights.len().min(bins.len()) => _,
            weight = inout(reg) weights.as_ptr() => _,
            bin = inout(reg) bins.as_ptr() => _,
            low = inout(reg) low,
            high = inout(reg) high,
            x = out(reg) _, w = out(reg) _,
            options(nostack, readonly),
        );
    }
    u64::from(high) << 32 | u64::from(low)
}
