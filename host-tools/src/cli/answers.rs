//! A model's outputs as text.

use tazzina::model::Port;
use tazzina::tensor::Scalar;

use crate::base::progress::printable;
use crate::base::tensor::Tensor;
use crate::data::values;

/// How many of a run's values are printed, and how many of its classes.
const VALUES_SHOWN: usize = 32;
const CLASSES_SHOWN: usize = 3;

/// The best classes of each row of scores, of which a batch has one for each example.
pub fn ranking(output: &Tensor, port: &Port, classes: &[&str]) -> Vec<String> {
    if *port.shape.iter().rfind(|&&length| length != 1).unwrap_or(&1) != classes.len() {
        return Vec::new();
    }
    let scores = values::reals(output, port.quantisation);
    scores.chunks(classes.len()).map(|row| best(row, classes)).collect()
}

pub fn listed(tensor: &Tensor) -> String {
    let text = |value: Scalar| value.display(tensor.dtype()).to_string();
    let mut shown: Vec<_> = tensor.view().scalars().take(VALUES_SHOWN).map(text).collect();
    if let rest @ 1.. = tensor.shape().elements() - shown.len() {
        shown.push(format!("... {rest} more, which -o saves"));
    }
    format!("[{}]", shown.join(", "))
}

fn best(scores: &[f64], classes: &[&str]) -> String {
    let mut ranked: Vec<_> = scores.iter().zip(classes).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = ranked.iter().take(CLASSES_SHOWN);
    let best: Vec<_> =
        best.map(|(score, name)| format!("{} {score:.3}", printable(name))).collect();
    best.join(", ")
}
