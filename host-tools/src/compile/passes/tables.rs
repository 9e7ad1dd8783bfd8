//! Makes a float function between two int8 layers one table.

use tazzina::kernel::elementwise::evaluate;
use tazzina::op::Op;
use tazzina::tensor::{DType, Quantisation};

use super::rewriter::{Rewriter, Verdict};
use crate::Result;
use crate::compile::lower::function_table;
use crate::ir::{Encoding, Node, ValueId};

/// Converters leave some functions in float, such as ELU and a layer norm's square. The table
/// replaces the three layers only if it gives the same byte for every input.
pub fn fold_function(rewriter: &mut Rewriter<'_>, node: &mut Node) -> Result<Verdict> {
    let int8 = |value: ValueId| -> Option<Quantisation> {
        let Encoding { dtype, quantisation } = rewriter.graph[value].encoding;
        quantisation.filter(|_| dtype == DType::I8)
    };
    if let (Op::Convert, &[result], Some(to)) = (node.op, &node.inputs[..], int8(node.output()))
        && let Some(middle @ &Node { op: Op::Unary(function), .. }) =
            rewriter.private_producer(result)
        && rewriter.graph[result].encoding == Encoding::FLOAT
        && let Some(Node { op: Op::Convert, inputs, .. }) = rewriter.producer(middle.inputs[0])
        && let [bytes] = inputs[..]
        && let Some(from) = int8(bytes)
    {
        let mut reals: [f32; 256] =
            std::array::from_fn(|byte| from.dequantise((byte as i8).into()));
        evaluate(function, &mut reals);
        let in_float = reals.map(|real| node.rounding.quantise(to, real).clamp(-128, 127) as i8);
        if in_float == function_table(function, from, to, node.rounding) {
            (node.name, node.op, node.inputs) = (middle.name.clone(), middle.op, vec![bytes]);
        }
    }
    Ok(Verdict::Keep)
}
