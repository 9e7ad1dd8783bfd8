//! Int8 Mul, four elements at a time.

use crate::arch::args::Product;

/// Replaces each of `firsts` by its product with one of `seconds`.
#[inline(never)]
pub(crate) fn multiply(product: &Product, firsts: &mut [i8], seconds: &[i8]) {
    // SAFETY: The loop is predicated, so it touches just as many bytes as both slices have.
    unsafe {
        helium!(
            "vdup.32 q3, {min}",
            "vdup.32 q4, {max}",
            "wlstp.32 lr, {count}, 3f",
            "2:",
            "vldrb.s32 q0, [r0]",
            "vadd.i32 q0, q0, {first}",
            "vldrb.s32 q1, [r1], #4",
            "vadd.i32 q1, q1, {second}",
            "vmul.i32 q0, q0, q1",
            // One less for a negative product sends its ties away from zero.
            "vshr.s32 q1, q0, #31",
            "vqrdmulh.s32 q0, q0, {mantissa}",
            "vadd.i32 q1, q1, {addend}",
            "vadd.i32 q0, q0, q1",
            "vshl.s32 q0, {shift}",
            "vmax.s32 q0, q0, q3",
            "vmin.s32 q0, q0, q4",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            count = in(reg) firsts.len().min(seconds.len()),
            first = in(reg) product.offsets[0],
            second = in(reg) product.offsets[1],
            mantissa = in(reg) product.mantissa,
            addend = in(reg) product.addend,
            shift = in(reg) product.shift.wrapping_neg(),
            min = in(reg) i32::from(product.bounds.min),
            max = in(reg) i32::from(product.bounds.max),
            inout("r0") firsts.as_mut_ptr() => _,
            inout("r1") seconds.as_ptr() => _,
        );
    }
}
