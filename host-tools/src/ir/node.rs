//! The layers of a graph.

use tazzina::op::{Clamp, Op};

use super::{Facts, Rounding, ValueId, Weights};

#[derive(Clone, Debug)]
pub struct Node {
    /// Unique in its graph.
    pub name: String,
    pub op: Op,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// Present for convolutions, deconvolutions and inner products.
    pub weights: Option<Weights>,
    /// A fused activation, for the operators that [take one](Facts::takes_clamp).
    pub clamp: Clamp,
    /// How it rounds, if its output is quantised.
    pub rounding: Rounding,
}

impl Node {
    /// Its first output, which for most operators is the only one.
    pub fn output(&self) -> ValueId {
        self.outputs[0]
    }

    /// The inputs that have the node's own type.
    pub fn operands(&self) -> &[ValueId] {
        &self.inputs[..Facts::of(&self.op).operands(self.inputs.len())]
    }

    /// The other inputs.
    pub fn indices(&self) -> &[ValueId] {
        &self.inputs[self.operands().len()..]
    }

    /// Into how many independent parts its channels divide.
    pub fn groups(&self) -> usize {
        match self.op {
            Op::Convolution(op) => op.groups,
            Op::Deconvolution(op) => op.groups,
            _ => 1,
        }
    }
}
