//! The layout of the signal kernels' tables.

/// The longest real FFT. Its positions and bins fit a `u16`.
pub const MAX_FFT: usize = 1 << 16;
/// The entries of PCAN's table of gains.
pub const PCAN_GAINS: usize = 125;
/// The segments of the logarithm's table of corrections, which has one more entry.
pub const LOG_SEGMENTS: usize = 128;

/// A pass of a complex FFT: it joins each `radix` transforms of `span` points into one.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    pub radix: usize,
    pub span: usize,
}

/// The passes of a real FFT of `length` samples, which is a complex one of half as many points.
///
/// They come in the order of KISS FFT, on which the rounding of integers depends: fives, threes, a
/// two, then fours. They end early at any other prime factor.
pub fn passes(length: usize) -> impl Iterator<Item = Pass> {
    let (mut span, mut left) = (1, length / 2);
    core::iter::from_fn(move || {
        let radix = match left {
            0 | 1 => return None,
            _ if left.is_power_of_two() => 4 >> (left.trailing_zeros() % 2),
            _ => [5, 3].into_iter().find(|&radix| left.is_multiple_of(radix))?,
        };
        let pass = Pass { radix, span };
        (span, left) = (span * radix, left / radix);
        Some(pass)
    })
}

/// Whether there is a real FFT of this length: it is even, with no prime factor above 5.
pub fn is_fft_length(length: usize) -> bool {
    length <= MAX_FFT && passes(length).fold(2, |whole, pass| whole * pass.radix) == length
}
