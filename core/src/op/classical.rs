//! Tree ensembles and support vector machines.

use serde::{Deserialize, Serialize};

use super::require;
use crate::tensor::{Shape, ShapeError};

/// A model of float features. Its inputs are `[rows, features]` and a constant table of words,
/// whose layout [`format::classical`](crate::format::classical) gives.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Classical {
    /// It gives `[rows, outputs]`.
    TreeEnsemble(TreeEnsemble),
    /// It gives `[rows, pairs]`: the decision value of each pair of classes.
    Svm(Svm),
    /// It gives `[rows, classes]`: probabilities, from those decision values.
    SvmProbabilities(Classes),
}

impl Classical {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        input.expect_rank(2)?;
        let outputs = match self {
            Self::TreeEnsemble(op) => op.outputs,
            Self::Svm(op) => op.classes.pairs()?,
            Self::SvmProbabilities(classes) => {
                require(classes.pairs()? == input.length(1)?, "it needs a value for each pair")?;
                classes.0
            }
        };
        input.with_length(1, outputs)
    }

    /// The operator's name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::TreeEnsemble(_) => "TreeEnsemble",
            Self::Svm(_) => "SVM",
            Self::SvmProbabilities(_) => "SVMProbabilities",
        }
    }
}

/// Decision trees, whose leaves' values are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TreeEnsemble {
    /// The scores or targets.
    pub outputs: usize,
    /// How the trees' values are combined.
    pub aggregate: Aggregate,
    /// How many trees there are.
    pub trees: usize,
    /// The most branches between a root and a leaf.
    pub depth: usize,
    /// The words of the table that follow the roots.
    pub words: usize,
}

/// What an output is of the values that leaves give it. Without any it is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the names say it")]
pub enum Aggregate {
    Sum,
    Min,
    Max,
}

/// A number of classes, which are told apart in pairs: 0 and 1, 0 and 2, and so on, then 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Classes(pub usize);

impl Classes {
    /// How many pairs there are.
    pub fn pairs(self) -> Result<usize, ShapeError> {
        require((2..=1 << 10).contains(&self.0), "there must be 2 to 1024 classes")?;
        Ok(self.0 * (self.0 - 1) / 2)
    }

    /// The position of the pair of two classes that differ.
    pub fn pair(self, one: usize, other: usize) -> usize {
        let (first, second) = (one.min(other), one.max(other));
        first * (2 * self.0 - first - 1) / 2 + second - first - 1
    }
}

/// A support vector machine, as libsvm has it. A regressor is one of two classes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Svm {
    /// Its classes.
    pub classes: Classes,
    /// How many support vectors there are.
    pub vectors: usize,
    /// Its kernel function.
    pub kernel: SvmKernel,
}

/// How similar features `x` are to a support vector `v`. A linear machine is an inner product.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formulas define the fields")]
pub enum SvmKernel {
    /// `exp(-gamma * |x - v|^2)`.
    Rbf { gamma: f32 },
    /// `(gamma * x·v + offset)^degree`.
    Polynomial { gamma: f32, offset: f32, degree: u8 },
    /// `tanh(gamma * x·v + offset)`.
    Sigmoid { gamma: f32, offset: f32 },
}
