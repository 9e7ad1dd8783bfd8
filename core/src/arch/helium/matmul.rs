//! Integer MatMul, eight elements at a time. Predication ends each row.

use crate::format::quantised::{PANEL_COLUMNS, panel_words};
use crate::format::requantise::Multiplier;

/// Where the int8 panel keeps element `index` of its first column, and the step to the next column.
#[inline]
pub(crate) fn slot(index: usize, _depth: usize) -> (usize, usize) {
    ((index & !7) * PANEL_COLUMNS + (index & 7), 8)
}

/// For each of `sums`, the panel's biases plus its products with the next row of `depth` bytes.
#[inline(never)]
pub(crate) fn sums_i8(
    rows: &[i8],
    depth: usize,
    panel: &[i32],
    sums: &mut [[i32; PANEL_COLUMNS]],
) -> Option<()> {
    let bytes = sums.len().checked_mul(depth)?;
    if bytes == 0 || bytes > rows.len() || panel_words(depth) > panel.len() {
        return None;
    }
    let sums = sums.as_mut_ptr_range();
    // SAFETY: For each of the sums it reads `depth` bytes and a panel of that depth, as checked above.
    unsafe {
        helium!(
            "2: ldm {panel}, {{r0, r2, r4, r8}}",
            "add {columns}, {panel}, #16",
            "mov r1, {row}",
            "add {row}, {depth}",
            "dlstp.16 lr, {depth}",
            "3: vldrb.s16 q0, [r1], #8",
            "vldrh.u16 q1, [{columns}], #16",
            "vmlava.s16 r0, q0, q1",
            "vldrh.u16 q1, [{columns}], #16",
            "vmlava.s16 r2, q0, q1",
            "vldrh.u16 q1, [{columns}], #16",
            "vmlava.s16 r4, q0, q1",
            "vldrh.u16 q1, [{columns}], #16",
            "vmlava.s16 r8, q0, q1",
            "letp lr, 3b",
            "stm {sums}!, {{r0, r2, r4, r8}}",
            "cmp {sums}, {end}",
            "bne 2b",
            panel = in(reg) panel.as_ptr(),
            depth = in(reg) depth,
            end = in(reg) sums.end,
            row = inout(reg) rows.as_ptr() => _,
            sums = inout(reg) sums.start => _,
            columns = out(reg) _,
            out("r0") _, out("r1") _, out("r2") _, out("r4") _, out("r8") _,
        );
    }
    Some(())
}

/// The bytes for sums within 2^30, and a multiplier whose exponent is negative.
#[inline(never)]
pub(crate) fn requantise(sums: &[i32], multiplier: Multiplier, zero_point: i8, bytes: &mut [i8]) {
    // SAFETY: The loop is predicated, so it touches just as many elements as both slices have.
    unsafe {
        helium!(
            "vmov.i32 q2, #127",
            "vmvn.i32 q3, #127",
            "wlstp.32 lr, {count}, 3f",
            "2: vldrw.u32 q0, [{sums}], #16",
            "vqrdmulh.s32 q0, q0, {mantissa}",
            // One less if negative, so that ties go away from zero.
            "vshr.s32 q1, q0, #31",
            "vadd.i32 q0, q0, q1",
            "vrshl.s32 q0, {exponent}",
            "vadd.i32 q0, q0, {zero_point}",
            "vmin.s32 q0, q0, q2",
            "vmax.s32 q0, q0, q3",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            count = in(reg) sums.len().min(bytes.len()),
            mantissa = in(reg) multiplier.mantissa,
            exponent = in(reg) i32::from(multiplier.exponent),
            zero_point = in(reg) i32::from(zero_point),
            sums = inout(reg) sums.as_ptr() => _,
            inout("r0") bytes.as_mut_ptr() => _,
        );
    }
}

/// The dot products of a row with two columns, which lie one after the other.
#[inline(never)]
pub(crate) fn sums_i16(row: &[i16], columns: &[i16]) -> Option<[i64; 2]> {
    let (first, second) = columns.get(..2 * row.len())?.split_at_checked(row.len())?;
    let (mut a_low, mut a_high, mut b_low, mut b_high) = (0_u32, 0_i32, 0_u32, 0_i32);
    // SAFETY: The loop is predicated, so it reads the row and as much of each column.
    unsafe {
        helium!(
            "wlstp.16 lr, {count}, 3f",
            "2: vldrh.u16 q0, [{row}], #16",
            "vldrh.u16 q1, [{first}], #16",
            "vmlalva.s16 r0, r1, q0, q1",
            "vldrh.u16 q1, [{second}], #16",
            "vmlalva.s16 r2, r3, q0, q1",
            "letp lr, 2b",
            "3:",
            count = in(reg) row.len(),
            row = inout(reg) row.as_ptr() => _,
            first = inout(reg) first.as_ptr() => _,
            second = inout(reg) second.as_ptr() => _,
            inout("r0") a_low, inout("r1") a_high, inout("r2") b_low, inout("r3") b_high,
        );
    }
    Some([i64::from(a_high) << 32 | i64::from(a_low), i64::from(b_high) << 32 | i64::from(b_low)])
}
