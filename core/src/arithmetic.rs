//! Long products, and quotients. Armv6-M has no instruction for either, and the compiler's routines
//! take 40 to 100 where the numbers that kernels meet need far fewer.

/// The exact product.
#[inline(always)]
pub(crate) fn wide_product(a: i32, b: i32) -> i64 {
    if cfg!(thumb1) { by_halves(a, b) } else { i64::from(a) * i64::from(b) }
}

#[inline(never)] // A micro:bit has no flash to spare.
fn by_halves(a: i32, b: i32) -> i64 {
    let [(a_high, a_low), (b_high, b_low)] = [(a >> 16, a & 0xFFFF), (b >> 16, b & 0xFFFF)];
    let first = a_high * b_low + ((a_low as u32 * b_low as u32) >> 16) as i32;
    let second = a_low * b_high + (first & 0xFFFF);
    let high = a_high * b_high + (first >> 16) + (second >> 16);
    i64::from(high) << 32 | i64::from(a.wrapping_mul(b) as u32)
}

/// `a.checked_mul(b)`.
#[inline(always)]
pub(crate) fn checked_product(a: usize, b: usize) -> Option<usize> {
    if cfg!(thumb1) { checked_if_large(a, b) } else { a.checked_mul(b) }
}

#[inline(always)]
fn checked_if_large(a: usize, b: usize) -> Option<usize> {
    #[cold]
    #[inline(never)]
    fn overflows(a: usize, b: usize) -> bool {
        a.checked_mul(b).is_none()
    }
    ((a | b) >> 16 == 0 || !overflows(a, b)).then(|| a.wrapping_mul(b))
}

/// `a.saturating_mul(b)`.
#[inline(always)]
pub(crate) fn saturating_product(a: usize, b: usize) -> usize {
    checked_product(a, b).unwrap_or(usize::MAX)
}

/// `a.checked_div(b)`.
#[inline(always)]
pub(crate) fn checked_quotient(a: usize, b: usize) -> Option<usize> {
    if cfg!(thumb1) { (b > 0).then(|| by_shifting(a, b)) } else { a.checked_div(b) }
}

/// `a / b`, or `a` if `b` is 0. Most of the divisors of a geometry are 1, which takes no division.
#[inline(always)]
pub(crate) fn quotient(a: usize, b: usize) -> usize {
    if b > 1 { checked_quotient(a, b).unwrap_or(a) } else { a }
}

/// Its time goes with the bits of the quotient, which is mostly small.
#[inline(never)]
fn by_shifting(mut rest: usize, divisor: usize) -> usize {
    if divisor == 1 {
        return rest;
    }
    let (mut multiple, mut quotient) = (divisor, 0);
    while multiple <= rest >> 1 {
        multiple <<= 1;
    }
    while multiple >= divisor {
        quotient <<= 1;
        if rest >= multiple {
            (rest, quotient) = (rest - multiple, quotient + 1);
        }
        multiple >>= 1;
    }
    quotient
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_ways_give_the_same_results() {
        let sizes = [0, 1, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0x1234_5678, 0x7FFF_0000, i32::MAX];
        let numbers = sizes.into_iter().flat_map(|size| [size, !size]);
        for (a, b) in numbers.clone().flat_map(|a| numbers.clone().map(move |b| (a, b))) {
            assert_eq!(by_halves(a, b), i64::from(a) * i64::from(b), "{a} * {b}");
            let (a, b) = (a as usize, b as usize);
            assert_eq!(checked_if_large(a, b), a.checked_mul(b), "{a} * {b}");
            assert_eq!(by_shifting(a, b.max(1)), a / b.max(1), "{a} / {b}");
        }
    }
}
