//! The inner loop of float GEMV, with an FPU. It loads whole runs of registers, which compilers do not.

use crate::arch::portable::gemv_f32::Four;

/// As the portable `add_products`.
#[inline(always)]
pub(crate) fn add_products(mut sums: Four, weights: &[[Four; 4]], inputs: &[Four]) -> Four {
    let turns @ 1.. = weights.len().min(inputs.len()) else { return sums };
    // SAFETY: each turn reads one item of each slice, and only `sums` is written. All are floats.
    unsafe {
        core::arch::asm!(
            ".macro products first, second",
            "vldmia {weights}!, {{s0-s7}}",
            r".irp weight, s0, s1, s2, s3",
            r"vmul.f32 \weight, \weight, \first",
            ".endr",
            r".irp weight, s4, s5, s6, s7",
            r"vmul.f32 \weight, \weight, \second",
            ".endr",
            "vadd.f32 s12, s12, s0",
            "vadd.f32 s13, s13, s1",
            "vadd.f32 s14, s14, s2",
            "vadd.f32 s15, s15, s3",
            "vadd.f32 s12, s12, s4",
            "vadd.f32 s13, s13, s5",
            "vadd.f32 s14, s14, s6",
            "vadd.f32 s15, s15, s7",
            ".endm",
            "vldmia {sums}, {{s12-s15}}",
            "2: vldmia {inputs}!, {{s8-s11}}",
            "products s8, s9",
            "products s10, s11",
            "subs {turns}, #1",
            "bne 2b",
            "vstmia {sums}, {{s12-s15}}",
            ".purgem products",
            weights = inout(reg) weights.as_ptr() => _,
            inputs = inout(reg) inputs.as_ptr() => _,
            turns = inout(reg) turns => _,
            sums = in(reg) &raw mut sums,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            options(nostack),
        );
    }
    sums
}
