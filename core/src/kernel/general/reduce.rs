//! Reductions over any axes, and the greatest values along one.

use core::ops::Range;

use serde::de::DeserializeOwned;

use super::binary::{greater, lesser};
use super::rows;
use super::walk::{Axis, Run, Walk};
use crate::kernel::requantise::{Multiplier, Narrowing};
use crate::kernel::{Buffer, Fault, Layer, Memory, Routine, Work};
use crate::layer::{ArgMax, Reduce, Reduction, Tie};
use crate::tensor::Element;

/// The most inputs in a unit of work. Summing floats in pieces also keeps their error small.
const PIECE: usize = 256;

/// The arithmetic of reductions on one element type.
pub(super) trait Reducible: Element {
    type Total: Element + From<Self>;
    /// The parameters for turning a total into an output.
    type Finish: DeserializeOwned;

    fn combine(reduction: Reduction, a: Self::Total, b: Self::Total) -> Self::Total;

    fn finish(reducing: &Reducing<Self>, total: Self::Total) -> Self;
}

impl Reducible for f32 {
    type Total = f32;
    type Finish = ();

    #[inline]
    fn combine(reduction: Reduction, a: f32, b: f32) -> f32 {
        match reduction {
            Reduction::Mean | Reduction::Sum => a + b,
            Reduction::Max => greater(a, b),
            Reduction::Min => lesser(a, b),
        }
    }

    fn finish(reducing: &Reducing<f32>, total: f32) -> f32 {
        if reducing.reduction == Reduction::Mean { total / reducing.terms as f32 } else { total }
    }
}

impl Reducible for i8 {
    type Total = i32;
    /// The bias takes the zero points off the total.
    type Finish = (i32, Multiplier, Narrowing);

    #[inline]
    fn combine(reduction: Reduction, a: i32, b: i32) -> i32 {
        match reduction {
            Reduction::Mean | Reduction::Sum => a.wrapping_add(b),
            Reduction::Max => a.max(b),
            Reduction::Min => a.min(b),
        }
    }

    fn finish(reducing: &Reducing<i8>, total: i32) -> i8 {
        let (bias, multiplier, narrowing) = reducing.finish;
        narrowing.apply(multiplier.apply(total.wrapping_add(bias)))
    }
}

pub(super) struct Reducing<T: Reducible> {
    input: Buffer<T>,
    output: Buffer<T>,
    /// The total of an output that a step has left unfinished.
    carried: Buffer<T::Total>,
    /// To the first term of each output.
    kept: Walk,
    /// From there to each of its terms.
    reduced: Walk,
    terms: usize,
    reduction: Reduction,
    finish: T::Finish,
}

impl<T: Reducible> Reducing<T> {
    pub(super) fn prepare(layer: &mut Layer<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let op: Reduce = layer.parameters()?;
        let walk = |reduced| {
            let axes = Axis::of(&input.shape).enumerate();
            Walk::new(0, axes.filter(|&(i, _)| op.reduces(i) == reduced).map(|(_, axis)| axis))
        };
        let (kept, reduced) = (walk(false), walk(true));
        Ok(Self {
            input: input.buffer,
            output: layer.output(&op.output_shape(&input.shape)?)?,
            carried: layer.scratch(1)?,
            terms: reduced.count()?,
            kept,
            reduced,
            reduction: op.reduction,
            finish: layer.parameters()?,
        })
    }

    fn pieces(&self) -> usize {
        self.terms.div_ceil(PIECE)
    }

    /// The total of one piece of an output's terms, which start at the front of `input`.
    fn piece(&self, input: &[T], piece: usize) -> Option<T::Total> {
        let runs = self.reduced.runs(piece * PIECE..self.terms.min((piece + 1) * PIECE));
        let combine = |a, b| T::combine(self.reduction, a, b);
        runs.filter_map(|run| run.values(input).map(T::Total::from).reduce(combine)).reduce(combine)
    }
}

impl<T: Reducible> Routine for Reducing<T> {
    fn work(&self) -> Work {
        Work { units: self.output.len() * self.pieces(), per_unit: self.terms.min(PIECE) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let mut total = *memory.read(self.carried)?.first().ok_or(Fault::Buffer)?;
        for (index, pieces) in rows(units, self.pieces()) {
            let input = memory.read(self.input)?.get(self.kept.run(index).start..);
            for piece in pieces.clone() {
                let next = input.and_then(|input| self.piece(input, piece)).ok_or(Fault::Buffer)?;
                total = if piece == 0 { next } else { T::combine(self.reduction, total, next) };
            }
            if pieces.end == self.pieces() {
                memory.write(self.output.part(index, 1)?)?.fill(T::finish(self, total));
            }
        }
        memory.write(self.carried)?.fill(total);
        Ok(())
    }
}

/// Finds each place of the ranking with one pass over the axis.
pub(super) struct Ranking {
    input: Buffer<f32>,
    output: Buffer<f32>,
    /// The index that took the place before.
    carried: Buffer<u32>,
    op: ArgMax,
    length: usize,
    inner: usize,
}

impl Ranking {
    pub(super) fn prepare(layer: &mut Layer<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let op: ArgMax = layer.parameters()?;
        let output = layer.output(&op.output_shape(&input.shape)?)?;
        input.buffer.expect_apart(output)?;
        let [_, length, inner] = input.shape.around(op.axis)?;
        Ok(Self { input: input.buffer, output, carried: layer.scratch(1)?, op, length, inner })
    }

    /// What orders the elements, with no two equal. NaN is the greatest, as in numpy.
    fn merit(&self, index: usize, value: f32) -> (i32, usize) {
        let size = value.abs().to_bits() as i32;
        let signed = if value.is_sign_negative() { -size } else { size };
        let tie_break = if self.op.tie == Tie::First { !index } else { index };
        (if value.is_nan() { i32::MAX } else { signed }, tie_break)
    }
}

impl Routine for Ranking {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: self.length.saturating_mul(2) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (length, inner) = (self.length, self.inner.max(1));
        let mut previous = *memory.read(self.carried)?.first().ok_or(Fault::Buffer)? as usize;
        let (input, output) = memory.split(self.input, self.output)?;
        for (lane, places) in rows(units, self.op.count) {
            let (outer, within) = (lane / inner * inner, lane % inner);
            let axis = Axis { length, stride: inner as isize };
            let lane = Run { start: outer * length + within, axis };
            let candidates = || lane.values(input).enumerate();
            for place in places {
                let above = (place > 0).then(|| candidates().nth(previous)).flatten();
                let limit = above.map(|(index, value)| self.merit(index, value));
                let (index, value) = candidates()
                    .filter(|&(i, value)| limit.is_none_or(|limit| self.merit(i, value) < limit))
                    .max_by_key(|&(i, value)| self.merit(i, value))
                    .ok_or(Fault::Buffer)?;
                let target = output.get_mut(outer * self.op.count + place * inner + within);
                *target.ok_or(Fault::Buffer)? = if self.op.values { value } else { index as f32 };
                previous = index;
            }
        }
        memory.write(self.carried)?.fill(previous as u32);
        Ok(())
    }
}
