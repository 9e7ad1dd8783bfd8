//! How a value's elements are spread, and the range that int8 should cover.

use tazzina::tensor::Quantisation;

/// Real numbers from `min` to `max`. Zero is always among them, since padding must be exact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub min: f32,
    pub max: f32,
    /// Whether only whole numbers were seen.
    pub is_whole: bool,
}

impl Range {
    pub const ZERO: Self = Self { min: 0.0, max: 0.0, is_whole: true };

    /// The range of those that are finite. An empty pooling window gives `f32::MIN`, which is not.
    pub fn of(values: &[f32]) -> Self {
        let mut range = Self::ZERO;
        for &x in values {
            if x > range.max && x < f32::MAX {
                range.max = x;
            } else if x < range.min && x > f32::MIN {
                range.min = x;
            }
        }
        Self { is_whole: values.iter().all(|x| x.fract() == 0.0), ..range }
    }

    pub fn union(self, other: Self) -> Self {
        let is_whole = self.is_whole && other.is_whole;
        Self { min: self.min.min(other.min), max: self.max.max(other.max), is_whole }
    }

    /// Spreads the range over the integers from `least` to `greatest`. Whole numbers that fit stay
    /// exact.
    pub fn over(self, least: i32, greatest: i32) -> Quantisation {
        let (span, steps) = (self.max - self.min, (greatest - least) as f32);
        let scale = match span {
            ..1e-30 => 1.0 / steps,
            _ if self.is_whole && span <= steps => 1.0 / (steps / span).floor(),
            _ => span / steps,
        };
        Quantisation {
            scale,
            zero_point: (least - (self.min / scale).round() as i32).min(greatest),
        }
    }

    pub fn int8(self) -> Quantisation {
        self.over(i8::MIN.into(), i8::MAX.into())
    }

    /// Symmetric, as the int16 kernels prefer. There are bits to spare, so it reaches twice as far
    /// as the range, unless whole numbers would then not be exact.
    pub fn int16(self) -> Quantisation {
        let (reach, steps) = (self.max.max(-self.min), f32::from(i16::MAX));
        let scale = match reach {
            ..1e-30 => 1.0 / steps,
            _ if self.is_whole && reach <= steps => 1.0 / (steps / 2.0 / reach).floor().max(1.0),
            _ => 2.0 * reach / steps,
        };
        Quantisation { scale, zero_point: 0 }
    }
}

/// Bins are a float's exponent and first mantissa bits, so no range need be known beforehand.
const BIN_SHIFT: u32 = 19;
const FIRST_BIN: u32 = 1e-9f32.to_bits() >> BIN_SHIFT;
const BINS: usize = ((1e9f32.to_bits() >> BIN_SHIFT) - FIRST_BIN) as usize;

/// An example is an outlier if it reaches this many times as far as three in four examples do.
const OUTLIER_FACTOR: f32 = 3.0;

#[derive(Clone)]
pub struct Histogram {
    /// By sign, then by magnitude.
    counts: [Vec<u32>; 2],
    /// The range of each example.
    examples: Vec<Range>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { counts: [vec![0; BINS], vec![0; BINS]], examples: Vec::new() }
    }
}

impl Histogram {
    pub fn add_example(&mut self, values: &[f32]) {
        self.examples.push(Range::of(values));
        for &x in values {
            let bin = (x.abs().to_bits() >> BIN_SHIFT).wrapping_sub(FIRST_BIN) as usize;
            if bin < BINS {
                let count = &mut self.counts[usize::from(x < 0.0)][bin];
                *count = count.saturating_add(1);
            }
        }
    }

    pub fn whole_range(&self) -> Range {
        self.examples.iter().copied().fold(Range::ZERO, Range::union)
    }

    /// The range of the examples that are no outliers.
    pub fn usual_range(&self) -> Range {
        let reach = |range: &Range| range.max.max(-range.min);
        let mut reaches: Vec<_> = self.examples.iter().map(reach).filter(|&x| x > 0.0).collect();
        reaches.sort_by(f32::total_cmp);
        let fence = reaches.get(reaches.len() * 3 / 4).map_or(0.0, |reach| reach * OUTLIER_FACTOR);
        let usual = self.examples.iter().filter(|range| reach(range) <= fence);
        usual.copied().fold(Range::ZERO, Range::union)
    }

    /// The part of the usual range at which rounding and saturation together err least.
    pub fn best_range(&self) -> Range {
        let usual = self.usual_range();
        let reach = usual.max.max(-usual.min);
        if usual.is_whole && usual.max - usual.min <= 255.0 {
            return usual;
        }
        let cut = |limit: f32| Range {
            min: usual.min.max(-limit),
            max: usual.max.min(limit),
            is_whole: false,
        };
        let candidates = (0..32).map(|step| cut(reach * 0.93f32.powi(step)));
        let scored = candidates.map(|range| (self.squared_error(range, usual), range));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(usual, |(_, range)| range)
    }

    fn squared_error(&self, range: Range, usual: Range) -> f64 {
        let rounding = f64::from((range.max - range.min) / 255.0).powi(2) / 12.0;
        let sides = [(range.max, usual.max), (-range.min, -usual.min)];
        let mut total = 0.0;
        for (counts, (limit, fence)) in self.counts.iter().zip(sides) {
            for (bin, &count) in (FIRST_BIN..).zip(counts).filter(|&(_, &count)| count > 0) {
                let middle = f32::from_bits(bin << BIN_SHIFT | 1 << (BIN_SHIFT - 1));
                let beyond = f64::from(middle.min(fence) - limit).max(0.0);
                total += f64::from(count) * (rounding + beyond * beyond);
            }
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_stay_exact() {
        let bytes = Range::of(&[3.0, 250.0]).int8();
        assert_eq!(bytes, Quantisation { scale: 1.0, zero_point: -128 });
        let few = Range::of(&[-2.0, 5.0]).int8();
        assert!((-2..=5).all(|x| (few.dequantise(few.quantise(x as f32)) - x as f32).abs() < 1e-6));
    }

    #[test]
    fn an_outlying_example_is_left_out() {
        let mut histogram = Histogram::default();
        (1..=9).for_each(|i| histogram.add_example(&[-0.5, 1.0 + i as f32 / 10.0]));
        histogram.add_example(&[-0.5, 900.5]);
        assert_eq!((histogram.whole_range().max, histogram.usual_range().max), (900.5, 1.9));
    }
}
