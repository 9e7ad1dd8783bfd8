//! Int8 layers that end a chain: they add each turn's rows to 32-bit totals, and requantise those
//! after the last.

use core::ops::Range;

use super::Products;
use crate::arch::args::{DOT_ROWS, SUM_BLOCK};
use crate::arch::row_sums;
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::chain::{AccumulateParams, Finish, ProductsParams, TotalScaling, TotalsParams};
use crate::format::requantise::Multiplier;
use crate::format::weights::FloatScaling;
use crate::kernel::pool::int8::{average, sum};
use crate::kernel::slices::{part, part_mut};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Clamp, Reduction};

/// Combines the terms of an input `[terms, totals]`. A unit of its work is a block of totals.
pub(crate) struct Accumulate {
    input: Buffer<i8>,
    totals: Buffer<i32>,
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
        let per_unit = self.terms * self.totals.len().min(SUM_BLOCK);
        Work { units: self.totals.len().div_ceil(SUM_BLOCK), per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (AccumulateParams { reduction, is_first }, step) = (self.parameters, self.totals.len());
        let cells = Strided2d { rows: 1, columns: self.terms, row_step: 0, column_step: step };
        let (input, totals) = memory.split(self.input, self.totals)?;
        let mut sums = [0; SUM_BLOCK];
        for first in units.map(|unit| unit * SUM_BLOCK) {
            let source = input.get(first..).unwrap_or_default();
            let totals = part_mut(totals, first, SUM_BLOCK.min(step - first))?;
            let (start, pick): (_, fn(_, _) -> _) = match reduction {
                Reduction::Max => (i32::MIN, i32::max),
                Reduction::Min => (i32::MAX, i32::min),
                Reduction::Mean | Reduction::Sum => {
                    sum(source, &cells, totals.len(), &mut sums)?;
                    for (total, sum) in totals.iter_mut().zip(sums) {
                        *total = if is_first { sum } else { total.wrapping_add(sum) };
                    }
                    continue;
                }
            };
            for (channel, total) in totals.iter_mut().enumerate() {
                let terms = source.iter().skip(channel).step_by(step.max(1)).map(|&x| x.into());
                *total = terms.fold(if is_first { start } else { *total }, pick);
            }
        }
        Ok(())
    }
}

/// A unit of its work is a few outputs' products with one row.
pub(crate) struct AccumulateProducts {
    products: Products<i8, i32>,
    is_first: bool,
}

impl AccumulateProducts {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let products = Products::prepare(layer)?;
        let ProductsParams { is_first, last: () } = layer.parameters()?;
        Ok(Self { products, is_first })
    }

    fn groups(&self) -> usize {
        self.products.totals.len().div_ceil(DOT_ROWS).max(1)
    }
}

impl Routine for AccumulateProducts {
    fn work(&self) -> Work {
        Work { units: self.products.rows * self.groups(), per_unit: DOT_ROWS * self.products.depth }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Products { input, totals, depth, .. } = self.products;
        let (others, totals) = memory.around(totals)?;
        let input = others.read(input)?;
        for unit in units {
            let (row, first) = (unit / self.groups(), unit % self.groups() * DOT_ROWS);
            let filters = others.read(self.products.filters(row, first)?)?;
            let sums = dots(filters, part(input, row * depth, depth)?).ok_or(Fault::Buffer)?;
            for (total, sum) in totals.iter_mut().skip(first).zip(sums) {
                *total = if self.is_first && row == 0 { sum } else { total.wrapping_add(sum) };
            }
        }
        Ok(())
    }
}

/// The products of `row` with the first few of some filters that are as long.
fn dots(filters: &[i8], row: &[i8]) -> Option<[i32; DOT_ROWS]> {
    let (quads, tail) = row.split_at_checked(row.len() / 4 * 4)?;
    if tail.is_empty() && filters.len() >= DOT_ROWS * row.len() {
        return row_sums(DOT_ROWS, filters, row);
    }
    let mut sums = [0; DOT_ROWS];
    for (sum, filter) in sums.iter_mut().zip(filters.chunks(row.len().max(1))) {
        let [start, ..] =
            if quads.is_empty() { [0; DOT_ROWS] } else { row_sums(1, filter, quads)? };
        let products = filter.iter().skip(quads.len()).zip(tail);
        *sum = products.fold(start, |sum, (&w, &x)| sum.wrapping_add(i32::from(w) * i32::from(x)));
    }
    Some(sums)
}

/// From totals to int8, as the layer that they stand for would.
pub(crate) struct RequantiseTotals<'a> {
    totals: Buffer<i32>,
    output: Buffer<i8>,
    parameters: TotalsParams,
    scalings: &'a [TotalScaling],
}

impl<'a> RequantiseTotals<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let totals = layer.input()?.buffer;
        let (parameters, output): (TotalsParams, _) =
            (layer.parameters()?, layer.output_of(totals.len())?);
        totals.expect_apart(output)?;
        let has_data = matches!(parameters.finish, Finish::Channels(_));
        let scalings = layer.data(if has_data { totals.len() } else { 0 })?;
        Ok(Self { totals, output, parameters, scalings })
    }

    fn finish<const EVEN: bool>(&self, index: usize, total: i32) -> Option<i8> {
        Some(match self.parameters.finish {
            Finish::Average { terms, bounds } => {
                average::<EVEN>(terms as usize, terms as usize, bounds)(total)
            }
            Finish::Reduce(finish) => finish.apply::<EVEN>(total),
            Finish::Channels(output) => {
                let &TotalScaling { bias, mantissa, exponent } = self.scalings.get(index)?;
                let multiplier = Multiplier { mantissa, exponent: exponent as i8 };
                output.apply(multiplier.round::<EVEN>(total.wrapping_add(bias)))
            }
        })
    }
}

impl Routine for RequantiseTotals<'_> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 8 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let finish = if self.parameters.rounds_to_even {
            Self::finish::<true>
        } else {
            Self::finish::<false>
        };
        let (totals, output) = memory.split(self.totals, self.output)?;
        let pairs = totals.iter().zip(output).skip(units.start);
        for (index, (&total, output)) in units.zip(pairs) {
            *output = finish(self, index, total).ok_or(Fault::Data)?;
        }
        Ok(())
    }
}

/// From totals to floats, with a scaling for each.
pub(crate) struct DequantiseTotals<'a> {
    totals: Buffer<i32>,
    output: Buffer<f32>,
    clamp: Clamp,
    scalings: &'a [FloatScaling],
}

impl<'a> DequantiseTotals<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let totals = layer.input()?.buffer;
        let (clamp, output) = (layer.parameters()?, layer.output_of(totals.len())?);
        totals.expect_apart(output)?;
        Ok(Self { totals, output, clamp, scalings: layer.data(totals.len())? })
    }
}

impl Routine for DequantiseTotals<'_> {
    fn work(&self) -> Work {
        Work { units: self.output.len(), per_unit: 4 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (totals, output) = memory.split(self.totals, self.output)?;
        let all = totals.iter().zip(self.scalings).zip(output);
        for ((total, FloatScaling { bias, scale }), output) in all.take(units.end).skip(units.start)
        {
            *output = self.clamp.apply(total.wrapping_add(*bias) as f32 * scale);
        }
        Ok(())
    }
}
