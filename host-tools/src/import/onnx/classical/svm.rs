//! SVMClassifier and SVMRegressor.

use tazzina::op::{Classes, Classical, Function, Svm, SvmKernel};

use super::super::step::Step;
use super::linear::affine;
use super::scores::{Transform, classes, label, with_opposite};
use super::{apply, feature_rows, vector};
use crate::Result;
use crate::import::common::{Formula, count};
use crate::ir::ValueId;

/// The kernel function, unless it is linear.
fn kernel(step: &Step<'_, '_>) -> Result<Option<SvmKernel>> {
    let (gamma, offset, degree) = match *step.attributes.floats("kernel_params")? {
        [] => (0.0, 0.0, 0.0),
        [gamma, offset, degree] => (gamma, offset, degree),
        _ => refuse!("its kernel_params must be gamma, coef0 and degree"),
    };
    let kernels = [
        ("LINEAR", None),
        ("RBF", Some(SvmKernel::Rbf { gamma })),
        ("POLY", Some(SvmKernel::Polynomial { gamma, offset, degree: degree as u8 })),
        ("SIGMOID", Some(SvmKernel::Sigmoid { gamma, offset })),
    ];
    match step.attributes.choice("kernel_type", &kernels)? {
        Some(SvmKernel::Polynomial { degree: whole, .. }) if f32::from(whole) != degree => {
            refuse!("its degree is {degree}, and must be a whole number from 0 to 255")
        }
        kernel => Ok(kernel),
    }
}

/// Each pair of classes, in order.
fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
}

/// Each pair's decision value, for classes that have so many support vectors each.
fn decisions(step: &mut Step<'_, '_>, counts: &[i64]) -> Result<ValueId> {
    let (x, classes) = (feature_rows(step)?, Classes(counts.len()));
    let (features, pairs) = (step[x].shape[1], classes.pairs()?);
    let [vectors, coefficients, intercepts] =
        ["support_vectors", "coefficients", "rho"].map(|name| step.attributes.floats(name));
    let (vectors, coefficients, intercepts) = (vectors?, coefficients?, intercepts?);
    let counts = counts.iter().map(|&it| count(it)).collect::<Result<Vec<_>>>()?;
    let total = counts.iter().copied().fold(0, usize::saturating_add);
    for (name, found, expected) in [
        ("support_vectors", vectors.len(), total.saturating_mul(features)),
        ("coefficients", coefficients.len(), total.saturating_mul(classes.0 - 1)),
        ("rho", intercepts.len(), pairs),
    ] {
        if found != expected {
            refuse!("its {name} has {found} numbers, and {total} support vectors of {features} \
                features need {expected}"; "check the input's shape, or export the model again");
        }
    }
    // A vector's coefficients are against each class but its own.
    let against = |index: usize| coefficients[index..].iter().step_by(total);
    let owners =
        counts.iter().enumerate().flat_map(|(class, &own)| std::iter::repeat_n(class, own));
    let vectors = vectors.chunks(features).zip(owners).enumerate();

    let Some(kernel) = kernel(step)? else {
        step.reserve(pairs * features)?;
        let mut rows = vec![0.0_f64; pairs * features];
        for (index, (vector, class)) in vectors {
            let others = (0..classes.0).filter(|&other| other != class);
            for (other, &coefficient) in others.zip(against(index)) {
                for (sum, &x) in
                    rows[classes.pair(class, other) * features..].iter_mut().zip(vector)
                {
                    *sum += f64::from(coefficient) * f64::from(x);
                }
            }
        }
        let rows: Vec<_> = rows.into_iter().map(|sum| sum as f32).collect();
        let terms = [step.vector(&rows)?, step.vector(intercepts)?];
        return affine(step, x, pairs as i64, terms);
    };
    let mut table: Vec<_> = intercepts.iter().map(|it| it.to_bits()).collect();
    table.extend((1..=classes.0).map(|end| counts[..end].iter().sum::<usize>() as u32));
    for (index, (vector, _)) in vectors {
        table.extend(vector.iter().chain(against(index)).map(|it| it.to_bits()));
    }
    apply(step, Classical::Svm(Svm { classes, vectors: total, kernel }), x, &table)
}

/// The scores of a machine without support vectors, whose coefficients are its weights.
fn linear_scores(step: &mut Step<'_, '_>, outputs: usize) -> Result<ValueId> {
    kernel(step)?;
    step.attributes.floats("support_vectors")?;
    let intercept = step.attributes.floats("rho")?.first().copied().unwrap_or(0.0);
    let (x, coefficients) = (feature_rows(step)?, vector(step, "coefficients")?);
    let intercepts = step.vector(&vec![intercept; outputs])?;
    affine(step, x, outputs as i64, [coefficients, intercepts])
}

pub fn svm_regressor(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let mut values = match step.attributes.integer("n_supports", 0)? {
        0 => linear_scores(step, 1)?,
        vectors => decisions(step, &[vectors, 0])?,
    };
    if step.attributes.flag("one_class", false)? {
        let is_inside = step.unary(Function::Threshold { threshold: 0.0 }, values)?;
        values = step.formula(Formula::Line(2.0, -1.0), is_inside)?;
    }
    Transform::of(step)?.apply(step, values)
}

/// Each class's votes. A positive decision is one for its pair's first class.
fn votes(step: &mut Step<'_, '_>, decisions: ValueId, classes: usize) -> Result<ValueId> {
    let count = step[decisions].shape[1];
    step.reserve(classes * count)?;
    let (mut rows, mut unopposed) = (vec![0.0; classes * count], vec![0.0; classes]);
    for (pair, (first, second)) in pairs(classes).enumerate() {
        (rows[first * count + pair], rows[second * count + pair]) = (1.0, -1.0);
        unopposed[second] += 1.0;
    }
    let wins = step.unary(Function::Threshold { threshold: 0.0 }, decisions)?;
    let terms = [step.vector(&rows)?, step.vector(&unopposed)?];
    affine(step, wins, classes as i64, terms)
}

/// Gives the best class, and its probabilities or else its pairs' decision values.
pub fn svm_classifier(step: &mut Step<'_, '_>) -> Result<Vec<ValueId>> {
    let (classes, transform) = (classes(step)?, Transform::of(step)?);
    let counts = step.attributes.integers("vectors_per_class")?;
    let (slopes, intercepts) =
        (step.attributes.floats("prob_a")?, step.attributes.floats("prob_b")?);
    if counts.iter().all(|&count| count == 0) {
        let scores = linear_scores(step, classes.len())?;
        return Ok(vec![label(step, classes, scores)?, transform.apply(step, scores)?]);
    }
    if counts.len() != classes.len() {
        refuse!("it has {} class labels, and support vectors for {}", classes.len(), counts.len());
    }
    let decisions = decisions(step, counts)?;
    let (votes, pairs) = (votes(step, decisions, classes.len())?, step[decisions].shape[1]);
    let scores = match (slopes.len(), intercepts.len()) {
        (0, 0) if pairs == 1 => with_opposite(step, decisions, 0.0)?,
        (0, 0) => decisions,
        found if found == (pairs, pairs) => {
            let lines = slopes.iter().zip(intercepts).flat_map(|(a, b)| [a.to_bits(), b.to_bits()]);
            let op = Classical::SvmProbabilities(Classes(classes.len()));
            apply(step, op, decisions, &Vec::from_iter(lines))?
        }
        _ => refuse!("its prob_a and prob_b must have {pairs} numbers each, one for each pair"),
    };
    Ok(vec![label(step, classes, votes)?, transform.apply(step, scores)?])
}
