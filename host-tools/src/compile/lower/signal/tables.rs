//! The signal kernels' data. `libm` computes it, so that every desktop makes the same bytes.

use std::f64::consts::PI;

use tazzina::format::model::WORD;
use tazzina::format::signal::{LOG_SEGMENTS, MAX_FFT, Pass, is_fft_length, passes};
use tazzina::op::Fft;
use tazzina::tensor::Element;
use zerocopy::{Immutable, IntoBytes};

use crate::Result;

/// A type that holds numbers from -1 to 1.
pub trait Fraction: Element {
    fn nearest(real: f64) -> Self;
}

impl Fraction for i16 {
    fn nearest(real: f64) -> Self {
        (0.5 + real * f64::from(Self::MAX)).floor() as Self
    }
}

impl Fraction for i32 {
    fn nearest(real: f64) -> Self {
        (0.5 + real * f64::from(Self::MAX)).floor() as Self
    }
}

impl Fraction for f32 {
    fn nearest(real: f64) -> Self {
        // The cosine of a right angle is 0, whatever the rounding of pi makes of it.
        if real.abs() < 1e-15 { 0.0 } else { real as Self }
    }
}

/// Tables one after another, each padded to a whole word.
#[derive(Default)]
pub struct Tables(Vec<u8>);

impl Tables {
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn push<T: IntoBytes + Immutable>(&mut self, table: &[T]) {
        self.0.extend(table.as_bytes());
        self.0.resize(self.0.len().next_multiple_of(WORD), 0);
    }

    /// The twiddles of the passes and of the split, the odd radices' roots, and the positions.
    pub fn fft<T: Fraction>(&mut self, Fft { length, inverse }: Fft) -> Result<()> {
        if !is_fft_length(length) {
            refuse!("an FFT of {length} samples is not supported";
                "use an even length up to {MAX_FFT} with no prime factor above 5, such as {}",
                length.clamp(2, MAX_FFT).next_power_of_two());
        }
        let (points, sign) = (length / 2, if inverse { 1.0 } else { -1.0 });
        let turn = |angle: f64| [libm::cos(angle), libm::sin(sign * angle)].map(T::nearest);
        // The order of these operations is KISS FFT's. It decides a tie such as cos(2 pi / 3).
        let root = |index: usize| turn(2.0 * PI * index as f64 / points as f64);

        let (mut twiddles, mut positions) = (Vec::new(), vec![0_u16]);
        for Pass { radix, span } in passes(length) {
            let stride = points / (radix * span);
            twiddles.extend(
                (1..radix).flat_map(|row| (0..span).map(move |at| root(row * at * stride))),
            );
            let spread = |&inner: &u16| (0..radix).map(move |row| (row * span) as u16 + inner);
            positions = positions.iter().flat_map(spread).collect();
        }
        let split = (1..=points / 2).map(|bin| turn(PI * (bin as f64 / points as f64 + 0.5)));
        twiddles.extend(split.chain([points / 3, points / 5, 2 * points / 5].map(root)));
        self.push(&twiddles);
        self.push(&positions);
        Ok(())
    }

    /// The run of each row of `weights` from its first that is not 0 to its last, then those weights.
    pub fn filters<W: Element>(&mut self, weights: &[W], bins: usize) -> Result<()> {
        if bins > u16::MAX.into() {
            refuse!("it filters {bins} bins, and the limit is {}", u16::MAX);
        }
        let (mut runs, mut kept) = (Vec::new(), Vec::new());
        for band in weights.chunks_exact(bins) {
            let counts = |weight: &W| *weight != W::default();
            let first = band.iter().position(counts).unwrap_or(0);
            let end = band.iter().rposition(counts).map_or(0, |last| last + 1);
            runs.push([first as u16, (end - first) as u16]);
            kept.extend(&band[first..end]);
        }
        self.push(&runs);
        self.push::<W>(&kept);
        Ok(())
    }

    pub fn log_corrections(&mut self) {
        let ends = (0..=LOG_SEGMENTS).map(|end| end as f64 / LOG_SEGMENTS as f64);
        let corrections = ends.map(|x| ((libm::log2(1.0 + x) - x) * 65536.0).round() as u16);
        self.push(&corrections.collect::<Vec<_>>());
    }
}
