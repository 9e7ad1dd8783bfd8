//! Int16 layers that end a chain: they add each turn's rows to 64-bit totals, and scale those after
//! the last.

use core::ops::Range;

use super::Products;
use crate::format::Fault;
use crate::format::chain::{AccumulateParams, ProductsParams, WideFinish};
use crate::format::int16::{FloatScaling, SumScaling};
use crate::kernel::pool::int16::average;
use crate::kernel::reduce::axes::combine_wrapping;
use crate::kernel::slices::part;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::Clamp;
use crate::tensor::Element;

/// Combines the terms of an input `[terms, totals]`. A unit of its work is one term of every total.
pub(crate) struct Accumulate {
    input: Buffer<i16>,
    totals: Buffer<i64>,
    terms: usize,
    parameters: AccumulateParams,
}

impl Accumulate {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let input = layer.input()?;
        let &[terms, totals] = &*input.shape else { return Err(Fault::Shape) };
        let (parameters, totals) = (layer.parameters()?, layer.output_of(totals)?);
        input.buffer.expect_apart(totals)?;
        Ok(Self { input: input.buffer, totals, terms, parameters })
    }
}

impl Routine for Accumulate {
    fn work(&self) -> Work {
        Work { units: self.terms, per_unit: self.totals.len() }
    }

    fn run(&self, memory: &mut Memory<'_>, terms: Range<usize>) -> Result<(), Fault> {
        let AccumulateParams { reduction, is_first } = self.parameters;
        let (input, totals) = memory.split(self.input, self.totals)?;
        for term in terms {
            let values = part(input, term * totals.len(), totals.len())?;
            for (total, &x) in totals.iter_mut().zip(values) {
                let (x, starts) = (x.into(), is_first && term == 0);
                *total = if starts { x } else { combine_wrapping(reduction, *total, x) };
            }
        }
        Ok(())
    }
}

/// A unit of its work is one output's products with one row.
pub(crate) struct AccumulateProducts {
    products: Products<i16, i64, i8>,
    is_first: bool,
}

impl AccumulateProducts {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let products = Products::prepare(layer)?;
        let ProductsParams { is_first, last: () } = layer.parameters()?;
        Ok(Self { products, is_first })
    }
}

impl Routine for AccumulateProducts {
    fn work(&self) -> Work {
        let Products { rows, totals, depth, .. } = self.products;
        Work { units: rows * totals.len(), per_unit: depth }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Products { input, totals, depth, .. } = self.products;
        let (others, totals) = memory.around(totals)?;
        let (input, outputs) = (others.read(input)?, totals.len().max(1));
        for (row, output) in units.map(|unit| (unit / outputs, unit % outputs)) {
            let total = totals.get_mut(output).ok_or(Fault::Buffer)?;
            let filter = others.read(self.products.filters(row, output)?)?;
            let pairs = part(input, row * depth, depth)?.iter().zip(filter);
            let start = if self.is_first && row == 0 { 0 } else { *total };
            *total = pairs.fold(start, |sum, (&x, &w)| sum.wrapping_add(x as i64 * w as i64));
        }
        Ok(())
    }
}

/// How a total becomes an output.
pub(crate) trait Finish<'a>: Sized {
    type Output: Element;

    fn read(layer: &mut LayerReader<'a>, totals: usize) -> Result<Self, Fault>;

    fn apply(&self, index: usize, total: i64) -> Option<Self::Output>;
}

/// To int16, as the layer that the totals stand for would.
pub(crate) struct Requantise<'a>(WideFinish, &'a [SumScaling]);

impl<'a> Finish<'a> for Requantise<'a> {
    type Output = i16;

    fn read(layer: &mut LayerReader<'a>, totals: usize) -> Result<Self, Fault> {
        let finish = layer.parameters()?;
        let has_data = matches!(finish, WideFinish::Scaled(_));
        Ok(Self(finish, layer.data(if has_data { totals } else { 0 })?))
    }

    fn apply(&self, index: usize, total: i64) -> Option<i16> {
        Some(match self.0 {
            WideFinish::Average { terms, bounds } => average(total as i32, terms, bounds),
            WideFinish::Scaled(output) => output.apply(self.1.get(index)?.apply(total)),
        })
    }
}

/// To floats.
pub(crate) struct Dequantise<'a>(&'a [FloatScaling]);

impl<'a> Finish<'a> for Dequantise<'a> {
    type Output = f32;

    fn read(layer: &mut LayerReader<'a>, totals: usize) -> Result<Self, Fault> {
        layer.parameters::<()>()?;
        layer.data(totals).map(Self)
    }

    fn apply(&self, index: usize, total: i64) -> Option<f32> {
        let &FloatScaling { bias, scale, min, max } = self.0.get(index)?;
        Some(Clamp { min, max }.apply(total.wrapping_add(bias) as f32 * scale))
    }
}

/// The call after the loop.
pub(crate) struct Totals<'a, F: Finish<'a>> {
    totals: Buffer<i64>,
    output: Buffer<F::Output>,
    finish: F,
}

impl<'a, F: Finish<'a>> Totals<'a, F> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let totals = layer.input()?.buffer;
        let (finish, output) = (F::read(layer, totals.len())?, layer.output_of(totals.len())?);
        totals.expect_apart(output)?;
        Ok(Self { totals, output, finish })
    }
}

impl<'a, F: Finish<'a>> Routine for Totals<'a, F> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 16 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (totals, output) = memory.split(self.totals, self.output)?;
        let pairs = totals.iter().zip(output).skip(units.start);
        for (index, (&total, output)) in units.zip(pairs) {
            *output = self.finish.apply(index, total).ok_or(Fault::Data)?;
        }
        Ok(())
    }
}
