//! Int8 Add, four elements at a time.

use crate::arch::args::Adder;

/// Replaces each of `firsts` by its sum with one of `seconds`.
#[inline(never)]
pub(crate) fn add<const EVEN: bool>(adder: Adder<EVEN>, firsts: &mut [i8], seconds: &[i8]) {
    // SAFETY: The loop is predicated, so it touches just as many bytes as both slices have.
    unsafe {
        helium!(
            "vdup.32 q3, {min}",
            "vdup.32 q4, {max}",
            "vdup.32 q5, {first}",
            ".if {even}",
            "vdup.32 q6, {zero_point}",
            "vmov.i32 q7, #1",
            ".endif",
            "wlstp.32 lr, {count}, 3f",
            "2:",
            "vldrb.s32 q0, [r0]",
            "vmlas.s32 q0, q5, {offset}",
            "vldrb.s32 q1, [r1], #4",
            "vmla.s32 q0, q1, {second}",
            ".if {even}",
            "vmov q1, q0",
            "vshl.s32 q1, {shift}",
            "veor q1, q1, q6",
            "vand q1, q1, q7",
            "vsub.i32 q0, q0, q1",
            ".endif",
            "vshl.s32 q0, {shift}",
            "vmax.s32 q0, q0, q3",
            "vmin.s32 q0, q0, q4",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            even = const EVEN as u8,
            zero_point = in(reg) i32::from(adder.zero_point),
            count = in(reg) firsts.len().min(seconds.len()),
            first = in(reg) adder.sum.weights[0],
            second = in(reg) adder.sum.weights[1],
            offset = in(reg) adder.sum.offset,
            shift = in(reg) -i32::from(adder.sum.shift % 32),
            min = in(reg) i32::from(adder.sum.min),
            max = in(reg) i32::from(adder.sum.max),
            inout("r0") firsts.as_mut_ptr() => _,
            inout("r1") seconds.as_ptr() => _,
        );
    }
}
