//! Fourier transforms. A complex tensor is read as floats, with a last axis of its two parts.

use std::f64::consts::TAU;

use tazzina::op::{Fft, Signal};
use tazzina::tensor::DType::{F32, I16, I32};
use tazzina::tensor::Shape;

use super::super::step::Step;
use crate::Result;
use crate::import::common::{Border, count};
use crate::ir::ValueId;

/// `SignalRfft`, or with `inverse` `SignalIrfft`.
pub fn transform(step: &mut Step<'_>, inverse: bool) -> Result<Vec<ValueId>> {
    let (x, length) = (step.input_of(0, &[I16, I32, F32])?, step.length_setting("fft_length", 2)?);
    Ok(vec![step.signal(Signal::Fft(Fft { length, inverse }), &[x])?])
}

/// `tf.signal.rfft` and `stft` become this, with a height of 1.
pub fn rfft_2d(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, lengths) = (step.input_of(0, &[F32])?, step.list_input(1)?);
    let &[height @ 1..=i64::MAX, length] = &lengths[..] else {
        refuse!("its lengths are {lengths:?}, and must be a height and a width");
    };
    let rows = step.axis(x, -2)?;
    let (zero, missing) = (step.scalar(0.0)?, height - step[x].shape[rows] as i64);
    let x = step.pad(x, rows, [0, missing], Border::Constant(zero))?;
    let (height, length) = (count(height)?, count(length)?);
    let spectra = step.signal(Signal::Fft(Fft { length, inverse: false }), &[x])?;
    let shape = [&step[x].shape[..=rows], &[length / 2 + 1, 2]].concat();
    if height == 1 {
        return Ok(vec![step.reshape(spectra, &shape)?]);
    }

    // The columns are transformed by a matrix, with the parts of each number side by side.
    let weight = |index: usize| {
        let (output, input) = (index / (2 * height), index % (2 * height));
        let angle = TAU * ((output / 2) * (input / 2) % height) as f64 / height as f64;
        let (cos, sin) = (libm::cos(angle), libm::sin(angle));
        [[cos, sin], [-sin, cos]][output % 2][input % 2]
    };
    let square = Shape::new(&[2 * height, 2 * height])?;
    let matrix = step.constant(F32, square, (0..square.elements()).map(weight))?;
    let (bins, batch) = (length / 2 + 1, shape[..rows].iter().product());
    let columns = step.reshape(spectra, &[batch, height, bins, 2])?;
    let columns = step.transpose(columns, &[0, 2, 1, 3])?;
    let columns = step.reshape(columns, &[batch * bins, 2 * height])?;
    let columns = step.matmul_transposed(columns, matrix)?;
    let columns = step.reshape(columns, &[batch, bins, height, 2])?;
    let spectra = step.transpose(columns, &[0, 2, 1, 3])?;
    Ok(vec![step.reshape(spectra, &shape)?])
}

pub fn magnitude(step: &mut Step<'_>) -> Result<Vec<ValueId>> {
    let (x, axis) = complex_input(step)?;
    // Long rows take fewer calls of the kernel's loop.
    let (shape, pairs) = (step[x].shape, step.flatten(x, axis.saturating_sub(1))?);
    let magnitudes = step.signal(Signal::Magnitude, &[pairs])?;
    Ok(vec![step.reshape(magnitudes, &shape[..axis])?])
}

/// The real parts for 0, and the imaginary ones for 1.
pub fn part(step: &mut Step<'_>, part: usize) -> Result<Vec<ValueId>> {
    let (x, axis) = complex_input(step)?;
    let parts = step.part(x, axis, part, 1)?;
    Ok(vec![step.squeeze(parts, &[axis])?])
}

/// The input, and the axis of its parts.
fn complex_input(step: &mut Step<'_>) -> Result<(ValueId, usize)> {
    let x = step.input_of(0, &[F32])?;
    match step.last_axis(x)? {
        (2, axis) if step.is_complex(0) => Ok((x, axis)),
        _ => refuse!("its input must be complex64"),
    }
}
