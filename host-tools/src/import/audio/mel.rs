//! The tables of log-mel features and MFCC, in TensorFlow's conventions or librosa's.

use std::f64::consts::{LN_10, PI};

use serde::{Deserialize, Serialize};
use tazzina::op::{Framing, LogMel, Signal};

use super::Audio;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Graph, ValueId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Like {
    #[default]
    TensorFlow,
    Librosa,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Taper {
    #[default]
    Hann,
    Hamming,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Logarithm {
    #[default]
    Ln,
    Db,
}

/// The settings that `micro` does not have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mel {
    pub like: Like,
    pub preemphasis: f32,
    pub taper: Taper,
    pub periodic: bool,
    pub takes_root: bool,
    pub log: Logarithm,
    pub epsilon: f32,
}

impl Mel {
    pub fn features(&self, audio: &Audio, graph: &mut Graph, samples: ValueId) -> Result<ValueId> {
        let Audio { framing, scaling, .. } = *audio;
        let (Framing { frame, fft, bands, .. }, coefficients) = (framing, audio.keys.coefficients);
        let mut inputs = vec![samples];
        let mut table = |lengths: &[usize], values: Vec<f64>| {
            let values: Vec<_> = values.into_iter().map(|value| value as f32).collect();
            Tensor::new(lengths, &values).map(|tensor| inputs.push(graph.constant(tensor)))
        };
        table(&[frame], self.taper(audio.keys.window, frame))?;
        table(&[bands, fft / 2 + 1], self.filters(audio))?;
        if let Some(coefficients) = coefficients {
            table(&[coefficients, bands], self.cosines(coefficients, bands))?;
        }
        let (epsilon, floor) = match self.like {
            Like::TensorFlow => (self.epsilon, 0.0),
            Like::Librosa => (0.0, self.epsilon),
        };
        let op = LogMel {
            framing,
            preemphasis: Some(self.preemphasis).filter(|&factor| factor != 0.0),
            takes_root: self.takes_root,
            epsilon,
            floor,
            gain: if self.log == Logarithm::Db { (10.0 / LN_10) as f32 } else { 1.0 },
            coefficients,
            scaling,
        };
        graph.signal("audio_features", Signal::LogMel(op), &inputs)
    }

    /// The taper in the middle of a frame. It also divides the samples by 32768.
    fn taper(&self, window: usize, frame: usize) -> Vec<f64> {
        // TensorFlow makes a taper of odd length symmetric, even if it is asked for a periodic one.
        let periodic = self.periodic && (self.like == Like::Librosa || window.is_multiple_of(2));
        let period = (window - usize::from(!periodic)) as f64;
        let mean = if self.taper == Taper::Hann { 0.5 } else { 0.54 };
        let mut weights = vec![0.0; frame];
        for (at, weight) in weights[(frame - window) / 2..][..window].iter_mut().enumerate() {
            *weight = (mean - (1.0 - mean) * libm::cos(2.0 * PI * at as f64 / period)) / 32768.0;
        }
        weights
    }

    /// Triangles with equally spaced corners in mel. TensorFlow's have straight sides in mel and
    /// equal heights; librosa's have straight sides in Hz and equal areas.
    fn filters(&self, audio: &Audio) -> Vec<f64> {
        let Framing { fft, bands, .. } = audio.framing;
        let is_librosa = self.like == Like::Librosa;
        let [low, high] = audio.hertz.map(if is_librosa { slaney_mel } else { htk_mel });
        let corner = |index: usize| {
            let mel = low + (high - low) * index as f64 / (bands + 1) as f64;
            if is_librosa { slaney_hertz(mel) } else { mel }
        };
        let hertz = (0..=fft / 2).map(|bin| bin as f64 * f64::from(audio.rate()) / fft as f64);
        let bins: Vec<_> =
            hertz.map(|hertz| if is_librosa { hertz } else { htk_mel(hertz) }).collect();
        let triangle = |band| {
            let [left, top, right] = [band, band + 1, band + 2].map(corner);
            let height = if is_librosa { 2.0 / (right - left) } else { 1.0 };
            let side =
                move |at: &f64| ((at - left) / (top - left)).min((right - at) / (right - top));
            bins.iter().map(move |at| height * side(at).max(0.0))
        };
        (0..bands).flat_map(triangle).collect()
    }

    /// The DCT-II. It is orthonormal, except that TensorFlow leaves the first row √2 too large.
    fn cosines(&self, coefficients: usize, bands: usize) -> Vec<f64> {
        let row = |row: usize| {
            let norm = if row == 0 && self.like == Like::Librosa { 1.0 } else { 2.0 };
            let (gain, step) = ((norm / bands as f64).sqrt(), PI * row as f64 / bands as f64);
            (0..bands).map(move |band| gain * libm::cos(step * (band as f64 + 0.5)))
        };
        (0..coefficients).flat_map(row).collect()
    }
}

fn htk_mel(hertz: f64) -> f64 {
    1127.0 * libm::log1p(hertz / 700.0)
}

/// Slaney's scale is linear up to 15 mel at 1 kHz, and then has 27 mel to a factor of 6.4.
fn slaney_mel(hertz: f64) -> f64 {
    let kilohertz = hertz / 1000.0;
    if kilohertz < 1.0 {
        15.0 * kilohertz
    } else {
        15.0 + 27.0 * libm::log(kilohertz) / libm::log(6.4)
    }
}

fn slaney_hertz(mel: f64) -> f64 {
    1000.0 * if mel < 15.0 { mel / 15.0 } else { libm::pow(6.4, (mel - 15.0) / 27.0) }
}
