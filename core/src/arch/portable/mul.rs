//! Int8 Mul.

use crate::arch::args::Product;
use crate::arithmetic::wide_product;

/// Replaces each of `firsts` by its product with one of `seconds`.
#[inline(never)]
pub(crate) fn multiply(product: &Product, firsts: &mut [i8], seconds: &[i8]) {
    let Product { offsets: [first, second], mantissa, addend, shift, bounds } = *product;
    let unbounded = |a: i8, b: i8| {
        let twice = 2 * (i32::from(a) + first) * (i32::from(b) + second);
        // One less for a negative product sends its ties away from zero.
        let addend = i64::from(addend + (twice >> 31)) << 32;
        let sum = wide_product(twice, mantissa).wrapping_add(addend).wrapping_add(1 << 31);
        ((sum >> 32) as i32).wrapping_shr(shift)
    };
    // The usual bounds are the type's own, which take one instruction.
    let saturated = |a, b| unbounded(a, b).clamp(i8::MIN.into(), i8::MAX.into()) as i8;
    let mut done = 0;
    if (bounds.min, bounds.max) == (i8::MIN, i8::MAX) {
        for ([a, b], &[x, y]) in firsts.as_chunks_mut().0.iter_mut().zip(seconds.as_chunks().0) {
            (*a, *b) = (saturated(*a, x), saturated(*b, y));
        }
        done = firsts.len().min(seconds.len()) / 2 * 2;
    }
    for (a, &b) in firsts.iter_mut().zip(seconds).skip(done) {
        *a = unbounded(*a, b).max(bounds.min.into()).min(bounds.max.into()) as i8;
    }
}
