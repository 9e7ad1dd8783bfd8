//! From samples to mel bands, one frame at a time, so that only one spectrum is ever in RAM.
//!
//! A unit is one step of one frame: tapering, a step of the FFT, or the filters.

use core::ops::Range;

use super::fft::{Plan, Sample, as_points, place};
use super::filters::Filters;
use super::stages::nearest_root;
use super::{Rows, table};
use crate::arch::complex::Complex;
use crate::arch::fft::{taper, weighted_energy};
use crate::format::Fault;
use crate::kernel::slices::rows;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Framing, LogMel};
use crate::tensor::Element;

/// What both kinds of features share. `E` is the type of the output and of the scratch memory, which
/// holds a spectrum and then `extra` words for the bands.
struct Frames<'a, T, W, E, const ANY_LENGTH: bool> {
    samples: Buffer<i16>,
    /// The samples that a frame reads.
    reach: usize,
    hop: usize,
    scratch: Buffer<E>,
    extra: usize,
    output: Rows<E>,
    plan: Plan<'a, T, ANY_LENGTH>,
    taper: &'a [T],
    filters: Filters<'a, W>,
}

/// The two ends of a frame's work, between which lies the FFT.
trait Ends<E> {
    fn load(&self, samples: &[i16], spectrum: &mut [E], extra: &mut [E]) -> Option<()>;

    /// Leaves the frame's features at the end of `extra`.
    fn finish(&self, spectrum: &mut [E], extra: &mut [E]) -> Option<()>;
}

impl<'a, T: Sample, W: Element, E: Element, const ANY: bool> Frames<'a, T, W, E, ANY> {
    fn prepare(
        layer: &mut LayerReader<'a>,
        samples: Buffer<i16>,
        framing: &Framing,
        [lookback, width, extra]: [usize; 3],
    ) -> Result<Self, Fault> {
        let output = Rows::output(layer, framing.frames(samples.len() - lookback)?, width)?;
        let plan = Plan::read(layer, framing.fft)?;
        let taper = table(layer, framing.frame)?;
        let filters = Filters::read(layer, framing.bands, plan.bins())?;
        let spectrum = plan.bins() * size_of::<Complex<T>>() / size_of::<E>();
        let scratch = layer.scratch(spectrum.saturating_add(extra))?;
        samples.expect_apart(output.buffer)?;
        samples.expect_apart(scratch)?;
        scratch.expect_apart(output.buffer)?;
        let (reach, hop) = (lookback + framing.frame, framing.hop);
        Ok(Self { samples, reach, hop, scratch, extra, output, plan, taper, filters })
    }

    fn steps(&self) -> usize {
        self.plan.passes + 3
    }

    fn work(&self) -> Work {
        let units = self.output.count().saturating_mul(self.steps());
        Work { units, per_unit: 2 * self.plan.length() }
    }

    fn run(
        &self,
        ends: &impl Ends<E>,
        memory: &mut Memory<'_>,
        units: Range<usize>,
    ) -> Result<(), Fault> {
        for (frame, steps) in rows(units, self.steps()) {
            let samples = self.samples.part(frame * self.hop, self.reach)?;
            let (samples, scratch) = memory.split(samples, self.scratch)?;
            let (spectrum, extra) = scratch.split_at_mut(scratch.len().saturating_sub(self.extra));
            let ends_frame = steps.end == self.steps();
            for step in steps {
                let done = match step {
                    0 => ends.load(samples, spectrum, extra),
                    _ if step + 1 == self.steps() => ends.finish(spectrum, extra),
                    _ => as_points(spectrum).and_then(|points| self.plan.step(step - 1, points)),
                };
                done.ok_or(Fault::Buffer)?;
            }
            if ends_frame {
                let width = self.output.width;
                let features = self.scratch.part(self.scratch.len() - width, width)?;
                memory.copy(features, self.output.row(frame)?)?;
            }
        }
        Ok(())
    }
}

/// TFLite Micro's front end up to its noise reduction.
pub(crate) struct MicroFrames<'a>(Frames<'a, i16, u16, u32, false>);

impl<'a> MicroFrames<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let samples = layer.input()?.buffer;
        let framing: Framing = layer.parameters()?;
        let bands = framing.bands;
        Frames::prepare(layer, samples, &framing, [0, bands, bands]).map(Self)
    }
}

impl Ends<u32> for MicroFrames<'_> {
    /// Leaves the frame's shift in the first band.
    #[inline(never)]
    fn load(&self, samples: &[i16], spectrum: &mut [u32], bands: &mut [u32]) -> Option<()> {
        let (points, positions) = (spectrum.split_last_mut()?.1, self.0.plan.positions);
        let ((pairs, odd), (weights, odd_weight)) = (samples.as_chunks(), self.0.taper.as_chunks());
        let (filled, padding) = positions.split_at_checked(pairs.len())?;
        let mut peaks = taper(points, filled, pairs, weights)?;
        padding.iter().for_each(|&position| place(points, position, 0));
        if let (&[sample], &[weight]) = (odd, odd_weight) {
            peaks |= taper(points, padding.get(..1)?, &[[sample, 0]], &[[weight, 0]])?;
        }
        // TFLite Micro overlooks a peak of -32768, which then wraps.
        let shift = ((peaks | peaks >> 16) & 0x7fff).leading_zeros() - 17;
        let halves = (0xffff << shift & 0xffff) * 0x1_0001;
        let shifted = |pair: &mut u32| *pair = *pair << shift & halves;
        let (fours, rest) = points.as_chunks_mut();
        for [a, b, c, d] in fours {
            shifted(a);
            shifted(b);
            shifted(c);
            shifted(d);
        }
        rest.iter_mut().for_each(shifted);
        *bands.first_mut()? = shift;
        Some(())
    }

    #[inline(never)]
    fn finish(&self, spectrum: &mut [u32], bands: &mut [u32]) -> Option<()> {
        let shift = *bands.first()?;
        self.0.filters.apply(spectrum, bands, |weights, bins| {
            nearest_root(weighted_energy(weights, bins)).wrapping_shr(shift)
        })
    }
}

impl Routine for MicroFrames<'_> {
    fn work(&self) -> Work {
        self.0.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.0.run(self, memory, units)
    }
}

/// Log-mel features and MFCC. Every core does the same float operations in the same order.
pub(crate) struct LogMelFrames<'a> {
    frames: Frames<'a, f32, f32, f32, true>,
    op: LogMel,
    /// A row of the bands' weights for each coefficient.
    cosines: &'a [f32],
}

impl<'a> LogMelFrames<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let samples = layer.input()?.buffer;
        let op: LogMel = layer.parameters()?;
        let (bands, coefficients) = (op.framing.bands, op.coefficients.unwrap_or(0));
        let sizes = [op.lookback(), op.width(), bands.saturating_add(coefficients)];
        let frames = Frames::prepare(layer, samples, &op.framing, sizes)?;
        Ok(Self { frames, op, cosines: table(layer, coefficients.saturating_mul(bands))? })
    }
}

impl Ends<f32> for LogMelFrames<'_> {
    #[inline(never)]
    fn load(&self, samples: &[i16], spectrum: &mut [f32], _: &mut [f32]) -> Option<()> {
        let Frames { plan, taper, .. } = &self.frames;
        let (points, sample) =
            (as_points(spectrum)?, |at| samples.get(at).map(|&x: &i16| f32::from(x)));
        match self.op.preemphasis {
            None => plan.load(points, taper.len(), |at| Some(sample(at)? * taper.get(at)?)),
            Some(factor) => plan.load(points, taper.len(), |at| {
                Some((sample(at + 1)? - factor * sample(at)?) * taper.get(at)?)
            }),
        }
    }

    #[inline(never)]
    fn finish(&self, spectrum: &mut [f32], extra: &mut [f32]) -> Option<()> {
        let LogMel { takes_root, epsilon, floor, gain, scaling, .. } = self.op;
        let bins = spectrum.as_chunks_mut().0;
        for [re, im] in &mut *bins {
            let power = *re * *re + *im * *im;
            *re = if takes_root { libm::sqrtf(power) } else { power };
        }
        let (bands, coefficients) = extra.split_at_mut_checked(self.op.framing.bands)?;
        self.frames.filters.apply(bins, bands, |weights, bins| {
            let sum = weights.iter().zip(bins).fold(0.0, |sum, (w, [x, _])| sum + w * x) + epsilon;
            gain * libm::logf(if sum < floor { floor } else { sum })
        })?;
        let mut cosines = self.cosines;
        for coefficient in &mut *coefficients {
            let products = cosines.split_off(..bands.len())?.iter().zip(&*bands);
            *coefficient = products.fold(0.0, |sum, (w, x)| sum + w * x);
        }
        let features = if coefficients.is_empty() { bands } else { coefficients };
        features.iter_mut().for_each(|x| *x = scaling.apply(*x));
        Some(())
    }
}

impl Routine for LogMelFrames<'_> {
    fn work(&self) -> Work {
        self.frames.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.frames.run(self, memory, units)
    }
}
