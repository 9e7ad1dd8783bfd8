use tazzina::format::int16::{OutputStage, QuantParams};
use tazzina::op::{Clamp, Op, Softmax};
use tazzina::tensor::{DType, Quantisation};

use super::{Encoding, Graph, Node, Rounding};

impl Encoding {
    /// What a Softmax of int8 inputs gives, if it gives int16.
    pub const WIDE_SOFTMAX: Self =
        Self::int16(Quantisation { scale: 1.0 / 65536.0, zero_point: -32768 });

    /// Whether `op` is such a Softmax between these two.
    pub fn widens_softmax(op: &Op, from: Self, to: Self) -> bool {
        matches!(op, Op::Softmax(Softmax { log: false, .. }))
            && (from.dtype, to.dtype) == (DType::I8, DType::I16)
    }
}

impl Rounding {
    /// For an int16 output with this quantisation and activation.
    pub fn int16_stage(self, to: Quantisation, clamp: Clamp) -> OutputStage {
        let integer = |real| self.quantise(to, real).clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        OutputStage { zero_point: integer(0.0), min: integer(clamp.min), max: integer(clamp.max) }
    }
}

impl Graph {
    /// Whether a node is a Softmax from int8 to [`Encoding::WIDE_SOFTMAX`].
    pub fn widens_softmax(&self, node: &Node) -> bool {
        let [from, to] = [node.inputs[0], node.output()].map(|value| self[value].encoding);
        Encoding::widens_softmax(&node.op, from, to) && to == Encoding::WIDE_SOFTMAX
    }

    /// The zero point and the bounds of a node's int16 output.
    pub fn int16_stage(&self, node: &Node) -> OutputStage {
        node.rounding.int16_stage(self[node.output()].encoding.affine(), node.clamp)
    }

    /// The quantisation of an int16 layer with weights.
    pub fn int16_quant(&self, node: &Node) -> QuantParams {
        let input_zero_point = self[node.inputs[0]].encoding.affine().zero_point as i16;
        QuantParams { input_zero_point, output: self.int16_stage(node) }
    }
}
