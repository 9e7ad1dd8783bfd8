//! Lets a model's first input come from outside while it runs.

use super::{Call, Origin, Schedule};
use crate::Result;
use crate::compile::lower::{Lowered, Overlap, feed};
use crate::ir::Graph;

impl Schedule {
    /// Replaces the first input by a call that asks for its bytes. A chain can then ask by rows.
    pub fn feed(&mut self, graph: &Graph) -> Result<()> {
        let input = self.inputs.remove(0);
        let (output, dtype) = (input.operand, input.operand.dtype);
        let Lowered { kernel, parameters, data, .. } = feed(output.bytes().len())?;
        let layer = Origin {
            name: input.name,
            op: "Feed",
            output: graph.inputs[0].value,
            dtype,
            macs: 0,
            shape: None,
        };
        let (inputs, overlap, repeat) = (Vec::new(), Overlap::Never, Default::default());
        let call = Call {
            kernel,
            parameters,
            data,
            inputs,
            output,
            rows: None,
            scratch: None,
            overlap,
            roomier: Vec::new(),
            layer,
            repeat,
        };
        self.insert(self.span_of(output.buffer).start, call);
        Ok(())
    }
}
