//! The 16-bit FFT with a complex number in each register.
//!
//! KISS FFT rounds a product as `(x + 2^14) >> 15`. With one factor doubled that is the top halfword
//! of `2x + 2^15`, so a pack instruction does the shift.

use crate::arch::complex::Complex;

const HALF: i32 = 1 << 15;

/// See [`butterflies::radix4`](crate::arch::butterflies::radix4).
#[inline(never)]
pub(crate) fn radix4(points: &mut [Complex<i16>], twiddles: &[Complex<i16>]) -> Option<()> {
    let span = Some(twiddles.len() / 3).filter(|&span| span > 0)?;
    for group in points.chunks_exact_mut(4 * span) {
        // SAFETY: it takes `span` steps of one word, along the group's four rows of `span` words and
        // the twiddles' three. Word loads and stores need no alignment.
        unsafe {
            core::arch::asm!(
                ".macro quarter x",
                "smlabb {t}, \\x, {quarter}, {half}",
                "smlatb \\x, \\x, {quarter}, {half}",
                "pkhtb \\x, \\x, {t}, asr #16",
                ".endm",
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
                "sadd16 {t}, {a}, {c}",
                "ssub16 {a}, {a}, {c}",
                "sadd16 {w}, {b}, {d}",
                "ssub16 {b}, {b}, {d}",
                "add {d}, {point}, {row}",
                "ssub16 {c}, {t}, {w}",
                "sadd16 {t}, {t}, {w}",
                "ssax {w}, {a}, {b}",
                "sasx {a}, {a}, {b}",
                "str {c}, [{point}, {row}, lsl #1]",
                "str {a}, [{d}, {row}, lsl #1]",
                "str {w}, [{d}]",
                "str {t}, [{point}], #4",
                "cmp {twiddle}, {end}",
                "bne 2b",
                ".purgem quarter",
                ".purgem rotate",
                point = inout(reg) group.as_mut_ptr() => _,
                twiddle = inout(reg) twiddles.as_ptr() => _,
                end = in(reg) twiddles.as_ptr().wrapping_add(span),
                row = in(reg) 4 * span,
                quarter = in(reg) 2 * i32::from(i16::MAX / 4),
                half = in(reg) HALF,
                a = out(reg) _, b = out(reg) _, c = out(reg) _, d = out(reg) _,
                t = out(reg) _, w = out(reg) _,
                options(nostack),
            );
        }
    }
    Some(())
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
