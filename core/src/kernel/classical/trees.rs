//! Tree ensembles. A unit of the work is one tree on one row.
//!
//! A walk compares the bits of floats as integers, so it needs no floating-point unit.

use core::ops::Range;

use zerocopy::{transmute, transmute_ref};

use super::Rows;
use crate::format::Fault;
use crate::format::classical::{ListHead, Root, branch, feature_bits, key};
use crate::kernel::slices::rows;
use crate::kernel::{LayerReader, Memory, Routine, Work};
use crate::op::{Aggregate, Classical, TreeEnsemble};

/// A branch takes about as long as this many multiply-accumulates.
const BRANCH_WORK: usize = 16;

pub(crate) struct Forest<'a> {
    rows: Rows,
    roots: &'a [Root],
    words: &'a [u32],
    aggregate: Aggregate,
    depth: usize,
    feature_bits: u32,
    units: usize,
}

impl<'a> Forest<'a> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (input, op): (_, TreeEnsemble) = (layer.input()?, layer.parameters()?);
        let rows = Rows::new(layer, &input, Classical::TreeEnsemble(op))?;
        if op.depth > op.words {
            return Err(Fault::Parameters);
        }
        Ok(Self {
            roots: layer.data(op.trees)?,
            words: layer.data(op.words)?,
            aggregate: op.aggregate,
            depth: op.depth,
            feature_bits: feature_bits(rows.inputs),
            units: rows.units(op.trees)?,
            rows,
        })
    }

    /// The leaf that a row reaches. `None` if the table leads anywhere else.
    #[inline(never)] // On its own, the loop keeps everything in registers.
    fn walk(&self, start: u32, features: &[u32]) -> Option<u32> {
        let (mut nodes, mut is_leaf) = (self.words.get(start as usize >> 1..)?, start & 1);
        let (bits, mask) = (self.feature_bits, !(u32::MAX << self.feature_bits));
        let mut steps = self.depth;
        while is_leaf == 0 {
            steps = steps.checked_sub(1)?;
            let (&[head, threshold], near) = nodes.split_first_chunk()?;
            let rest = head >> branch::FLAG_BITS;
            let goes_far = match key(*features.get((rest & mask) as usize)?) {
                None => head & branch::MISSING_IS_FAR != 0,
                Some(x) if head & branch::TESTS_EQUALITY != 0 => x == threshold as i32,
                Some(x) => x > threshold as i32,
            };
            (nodes, is_leaf) = match goes_far {
                true => (near.get((rest >> bits) as usize..)?, head & branch::FAR_IS_LEAF),
                false => (near, head & branch::NEAR_IS_LEAF),
            };
        }
        nodes.first().copied()
    }

    /// Adds a tree's values to a row's outputs.
    fn vote(&self, root: &Root, features: &[u32], outputs: &mut [f32]) -> Option<()> {
        let leaf = [self.walk(root.start, features)?];
        let (first, values) = match (root.output, leaf) {
            (Root::LISTS, [position]) => {
                let (&head, values) = self.words.get(position as usize..)?.split_first()?;
                let ListHead { first, count } = transmute!(head);
                (first.into(), values.get(..count.into())?)
            }
            (output, _) => (output as usize, &leaf[..]),
        };
        for (output, &bits) in outputs.get_mut(first..)?.iter_mut().zip(values) {
            let value = f32::from_bits(bits);
            *output = match self.aggregate {
                Aggregate::Sum => *output + value,
                Aggregate::Min => output.min(value),
                Aggregate::Max => output.max(value),
            };
        }
        Some(())
    }
}

impl Routine for Forest<'_> {
    fn work(&self) -> Work {
        let per_unit = self.depth.saturating_mul(BRANCH_WORK).saturating_add(self.rows.outputs);
        Work { units: self.units, per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        // A least or greatest value starts as NaN, which any number replaces.
        let is_sum = self.aggregate == Aggregate::Sum;
        for (row, trees) in rows(units, self.roots.len()) {
            let (features, outputs) = self.rows.get(memory, row)?;
            if trees.start == 0 {
                outputs.fill(if is_sum { 0.0 } else { f32::NAN });
            }
            for root in self.roots.get(trees.clone()).ok_or(Fault::Data)? {
                self.vote(root, transmute_ref!(features), outputs).ok_or(Fault::Data)?;
            }
            if trees.end == self.roots.len() && !is_sum {
                outputs.iter_mut().filter(|output| output.is_nan()).for_each(|it| *it = 0.0);
            }
        }
        Ok(())
    }
}
