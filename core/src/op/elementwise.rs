//! Operators that treat each element alone.

use serde::{Deserialize, Serialize};

/// Bounds on a value. A ReLU is one, and most layers apply theirs as they write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(from = "StoredClamp", into = "StoredClamp")]
#[expect(missing_docs, reason = "the names say it")]
pub struct Clamp {
    pub min: f32,
    pub max: f32,
}

impl Clamp {
    /// No bounds.
    pub const NONE: Self = Self { min: f32::NEG_INFINITY, max: f32::INFINITY };
    /// At least 0.
    pub const RELU: Self = Self { min: 0.0, max: f32::INFINITY };
    /// From 0 to 6.
    pub const RELU6: Self = Self { min: 0.0, max: 6.0 };

    /// `x` within the bounds. NaN stays NaN.
    #[inline]
    pub fn apply(self, x: f32) -> f32 {
        let x = if x < self.min { self.min } else { x };
        if x > self.max { self.max } else { x }
    }

    /// These bounds and then `next`, as one.
    pub fn then(self, next: Self) -> Self {
        Self { min: next.apply(self.min), max: next.apply(self.max) }
    }
}

/// The stored form, in which the two common clamps take one byte.
#[derive(Serialize, Deserialize)]
enum StoredClamp {
    None,
    Relu,
    Between(f32, f32),
}

impl From<Clamp> for StoredClamp {
    fn from(clamp: Clamp) -> Self {
        match clamp {
            _ if clamp == Clamp::NONE => Self::None,
            _ if clamp == Clamp::RELU => Self::Relu,
            Clamp { min, max } => Self::Between(min, max),
        }
    }
}

impl From<StoredClamp> for Clamp {
    fn from(stored: StoredClamp) -> Self {
        match stored {
            StoredClamp::None => Self::NONE,
            StoredClamp::Relu => Self::RELU,
            StoredClamp::Between(min, max) => Self { min, max },
        }
    }
}

/// A function of one element, `x`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formulas name the fields")]
pub enum Function {
    /// ReLU, ReLU6 and any other clip.
    Clamp(Clamp),
    /// `x` if positive, else `slope * x`.
    LeakyRelu { slope: f32 },
    /// `x` if positive, else `alpha * (e^x - 1)`.
    Elu { alpha: f32 },
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// The absolute value.
    Abs,
    /// `ln(1 + e^x)`, which Caffe calls BNLL.
    Softplus,
    /// `(shift + scale * x)^power`.
    Power { power: f32, scale: f32, shift: f32 },
    /// `e^(shift + scale * x)`.
    Exp { scale: f32, shift: f32 },
    /// `gain * ln(shift + scale * x)`.
    Log { gain: f32, scale: f32, shift: f32 },
    /// 1 if `x > threshold`, else 0.
    Threshold { threshold: f32 },
    /// `shift + scale * x`, held between 0 and 1.
    HardSigmoid { scale: f32, shift: f32 },
    /// `x * relu6(x + 3) / 6`.
    HardSwish,
    /// The error function.
    Erf,
    /// `x * (1 + erf(x / √2)) / 2`.
    Gelu,
    /// Rounded down.
    Floor,
    /// The sine, of radians.
    Sin,
    /// The cosine, of radians.
    Cos,
}

impl Function {
    /// The function's name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Clamp(clamp) if *clamp == Clamp::RELU => "ReLU",
            Self::Clamp(_) => "Clamp",
            Self::LeakyRelu { .. } => "LeakyReLU",
            Self::Elu { .. } => "ELU",
            Self::Sigmoid => "Sigmoid",
            Self::Tanh => "Tanh",
            Self::Abs => "Abs",
            Self::Softplus => "Softplus",
            Self::Power { .. } => "Power",
            Self::Exp { .. } => "Exp",
            Self::Log { .. } => "Log",
            Self::Threshold { .. } => "Threshold",
            Self::HardSigmoid { .. } => "HardSigmoid",
            Self::HardSwish => "HardSwish",
            Self::Erf => "Erf",
            Self::Gelu => "GELU",
            Self::Floor => "Floor",
            Self::Sin => "Sin",
            Self::Cos => "Cos",
        }
    }
}

/// A function of two elements, `a` and `b`. Comparisons give 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Pow,
    /// `a` if positive, else `a * b`.
    PRelu,
    Greater,
    GreaterOrEqual,
    Equal,
}

impl Binary {
    /// The function's name, for people.
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "Add",
            Self::Sub => "Sub",
            Self::Mul => "Mul",
            Self::Div => "Div",
            Self::Max => "Max",
            Self::Min => "Min",
            Self::Pow => "Pow",
            Self::PRelu => "PReLU",
            Self::Greater => "Greater",
            Self::GreaterOrEqual => "GreaterOrEqual",
            Self::Equal => "Equal",
        }
    }
}
