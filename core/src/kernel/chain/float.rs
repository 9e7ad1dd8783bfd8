//! Float layers that end a chain. They add in the order of the whole layer, so no bit changes.

use core::ops::Range;

use super::Products;
use crate::format::Fault;
use crate::format::chain::{AccumulateF32Params, FloatLayer, ProductsParams};
use crate::kernel::reduce::axes::{PIECE, Reducible};
use crate::kernel::slices::part;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Clamp, Pool, Reduction};

/// Combines the terms of an input `[terms, outputs]`. A unit of its work is one output.
pub(crate) struct Accumulate {
    input: Buffer<f32>,
    /// For each output: how many terms it has had, and the total of its unfinished piece.
    progress: Buffer<u32>,
    output: Buffer<f32>,
    parameters: AccumulateF32Params,
}

impl Accumulate {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (input, progress) = (layer.input()?, layer.input()?.buffer);
        let &[_, outputs] = &*input.shape else { return Err(Fault::Shape) };
        let (parameters, output) = (layer.parameters()?, layer.output_of(outputs)?);
        let progress = progress.part(0, 2 * outputs)?;
        Ok(Self { input: input.buffer, progress, output, parameters })
    }

    /// Takes in term number `count`, counted from 1.
    fn add(&self, count: usize, [total, piece]: [f32; 2], x: f32) -> [f32; 2] {
        let is_last = count == self.parameters.terms;
        let mean = |total: f32| if is_last { total / count as f32 } else { total };
        match self.parameters.like {
            FloatLayer::Pooling(pool, clamp) => {
                let total = match (pool, count) {
                    (Pool::Max, 1) => {
                        if x > f32::MIN {
                            x
                        } else {
                            f32::MIN
                        }
                    }
                    (Pool::Max, _) => {
                        if x > total {
                            x
                        } else {
                            total
                        }
                    }
                    (_, 1) => mean(0.0 + x),
                    _ => mean(total + x),
                };
                [if is_last { clamp.apply(total) } else { total }, 0.0]
            }
            FloatLayer::Reduce(reduction) => {
                let piece = if count % PIECE == 1 { x } else { f32::combine(reduction, piece, x) };
                let total = match count {
                    ..=PIECE => piece,
                    _ if is_last || count.is_multiple_of(PIECE) => {
                        f32::combine(reduction, total, piece)
                    }
                    _ => total,
                };
                [if reduction == Reduction::Mean { mean(total) } else { total }, piece]
            }
        }
    }
}

impl Routine for Accumulate {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: self.input.len() / self.output.len().max(1) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for index in units {
            let (progress, output) =
                (self.progress.part(2 * index, 2)?, self.output.part(index, 1)?);
            let (&[count, piece], &[total]) = (memory.read(progress)?, memory.read(output)?) else {
                return Err(Fault::Buffer);
            };
            let mut count = if self.parameters.is_first { 0 } else { count };
            let mut totals = [total, f32::from_bits(piece)];
            for &x in memory.read(self.input)?.iter().skip(index).step_by(self.output.len().max(1))
            {
                count = count.wrapping_add(1);
                totals = self.add(count as usize, totals, x);
            }
            let [total, piece] = totals;
            memory.write(progress)?.copy_from_slice(&[count, piece.to_bits()]);
            memory.write(output)?.fill(total);
        }
        Ok(())
    }
}

/// A unit of its work is one output. The data are the biases.
pub(crate) struct AccumulateProducts<'a> {
    products: Products<f32, f32>,
    parameters: ProductsParams<Option<Clamp>>,
    biases: &'a [f32],
}

impl<'a> AccumulateProducts<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let products = Products::prepare(layer)?;
        let (parameters, biases) = (layer.parameters()?, layer.data(products.totals.len())?);
        Ok(Self { products, parameters, biases })
    }
}

impl Routine for AccumulateProducts<'_> {
    fn work(&self) -> Work {
        Work { units: self.biases.len(), per_unit: self.products.input.len() }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Products { input, totals, rows, depth, .. } = self.products;
        let (others, totals) = memory.around(totals)?;
        let (input, ProductsParams { is_first, last }) = (others.read(input)?, self.parameters);
        let outputs = totals.iter_mut().zip(self.biases).skip(units.start);
        for (output, (total, &bias)) in units.zip(outputs) {
            let mut sum = if is_first { bias } else { *total };
            for row in 0..rows {
                let filter = others.read(self.products.filters(row, output)?)?;
                let pairs = filter.iter().zip(part(input, row * depth, depth)?);
                sum = pairs.fold(sum, |sum, (weight, x)| sum + weight * x);
            }
            *total = last.map_or(sum, |clamp| clamp.apply(sum));
        }
        Ok(())
    }
}
