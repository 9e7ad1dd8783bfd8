//! Integer MatMul, with SMLAD and SMLALD.

use core::arch::asm;
use core::mem::offset_of;

use crate::format::quantised::{PANEL_COLUMNS, panel_words};
use crate::format::requantise::Multiplier;

/// Where the int8 panel keeps element `index` of its first column, and the step to the next column.
///
/// Of each four, elements 0 and 2 share a word, and then 1 and 3, as SXTB16 pairs a row's bytes.
#[inline]
pub(crate) fn slot(index: usize, depth: usize) -> (usize, usize) {
    if index < depth & !3 {
        ((index & !3) * PANEL_COLUMNS + (index & 1) * 2 * PANEL_COLUMNS + (index >> 1 & 1), 2)
    } else {
        (index * PANEL_COLUMNS, 1)
    }
}

/// What the loop over rows has no registers for.
#[repr(C)]
struct Frame {
    panel: *const i32,
    /// A row's bytes in whole words, and those left over.
    whole: usize,
    rest: usize,
    sums: *mut [i32; PANEL_COLUMNS],
    end: *mut [i32; PANEL_COLUMNS],
}

/// For each of `sums`, the panel's biases plus its products with the next row of `depth` bytes.
#[inline(never)]
pub(crate) fn sums_i8(
    rows: &[i8],
    depth: usize,
    panel: &[i32],
    sums: &mut [[i32; PANEL_COLUMNS]],
) -> Option<()> {
    if sums.is_empty()
        || sums.len().checked_mul(depth)? > rows.len()
        || panel_words(depth) > panel.len()
    {
        return None;
    }
    let core::ops::Range { start: sums, end } = sums.as_mut_ptr_range();
    let mut frame = Frame { panel: panel.as_ptr(), whole: depth & !3, rest: depth & 3, sums, end };
    // SAFETY: For each of the sums it reads `depth` bytes and a panel of that depth, as checked
    // above. Single loads need no alignment, and the sums are aligned for STRD.
    unsafe {
        asm!(
            ".macro two_columns first, second, pair",
            "ldr {v}, [{panel}], #4",
            "ldr {w}, [{panel}], #4",
            "smlad \\first, \\pair, {v}, \\first",
            "smlad \\second, \\pair, {w}, \\second",
            ".endm",
            "2: ldrd {panel}, {end}, [{frame}]",
            "ldrd {a}, {b}, [{panel}], #8",
            "ldrd {c}, {d}, [{panel}], #8",
            "add {end}, {row}",
            "cmp {row}, {end}",
            "beq 4f",
            "3: ldr {odd}, [{row}], #4",
            "sxtb16 {even}, {odd}",
            "sxtb16 {odd}, {odd}, ror #8",
            "two_columns {a}, {b}, {even}",
            "two_columns {c}, {d}, {even}",
            "two_columns {a}, {b}, {odd}",
            "two_columns {c}, {d}, {odd}",
            "cmp {row}, {end}",
            "bne 3b",
            "4: ldr {end}, [{frame}, #{rest}]",
            "cmp {end}, #0",
            "bne 6f",
            "5: ldrd {v}, {w}, [{frame}, #{sums}]",
            "strd {a}, {b}, [{v}], #8",
            "strd {c}, {d}, [{v}], #8",
            "str {v}, [{frame}, #{sums}]",
            "cmp {v}, {w}",
            "bne 2b",
            "b 7f",
            "6: ldrsb {even}, [{row}], #1",
            "ldrd {v}, {w}, [{panel}], #8",
            "smlabb {a}, {even}, {v}, {a}",
            "smlabt {b}, {even}, {v}, {b}",
            "smlabb {c}, {even}, {w}, {c}",
            "smlabt {d}, {even}, {w}, {d}",
            "subs {end}, #1",
            "bne 6b",
            "b 5b",
            "7:",
            ".purgem two_columns",
            rest = const offset_of!(Frame, rest),
            sums = const offset_of!(Frame, sums),
            frame = in(reg) &raw mut frame,
            row = inout(reg) rows.as_ptr() => _,
            panel = out(reg) _, end = out(reg) _, even = out(reg) _, odd = out(reg) _,
            a = out(reg) _, b = out(reg) _, c = out(reg) _, d = out(reg) _,
            v = out(reg) _, w = out(reg) _,
            options(nostack),
        );
    }
    Some(())
}

/// The bytes for sums within 2^30, and a multiplier whose exponent is negative.
#[inline(never)]
pub(crate) fn requantise(sums: &[i32], multiplier: Multiplier, zero_point: i8, bytes: &mut [i8]) {
    let (quads, shift) = (sums.len().min(bytes.len()) / 4, multiplier.exponent.unsigned_abs());
    if quads == 0 {
        return;
    }
    // SAFETY: It reads and writes no more groups of four than both slices have.
    unsafe {
        asm!(
            "2: .rept 4",
            "ldr {x}, [{sums}], #4",
            // One less if negative, so that ties go away from zero.
            "add {nudge}, {half}, {x}, asr #31",
            "lsl {x}, {x}, #1",
            "smmlar {x}, {x}, {mantissa}, {nudge}",
            "asr {x}, {x}, {shift}",
            "add {x}, {zero_point}",
            "ssat {x}, #8, {x}",
            "strb {x}, [{bytes}], #1",
            ".endr",
            "subs {quads}, #1",
            "bne 2b",
            sums = inout(reg) sums.as_ptr() => _,
            bytes = inout(reg) bytes.as_mut_ptr() => _,
            quads = inout(reg) quads => _,
            mantissa = in(reg) multiplier.mantissa,
            shift = in(reg) u32::from(shift),
            half = in(reg) 1_u32.wrapping_shl(shift.into()) >> 1,
            zero_point = in(reg) i32::from(zero_point),
            x = out(reg) _, nudge = out(reg) _,
            options(nostack),
        );
    }
}

/// The dot products of a row with two columns, which lie one after the other.
#[inline(never)]
pub(crate) fn sums_i16(row: &[i16], columns: &[i16]) -> Option<[i64; 2]> {
    let (first, second) = columns.get(..2 * row.len())?.split_at_checked(row.len())?;
    let (quads, rest) = row.as_chunks::<4>();
    let mut sums = [0_i64; 2];
    for (&x, (&a, &b)) in rest.iter().rev().zip(first.iter().rev().zip(second.iter().rev())) {
        sums = [sums[0] + i64::from(x) * i64::from(a), sums[1] + i64::from(x) * i64::from(b)];
    }
    if quads.is_empty() {
        return Some(sums);
    }
    let [mut a_low, mut b_low] = [sums[0] as u32, sums[1] as u32];
    let [mut a_high, mut b_high] = [(sums[0] >> 32) as i32, (sums[1] >> 32) as i32];
    // SAFETY: It reads the row's whole quads, and as much of each column. Word loads need no
    // alignment.
    unsafe {
        asm!(
            "2: .rept 2",
            "ldr {x}, [{row}], #4",
            "ldr {w}, [{columns}, {step}]",
            "ldr {v}, [{columns}], #4",
            "smlald {b_low}, {b_high}, {x}, {w}",
            "smlald {a_low}, {a_high}, {x}, {v}",
            ".endr",
            "cmp {row}, {end}",
            "bne 2b",
            row = inout(reg) row.as_ptr() => _,
            columns = inout(reg) columns.as_ptr() => _,
            step = in(reg) size_of_val(row),
            end = in(reg) rest.as_ptr(),
            a_low = inout(reg) a_low, a_high = inout(reg) a_high,
            b_low = inout(reg) b_low, b_high = inout(reg) b_high,
            x = out(reg) _, v = out(reg) _, w = out(reg) _,
            options(nostack, readonly),
        );
    }
    Some([i64::from(a_high) << 32 | i64::from(a_low), i64::from(b_high) << 32 | i64::from(b_low)])
}
