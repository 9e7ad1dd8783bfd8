//! Reductions over any axes.

use core::num::Wrapping;
use core::ops::{Add, Range};

use serde::de::DeserializeOwned;

use crate::format::Fault;
use crate::format::reduce::{Dequantise, ReduceParams, Requantise};
use crate::format::walk::{Axis, Walk};
use crate::kernel::elementwise::binary::{greater, lesser};
use crate::kernel::slices::rows;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Reduction;
use crate::tensor::Element;

/// The most inputs in a unit of work. Summing floats in pieces also keeps their error small.
pub(crate) const PIECE: usize = 256;

/// The arithmetic of reductions on one element type.
pub(crate) trait Reducible: Sized {
    type Input: Element;
    type Total: Element + From<Self::Input>;
    type Output: Element;
    /// The parameters for turning a total into an output.
    type Finish: DeserializeOwned;

    fn combine(reduction: Reduction, a: Self::Total, b: Self::Total) -> Self::Total;

    fn finish(reducing: &Reducing<Self>, total: Self::Total) -> Self::Output;
}

impl Reducible for f32 {
    type Input = f32;
    type Total = f32;
    type Output = f32;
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

/// Int8 inputs and outputs. If `EVEN`, it rounds once, with ties to even.
pub(crate) struct Int8<const EVEN: bool>;

impl<const EVEN: bool> Reducible for Int8<EVEN> {
    type Input = i8;
    type Total = i32;
    type Output = i8;
    type Finish = Requantise;

    #[inline]
    fn combine(reduction: Reduction, a: i32, b: i32) -> i32 {
        combine_wrapping(reduction, a, b)
    }

    fn finish(reducing: &Reducing<Self>, total: i32) -> i8 {
        reducing.finish.apply::<EVEN>(total)
    }
}

/// Int8 inputs, whose total becomes a float without being rounded to int8 first.
pub(crate) struct Dequantising;

impl Reducible for Dequantising {
    type Input = i8;
    type Total = i32;
    type Output = f32;
    type Finish = Dequantise;

    #[inline]
    fn combine(reduction: Reduction, a: i32, b: i32) -> i32 {
        combine_wrapping(reduction, a, b)
    }

    fn finish(reducing: &Reducing<Self>, total: i32) -> f32 {
        let Dequantise { bias, scale } = reducing.finish;
        total.wrapping_add(bias) as f32 * scale
    }
}

impl Reducible for i64 {
    type Input = i64;
    type Total = i64;
    type Output = i64;
    type Finish = ();

    /// The compiler divides a mean's sum in a layer of its own.
    #[inline]
    fn combine(reduction: Reduction, a: i64, b: i64) -> i64 {
        combine_wrapping(reduction, a, b)
    }

    fn finish(_: &Reducing<i64>, total: i64) -> i64 {
        total
    }
}

#[inline]
pub(crate) fn combine_wrapping<T: Ord>(reduction: Reduction, a: T, b: T) -> T
where
    Wrapping<T>: Add<Output = Wrapping<T>>,
{
    match reduction {
        Reduction::Mean | Reduction::Sum => (Wrapping(a) + Wrapping(b)).0,
        Reduction::Max => a.max(b),
        Reduction::Min => a.min(b),
    }
}

pub(crate) struct Reducing<T: Reducible> {
    input: Buffer<T::Input>,
    output: Buffer<T::Output>,
    /// The total of an output that a step has left unfinished.
    carried: Buffer<T::Total>,
    /// To the first term of each output.
    kept: Walk,
    /// From there to each of its terms.
    reduced: Walk,
    terms: usize,
    reduction: Reduction,
    pub(super) finish: T::Finish,
}

impl<T: Reducible> Reducing<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (op, fields) = layer.field(ReduceParams::FIELDS)?;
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
            finish: layer.field(fields)?.0,
        })
    }

    fn pieces(&self) -> usize {
        self.terms.div_ceil(PIECE)
    }

    /// The total of one piece of an output's terms, which start at the front of `input`.
    fn piece(&self, input: &[T::Input], piece: usize) -> Option<T::Total> {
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
