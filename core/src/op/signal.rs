//! Signal processing: audio features, the FFT, and the stages of TFLite Micro's front end.

use serde::{Deserialize, Serialize};

use super::{Clamp, require};
use crate::tensor::{Shape, ShapeError};

/// A signal operator. All but those that take samples work on each row, which is a run along the last axis.
///
/// Inputs that are called tables must be constants, and come last.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Signal {
    /// `i16` samples to `u32` band amplitudes, as TFLite Micro's front end has them before noise
    /// reduction. Tables: an `i16` taper `[frame]`, and `u16` filters `[bands, bins]`.
    MicroBands(Framing),
    /// The rest of that front end, from its bands and their noise estimates to `f32` features. Its
    /// table is PCAN's gains.
    MicroFeatures(MicroFeatures),
    /// `i16` samples to `f32` features. Tables: a taper `[frame]`, filters `[bands, bins]`, and for
    /// MFCC the cosines `[coefficients, bands]`.
    LogMel(LogMel),
    /// The real FFT of `i16`, `i32` or `f32`.
    Fft(Fft),
    /// `i16` times an `i16` table, shifted right and saturated.
    Taper { shift: u8 },
    /// By how many bits a row of `i16` can be shifted left, as one `i32`.
    Headroom,
    /// A row of `i16` shifted left by its `i32` in the second input.
    ShiftLeft,
    /// The squared magnitude of `i16` pairs as `u32`, and 0 outside these bins.
    Energy { start: usize, end: usize },
    /// The magnitude of `f32` pairs.
    Magnitude,
    /// `u32` to `u64`, weighted by a table of `u16` filters `[bands, bins]`.
    FilterBank { bands: usize },
    /// The `u32` nearest the root of each `u64`, shifted right by its row's `i32` in the second input.
    SquareRoot,
    /// A running mean of `u32` rows, which starts from the second input. A third, one `u32`, says
    /// how many rows to pass over first.
    NoiseEstimate(Smoothing),
    /// `u32` less its noise estimate, which is the second input.
    SpectralSubtraction(Subtraction),
    /// Per-channel amplitude normalisation of `u32` by its noise estimate, with a table of gains.
    Pcan { shift: u8 },
    /// The natural logarithm of `u32`, as `i16`.
    IntegerLog(IntegerLog),
}

/// How samples become frames of mel bands. Lengths are in samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Framing {
    pub frame: usize,
    pub hop: usize,
    pub fft: usize,
    pub bands: usize,
}

/// Log-mel features, or their MFCC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct LogMel {
    pub framing: Framing,
    /// With it, the input has one more sample before its first frame.
    pub preemphasis: Option<f32>,
    /// Whether the filters weigh magnitudes, and not their squares.
    pub takes_root: bool,
    /// A band's logarithm is `gain * ln(max(x + epsilon, floor))`.
    pub epsilon: f32,
    pub floor: f32,
    pub gain: f32,
    /// How many cosine coefficients take the bands' place.
    pub coefficients: Option<usize>,
    pub scaling: Scaling,
}

/// The last stages of TFLite Micro's front end, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MicroFeatures {
    pub subtraction: Subtraction,
    pub pcan_shift: u8,
    pub log: IntegerLog,
    pub scaling: Scaling,
}

/// `x * scale + offset`, within `clip`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Scaling {
    pub scale: f32,
    pub offset: f32,
    pub clip: Clamp,
}

/// Forwards, a row is cut or padded to `length`, and gives `length / 2 + 1` complex pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Fft {
    pub length: usize,
    pub inverse: bool,
}

/// `estimate = ((x << input_shift) * new + estimate * old) >> bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Smoothing {
    /// `[new, old]` for even bands, and for odd ones.
    pub weights: [[u32; 2]; 2],
    pub input_shift: u8,
    pub bits: u8,
    /// Whether the estimate is kept from exceeding the shifted input.
    pub clamps: bool,
}

/// The greater of `((x << input_shift) - estimate) >> input_shift` and `x * remaining >> bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Subtraction {
    pub remaining: u32,
    pub input_shift: u8,
    pub bits: u8,
}

/// `scale * ln(x << input_shift)`. A negative shift is to the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct IntegerLog {
    pub input_shift: i8,
    pub scale: u32,
}

impl Signal {
    /// The shape of the output.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, ShapeError> {
        let input = inputs.first().ok_or(ShapeError::Inputs { expected: 1, found: 0 })?;
        let axis = input.rank().saturating_sub(1);
        let width = input.length(axis)?;
        let width = match *self {
            Self::MicroBands(op) => return Shape::new(&[op.frames(input.elements())?, op.bands]),
            Self::LogMel(op) => return Shape::new(&[op.frames(input.elements())?, op.width()]),
            Self::Fft(op) => op.output_width(width)?,
            Self::Headroom => 1,
            Self::Energy { .. } | Self::Magnitude => width / 2,
            Self::FilterBank { bands } => bands,
            _ => width,
        };
        input.with_length(axis, width)
    }

    /// The operator's name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::MicroBands(_) => "MicroBands",
            Self::MicroFeatures(_) => "MicroFeatures",
            Self::LogMel(LogMel { coefficients: None, .. }) => "LogMel",
            Self::LogMel(_) => "MFCC",
            Self::Fft(Fft { inverse: false, .. }) => "FFT",
            Self::Fft(_) => "InverseFFT",
            Self::Taper { .. } => "Taper",
            Self::Headroom => "Headroom",
            Self::ShiftLeft => "ShiftLeft",
            Self::Energy { .. } => "Energy",
            Self::Magnitude => "Magnitude",
            Self::FilterBank { .. } => "FilterBank",
            Self::SquareRoot => "SquareRoot",
            Self::NoiseEstimate(_) => "NoiseEstimate",
            Self::SpectralSubtraction(_) => "SpectralSubtraction",
            Self::Pcan { .. } => "PCAN",
            Self::IntegerLog(_) => "IntegerLog",
        }
    }
}

impl Framing {
    /// How many whole frames this many samples hold.
    pub fn frames(&self, samples: usize) -> Result<usize, ShapeError> {
        require(self.hop > 0, "the hop must be at least one sample")?;
        require((1..=self.fft).contains(&self.frame), "a frame must fit its FFT")?;
        let short = ShapeError::Window { window: self.frame, input: samples };
        Ok(samples.checked_sub(self.frame).ok_or(short)? / self.hop + 1)
    }
}

impl LogMel {
    /// How many samples come before the first frame.
    pub fn lookback(&self) -> usize {
        self.preemphasis.is_some().into()
    }

    /// How many whole frames an input of this many samples holds.
    pub fn frames(&self, samples: usize) -> Result<usize, ShapeError> {
        self.framing.frames(samples.saturating_sub(self.lookback()))
    }

    /// The features in a frame.
    pub fn width(&self) -> usize {
        self.coefficients.unwrap_or(self.framing.bands)
    }
}

impl Scaling {
    #[inline(always)]
    pub(crate) fn apply(self, x: f32) -> f32 {
        self.clip.apply(x * self.scale + self.offset)
    }
}

impl Fft {
    /// The length of an output row, for input rows of this `width`.
    pub fn output_width(&self, width: usize) -> Result<usize, ShapeError> {
        let spectrum = self.length.saturating_add(2);
        require(!self.inverse || width == spectrum, "a spectrum must have length / 2 + 1 pairs")?;
        Ok(if self.inverse { self.length } else { spectrum })
    }
}
