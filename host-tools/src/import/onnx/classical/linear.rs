//! Linear models.

use super::super::layers::add_bias;
use super::super::step::Step;
use super::scores::{Transform, classes, label};
use super::{feature_rows, vector};
use crate::Result;
use crate::ir::ValueId;

/// The features times `outputs` rows of coefficients, plus any intercepts.
pub fn affine(
    step: &mut Step<'_, '_>,
    x: ValueId,
    outputs: i64,
    [coefficients, intercepts]: [ValueId; 2],
) -> Result<ValueId> {
    let rows = step.reshape_open(coefficients, &[outputs, -1])?;
    let product = step.matmul_transposed(x, rows)?;
    match step[intercepts].shape.elements() {
        0 => Ok(product),
        _ => add_bias(step, product, intercepts),
    }
}

fn scores(step: &mut Step<'_, '_>, outputs: i64) -> Result<ValueId> {
    let (x, terms) =
        (feature_rows(step)?, [vector(step, "coefficients")?, vector(step, "intercepts")?]);
    affine(step, x, outputs, terms)
}

pub fn linear_regressor(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let scores = scores(step, step.attributes.integer("targets", 1)?)?;
    Transform::of(step)?.apply(step, scores)
}

/// Gives the best class and the scores.
pub fn linear_classifier(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let classes = classes(step)?;
    let scores = scores(step, classes.len() as i64)?;
    Ok(vec![label(step, classes, scores)?, Transform::of(step)?.apply(step, scores)?])
}
