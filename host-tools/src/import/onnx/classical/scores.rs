//! What becomes of a model's raw scores: their post-transform, and the label that they choose.

use std::f32::consts::{FRAC_2_PI, SQRT_2};

use tazzina::op::{Binary, Function, Op, Reduction, Tie};

use super::super::step::Step;
use crate::Result;
use crate::import::common::{Builder, Formula};
use crate::ir::ValueId;

#[derive(Clone, Copy, PartialEq)]
pub enum Transform {
    None,
    Softmax,
    Logistic,
    /// Softmax among the scores that are not 0.
    SoftmaxZero,
    Probit,
}

impl Transform {
    /// In the order of TreeEnsemble's numbers for them.
    pub const ALL: [(&str, Self); 5] = [
        ("NONE", Self::None),
        ("SOFTMAX", Self::Softmax),
        ("LOGISTIC", Self::Logistic),
        ("SOFTMAX_ZERO", Self::SoftmaxZero),
        ("PROBIT", Self::Probit),
    ];

    pub fn of(step: &Step<'_, '_>) -> Result<Self> {
        step.attributes.choice("post_transform", &Self::ALL)
    }

    /// Transforms a matrix with a row for each example.
    pub fn apply(self, builder: &mut Builder, scores: ValueId) -> Result<ValueId> {
        match self {
            Self::None => Ok(scores),
            Self::Softmax => builder.softmax(scores, -1, 1.0, false),
            Self::Logistic => builder.unary(Function::Sigmoid, scores),
            Self::SoftmaxZero => softmax_zero(builder, scores),
            Self::Probit => probit(builder, scores),
        }
    }
}

fn softmax_zero(builder: &mut Builder, scores: ValueId) -> Result<ValueId> {
    let (sizes, zero) = (builder.unary(Function::Abs, scores)?, builder.scalar(0.0)?);
    let counts = builder.unary(Function::Threshold { threshold: 1e-7 }, sizes)?;
    let greatest = builder.reduce(Reduction::Max, scores, &[1])?;
    let below = builder.binary(Binary::Sub, scores, greatest)?;
    let powers = builder.formula(Formula::Exp, below)?;
    let kept = builder.broadcast(Op::Select, &[counts, powers, zero])?;
    let total = builder.reduce(Reduction::Sum, kept, &[1])?;
    builder.binary(Binary::Div, kept, total)
}

/// `√2 erf⁻¹(2p - 1)`, by Winitzki's approximation, which ONNX Runtime uses too.
fn probit(builder: &mut Builder, chances: ValueId) -> Result<ValueId> {
    const A: f32 = 0.147;
    let x = builder.formula(Formula::Line(2.0, -1.0), chances)?;
    let square = builder.formula(Formula::Power(2.0), x)?;
    let log = builder.unary(Function::Log { gain: 1.0, scale: -1.0, shift: 1.0 }, square)?;
    let half = builder.formula(Formula::Line(0.5, FRAC_2_PI / A), log)?;
    let (left, right) = (
        builder.formula(Formula::Power(2.0), half)?,
        builder.formula(Formula::Line(1.0 / A, 0.0), log)?,
    );
    let inner = builder.binary(Binary::Sub, left, right)?;
    let root = builder.formula(Formula::Power(0.5), inner)?;
    let excess = builder.binary(Binary::Sub, root, half)?;
    let (size, sign) =
        (builder.formula(Formula::Power(0.5), excess)?, builder.formula(Formula::Sign, x)?);
    let inverse = builder.binary(Binary::Mul, size, sign)?;
    builder.formula(Formula::Line(SQRT_2, 0.0), inverse)
}

/// A classifier's labels. Those that were text have been numbered.
pub fn classes<'m>(step: &Step<'_, 'm>) -> Result<&'m [i64]> {
    let lists = ["classlabels_ints", "classlabels_int64s"].map(|it| step.attributes.integers(it));
    match lists {
        [Ok([]), Ok([])] => refuse!("it has no class labels"),
        [Ok([]), list] | [list, _] => list,
    }
}

/// For each row of `merits`, the class of the first that is greatest.
pub fn label(builder: &mut Builder, classes: &[i64], merits: ValueId) -> Result<ValueId> {
    let best = builder.position(merits, 1, false, Tie::First)?;
    let best = builder.squeeze(best, &[1])?;
    if classes.iter().copied().eq(0..classes.len() as i64) {
        return Ok(best);
    }
    let classes = builder.integer_vector(classes)?;
    builder.gather(classes, 0, best)
}

/// The scores of two classes, from a column of the second's: `total - score`, then `score`.
pub fn with_opposite(builder: &mut Builder, score: ValueId, total: f32) -> Result<ValueId> {
    let opposite = builder.formula(Formula::Line(-1.0, total), score)?;
    builder.concat(&[opposite, score], 1)
}
