//! Class probabilities from an SVM's decision values, as libsvm estimates them.
//!
//! Platt scaling gives `r(i, j)`, the chance of class `i` when it is that or `j`. Pairwise coupling
//! (Wu, Lin and Weng, 2004, second method) then minimises `pᵀQp` by coordinate descent, where
//! `Q(i, j) = -r(i, j) r(j, i)` and `Q(i, i) = Σ r(j, i)²`. A unit of the work is one sweep.

use core::ops::Range;

use super::Rows;
use crate::format::Fault;
use crate::kernel::elementwise::unary::sigmoid;
use crate::kernel::slices::{copy, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Clamp, Classes, Classical};

// libsvm's limits. Its results depend on them, since it stops well short of the minimum.
const SWEEPS: usize = 100;
const TOLERANCE: f32 = 0.005;
const CHANCES: Clamp = Clamp { min: 1e-7, max: 1.0 - 1e-7 };

pub(crate) struct Coupling<'a> {
    rows: Rows,
    classes: Classes,
    /// Each pair's slope and intercept.
    lines: &'a [[f32; 2]],
    /// A float that is 1 once the row has converged, then each pair's chance, `p` and `Qp`.
    scratch: Buffer<f32>,
    units: usize,
}

impl<'a> Coupling<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, classes): (_, Classes) = (layer.input()?, layer.parameters()?);
        let rows = Rows::new(layer, &input, Classical::SvmProbabilities(classes))?;
        let scratch = layer.scratch(1 + rows.inputs + 2 * rows.outputs)?;
        scratch.expect_apart(rows.input).and(scratch.expect_apart(rows.output))?;
        let (lines, units) = (layer.data(rows.inputs)?, rows.units(SWEEPS)?);
        Ok(Self { rows, classes, lines, scratch, units })
    }

    fn parts<'s>(&self, scratch: &'s mut [f32]) -> Option<(&'s mut f32, Solver<'s>)> {
        let (has_converged, rest) = scratch.split_first_mut()?;
        let (chances, rest) = rest.split_at_mut_checked(self.rows.inputs)?;
        let (p, qp) = rest.split_at_mut_checked(self.rows.outputs)?;
        Some((has_converged, Solver { matrix: Matrix { classes: self.classes, chances }, p, qp }))
    }
}

impl Routine for Coupling<'_> {
    fn work(&self) -> Work {
        Work { units: self.units, per_unit: 64 * self.rows.inputs }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Rows { inputs: pairs, outputs: classes, .. } = self.rows;
        for (row, mut sweeps) in rows(units, SWEEPS) {
            let decisions = self.rows.input.part(row * pairs, pairs)?;
            let (decisions, scratch) = memory.split(decisions, self.scratch)?;
            let (has_converged, mut solver) = self.parts(scratch).ok_or(Fault::Buffer)?;
            if sweeps.start == 0 {
                let chances = solver.matrix.chances.iter_mut().zip(decisions).zip(self.lines);
                for ((chance, decision), [slope, intercept]) in chances {
                    *chance = CHANCES.apply(sigmoid(-(slope * decision + intercept)));
                }
                solver.p.fill(1.0 / classes as f32);
                *has_converged = 0.0;
            }
            if *has_converged == 0.0 && sweeps.any(|_| solver.sweep()) {
                *has_converged = 1.0;
            }
            let output = self.rows.output.part(row * classes, classes)?;
            let (p, output) = memory.split(self.scratch.part(1 + pairs, classes)?, output)?;
            copy(p, output);
        }
        Ok(())
    }
}

/// `Q`, whose elements are worked out when they are needed.
struct Matrix<'s> {
    classes: Classes,
    chances: &'s mut [f32],
}

impl Matrix<'_> {
    #[inline(never)]
    fn chance(&self, of: usize, against: usize) -> f32 {
        let first = self.chances.get(self.classes.pair(of, against)).copied().unwrap_or(0.0);
        if of < against { first } else { 1.0 - first }
    }

    #[inline(never)]
    fn at(&self, i: usize, j: usize) -> f32 {
        if i != j {
            return -self.chance(i, j) * self.chance(j, i);
        }
        let rivals = (0..self.classes.0).filter(|&j| j != i).map(|j| self.chance(j, i));
        rivals.fold(0.0, |sum, chance| sum + chance * chance)
    }
}

struct Solver<'s> {
    matrix: Matrix<'s>,
    p: &'s mut [f32],
    qp: &'s mut [f32],
}

impl Solver<'_> {
    /// Improves each probability in turn. Gives `true`, and changes none, if they are good enough.
    fn sweep(&mut self) -> bool {
        let Self { matrix, p, qp } = self;
        let mut pqp = 0.0;
        for (i, (qp, own)) in qp.iter_mut().zip(p.iter()).enumerate() {
            *qp = p.iter().enumerate().fold(0.0, |sum, (j, p)| sum + matrix.at(i, j) * p);
            pqp += own * *qp;
        }
        let tolerance = TOLERANCE / p.len() as f32;
        if qp.iter().all(|qp| (qp - pqp).abs() < tolerance) {
            return true;
        }
        for i in 0..p.len() {
            let (diagonal, own) = (matrix.at(i, i), qp.get(i).copied().unwrap_or(0.0));
            let change = (pqp - own) / diagonal;
            let total = 1.0 + change;
            pqp = (pqp + change * (change * diagonal + 2.0 * own)) / total / total;
            for (j, (p, qp)) in p.iter_mut().zip(qp.iter_mut()).enumerate() {
                *qp = (*qp + change * matrix.at(i, j)) / total;
                *p = (if j == i { *p + change } else { *p }) / total;
            }
        }
        false
    }
}
