//! How close the quantised model comes to the float one, in each of its outputs.

use std::fmt;

use super::calibration::Calibration;
use super::loss::Loss;
use super::meaning::{Mean, Meaning};
use super::observations::Observations;
use super::probe::Probe;
use super::{Activations, Widening};
use crate::Result;
use crate::base::progress::{self, count, printable};
use crate::ir::Graph;

/// The points of accuracy, and of the other measures, that int8 may cost by default.
const USUAL_ACCURACY_LOSS: f64 = 2.0;
const USUAL_LOSS: f64 = 5.0;

/// The output error, in points, beyond which scores are wrong even if their class is right.
const MOST_SCORE_ERROR: f64 = 25.0;

/// The quantised model against the float one, on the calibration data.
#[derive(Clone, Debug, Default)]
pub struct Fidelity {
    pub activations: Activations,
    pub examples: usize,
    pub outputs: Vec<OutputFidelity>,
    pub remedies: Vec<Remedy>,
    /// The layers that add the most to the output error, with what they add.
    pub worst_layers: Vec<(String, f64)>,
    pub widening: Option<Widening>,
}

/// Each figure is a percentage.
#[derive(Clone, Debug)]
pub struct OutputFidelity {
    name: String,
    /// Of the float model and of the int8 one, if the output predicts the data's labels.
    accuracy: Option<[f64; 2]>,
    /// How often both give the same class, if the output gives one.
    agreement: Option<f64>,
    /// The length of the error over that of the output, averaged over the examples. Labels have none.
    error: Option<f64>,
}

/// A remedy that was kept, and what it did to the output error on a sample of the data.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub name: &'static str,
    pub error_before: f64,
    pub error_after: f64,
}

impl Fidelity {
    /// Compares the first outputs, one for each of `meanings`.
    pub(super) fn measure(
        int8: &Graph,
        meanings: &[Meaning],
        data: &Calibration,
        seen: &Observations,
    ) -> Result<Self> {
        let probe = Probe::new(int8)?;
        let (mut session, mut examples) = (probe.start()?, 0);
        let mut means = vec![[Mean::default(); 3]; meanings.len()];
        let bar = progress::bar("Comparing", seen.outputs.len());
        for (run, expected) in bar.wrap_iter(seen.outputs.iter()) {
            let found = session.run(data, *run, |_, _| ())?;
            examples += data.codes(*run).count();
            for (index, [right, agreeing, error]) in means.iter_mut().enumerate() {
                let (meaning, expected, found) = (meanings[index], &expected[index], &found[index]);
                right.extend(meaning.hits(found, *run, data));
                agreeing.extend(meaning.agreement(expected, found, data.batch));
                error.extend((meaning != Meaning::Labels).then(|| relative_error(expected, found)));
            }
        }
        let output = |(index, [right, agreeing, error]): (usize, [Mean; 3])| OutputFidelity {
            name: int8.outputs[index].name.clone(),
            accuracy: meanings[index]
                .float_accuracy(index, data, seen)
                .zip(right.percent())
                .map(Into::into),
            agreement: agreeing.percent(),
            error: error.percent(),
        };
        let outputs = means.into_iter().enumerate().map(output).collect();
        Ok(Self { examples, outputs, ..Self::default() })
    }

    /// The loss that passes its bound by most, if any does. `max_loss` replaces the usual bounds.
    pub fn excess(&self, max_loss: Option<f64>) -> Option<Loss> {
        let one_example = 100.0 / self.examples as f64;
        let mut losses = Vec::new();
        for OutputFidelity { name, accuracy, agreement, error } in &self.outputs {
            let mut note = |measure, points, allowed| {
                losses.push(Loss { points, allowed, measure, output: name.clone() });
            };
            let allowed = |usual: f64| max_loss.unwrap_or(usual.max(one_example));
            match (accuracy, agreement) {
                (Some([float, int8]), _) => {
                    note("accuracy", float - int8, allowed(USUAL_ACCURACY_LOSS))
                }
                (_, Some(agreement)) => note("agreement", 100.0 - agreement, allowed(USUAL_LOSS)),
                _ => {}
            }
            let most_error = match agreement {
                Some(_) => MOST_SCORE_ERROR.max(max_loss.unwrap_or(0.0)),
                None => max_loss.unwrap_or(USUAL_LOSS),
            };
            note("output error", error.unwrap_or(0.0), most_error);
        }
        // Percentages of whole examples are not exact in binary.
        let excess = |loss: &Loss| loss.points - loss.allowed - 1e-9;
        losses
            .into_iter()
            .filter(|loss| excess(loss) > 0.0)
            .max_by(|a, b| excess(a).total_cmp(&excess(b)))
    }
}

impl fmt::Display for Fidelity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let narrow = self.activations;
        write!(f, "{narrow} against float, on {} calibration examples", count(self.examples))?;
        for OutputFidelity { name, accuracy, agreement, error } in &self.outputs {
            let of = if self.outputs.len() > 1 {
                format!(" ({})", printable(name))
            } else {
                String::new()
            };
            if let Some([float, int8]) = accuracy {
                write!(f, "\n  accuracy      {int8:.1}% in {narrow}, {float:.1}% in float{of}")?;
            }
            agreement
                .iter()
                .try_for_each(|share| write!(f, "\n  agreement     {share:.1}%{of}"))?;
            error.iter().try_for_each(|share| write!(f, "\n  output error  {share:.2}%{of}"))?;
        }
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
        self.widening.iter().try_for_each(|widening| write!(f, "\n{widening}"))
    }
}

/// The length of the difference over the length of `expected`. It stops at 1, so that no single
/// example outweighs the others.
pub fn relative_error<T: Copy + Into<f64>>(expected: &[T], found: &[T]) -> f64 {
    let (mut noise, mut signal) = (0.0, f64::MIN_POSITIVE);
    for (&expected, &found) in expected.iter().zip(found) {
        let (expected, found): (f64, f64) = (expected.into(), found.into());
        if expected.is_finite() {
            (noise, signal) = (noise + (expected - found).powi(2), signal + expected.powi(2));
        }
    }
    (noise / signal).sqrt().min(1.0)
}
