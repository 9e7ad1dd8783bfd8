//! Noise reduction and gain control, with the bits of TFLite Micro's front end.

use core::ops::Range;

use super::rowwise::{Second, Stage};
use super::stages::Log;
use super::{Rows, table};
use crate::format::Fault;
use crate::format::signal::PCAN_GAINS;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{MicroFeatures, Scaling, Smoothing, Subtraction};

/// The estimate after each frame. A unit is one frame. The output may be where `initial` is.
pub(crate) struct NoiseEstimate {
    frames: Rows<u32>,
    initial: Buffer<u32>,
    skipped: Option<Buffer<u32>>,
    output: Rows<u32>,
    op: Smoothing,
}

impl NoiseEstimate {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (frames, initial) = (Rows::input(layer)?, layer.input()?.buffer);
        let skipped = if layer.inputs_left() > 0 { Some(layer.input()?.buffer) } else { None };
        let op = layer.parameters()?;
        let output = Rows::output(layer, frames.count(), frames.width)?;
        if initial.len() != frames.width {
            return Err(Fault::Shape);
        }
        for input in [frames.buffer, skipped.unwrap_or(frames.buffer)] {
            input.expect_apart(output.buffer)?;
        }
        Ok(Self { frames, initial, skipped, output, op })
    }
}

impl Routine for NoiseEstimate {
    fn work(&self) -> Work {
        Work { units: self.frames.count(), per_unit: self.frames.width.saturating_mul(8) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let skipped = self.skipped.map_or(Ok(&[][..]), |skipped| memory.read(skipped))?;
        let skipped = skipped.first().map_or(0, |&frames| frames as usize);
        for row in units {
            let last = row.checked_sub(1).map_or(Ok(self.initial), |last| self.output.row(last))?;
            let output = self.output.row(row)?;
            if !last.overlaps(output) || last.bytes() != output.bytes() {
                memory.copy(last, output)?;
            }
            if row >= skipped {
                let (frame, estimates) = memory.split(self.frames.row(row)?, output)?;
                smooth(&self.op, frame, estimates);
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn smooth(op: &Smoothing, frame: &[u32], estimates: &mut [u32]) {
    let Smoothing { weights, input_shift, bits, clamps } = *op;
    let unbounded = if clamps { 0 } else { u32::MAX };
    for (mut band, [new, old]) in weights.into_iter().enumerate() {
        while let (Some(x), Some(estimate)) = (frame.get(band), estimates.get_mut(band)) {
            let x = x.wrapping_shl(input_shift.into());
            let mean = shifted(product(x, new).wrapping_add(product(*estimate, old)), bits);
            (*estimate, band) = (mean.min(x | unbounded), band + 2);
        }
    }
}

#[inline(always)]
fn product(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

/// The low word of `x >> bits`, for up to 31 bits.
#[inline(always)]
fn shifted(x: u64, bits: u8) -> u32 {
    (x >> (bits % 32)) as u32
}

impl Stage<'_> for Subtraction {
    type Input = u32;
    type Second = u32;
    type Output = u32;
    const SECOND: Second = Second::OnePerElement;

    fn prepare(layer: &mut LayerReader<'_>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((layer.parameters()?, width))
    }

    fn row(&self, frame: &[u32], noise: &[u32], output: &mut [u32]) {
        for (output, (&x, &noise)) in output.iter_mut().zip(frame.iter().zip(noise)) {
            *output = subtract(*self, x, noise);
        }
    }
}

#[inline(always)]
fn subtract(Subtraction { remaining, input_shift, bits }: Subtraction, x: u32, noise: u32) -> u32 {
    let excess = x.wrapping_shl(input_shift.into()).saturating_sub(noise);
    excess.wrapping_shr(input_shift.into()).max(shifted(product(x, remaining), bits))
}

pub(crate) struct Pcan<'a> {
    /// The gains of 0 and 1, then four entries for each power of two from 2 up: a parabola's value,
    /// slope and curvature, and one that is unused.
    gains: &'a [i16; PCAN_GAINS],
    shift: u8,
}

impl<'a> Pcan<'a> {
    fn new(shift: u8, layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        Ok(Self { shift, gains: table(layer, PCAN_GAINS)?.first_chunk().ok_or(Fault::Data)? })
    }

    #[inline(always)]
    fn apply(&self, x: u32, noise: u32) -> u32 {
        let ratio = shifted(product(x, self.gain(noise).unwrap_or(0) as u32), self.shift);
        // x^2 / 4 below 2, and x - 1 from there on, from 12 bits of fraction to 6.
        if ratio < 2 << 12 { (ratio * ratio) >> 20 } else { (ratio >> 6) - 64 }
    }

    #[inline(always)]
    fn gain(&self, noise: u32) -> Option<i16> {
        if noise <= 2 {
            return self.gains.get(noise as usize).copied();
        }
        let octave = noise.ilog2();
        let &[value, slope, curvature] =
            self.gains.get(4 * octave as usize - 2..)?.first_chunk()?;
        let fraction = (noise << (32 - octave) >> 22) as i32;
        let rate = ((i32::from(curvature) * fraction) >> 5) + (i32::from(slope) << 5);
        Some(value.wrapping_add((rate.wrapping_mul(fraction).wrapping_add(1 << 14) >> 15) as i16))
    }
}

impl<'a> Stage<'a> for Pcan<'a> {
    type Input = u32;
    type Second = u32;
    type Output = u32;
    const SECOND: Second = Second::OnePerElement;

    fn prepare(layer: &mut LayerReader<'a>, width: usize) -> Result<(Self, usize), Fault> {
        Ok((Self::new(layer.parameters()?, layer)?, width))
    }

    fn row(&self, frame: &[u32], noise: &[u32], output: &mut [u32]) {
        for (output, (&x, &noise)) in output.iter_mut().zip(frame.iter().zip(noise)) {
            *output = self.apply(x, noise);
        }
    }
}

/// The stages after the estimate as one layer, since each has less work than it takes to start one.
pub(crate) struct MicroTail<'a> {
    subtraction: Subtraction,
    pcan: Pcan<'a>,
    log: Log<'a>,
    scaling: Scaling,
}

impl<'a> Stage<'a> for MicroTail<'a> {
    type Input = u32;
    type Second = u32;
    type Output = f32;
    const SECOND: Second = Second::OnePerElement;

    fn prepare(layer: &mut LayerReader<'a>, width: usize) -> Result<(Self, usize), Fault> {
        let MicroFeatures { subtraction, pcan_shift, log, scaling } = layer.parameters()?;
        let (pcan, log) = (Pcan::new(pcan_shift, layer)?, Log::new(log, layer)?);
        Ok((Self { subtraction, pcan, log, scaling }, width))
    }

    #[inline(never)]
    fn row(&self, frame: &[u32], noise: &[u32], output: &mut [f32]) {
        for (output, (&x, &noise)) in output.iter_mut().zip(frame.iter().zip(noise)) {
            let normalised = self.pcan.apply(subtract(self.subtraction, x, noise), noise);
            *output = self.scaling.apply(self.log.apply(normalised).into());
        }
    }
}
