//! A support vector machine's decision values. A unit of the work is one vector on one row.

use core::ops::Range;

use super::Rows;
use crate::format::Fault;
use crate::kernel::elementwise::unary::{exp, tanh};
use crate::kernel::slices::{copy, part, rows};
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::{Classical, Svm, SvmKernel};

/// A kernel function takes about as long as this many multiply-accumulates.
const FUNCTION_WORK: usize = 32;

pub(crate) struct Decisions<'a> {
    rows: Rows,
    op: Svm,
    intercepts: &'a [f32],
    /// For each class, how many vectors it and those before it have.
    ends: &'a [u32],
    /// Each vector's features, then its coefficient against each other class.
    records: &'a [f32],
    record: usize,
    units: usize,
}

impl<'a> Decisions<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, op): (_, Svm) = (layer.input()?, layer.parameters()?);
        let rows = Rows::new(layer, &input, Classical::Svm(op))?;
        let record = rows.inputs + op.classes.0 - 1;
        Ok(Self {
            intercepts: layer.data(rows.outputs)?,
            ends: layer.data(op.classes.0)?,
            records: layer.data(op.vectors.saturating_mul(record))?,
            record,
            units: rows.units(op.vectors)?,
            rows,
            op,
        })
    }

    /// Adds a vector's share to the decisions of its class's pairs.
    fn add(&self, index: usize, features: &[f32], decisions: &mut [f32]) -> Option<()> {
        let record = part(self.records, index * self.record, self.record).ok()?;
        let (vector, coefficients) = record.split_at_checked(features.len())?;
        let similarity = similarity(self.op.kernel, features, vector);
        let class = self.ends.iter().position(|&end| index < end as usize)?;
        for (place, coefficient) in coefficients.iter().enumerate() {
            let other = place + usize::from(place >= class);
            *decisions.get_mut(self.op.classes.pair(class, other))? += coefficient * similarity;
        }
        Some(())
    }
}

#[inline(never)]
fn similarity(kernel: SvmKernel, features: &[f32], vector: &[f32]) -> f32 {
    let pairs = || features.iter().zip(vector);
    let (gamma, offset) = match kernel {
        SvmKernel::Rbf { gamma } => {
            return exp(-gamma * pairs().fold(0.0, |sum, (x, v)| sum + (x - v) * (x - v)));
        }
        SvmKernel::Polynomial { gamma, offset, .. } | SvmKernel::Sigmoid { gamma, offset } => {
            (gamma, offset)
        }
    };
    let line = gamma * pairs().fold(0.0, |sum, (x, v)| sum + x * v) + offset;
    match kernel {
        SvmKernel::Polynomial { degree, .. } => (0..degree).fold(1.0, |power, _| power * line),
        _ => tanh(line),
    }
}

impl Routine for Decisions<'_> {
    fn work(&self) -> Work {
        Work { units: self.units, per_unit: self.record + FUNCTION_WORK }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        for (row, mut vectors) in rows(units, self.op.vectors) {
            let (features, decisions) = self.rows.get(memory, row)?;
            if vectors.start == 0 {
                copy(self.intercepts, decisions);
            }
            vectors
                .try_for_each(|index| self.add(index, features, decisions))
                .ok_or(Fault::Data)?;
        }
        Ok(())
    }
}
