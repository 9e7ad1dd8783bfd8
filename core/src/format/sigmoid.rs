//! The sigmoid and the hyperbolic tangent in 16 bits, with TensorFlow Lite Micro's results.
//!
//! Both take their argument in units of 1 / [`ONE`], and give Q0.15.

/// The argument that stands for 1. It is three times Q3.12's, so that the table reaches 10.6.
pub const ONE: i32 = 3 << 12;

/// `65536 * sigmoid(i / 24)`. The values are TFLite's, which lie a little above the curve so that
/// the chords between them straddle it. The last is there twice, for loops that saturate an index.
#[rustfmt::skip]
pub(crate) static TABLE: [u16; 257] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535, 65535,
];

/// The table at `position / 2^BITS`, times `2^BITS`. Both functions level out before its end.
#[inline(always)]
fn interpolate<const BITS: u32>(position: u32) -> i32 {
    let position = position.min((255 << BITS) - 1);
    let entry = |index: u32| TABLE.get(index as usize).copied().map_or(0, i32::from);
    let (below, above) = (entry(position >> BITS), entry((position >> BITS) + 1));
    (below << BITS) + (position % (1 << BITS)) as i32 * (above - below)
}

/// From 1 to 32767.
#[inline(always)]
pub fn sigmoid(x: i32) -> i32 {
    let upper = (interpolate::<9>(x.unsigned_abs()) + (1 << 9)) >> 10;
    if x < 0 { (1 << 15) - upper } else { upper }
}

/// `2 * sigmoid(2 * x) - 1`, from -32767 to 32767.
#[inline(always)]
pub fn tanh(x: i32) -> i32 {
    let doubled = interpolate::<8>(x.unsigned_abs());
    let size = (doubled - (1 << 23) + (1 << 7)) >> 8;
    if x < 0 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_are_within_two_steps_of_the_real_functions() {
        for x in (-12 * ONE..12 * ONE).step_by(7).chain([i32::MIN, 0, i32::MAX]) {
            let real = f64::from(x) / f64::from(ONE);
            assert!((f64::from(sigmoid(x)) - 32768.0 / (1.0 + (-real).exp())).abs() < 2.0, "{x}");
            assert!((f64::from(tanh(x)) - 32768.0 * real.tanh()).abs() < 2.0, "{x}");
        }
    }
}
