//! Int8 depthwise convolution of four channels, with no copy of the input.

/// Each channel's sum over taps that lie `step` apart. `None` if there are none, or too few inputs.
#[inline(never)] // Inlined, its accumulators would spill.
pub(crate) fn sums(mut input: &[i8], step: usize, weights: &[[i8; 4]]) -> Option<[i32; 4]> {
    weights.first()?;
    let mut sums = [0_i32; 4];
    for tap in weights {
        for ((sum, &x), &weight) in sums.iter_mut().zip(input.first_chunk::<4>()?).zip(tap) {
            *sum = sum.wrapping_add(i32::from(x) * i32::from(weight));
        }
        input = input.get(step..).unwrap_or_default();
    }
    Some(sums)
}
