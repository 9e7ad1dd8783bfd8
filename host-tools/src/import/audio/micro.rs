//! The integer front end of TFLite Micro, as signal operators.
//!
//! Its tables are computed in single precision, so their last bits depend on the order of the
//! operations here.

use std::f32::consts::PI;

use tazzina::format::signal::PCAN_GAINS;
use tazzina::op::{Framing, IntegerLog, MicroFeatures, Op, Signal, Slice, Smoothing, Subtraction};
use tazzina::tensor::{DType, Shape};

use super::Audio;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Encoding, Graph, ValueId};

/// The bits of fraction in the taper and the filters.
const WEIGHT_BITS: i32 = 12;
/// The bits of fraction in the noise estimate, and in the weights that smooth it.
const ESTIMATE_BITS: u8 = 10;
const SMOOTHING_BITS: u8 = 14;
/// The share of a new frame in the estimate of even bands and of odd ones.
const SMOOTHING: [f32; 2] = [0.025, 0.06];
/// The share of a band that subtraction always leaves.
const REMAINING: f32 = 0.05;
/// The bits of fraction in PCAN's gains, and in its ratio of signal to noise.
const GAIN_BITS: i32 = 21;
const RATIO_BITS: i32 = 12;
const PCAN_STRENGTH: f32 = 0.95;
const PCAN_OFFSET: f32 = 80.0;
const LOG_SCALE: u32 = 64;

pub fn features(
    audio: &Audio,
    graph: &mut Graph,
    samples: ValueId,
    skipped: usize,
) -> Result<ValueId> {
    let Framing { frame, fft, bands, .. } = audio.framing;
    // The FFT has divided by its length, and the root has kept half of the filters' fraction.
    let lost_bits = fft.ilog2() as i32 - WEIGHT_BITS / 2;

    let taper = graph.constant(Tensor::new(&[frame], &taper(frame))?);
    let filters = graph.constant(Tensor::new(&[bands, fft / 2 + 1], &filters(audio)?)?);
    let x = graph.signal(
        "audio_bands",
        Signal::MicroBands(audio.framing),
        &[samples, taper, filters],
    )?;

    let noise = noise(graph, x, skipped)?;
    let (input_shift, bits) = (ESTIMATE_BITS, SMOOTHING_BITS);
    let subtraction = Subtraction { remaining: share(REMAINING), input_shift, bits };
    let op = MicroFeatures {
        subtraction,
        pcan_shift: (GAIN_BITS - lost_bits - RATIO_BITS) as u8,
        log: IntegerLog { input_shift: lost_bits as i8, scale: LOG_SCALE },
        scaling: audio.scaling,
    };
    let gains = graph.constant(Tensor::new(&[PCAN_GAINS], &gains(lost_bits))?);
    graph.signal("audio_features", Signal::MicroFeatures(op), &[x, noise, gains])
}

/// The noise estimate after each frame of `bands`.
fn noise(graph: &mut Graph, bands: ValueId, skipped: usize) -> Result<ValueId> {
    let (shape, words) = (graph[bands].shape, Encoding::plain(DType::U32));
    let before = graph.add_state("audio_noise", shape.with_length(0, 1)?, words);
    let mut inputs = vec![bands, before];
    if skipped > 0 {
        let padding = graph.add_state("audio_padding", Shape::new(&[1])?, words);
        let none = graph.constant(Tensor::new(&[1], &[0_u32])?);
        graph.update(padding, none).initial = Some(Tensor::new(&[1], &[skipped as u32])?);
        inputs.push(padding);
    }
    let weights = SMOOTHING.map(share).map(|new| [new, (1 << SMOOTHING_BITS) - new]);
    let op = Smoothing { weights, input_shift: ESTIMATE_BITS, bits: SMOOTHING_BITS, clamps: false };
    let noise = graph.signal("audio_noise", Signal::NoiseEstimate(op), &inputs)?;
    let last = Slice { axis: 0, start: shape[0] - 1, step: 1, count: 1 };
    let after = if shape[0] == 1 {
        noise
    } else {
        graph.add("audio_last_noise", Op::Slice(last), &[noise])?
    };
    graph.update(before, after);
    Ok(noise)
}

fn share(fraction: f32) -> u32 {
    (fraction * f32::from(1_u16 << SMOOTHING_BITS)) as u32
}

fn weight(fraction: f32) -> u16 {
    (fraction * f32::from(1_u16 << WEIGHT_BITS) + 0.5) as u16
}

/// A Hann window, taken at the middle of each sample.
fn taper(frame: usize) -> Vec<i16> {
    let step = PI * 2.0 / frame as f32;
    let cosine = |at: usize| libm::cos((step * (at as f32 + 0.5)).into()) as f32;
    (0..frame).map(|at| weight(0.5 - 0.5 * cosine(at)) as i16).collect()
}

/// Triangles in mel, `[bands, bins]`. A bin between two corners is shared by the band that falls
/// there and the one that rises.
pub fn filters(audio: &Audio) -> Result<Vec<u16>> {
    let Framing { fft, bands, .. } = audio.framing;
    let ([low, high], bins) = (audio.hertz.map(|hertz| hertz as f32), fft / 2 + 1);
    if fft.ilog2() as i32 - WEIGHT_BITS / 2 > GAIN_BITS - RATIO_BITS {
        refuse!("\"micro\" features take a window of at most 32768 samples");
    }
    let mel = |hertz: f32| 1127.0 * libm::log1pf(hertz / 700.0);
    let spacing = (mel(high) - mel(low)) / (bands + 1) as f32;
    let corner = |index: usize| mel(low) + spacing * index as f32;
    let bin_hertz = 0.5 * audio.rate() as f32 / (bins - 1) as f32;

    let (mut weights, mut bin) = (vec![0; bands * bins], (1.5 + low / bin_hertz) as usize);
    for gap in 0..=bands {
        let (left, right) = (corner(gap), corner(gap + 1));
        while let at = mel(bin as f32 * bin_hertz)
            && at <= right
        {
            if bin + 1 >= bins {
                refuse!("\"micro\" features need high_hz below half the rate, and it is {high}";
                    "set high_hz as in training");
            }
            let falling = (right - at) / (right - left);
            if gap > 0 {
                weights[(gap - 1) * bins + bin] = weight(falling);
            }
            if gap < bands {
                weights[gap * bins + bin] = weight(1.0 - falling);
            }
            bin += 1;
        }
    }
    Ok(weights)
}

/// PCAN's gain `(noise + offset)^-strength` for 0 and 1, and as a parabola through each octave.
fn gains(lost_bits: i32) -> Vec<i16> {
    let gain = |noise: u32| {
        let noise = noise as f32 / (1 << (i32::from(ESTIMATE_BITS) - lost_bits)) as f32;
        let real = libm::pow((noise + PCAN_OFFSET).into(), (-PCAN_STRENGTH).into()) as f32;
        i32::from(((1 << GAIN_BITS) as f32 * real + 0.5) as i16)
    };
    let parabola = |octave: u32| {
        let start = 1_u32 << octave;
        let [first, middle, last] = [start, start + start / 2, start.saturating_mul(2)].map(gain);
        let slope = 4 * (middle - first) - (last - first);
        [first, slope, last - first - slope, 0]
    };
    let entries = [gain(0), gain(1)].into_iter().chain((1..32).flat_map(parabola));
    entries.take(PCAN_GAINS).map(|entry| entry as i16).collect()
}
