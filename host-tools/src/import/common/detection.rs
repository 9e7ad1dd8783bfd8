//! Non-maximum suppression, whose one output has a part for each of its results.

use tazzina::op::{Op, Suppression};
use tazzina::tensor::DType;

use super::Builder;
use crate::Result;
use crate::ir::{Bounds, ValueId};

/// A suppression's results. Each but the count has an element, or four, for each row.
pub struct Detections {
    pub classes: ValueId,
    /// The numbers of the boxes.
    pub indices: ValueId,
    pub scores: ValueId,
    pub corners: ValueId,
    pub count: ValueId,
}

impl Builder {
    pub fn suppress(&mut self, op: Suppression, inputs: &[ValueId]) -> Result<Detections> {
        let all = self.apply_in_floats(Op::Suppression(op), inputs)?;
        let rows = op.rows();
        let parts = self.split(all, 0, &[rows, rows, rows, 4 * rows, 1])?;
        let corners = self.reshape(parts[3], &[rows, 4])?;
        Ok(Detections {
            classes: parts[0],
            indices: parts[1],
            scores: parts[2],
            corners,
            count: parts[4],
        })
    }

    /// Says that a float holds one of a suppression's class numbers, box numbers or counts.
    pub fn as_position(&mut self, value: ValueId, dtype: DType) -> ValueId {
        let Bounds { greatest, .. } = Bounds::EXACT_IN_F32;
        self.declare(value, dtype, Bounds::of([-1, greatest]))
    }

    /// For a format whose detections have no fixed number: adds an output with each count.
    pub fn output_detection_counts(&mut self, dtype: DType) -> Result<()> {
        let nodes = self.graph.nodes.iter().filter(|node| matches!(node.op, Op::Suppression(_)));
        let counted: Vec<_> =
            nodes.map(|node| (format!("{}_count", node.name), node.output())).collect();
        for (name, all) in counted {
            if self.graph.outputs.iter().any(|port| port.name == name) {
                refuse!("the output {name:?} has the name that the count of detections needs"; "rename it");
            }
            self.layer.clone_from(&name);
            let count = self.part(all, 0, self[all].shape[0] - 1, 1)?;
            self.output(&name, count, dtype)?;
        }
        Ok(())
    }
}
