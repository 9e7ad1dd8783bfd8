//! Lowers tree ensembles and support vector machines. Their tables become their data.

use tazzina::kernel::{SVM_F32, SVM_PROBABILITIES_F32, TREE_ENSEMBLE_F32};
use tazzina::op::Classical;

use super::Lowered;
use super::lowered::with_scratch;
use crate::Result;
use crate::ir::{Graph, Node};

pub fn lower(graph: &Graph, node: &Node, op: Classical) -> Result<Lowered> {
    let lowered = match op {
        Classical::TreeEnsemble(op) => Lowered::new(TREE_ENSEMBLE_F32, &op),
        Classical::Svm(op) => Lowered::new(SVM_F32, &op),
        Classical::SvmProbabilities(classes) => {
            with_scratch(SVM_PROBABILITIES_F32, &classes, 1 + classes.pairs()? + 2 * classes.0)
        }
    }?;
    let Some(table) = &graph[node.inputs[1]].constant else {
        refuse!("its table must be a constant")
    };
    let input_shapes = Some(vec![graph[node.inputs[0]].shape]);
    Ok(Lowered { input_shapes, data: table.bytes().to_vec(), ..lowered })
}
