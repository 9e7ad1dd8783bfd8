use serde::{Deserialize, Serialize};

use super::{Dataset, DatasetError, Label, expect_type};
use crate::tensor::{DType, ShapeError};
use crate::{Error, Runner};

/// What a model made of one example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Prediction {
    /// The example's own class.
    pub label: Label,
    /// The [best class](Runner::best_class) in the model's first output. An output of one number
    /// is the class itself if it is whole, and otherwise the probability of class 1. An output
    /// with a NaN has no class.
    pub class: Label,
}

impl Prediction {
    /// Whether the example has a label, and the model found it.
    pub fn is_correct(&self) -> bool {
        self.label.is_some() && self.class == self.label
    }
}

/// How many examples a model got right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Score {
    /// Those whose label it found.
    pub correct: usize,
    /// All that it was given.
    pub total: usize,
}

/// Runs a model of one input on one example, which is read straight into the arena. Any state is
/// reset first.
pub fn predict(
    runner: &mut Runner<'_>,
    dataset: &mut (impl Dataset + ?Sized),
    index: usize,
) -> Result<Prediction, DatasetError> {
    let mut inputs = runner.model().inputs();
    expect_type(dataset, inputs.next().ok_or(Error::NoSuchPort { index: 0 })?.dtype)?;
    if let others @ 1.. = inputs.count() {
        return Err(ShapeError::Inputs { expected: 1, found: 1 + others }.into());
    }
    runner.reset();
    let label = dataset.read_bytes(index, runner.input_bytes(0)?)?;
    runner.run()?;
    Ok(Prediction { label, class: class_of(runner)? })
}

fn class_of(runner: &Runner<'_>) -> Result<Label, Error> {
    let port = runner.model().outputs().next().ok_or(Error::NoSuchPort { index: 0 })?;
    let integer = match (port.dtype, runner.output_tensor(0)?.bytes()) {
        (DType::F32, &[a, b, c, d]) => return Ok(class_of_real(f32::from_le_bytes([a, b, c, d]))),
        (DType::F32, bytes) if has_nan(bytes) => return Ok(None),
        (DType::Bool | DType::U8, &[byte]) => byte.into(),
        (DType::I8, &[byte]) => byte.cast_signed().into(),
        (DType::I16, &[low, high]) => i16::from_le_bytes([low, high]).into(),
        (DType::I32, &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]),
        (DType::I64, bytes) => {
            return Ok(bytes
                .try_into()
                .ok()
                .and_then(|one| i64::from_le_bytes(one).try_into().ok()));
        }
        _ => return runner.best_class(0),
    };
    Ok(match port.quantisation {
        Some(quantisation) => class_of_real(quantisation.dequantise(integer)),
        None => integer.try_into().ok(),
    })
}

fn has_nan(floats: &[u8]) -> bool {
    floats.as_chunks().0.iter().any(|&bytes| f32::from_le_bytes(bytes).is_nan())
}

fn class_of_real(real: f32) -> Label {
    let whole = real as usize;
    if whole as f32 == real {
        return Some(whole);
    }
    (0.0..=1.0).contains(&real).then_some(usize::from(real > 0.5))
}

/// Runs [`predict`] on the examples at `indices`.
pub fn score(
    runner: &mut Runner<'_>,
    dataset: &mut (impl Dataset + ?Sized),
    indices: impl IntoIterator<Item = usize>,
) -> Result<Score, DatasetError> {
    indices.into_iter().try_fold(Score::default(), |Score { correct, total }, index| {
        let is_correct = predict(runner, dataset, index)?.is_correct();
        Ok(Score { correct: correct + usize::from(is_correct), total: total + 1 })
    })
}
