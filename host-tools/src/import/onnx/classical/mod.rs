//! The operators of `ai.onnx.ml`, which scikit-learn, XGBoost and LightGBM models are made of.

mod features;
mod forest;
mod linear;
mod scores;
mod svm;
mod text;
mod trees;

pub use features::{
    binariser, extractor, imputer, label_encoder, normaliser, one_hot_encoder, scaler, vectoriser,
};
pub use linear::{linear_classifier, linear_regressor};
pub use svm::{svm_classifier, svm_regressor};
pub use text::number_labels;
pub use trees::{tree_classifier, tree_ensemble, tree_regressor};

use tazzina::op::{Classical, Op};
use tazzina::tensor::DType;

use super::proto::Kind;
use super::step::Step;
use crate::Result;
use crate::base::tensor::Tensor;
use crate::ir::{Encoding, ValueId};

fn features(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.input(0).and_then(|x| step.cast(x, DType::F32))
}

/// The features as a matrix with a row for each example.
fn feature_rows(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let rows = features(step).and_then(|x| step.raise_rank(x, 2))?;
    step[rows].shape.expect_rank(2)?;
    Ok(rows)
}

fn vector(step: &mut Step<'_, '_>, name: &'static str) -> Result<ValueId> {
    step.attributes.floats(name).and_then(|list| step.vector(list))
}

/// An attribute that is a tensor.
fn tensor(step: &mut Step<'_, '_>, name: &'static str) -> Result<Option<ValueId>> {
    let stored = step.attributes.find(name, Kind::Tensor)?.and_then(|it| it.tensor.as_deref());
    stored.map(|stored| step.reader.store.load(&mut step.reader.builder, stored)).transpose()
}

/// Appends an operator that has these words as its table.
fn apply(step: &mut Step<'_, '_>, op: Classical, x: ValueId, table: &[u32]) -> Result<ValueId> {
    let (x, name) = (step.convert(x, Encoding::FLOAT)?, step.layer.clone());
    step.reserve(table.len())?;
    let table = step.graph.constant(Tensor::new(&[table.len()], table)?);
    step.graph.add(&name, Op::Classical(op), &[x, table])
}
