//! Whether an output holds labels, scores or real numbers, and so how it is compared.

use tazzina::op::{Function, Op};

use super::calibration::Calibration;
use super::observations::Observations;
use crate::data::values;
use crate::ir::{Graph, Port};

/// What an output's numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Labels, indices, counts or truth values, which are right or wrong.
    Labels,
    /// A score for each class.
    Scores,
    /// The probability of class 1.
    Probability,
    Reals,
}

impl Meaning {
    /// From the layer that gives the output, or else from how well it predicts the data's labels.
    pub fn of(graph: &Graph, index: usize, data: &Calibration, seen: &Observations) -> Self {
        let Port { value, .. } = graph.outputs[index];
        let (shape, encoding) = (graph[value].shape, graph[value].encoding);
        let width = shape.elements() / data.batch;
        let is_row = width > 1 && shape.contains(&width);
        match graph.last_computation(value).map(|node| node.op) {
            _ if encoding.quantisation.is_none() && !encoding.dtype.is_float() => Self::Labels,
            Some(Op::ArgMax(top)) if !top.values => Self::Labels,
            Some(Op::Softmax(_)) if is_row => Self::Scores,
            Some(Op::Unary(Function::Sigmoid)) if width == 1 => Self::Probability,
            _ if !is_row => Self::Reals,
            _ if data.has_targets() => match Self::Scores.float_accuracy(index, data, seen) {
                Some(_) => Self::Scores,
                None => Self::Reals,
            },
            // With nothing to go by, a row is most often logits, unless it copies the input.
            _ if index == 0 && shape != graph[graph.inputs[0].value].shape => Self::Scores,
            _ => Self::Reals,
        }
    }

    /// The class that one example's part of the output gives.
    fn class(self, numbers: &[f64]) -> Option<f64> {
        match (self, numbers) {
            (Self::Labels, &[label]) => Some(label),
            (Self::Scores, _) => Some(values::first_greatest(numbers) as f64),
            (Self::Probability, &[probability]) => Some((probability > 0.5).into()),
            _ => None,
        }
    }

    /// The float model's accuracy, unless it is so near chance that the labels are not its own.
    pub fn float_accuracy(
        self,
        index: usize,
        data: &Calibration,
        seen: &Observations,
    ) -> Option<f64> {
        let mut right = Mean::default();
        for (run, outputs) in &seen.outputs {
            right.extend(self.hits(&outputs[index], *run, data));
        }
        let classes = seen.outputs.first()?.1[index].len() / data.batch;
        let chance = if self == Self::Scores { 100.0 / classes as f64 } else { 0.0 };
        right.percent().filter(|&accuracy| accuracy > 1.2 * chance)
    }

    /// For each labelled example of a run, 1 if its class is right.
    pub fn hits(self, output: &[f64], run: usize, data: &Calibration) -> impl Iterator<Item = f64> {
        let examples = output.chunks((output.len() / data.batch).max(1)).zip(data.codes(run));
        examples
            .filter_map(move |(numbers, code)| Some((self.class(numbers)? == code? as f64).into()))
    }

    /// The share of an output on which both models agree, if it holds classes.
    pub fn agreement(self, expected: &[f64], found: &[f64], batch: usize) -> Option<f64> {
        let width = if self == Self::Labels { 1 } else { (expected.len() / batch).max(1) };
        let same = |(a, b)| Some(f64::from(self.class(a)? == self.class(b)?));
        let pairs = expected.chunks(width).zip(found.chunks(width));
        Some(pairs.map(same).sum::<Option<f64>>()? / (expected.len() / width) as f64)
    }
}

/// A running mean of shares from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    pub fn extend(&mut self, shares: impl IntoIterator<Item = f64>) {
        for share in shares {
            self.sum += share;
            self.count += 1;
        }
    }

    pub fn percent(self) -> Option<f64> {
        (self.count > 0).then(|| 100.0 * self.sum / self.count as f64)
    }
}
