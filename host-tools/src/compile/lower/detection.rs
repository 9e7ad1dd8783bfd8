//! Lowers non-maximum suppression.

use tazzina::kernel::detection::scratch_words;
use tazzina::kernel::{SUPPRESSION_F32, SUPPRESSION_I8};
use tazzina::op::Suppression;
use tazzina::tensor::DType;

use super::Lowered;
use super::lowered::with_scratch;
use crate::Result;
use crate::ir::Value;

pub fn lower(scores: &Value, op: Suppression) -> Result<Lowered> {
    let kernel = match scores.encoding.dtype {
        DType::F32 => SUPPRESSION_F32,
        DType::I8 => SUPPRESSION_I8,
        other => refuse!("no kernel runs Suppression on {other}"),
    };
    let words = scratch_words(scores.shape[0], scores.channels());
    with_scratch(kernel, &(op, scores.encoding.affine()), words)
}
