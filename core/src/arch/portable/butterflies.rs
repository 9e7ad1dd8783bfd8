//! The passes of a mixed-radix FFT that decimates in time, for any scalar.
//!
//! A pass of radix `R` takes `R - 1` rows of twiddles. It joins every `R` transforms that are as long
//! as a row into one, in place.

use crate::arch::complex::{Complex, Scalar};

#[inline(never)]
pub(crate) fn radix4<T: Scalar>(points: &mut [Complex<T>], twiddles: &[Complex<T>]) -> Option<()> {
    let span = Some(twiddles.len() / 3).filter(|&span| span > 0)?;
    let (first, rest) = twiddles.split_at_checked(span)?;
    let (second, third) = rest.split_at_checked(span)?;
    for group in points.chunks_exact_mut(4 * span) {
        let (front, back) = group.split_at_mut_checked(2 * span)?;
        let (a, b) = front.split_at_mut_checked(span)?;
        let (c, d) = back.split_at_mut_checked(span)?;
        for at in 0..span {
            let (a, b, c, d) = (a.get_mut(at)?, b.get_mut(at)?, c.get_mut(at)?, d.get_mut(at)?);
            let (x0, x2) = (a.scaled::<4>(), c.scaled::<4>() * *second.get(at)?);
            let (x1, x3) = (b.scaled::<4>() * *first.get(at)?, d.scaled::<4>() * *third.get(at)?);
            (*a, *c) = (x0 + x2 + (x1 + x3), x0 + x2 - (x1 + x3));
            [*b, *d] = (x0 - x2).cross(x1 - x3);
        }
    }
    Some(())
}

#[inline(never)]
pub(crate) fn radix2<T: Scalar>(points: &mut [Complex<T>], twiddles: &[Complex<T>]) -> Option<()> {
    let span = Some(twiddles.len()).filter(|&span| span > 0)?;
    for group in points.chunks_exact_mut(2 * span) {
        let (a, b) = group.split_at_mut_checked(span)?;
        for (at, &twiddle) in twiddles.iter().enumerate() {
            let (a, b) = (a.get_mut(at)?, b.get_mut(at)?);
            let (x0, x1) = (a.scaled::<2>(), b.scaled::<2>() * twiddle);
            (*a, *b) = (x0 + x1, x0 - x1);
        }
    }
    Some(())
}

/// `root` is the first cube root of unity.
#[inline(never)]
pub(crate) fn radix3<T: Scalar>(
    points: &mut [Complex<T>],
    twiddles: &[Complex<T>],
    Complex([_, sine]): Complex<T>,
) -> Option<()> {
    odd_pass(points, twiddles, |[x0, x1, x2]| {
        let Complex([re, im]) = x1 + x2;
        let half = Complex([re.half_sum(T::default()), im.half_sum(T::default())]);
        let [y2, y1] = (x0 - half).cross((x1 - x2).times_real(sine));
        [x0 + (x1 + x2), y1, y2]
    })
}

/// The roots are the first and the second fifth root of unity.
#[inline(never)]
pub(crate) fn radix5<T: Scalar>(
    points: &mut [Complex<T>],
    twiddles: &[Complex<T>],
    [Complex([cos1, sin1]), Complex([cos2, sin2])]: [Complex<T>; 2],
) -> Option<()> {
    odd_pass(points, twiddles, |[x0, x1, x2, x3, x4]| {
        let (outer, inner) = (x1 + x4, x2 + x3);
        let (outer_odd, inner_odd) = (x1 - x4, x2 - x3);
        let [y4, y1] = (x0 + outer.times_real(cos1) + inner.times_real(cos2))
            .cross(outer_odd.times_real(sin1) + inner_odd.times_real(sin2));
        let [y3, y2] = (x0 + outer.times_real(cos2) + inner.times_real(cos1))
            .cross(outer_odd.times_real(sin2) - inner_odd.times_real(sin1));
        [x0 + (outer + inner), y1, y2, y3, y4]
    })
}

#[inline(always)]
fn odd_pass<T: Scalar, const R: usize>(
    points: &mut [Complex<T>],
    twiddles: &[Complex<T>],
    butterfly: impl Fn([Complex<T>; R]) -> [Complex<T>; R],
) -> Option<()> {
    let span = Some(twiddles.len() / (R - 1)).filter(|&span| span > 0)?;
    for group in points.chunks_exact_mut(R * span) {
        for at in 0..span {
            let mut inputs = [Complex::default(); R];
            for (row, input) in inputs.iter_mut().enumerate() {
                *input = group.get(row * span + at)?.scaled::<R>();
                if row > 0 {
                    *input = *input * *twiddles.get((row - 1) * span + at)?;
                }
            }
            for (row, output) in butterfly(inputs).iter().enumerate() {
                *group.get_mut(row * span + at)? = *output;
            }
        }
    }
    Some(())
}

/// Turns the transform of a real signal's pairs into that signal's spectrum. `points` leaves out
/// point 0. Each twiddle serves a point from the front and its mirror image from the back.
#[inline(never)]
pub(crate) fn split<T: Scalar>(points: &mut [Complex<T>], twiddles: &[Complex<T>]) -> Option<()> {
    for (front, &twiddle) in twiddles.iter().enumerate() {
        let back = points.len().checked_sub(front + 1)?;
        let x = points.get(front)?.scaled::<2>();
        let mirror = points.get(back)?.conjugate().scaled::<2>();
        let (Complex([a, b]), Complex([c, d])) = (x + mirror, (x - mirror) * twiddle);
        *points.get_mut(front)? = Complex([a.half_sum(c), b.half_sum(d)]);
        *points.get_mut(back)? = Complex([a.half_difference(c), d.half_difference(b)]);
    }
    Some(())
}
