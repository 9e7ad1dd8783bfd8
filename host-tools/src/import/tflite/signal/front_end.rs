//! The stages of TFLite Micro's integer front end.

use tazzina::op::{IntegerLog, Signal, Smoothing, Subtraction};
use tazzina::tensor::DType::{self, I16, I32, U16, U32, U64};
use tazzina::tensor::Shape;

use super::super::step::Step;
use crate::Result;
use crate::import::common::count;
use crate::ir::{Encoding, ValueId, generated_name};

pub fn window(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, weights) = (step.input_of(0, &[I16])?, step.input_of(1, &[I16])?);
    let (shape, shift) = (step[x].shape, step.shift_setting("shift")?);
    let size = step.tensor(weights)?.shape().elements();
    let frames = step.reshape_open(x, &[-1, size as i64])?;
    let tapered = step.signal(Signal::Taper { shift }, &[frames, weights])?;
    Ok(vec![step.reshape(tapered, &shape)?])
}

pub fn auto_scale(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = vector(step, 0, I16)?;
    let bits = step.signal(Signal::Headroom, &[x])?;
    Ok(vec![step.signal(Signal::ShiftLeft, &[x, bits])?, step.reshape(bits, &[])?])
}

pub fn energy(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = vector(step, 0, I16)?;
    let bins = step[x].shape.elements() / 2;
    let (start, end) = (step.setting("start_index", 0, bins)?, step.setting("end_index", 0, bins)?);
    Ok(vec![step.signal(Signal::Energy { start, end }, &[x])?])
}

/// The file lists the gaps between the filters' corners. Each has the weights of the band that falls
/// there, and the "unweights" of the one that rises.
pub fn filter_bank(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = vector(step, 0, U32)?;
    let (bins, bands) = (step[x].shape.elements(), step.length_setting("num_channels", 1)?);
    let [falling, rising, first_bins, first_weights, widths] =
        [1, 2, 3, 4, 5].map(|at| step.list_input(at));
    let (falling, rising) = (falling?, rising?);
    let gaps: Vec<_> = first_bins?.into_iter().zip(first_weights?).zip(widths?).collect();
    if gaps.len() <= bands {
        refuse!(
            "its {bands} channels need {} starts and widths, and it has {}",
            bands + 1,
            gaps.len()
        );
    }
    let shape = Shape::new(&[bands, bins])?;
    step.reserve(shape.elements())?;
    let mut filters = vec![0; shape.elements()];
    for (band, filter) in filters.chunks_exact_mut(bins.max(1)).enumerate() {
        for (weights, ((bin, weight), width)) in [(&rising, gaps[band]), (&falling, gaps[band + 1])]
        {
            let (bin, weight) = (count(bin)?, count(weight)?);
            let Some(weights) = weights.get(weight..weight + count(width)?) else {
                refuse!("channel {band} has more weights than there are");
            };
            // Runs are padded with zeros, which may pass the last bin.
            for (bin, &weight) in (bin..).zip(weights).filter(|&(_, &weight)| weight != 0) {
                match filter.get_mut(bin) {
                    Some(sum) if weight > 0 && *sum + weight <= u16::MAX.into() => *sum += weight,
                    _ => refuse!(
                        "channel {band} cannot give bin {bin} of {bins} a weight of {weight}"
                    ),
                }
            }
        }
    }
    let filters = step.constant(U16, shape, filters.into_iter().map(|weight| weight as f64))?;
    Ok(vec![step.signal(Signal::FilterBank { bands }, &[x, filters])?])
}

pub fn square_root(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, bits) = (vector(step, 0, U64)?, step.input_of(1, &[I32])?);
    let bits = step.reshape(bits, &[1])?;
    Ok(vec![step.signal(Signal::SquareRoot, &[x, bits])?])
}

pub fn spectral_subtraction(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = vector(step, 0, U32)?;
    let (shape, name) = (step[x].shape, generated_name(&step.layer, "noise"));
    step.setting("num_channels", shape[0], shape[0])?;
    let weights = |prefix: &str| -> Result<_> {
        let key = |name| format!("{prefix}{name}");
        Ok([step.word_setting(&key("smoothing"))?, step.word_setting(&key("one_minus_smoothing"))?])
    };
    let smoothing = Smoothing {
        weights: [weights("")?, weights("alternate_")?],
        input_shift: step.shift_setting("smoothing_bits")?,
        bits: step.shift_setting("spectral_subtraction_bits")?,
        clamps: step.setting("clamping", 0, 1)? == 1,
    };
    let Smoothing { input_shift, bits, .. } = smoothing;
    let subtraction =
        Subtraction { remaining: step.word_setting("min_signal_remaining")?, input_shift, bits };

    let before = step.kept(&name, shape, Encoding::plain(U32), None)?;
    let noise = step.signal(Signal::NoiseEstimate(smoothing), &[x, before])?;
    step.update(before, noise)?;
    Ok(vec![step.signal(Signal::SpectralSubtraction(subtraction), &[x, noise])?, noise])
}

pub fn pcan(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, noise, gains) = (vector(step, 0, U32)?, vector(step, 1, U32)?, vector(step, 2, I16)?);
    step[noise].shape.expect_equal(&step[x].shape)?;
    let shift = step.shift_setting("snr_shift")?;
    Ok(vec![step.signal(Signal::Pcan { shift }, &[x, noise, gains])?])
}

pub fn log(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let x = vector(step, 0, U32)?;
    let input_shift = step.shift_setting("input_correction_bits")? as i8;
    let op = IntegerLog { input_shift, scale: step.word_setting("output_scale")? };
    Ok(vec![step.signal(Signal::IntegerLog(op), &[x])?])
}

fn vector(step: &mut Step<'_>, position: usize, dtype: DType) -> Result<ValueId> {
    let value = step.input_of(position, &[dtype])?;
    step[value].shape.expect_rank(1)?;
    Ok(value)
}
