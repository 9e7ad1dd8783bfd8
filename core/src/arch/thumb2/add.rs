//! Int8 Add, four elements at a time.

use crate::arch::args::Adder;
use crate::format::elementwise::WeightedSum;

/// Replaces each of `firsts` by its sum with one of `seconds`.
#[inline(never)]
pub(crate) fn add<const EVEN: bool>(adder: Adder<EVEN>, firsts: &mut [i8], seconds: &[i8]) {
    let WeightedSum { weights, offset, shift, min, max } = adder.sum;
    // The loop only saturates, since most activations have the same bounds as a byte.
    let saturates = !EVEN && (min, max) == (i8::MIN, i8::MAX);
    let done = if saturates { firsts.len().min(seconds.len()) / 4 * 4 } else { 0 };
    if done > 0 {
        // SAFETY: Both slices have that many bytes, which are whole turns of the loop.
        unsafe {
            core::arch::asm!(
                "2:",
                ".rept 2",
                "ldrsb {b}, [{first}, #1]",
                "ldrsb {a}, [{first}]",
                "ldrsb {y}, [{second}, #1]",
                "ldrsb {x}, [{second}], #2",
                "mla {a}, {a}, {first_weight}, {offset}",
                "mla {b}, {b}, {first_weight}, {offset}",
                "mla {a}, {x}, {second_weight}, {a}",
                "mla {b}, {y}, {second_weight}, {b}",
                "asrs {a}, {shift}",
                "asrs {b}, {shift}",
                "ssat {a}, #8, {a}",
                "ssat {b}, #8, {b}",
                "strb {b}, [{first}, #1]",
                "strb {a}, [{first}], #2",
                ".endr",
                "cmp {second}, {end}",
                "bne 2b",
                first = inout(reg) firsts.as_mut_ptr() => _,
                second = inout(reg) seconds.as_ptr() => _,
                end = in(reg) seconds.as_ptr().add(done),
                first_weight = in(reg) weights[0],
                second_weight = in(reg) weights[1],
                offset = in(reg) offset,
                shift = in(reg) u32::from(shift % 32),
                a = out(reg) _, b = out(reg) _, x = out(reg) _, y = out(reg) _,
                options(nostack),
            );
        }
    }
    firsts.iter_mut().zip(seconds).skip(done).for_each(|(a, &b)| *a = adder.apply(*a, b));
}
