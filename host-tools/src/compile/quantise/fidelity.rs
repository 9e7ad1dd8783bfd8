//! How close the int8 model comes to the float one, and where it departs.

use std::collections::{HashMap, HashSet};
use std::fmt;

use tazzina::layer::Op;

use super::calibration::{Calibration, Observations};
use super::probe::Probe;
use crate::Result;
use crate::graph::{Graph, ValueId};
use crate::progress::{self, count, printable};

/// How many layers are named.
const WORST_LAYERS: usize = 3;

/// The int8 model against the float one, on the calibration data.
#[derive(Clone, Debug, Default)]
pub struct Fidelity {
    pub examples: usize,
    /// How many the float model and the int8 model get right, if there are labels.
    pub correct: Option<[usize; 2]>,
    /// On how many the greatest score is in the same place, if the first output is a row of scores.
    pub agreeing: Option<usize>,
    /// The outputs' error as a share of their size, averaged over the examples.
    pub output_error: f64,
    pub remedies: Vec<Remedy>,
    /// The layers that add the most to that share, with what they add.
    pub worst_layers: Vec<(String, f64)>,
}

/// A remedy that was kept, and what it did to the output error on a sample of the data.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub name: &'static str,
    pub error_before: f64,
    pub error_after: f64,
}

impl Fidelity {
    pub(super) fn measure(int8: &Graph, data: &Calibration, seen: &Observations) -> Result<Self> {
        let probe = Probe::new(int8)?;
        let mut session = probe.start()?;
        let first = int8[int8.outputs[0].value].shape;
        let classes = first.elements() / data.batch;
        let is_scores = classes > 1 && first.contains(&classes);

        let mut fidelity = Self { agreeing: is_scores.then_some(0), ..Self::default() };
        for run in progress::bar("Comparing", data.runs()).wrap_iter(0..data.runs()) {
            let (expected, found) =
                (&seen.outputs[run], session.run(&data.inputs(run)?, |_, _| ())?);
            fidelity.output_error += mean_error(expected, &found) / data.runs() as f64;
            for (index, label) in data.labels(run).enumerate() {
                fidelity.examples += 1;
                let Some(agreeing) = &mut fidelity.agreeing else { continue };
                let chosen = [expected, &found]
                    .map(|outputs| best(&outputs[0][index * classes..][..classes]));
                *agreeing += usize::from(chosen[0] == chosen[1]);
                if let Some(label) = label {
                    let correct = fidelity.correct.get_or_insert_default();
                    correct
                        .iter_mut()
                        .zip(chosen)
                        .for_each(|(correct, class)| *correct += usize::from(class == label));
                }
            }
        }
        Ok(fidelity)
    }

    /// What int8 costs, in points from 0 to 100, and of what: the best measure that the data allows.
    pub fn loss(&self) -> (f64, &'static str) {
        match (self.correct, self.agreeing) {
            (Some([float, int8]), _) => (self.percent(float.saturating_sub(int8)), "accuracy"),
            (_, Some(agreeing)) => (self.percent(self.examples - agreeing), "agreement"),
            _ => (100.0 * self.output_error, "output error"),
        }
    }

    /// Whether the loss is more than int8 usually costs, and more than one unlucky example.
    pub fn is_poor(&self) -> bool {
        let usual: f64 = if self.correct.is_some() { 2.0 } else { 5.0 };
        self.loss().0 > usual.max(self.agreeing.map_or(0.0, |_| self.percent(1)))
            || self.output_error > 0.25
    }

    fn percent(&self, examples: usize) -> f64 {
        100.0 * examples as f64 / self.examples as f64
    }
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "int8 against float, on {} calibration examples", count(self.examples))?;
        if let Some([float, int8]) = self.correct.map(|both| both.map(|n| self.percent(n))) {
            writeln!(f, "  accuracy      {int8:.1}% in int8, {float:.1}% in float")?;
        }
        if let Some(agreeing) = self.agreeing {
            writeln!(f, "  agreement     {:.1}%", self.percent(agreeing))?;
        }
        write!(f, "  output error  {:.2}%", 100.0 * self.output_error)?;
        let layer =
            |(name, added): &(String, f64)| format!("{} (+{:.2}%)", printable(name), 100.0 * added);
        if !self.worst_layers.is_empty() {
            let layers: Vec<_> = self.worst_layers.iter().map(layer).collect();
            write!(f, "\n  worst layers  {}", layers.join(", "))?;
        }
        for Remedy { name, error_before, error_after } in &self.remedies {
            let [before, after] = [error_before, error_after].map(|error| 100.0 * error);
            write!(f, "\n  helped by     {name}: error from {before:.2}% to {after:.2}%")?;
        }
        Ok(())
    }
}

/// [`Fidelity::output_error`] on some runs.
pub(super) fn output_error(
    int8: &Graph,
    data: &Calibration,
    seen: &Observations,
    runs: &[usize],
) -> Result<f64> {
    let probe = Probe::new(int8)?;
    let mut session = probe.start()?;
    let error = |&run: &usize| {
        Ok(mean_error(&seen.outputs[run], &session.run(&data.inputs(run)?, |_, _| ())?))
    };
    let errors = progress::bar("Quantising", runs.len()).wrap_iter(runs.iter()).map(error);
    Ok(errors.sum::<Result<f64>>()? / runs.len() as f64)
}

/// Runs both models side by side, and finds where the error grows most.
pub(super) fn worst_layers(
    float: &Graph,
    int8: &Graph,
    data: &Calibration,
    runs: &[usize],
) -> Result<Vec<(String, f64)>> {
    let probes = [Probe::new(float)?, Probe::new(int8)?];
    let (mut exact, mut rounded) = (probes[0].start()?, probes[1].start()?);
    let mut errors: HashMap<ValueId, f64> = HashMap::new();
    let written: HashSet<_> = float.nodes.iter().map(|node| node.output).collect();
    for &run in runs {
        let (inputs, mut expected) = (data.inputs(run)?, HashMap::new());
        exact.run(&inputs, |value, sight| _ = expected.insert(value, sight.reals()))?;
        rounded.run(&inputs, |value, sight| {
            if let Some(expected) = expected.get(&value).filter(|_| written.contains(&value)) {
                *errors.entry(value).or_default() +=
                    relative_error(expected, &sight.reals()) / runs.len() as f64;
            }
        })?;
    }
    let error = |value: &ValueId| errors.get(value).copied().unwrap_or(0.0);
    let computing =
        float.nodes.iter().filter(|node| !matches!(node.op, Op::Permute(_) | Op::Reshape(_)));
    let added = computing.map(|node| {
        (node.name.clone(), error(&node.output) - node.inputs.iter().map(error).fold(0.0, f64::max))
    });
    let mut layers: Vec<_> = added.filter(|&(_, added)| added >= 5e-5).collect();
    layers.sort_by(|a, b| b.1.total_cmp(&a.1));
    layers.truncate(WORST_LAYERS);
    Ok(layers)
}

fn mean_error(expected: &[Vec<f32>], found: &[Vec<f32>]) -> f64 {
    let errors =
        expected.iter().zip(found).map(|(expected, found)| relative_error(expected, found));
    errors.sum::<f64>() / expected.len() as f64
}

/// The length of the difference over the length of `expected`. It stops at 1, so that no single
/// example outweighs the others.
fn relative_error(expected: &[f32], found: &[f32]) -> f64 {
    let (mut noise, mut signal) = (0.0, f64::MIN_POSITIVE);
    for (&expected, &found) in expected.iter().zip(found) {
        let (expected, error) = (f64::from(expected), f64::from(expected - found));
        (noise, signal) = (noise + error * error, signal + expected * expected);
    }
    (noise / signal).sqrt().min(1.0)
}

/// The position of the first greatest score.
fn best(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, next| if scores[next] > scores[best] { next } else { best })
}
