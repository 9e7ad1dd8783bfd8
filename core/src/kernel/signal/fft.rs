//! The real FFT, in place and one pass at a time. Integers give the bits of KISS FFT.

use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::{Rows, table};
use crate::arch::complex::{Complex, Scalar};
use crate::arch::{self, butterflies};
use crate::format::Fault;
use crate::format::signal::{Pass, is_fft_length, passes};
use crate::kernel::slices::{part, rows};
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::Fft;
use crate::tensor::Element;

/// A scalar with its fastest passes.
pub(crate) trait Sample: Scalar {
    const RADIX4: PassLoop<Self> = butterflies::radix4;
    const SPLIT: PassLoop<Self> = butterflies::split;

    /// Divides an inverse transform by its length, which integers have done on the way.
    fn normalise(_: &mut [Self]) {}
}

type PassLoop<T> = fn(&mut [Complex<T>], &[Complex<T>]) -> Option<()>;

impl Sample for i16 {
    const RADIX4: PassLoop<Self> = arch::fft::radix4;
    const SPLIT: PassLoop<Self> = arch::fft::split;
}

impl Sample for i32 {}

impl Sample for f32 {
    fn normalise(samples: &mut [Self]) {
        let length = samples.len() as f32;
        samples.iter_mut().for_each(|sample| *sample /= length);
    }
}

/// The same memory as complex numbers.
pub(super) fn as_points<T: Scalar, E: Element>(memory: &mut [E]) -> Option<&mut [Complex<T>]> {
    <[Complex<T>]>::mut_from_bytes(memory.as_mut_bytes()).ok()
}

/// The tables of an FFT. Unless `ANY_LENGTH`, its length is a power of two, which takes less code.
pub(super) struct Plan<'a, T, const ANY_LENGTH: bool> {
    /// Those of each pass in turn, so a pass's start at its span less 1.
    twiddles: &'a [Complex<T>],
    split: &'a [Complex<T>],
    /// For the radices 3 and 5.
    roots: &'a [Complex<T>; 3],
    /// Where each pair of samples goes before the first pass.
    pub(super) positions: &'a [u16],
    pub(super) passes: usize,
}

impl<'a, T: Sample, const ANY_LENGTH: bool> Plan<'a, T, ANY_LENGTH> {
    pub(super) fn read(layer: &mut LayerReader<'a>, length: usize) -> Result<Self, Fault> {
        if !(is_fft_length(length) && (ANY_LENGTH || length.is_power_of_two())) {
            return Err(Fault::Parameters);
        }
        let points = length / 2;
        Ok(Self {
            twiddles: table(layer, points - 1)?,
            split: table(layer, points / 2)?,
            roots: table(layer, 3)?.first_chunk().ok_or(Fault::Data)?,
            positions: table(layer, points)?,
            passes: passes(length).count(),
        })
    }

    pub(super) fn length(&self) -> usize {
        2 * self.positions.len()
    }

    /// The complex numbers in a spectrum.
    pub(super) fn bins(&self) -> usize {
        self.positions.len() + 1
    }

    /// Arranges a signal for the first pass. It has `count` samples, and then zeros.
    #[inline(always)]
    pub(super) fn load(
        &self,
        points: &mut [Complex<T>],
        count: usize,
        mut sample: impl FnMut(usize) -> Option<T>,
    ) -> Option<()> {
        let (whole, rest) = self.positions.split_at(self.positions.len().min(count / 2));
        for (pair, &position) in whole.iter().enumerate() {
            place(points, position, Complex([sample(2 * pair)?, sample(2 * pair + 1)?]));
        }
        rest.iter().for_each(|&position| place(points, position, Complex::default()));
        if let (Some(&position), 1) = (rest.first(), count % 2) {
            place(points, position, Complex([sample(count - 1)?, T::default()]));
        }
        Some(())
    }

    /// Does one of the `passes + 1` steps from a loaded signal to its [`bins`](Self::bins).
    pub(super) fn step(&self, step: usize, points: &mut [Complex<T>]) -> Option<()> {
        let (highest, points) = points.split_last_mut()?;
        if let Some(pass) = passes(self.length()).nth(step) {
            return self.pass(pass, points);
        }
        let (lowest, others) = points.split_first_mut()?;
        let Complex([even, odd]) = lowest.scaled::<2>();
        *lowest = Complex([even.plus(odd), T::default()]);
        *highest = Complex([even.minus(odd), T::default()]);
        T::SPLIT(others, self.split)
    }

    fn pass(&self, Pass { radix, span }: Pass, points: &mut [Complex<T>]) -> Option<()> {
        let twiddles = part(self.twiddles, span - 1, (radix - 1) * span).ok()?;
        let &[third, fifth, two_fifths] = self.roots;
        match radix {
            3 if ANY_LENGTH => butterflies::radix3(points, twiddles, third),
            5 if ANY_LENGTH => butterflies::radix5(points, twiddles, [fifth, two_fifths]),
            2 => butterflies::radix2(points, twiddles),
            _ => T::RADIX4(points, twiddles),
        }
    }

    /// Arranges a spectrum for the first pass of an inverse, whose tables are conjugated.
    fn load_spectrum(&self, points: &mut [Complex<T>], spectrum: &[[T; 2]]) -> Option<()> {
        let (&[lowest, _], &[highest, _]) = spectrum.first().zip(spectrum.last())?;
        *points.first_mut()? = Complex([lowest.plus(highest), lowest.minus(highest)]).scaled::<2>();
        for (index, &twiddle) in self.split.iter().enumerate() {
            let (front, back) = (index + 1, self.positions.len() - index - 1);
            let x = Complex(*spectrum.get(front)?).scaled::<2>();
            let mirror = Complex(*spectrum.get(back)?).conjugate().scaled::<2>();
            let (even, odd) = (x + mirror, (x - mirror) * twiddle);
            place(points, *self.positions.get(front)?, even + odd);
            place(points, *self.positions.get(back)?, (even - odd).conjugate());
        }
        Some(())
    }

    /// Does one of the `passes + 1` steps from a loaded spectrum to its signal.
    fn inverse_step(&self, step: usize, samples: &mut [T]) -> Option<()> {
        let Some(pass @ Pass { radix, span }) = passes(self.length()).nth(step) else {
            T::normalise(samples);
            return Some(());
        };
        let points = as_points(samples)?;
        self.pass(pass, points)?;
        // Radix 4 has its root built in. With the conjugate, rows 1 and 3 change places.
        for group in points.chunks_exact_mut(radix * span).filter(|_| radix == 4) {
            let [one, three] = group.get_disjoint_mut([span..2 * span, 3 * span..4 * span]).ok()?;
            one.iter_mut().zip(three).for_each(|(one, three)| core::mem::swap(one, three));
        }
        Some(())
    }
}

/// A forged position is ignored, so that opening need not check each.
#[inline(always)]
pub(super) fn place<P>(points: &mut [P], position: u16, point: P) {
    if let Some(target) = points.get_mut(usize::from(position)) {
        *target = point;
    }
}

/// The FFT of each row, which is computed in the output. A unit is one step of one row.
pub(crate) struct Transform<'a, T> {
    input: Rows<T>,
    output: Rows<T>,
    plan: Plan<'a, T, true>,
    inverse: bool,
}

impl<'a, T: Sample> Transform<'a, T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = Rows::input(layer)?;
        let op: Fft = layer.parameters()?;
        let output = Rows::output(layer, input.count(), op.output_width(input.width)?)?;
        input.buffer.expect_apart(output.buffer)?;
        Ok(Self { input, output, plan: Plan::read(layer, op.length)?, inverse: op.inverse })
    }

    fn steps(&self) -> usize {
        self.plan.passes + 2
    }

    fn step(&self, step: usize, input: &[T], output: &mut [T]) -> Option<()> {
        let plan = &self.plan;
        match (step, self.inverse) {
            (0, false) => plan.load(as_points(output)?, input.len(), |at| input.get(at).copied()),
            (0, true) => plan.load_spectrum(as_points(output)?, input.as_chunks().0),
            (_, false) => plan.step(step - 1, as_points(output)?),
            (_, true) => plan.inverse_step(step - 1, output),
        }
    }
}

impl<T: Sample> Routine for Transform<'_, T> {
    fn work(&self) -> Work {
        Work { units: self.input.count() * self.steps(), per_unit: 2 * self.plan.length() }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for (row, mut steps) in rows(units, self.steps()) {
            let (input, output) = memory.split(self.input.row(row)?, self.output.row(row)?)?;
            steps.try_for_each(|step| self.step(step, input, output)).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}
