use serde::{Deserialize, Serialize};

/// How integers stand for real numbers: `real = scale * (integer - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Quantisation {
    /// The real distance between two neighbouring integers.
    pub scale: f32,
    /// The integer that stands for zero.
    pub zero_point: i32,
}

impl Quantisation {
    /// Integers that stand for themselves.
    pub const IDENTITY: Self = Self { scale: 1.0, zero_point: 0 };

    /// The integer nearest to `real`, ties away from zero. The caller clamps it to its type.
    #[inline]
    pub fn quantise(self, real: f32) -> i32 {
        // A whole half would round what is just short of a tie up to it.
        let steps = real / self.scale;
        ((steps + 0.5_f32.next_down().copysign(steps)) as i32).saturating_add(self.zero_point)
    }

    /// The real number that `integer` stands for.
    pub fn dequantise(self, integer: i32) -> f32 {
        self.scale * integer.wrapping_sub(self.zero_point) as f32
    }
}
