//! SVDF. Each filter's memory is a ring, so a step writes one element of it.

use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use super::matrix::Matrix;
use super::sequences::Value;
use super::{buffer, next_state};
use crate::format::Fault;
use crate::format::recurrent::{Projection, QUAD, SvdfScales};
use crate::kernel::slices::{BLOCK, blocks, part, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Clamp, Svdf};
use crate::tensor::Element;

/// The weights and the arithmetic of one element type.
pub(crate) trait Filters<'a>: Sized {
    type Value: Element;
    type State: Element;
    /// The input times a filter's feature weights.
    type Feature: Element;
    type Sum: Element;

    /// Takes the parameters after the operator's, the feature weights, and any scratch memory.
    fn read(layer: &mut LayerReader<'a>, size: Projection, op: &Svdf) -> Result<Self, Fault>;

    /// The features of the filters from `first` on, which is a multiple of four.
    fn project(
        &self,
        memory: &mut Memory<'_>,
        input: Buffer<Self::Value>,
        first: usize,
        features: Buffer<Self::Feature>,
    ) -> Result<(), Fault>;

    fn remember(&self, feature: Self::Feature) -> Self::State;

    fn add_products(sum: Self::Sum, weights: &[Self::State], ring: &[Self::State]) -> Self::Sum;

    fn finish(&self, sum: Self::Sum) -> Self::Value;
}

/// A unit is four outputs of one example.
pub(crate) struct SvdfStep<'a, F: Filters<'a>> {
    op: Svdf,
    filters: F,
    bias: &'a [F::Sum],
    time_weights: &'a [F::State],
    input: Buffer<F::Value>,
    /// Batch and features.
    lengths: [usize; 2],
    /// Before and after. They may be one buffer.
    states: [Buffer<F::State>; 2],
    features: Buffer<F::Feature>,
    output: Buffer<F::Value>,
}

impl<'a, F: Filters<'a>> SvdfStep<'a, F> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let (input, [_, batch, depth]) = (input.buffer, input.shape.around(0)?);
        let states = [buffer(layer)?, next_state(layer)?];
        let op: Svdf = layer.parameters()?;
        if op.rank == 0 || op.memory == 0 || states.iter().any(|it| it.len() != op.state(batch)) {
            return Err(Fault::Shape);
        }
        let size = Projection { tiles: op.filters().div_ceil(QUAD), depth };
        let filters = F::read(layer, size, &op)?;
        let (bias, time_weights) = (layer.data(op.outputs)?, layer.data(op.filters() * op.memory)?);
        let (features, output) =
            (layer.scratch(size.tiles * QUAD)?, layer.output_of(batch * op.outputs)?);
        features.expect_apart(states[1])?;
        features.expect_apart(input)?;
        let lengths = [batch, depth];
        Ok(Self { op, filters, bias, time_weights, input, lengths, states, features, output })
    }

    /// Adds the features of some outputs to their rings, and weighs those.
    fn weigh(
        &self,
        memory: &mut Memory<'_>,
        example: usize,
        outputs: Range<usize>,
        slot: usize,
    ) -> Result<(), Fault> {
        let Svdf { rank, memory: length, .. } = self.op;
        let (first, count) = (outputs.start * rank, outputs.len() * rank);
        let rings =
            self.states[1].part((example * self.op.filters() + first) * length, count * length)?;
        let (features, rings) = memory.split(self.features.part(first, count)?, rings)?;
        let weights = part(self.time_weights, first * length, count * length)?;
        let pairs = rings.chunks_exact_mut(length.max(1)).zip(weights.chunks_exact(length.max(1)));
        let mut filters = pairs.zip(features);
        let mut results = [F::Value::default(); BLOCK];
        for (result, &bias) in
            results.iter_mut().zip(part(self.bias, outputs.start, outputs.len())?)
        {
            let mut sum = bias;
            for ((ring, weights), &feature) in filters.by_ref().take(rank) {
                *ring.get_mut(slot).ok_or(Fault::Buffer)? = self.filters.remember(feature);
                let (newer, older) = ring.split_at_checked(slot + 1).ok_or(Fault::Buffer)?;
                sum = F::add_products(sum, weights, older);
                sum = F::add_products(sum, weights.get(older.len()..).unwrap_or_default(), newer);
            }
            *result = self.filters.finish(sum);
        }
        let output = self.output.part(example * self.op.outputs + outputs.start, outputs.len())?;
        memory.write(output)?.iter_mut().zip(results).for_each(|(output, result)| *output = result);
        Ok(())
    }

    /// Where the rings take their next element, once it has moved on by `steps`. A new state is one
    /// number throughout, so any start will do.
    fn slot(&self, memory: &mut Memory<'_>, steps: usize) -> Result<usize, Fault> {
        let bytes = memory.write(self.states[1])?.as_mut_bytes();
        let (_, stored) = u32::read_from_suffix(bytes).map_err(|_| Fault::Buffer)?;
        let length = self.op.memory.max(1);
        let slot = (stored as usize % length + steps) % length;
        (slot as u32).write_to_suffix(bytes).map(|()| slot).map_err(|_| Fault::Buffer)
    }
}

impl<'a, F: Filters<'a>> Routine for SvdfStep<'a, F> {
    fn work(&self) -> Work {
        let (Svdf { outputs, rank, memory }, [batch, depth]) = (self.op, self.lengths);
        let per_unit = (QUAD * rank).saturating_mul(depth + memory);
        Work { units: batch * outputs.div_ceil(QUAD), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (Svdf { outputs, rank, .. }, [before, after]) = (self.op, self.states);
        if units.start == 0 && !(before.overlaps(after) && before.bytes() == after.bytes()) {
            memory.copy(before, after)?;
        }
        let (slot, depth) = (self.slot(memory, (units.start == 0).into())?, self.lengths[1]);
        for (example, quads) in rows(units, outputs.div_ceil(QUAD)) {
            let outputs = quads.start * QUAD..outputs.min(quads.end * QUAD);
            let (first, count) =
                (outputs.start * rank, (outputs.len() * rank).next_multiple_of(QUAD));
            let input = self.input.part(example * depth, depth)?;
            self.filters.project(memory, input, first, self.features.part(first, count)?)?;
            blocks(outputs).try_for_each(|outputs| self.weigh(memory, example, outputs, slot))?;
        }
        Ok(())
    }
}

pub(crate) struct FloatFilters<'a> {
    weights: &'a [f32],
    clamp: Clamp,
}

impl<'a> Filters<'a> for FloatFilters<'a> {
    type Value = f32;
    type State = f32;
    type Feature = f32;
    type Sum = f32;

    fn read(layer: &mut LayerReader<'a>, size: Projection, op: &Svdf) -> Result<Self, Fault> {
        let clamp = layer.parameters()?;
        Ok(Self { weights: layer.data(op.filters().saturating_mul(size.depth))?, clamp })
    }

    fn project(
        &self,
        memory: &mut Memory<'_>,
        input: Buffer<f32>,
        first: usize,
        features: Buffer<f32>,
    ) -> Result<(), Fault> {
        let (input, features) = memory.split(input, features)?;
        let rows = self.weights.chunks_exact(input.len().max(1)).skip(first);
        features
            .iter_mut()
            .zip(rows)
            .for_each(|(it, row)| *it = Self::add_products(0.0, row, input));
        Ok(())
    }

    fn remember(&self, feature: f32) -> f32 {
        feature
    }

    fn add_products(sum: f32, weights: &[f32], ring: &[f32]) -> f32 {
        weights.iter().zip(ring).fold(sum, |sum, (weight, x)| sum + weight * x)
    }

    fn finish(&self, sum: f32) -> f32 {
        self.clamp.apply(sum)
    }
}

/// The state and the time weights are `S`.
pub(crate) struct IntegerFilters<'a, S> {
    matrix: Matrix<'a, 8>,
    staged: Buffer<i16>,
    scales: SvdfScales,
    state: core::marker::PhantomData<S>,
}

impl<'a, S: Value<State = i16> + Into<i32>> Filters<'a> for IntegerFilters<'a, S> {
    type Value = i8;
    type State = S;
    type Feature = i16;
    type Sum = i32;

    fn read(layer: &mut LayerReader<'a>, size: Projection, _: &Svdf) -> Result<Self, Fault> {
        let (scales, matrix) = (layer.parameters()?, Matrix::read(layer, size, false)?);
        let staged = layer.scratch(size.staged())?;
        Ok(Self { matrix, staged, scales, state: core::marker::PhantomData })
    }

    fn project(
        &self,
        memory: &mut Memory<'_>,
        input: Buffer<i8>,
        first: usize,
        features: Buffer<i16>,
    ) -> Result<(), Fault> {
        if first == 0 {
            let (input, staged) = memory.split(input, self.staged)?;
            self.matrix.stage(input, staged);
        }
        let (staged, features) = memory.split(self.staged, features)?;
        self.matrix.project(first / QUAD, staged, features.as_chunks_mut().0).ok_or(Fault::Buffer)
    }

    /// TensorFlow Lite Micro saturates before it adds the zero point, and lets that sum wrap.
    fn remember(&self, feature: i16) -> S {
        let feature = if size_of::<S>() == 1 { feature.clamp(-128, 127) } else { feature };
        S::from_state(feature.wrapping_add(self.scales.state_zero_point))
    }

    fn add_products(sum: i32, weights: &[S], ring: &[S]) -> i32 {
        let products = weights.iter().zip(ring).map(|(&weight, &x)| weight.into() * x.into());
        products.fold(sum, i32::wrapping_add)
    }

    fn finish(&self, sum: i32) -> i8 {
        self.scales.output.apply(self.scales.multiplier.apply(sum))
    }
}
