//! Parameters and per-channel constants of the int16 kernels. `docs/kernels/int16.md` defines them.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::elementwise::Arithmetic;
use super::requantise::{Multiplier, Number};

/// The last step of requantisation: add the zero point, then clamp to the fused activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputStage {
    pub zero_point: i16,
    pub min: i16,
    pub max: i16,
}

impl OutputStage {
    /// The output for a result that is already at its scale.
    #[inline]
    pub fn apply(self, x: i32) -> i16 {
        self.clamp(x.saturating_add(self.zero_point.into()))
    }

    /// The output for a result that has its zero point too.
    #[inline(always)]
    pub fn clamp(self, x: i32) -> i16 {
        x.max(self.min.into()).min(self.max.into()) as i16
    }
}

/// Input and output quantisation of a layer with weights.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct QuantParams {
    /// It is already folded into the biases, so kernels need it only for padding.
    pub input_zero_point: i16,
    pub output: OutputStage,
}

impl Number for i16 {
    type Quant = QuantParams;

    fn padding(quant: QuantParams) -> i16 {
        quant.input_zero_point
    }
}

/// Two neighbouring channels' weights for one input.
pub type WeightPair = [i8; 2];

/// Requantisation of a 32-bit sum in one multiply-add and a shift. The addend holds the bias, the
/// rounding and the zero point.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed(4))]
pub struct FusedScaling {
    pub addend: i64,
    pub mantissa: i32,
    /// Below 32.
    pub shift: u32,
}

impl FusedScaling {
    #[inline(always)]
    pub fn apply(self, sum: i32) -> i32 {
        let line = crate::arithmetic::wide_product(sum, self.mantissa).wrapping_add(self.addend);
        ((line >> 32) as i32).wrapping_shr(self.shift)
    }
}

/// The reference requantisation of a 64-bit sum.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed(4))]
pub struct SumScaling {
    pub bias: i64,
    pub mantissa: i32,
    pub exponent: i16,
    /// Unless it is 0, a sum that fits 32 bits is rounded twice, as in int8.
    pub rounds_twice: u16,
}

impl SumScaling {
    #[inline]
    pub(crate) fn apply(self, sum: i64) -> i32 {
        let multiplier = Multiplier { mantissa: self.mantissa, exponent: self.exponent as i8 };
        scale_sum(multiplier, sum.wrapping_add(self.bias), self.rounds_twice != 0)
    }
}

/// `sum * multiplier`, rounded twice if that is asked for and 32 bits allow it.
#[inline(never)]
pub(crate) fn scale_sum(multiplier: Multiplier, sum: i64, rounds_twice: bool) -> i32 {
    let sum_of_32_bits = i32::try_from(sum).ok().filter(|_| rounds_twice);
    sum_of_32_bits.map_or_else(|| multiplier.apply_wide(sum), |sum| multiplier.apply(sum))
}

/// A filter's output is the float `(sum + bias) * scale`, clamped.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed(4))]
pub struct FloatScaling {
    pub bias: i64,
    pub scale: f32,
    pub min: f32,
    pub max: f32,
}

/// For `BINARY_I16`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BinaryParams {
    pub zero_points: [i16; 2],
    pub arithmetic: Arithmetic,
    pub output: OutputStage,
}

impl BinaryParams {
    /// The bits of fraction that the inputs of Add and Sub gain first.
    pub const HEADROOM: u32 = 15;
}

/// For `RELU_I16`: one slope on each side of zero, then a clamp.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ReluParams {
    pub zero_point: i16,
    pub positive: Multiplier,
    pub negative: Multiplier,
    pub output: OutputStage,
}

/// For `SIGMOID_I16`. The [function](super::sigmoid) takes `x * multiplier / 2^shift`, rounded.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SigmoidParams {
    pub is_tanh: bool,
    pub multiplier: i32,
    pub shift: u8,
}

/// A function's values at every 128th input, from -32768 to 32768.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Table(pub [i16; 513]);

impl Table {
    /// The value at `x`, by linear interpolation.
    #[inline(always)]
    pub fn at(&self, x: i16) -> i16 {
        let index = usize::from((x as u16 ^ 0x8000) >> 7);
        let [below, above] =
            [index, index + 1].map(|at| self.0.get(at).map_or(0, |&y| i32::from(y)));
        (below + (((above - below) * i32::from(x & 127) + 64) >> 7)) as i16
    }
}

/// For `SOFTMAX_I16`. Its data is two tables: `e^x` from -10 to 0, and `1 / x` from 1 to 2.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SoftmaxParams {
    pub axis: usize,
    /// From the input's scale to that of the first table.
    pub multiplier: Multiplier,
}

/// From a reduction's total to an int16 output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Requantise {
    /// Subtracts the inputs' zero points.
    pub bias: i64,
    pub multiplier: Multiplier,
    pub output: OutputStage,
}

/// From a reduction's total to the float `(total + bias) * scale`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Dequantise {
    pub bias: i64,
    pub scale: f32,
}
