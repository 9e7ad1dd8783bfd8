//! What a model makes of examples, and how that compares with their labels.

use std::collections::BTreeMap;
use std::ops::Range;

use tazzina::Model;
use tazzina::model::Port;
use tazzina::tensor::DType;

use super::{Examples, Wanted};
use crate::engine::Engine;
use crate::error::Context;
use crate::tensor::Tensor;
use crate::{Result, progress};

/// Examples that a device scores between one report and the next.
const DEVICE_RUN: usize = 50;

/// A model, running somewhere, and the examples to put to it.
pub struct Classifier<'a> {
    engine: &'a mut dyn Engine,
    examples: &'a Examples,
    inputs: Vec<Wanted>,
    output: Port<'a>,
    batch: usize,
    /// Where the examples are among the image's split sections, if a device can score them there.
    own_split: Option<usize>,
}

impl<'a> Classifier<'a> {
    /// `own_split` is the place of the examples in the model's own image, if they came from it.
    pub fn new(
        engine: &'a mut dyn Engine,
        model: &Model<'a>,
        examples: &'a Examples,
        own_split: Option<usize>,
    ) -> Result<Self> {
        let inputs: Vec<_> = model.inputs().map(Wanted::from).collect();
        let batch = examples.batch(&inputs)?;
        let has_rows = |port: &Port| port.shape.elements().checked_rem(batch) == Some(0);
        let Some(output) = model.outputs().next().filter(has_rows) else {
            refuse!(
                "the model's first output has no scores for each example";
                "build the image with an --output that has"
            );
        };
        let is_plain = inputs.len() == 1
            && batch == 1
            && output.shape.elements() > 1
            && matches!(output.dtype, DType::U8 | DType::I8 | DType::I16 | DType::F32);
        let own_split = own_split.filter(|_| is_plain);
        Ok(Self { engine, examples, inputs, output, batch, own_split })
    }

    /// How many classes the model tells apart, if it gives each a score.
    pub fn class_count(&self) -> Option<usize> {
        Some(self.output.shape.elements() / self.batch).filter(|&scores| scores > 1)
    }

    /// The class of each of the first `count` examples.
    pub fn score(&mut self, count: usize) -> Result<Vec<usize>> {
        self.classes(count).collect()
    }

    /// As [`score`](Self::score), but the model runs only as the classes are asked for.
    pub fn classes(&mut self, count: usize) -> impl Iterator<Item = Result<usize>> {
        let (mut done, mut ready) = (0, Vec::new().into_iter());
        progress::bar("Scoring", count).wrap_iter(std::iter::from_fn(move || {
            if ready.len() == 0 && done < count {
                match self.some_classes(done..count) {
                    Ok(classes) => (done, ready) = (done + classes.len(), classes.into_iter()),
                    Err(error) => return Some(Err(error)),
                }
            }
            ready.next().map(Ok)
        }))
    }

    /// The classes of one or more examples from the start of `range`.
    fn some_classes(&mut self, Range { start, end }: Range<usize>) -> Result<Vec<usize>> {
        if let Some(split) = self.own_split {
            let run = start..end.min(start + DEVICE_RUN);
            let classes = self.engine.classify(split, run.clone())?;
            let classes = classes.and_then(|all| all.into_iter().collect::<Option<Vec<_>>>());
            if let Some(classes) = classes.filter(|classes| classes.len() == run.len()) {
                return Ok(classes);
            }
        }
        let outputs = self.engine.infer(&self.examples.inputs(start, &self.inputs)?)?;
        let scores = real_values(&outputs[0], &self.output);
        let rows = scores.chunks((scores.len() / self.batch).max(1)).take(end - start);
        rows.map(class_of).collect::<Result<_>>().at(|| format!("output {:?}", self.output.name))
    }
}

fn real_values(output: &Tensor, port: &Port) -> Vec<f64> {
    let real = |value: f64| port.quantisation.map_or(value, |q| q.dequantise(value as i32).into());
    output.view().scalars().map(|value| real(value.to_f64())).collect()
}

/// The first greatest score. A lone number is the class itself, or the probability of class 1.
fn class_of(scores: &[f64]) -> Result<usize> {
    match *scores {
        [lone] if (0.0..=1.0).contains(&lone) || lone == f64::from(lone as u32) => {
            Ok(lone.round() as usize)
        }
        [lone] => refuse!(
            "{lone} is neither a class nor a probability";
            "only a classifier can be scored; `tazzina run` gives any model's outputs"
        ),
        _ => {
            Ok((0..scores.len())
                .fold(0, |best, at| if scores[at] > scores[best] { at } else { best }))
        }
    }
}

/// How often the examples of each label were given each class.
#[derive(Clone, Debug, Default)]
pub struct Confusion(BTreeMap<(usize, usize), usize>);

impl Confusion {
    pub fn new(labels: &[usize], classes: &[usize]) -> Self {
        let mut counts = BTreeMap::new();
        for (&label, &class) in labels.iter().zip(classes) {
            *counts.entry((label, class)).or_default() += 1;
        }
        Self(counts)
    }

    pub fn get(&self, label: usize, class: usize) -> usize {
        self.0.get(&(label, class)).copied().unwrap_or_default()
    }

    /// Each label and class that came together, and how often.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        self.0.iter().map(|(&(label, class), &count)| (label, class, count))
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    pub fn correct(&self) -> usize {
        self.cells().filter(|(label, class, _)| label == class).map(|(.., count)| count).sum()
    }

    /// From 0 to 1.
    pub fn accuracy(&self) -> f64 {
        self.correct() as f64 / self.total() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_the_first_class() {
        assert_eq!(class_of(&[-3.0, 2.0, 2.0, f64::NAN]).unwrap(), 1);
    }

    #[test]
    fn a_lone_number_is_a_class_or_a_probability() {
        let classes = [0.2, 0.7, 7.0, 2.5, -1.0].map(|lone| class_of(&[lone]).ok());
        assert_eq!(classes, [Some(0), Some(1), Some(7), None, None]);
    }
}
