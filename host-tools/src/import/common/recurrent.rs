//! LSTM, GRU and plain RNN, as readers add them.

use tazzina::op::{Cell, Op, Recurrent};
use tazzina::tensor::{DType, Shape};

use super::Builder;
use crate::Result;
use crate::import::StateMode;
use crate::ir::{Encoding, ValueId};

/// The inputs of a [`Recurrent`], whose page has their shapes. A state may have any shape.
pub struct Operands {
    pub sequence: ValueId,
    pub hidden: ValueId,
    /// Only an LSTM has one.
    pub cell: Option<ValueId>,
    pub weights: ValueId,
    pub recurrent: ValueId,
    pub bias: ValueId,
    pub scales: Option<ValueId>,
}

/// What a recurrent layer gives.
pub struct States {
    /// `[batch, steps, hidden]`, in the order of computing.
    pub all: ValueId,
    /// The last step's, as `[batch, hidden]`.
    pub hidden: ValueId,
    pub cell: Option<ValueId>,
}

impl Builder {
    pub fn recurrent(&mut self, op: Recurrent, operands: Operands) -> Result<States> {
        let Operands { sequence, hidden, cell, weights, recurrent, bias, scales } = operands;
        let state = [self[sequence].shape.length(0)?, 1, op.hidden];
        let cell = self.reshape(cell.unwrap_or(hidden), &state)?;
        let mut inputs = [sequence, cell, self.reshape(hidden, &state)?, weights, recurrent, bias];
        // Integer weights and biases stay as they are.
        for input in &mut inputs[..if scales.is_some() { 3 } else { 6 }] {
            *input = self.operand(*input)?;
        }
        let inputs: Vec<_> = inputs.into_iter().chain(scales).collect();
        let all = self.graph.add(&self.layer, Op::Recurrent(op), &inputs)?;
        self.graph[all].encoding = self[inputs[2]].encoding;
        let last_cell = self.graph.last_node().outputs[1];
        let (hidden, cell) = match op.cell {
            Cell::Gru { .. } => (last_cell, None),
            cell => (self.part(all, 1, op.kept - 1, 1)?, (cell == Cell::Lstm).then_some(last_cell)),
        };
        let cell = cell.map(|cell| self.squeeze(cell, &[1])).transpose()?;
        Ok(States { all, hidden: self.squeeze(hidden, &[1])?, cell })
    }

    /// A float layer that its model starts afresh in each run. If it starts from constants,
    /// `--state keep` makes those its state.
    pub fn recurrent_afresh(&mut self, op: Recurrent, mut operands: Operands) -> Result<States> {
        let mut kept = Vec::new();
        if operands.cell.iter().chain([&operands.hidden]).all(|&first| self.is_constant(first))
            && !self.is_in_loop()
            && (self.state_mode.is_some() || op.kept == 1)
            && self.keeps_state(op.kept, StateMode::Reset)
        {
            let firsts = [&mut operands.hidden].into_iter().chain(&mut operands.cell);
            for (first, part) in firsts.zip(["hidden", "cell"]) {
                let (name, shape) = (format!("{}/{part}", self.layer), self[*first].shape);
                let (before, value) = self.state(&name, shape, Encoding::FLOAT, Some(*first))?;
                kept.push(before);
                *first = value;
            }
        }
        let last = self.recurrent(op, operands)?;
        for (before, after) in kept.into_iter().zip([last.hidden].into_iter().chain(last.cell)) {
            self.update(before, after)?;
        }
        Ok(last)
    }

    /// A constant whose every element stands for 0.
    pub fn zeros(&mut self, lengths: &[usize], encoding: Encoding) -> Result<ValueId> {
        let (shape, zero) = (Shape::new(lengths)?, encoding.affine().zero_point.into());
        let dtype = if encoding.dtype.is_float() { DType::F32 } else { encoding.dtype };
        let zeros = self.constant(dtype, shape, std::iter::repeat_n(zero, shape.elements()))?;
        self.graph[zeros].encoding.quantisation = encoding.quantisation;
        Ok(zeros)
    }

    /// Whether the recurrent layer at hand keeps its state between runs. It tells the user which.
    pub fn keeps_state(&self, steps: usize, usual: StateMode) -> bool {
        let (layer, mode) = (&self.layer, self.state_mode.unwrap_or(usual));
        let seen = if steps == 1 { "one step".to_owned() } else { format!("{steps} steps") };
        let (what, other) = match mode {
            StateMode::Keep => ("keeps its state between runs", "reset"),
            StateMode::Reset => ("starts afresh in each run", "keep"),
        };
        let hint = self.state_mode.is_none().then(|| format!("; --state {other} changes that"));
        log::info!("The layer {layer:?} sees {seen}, and {what}{}", hint.unwrap_or_default());
        mode == StateMode::Keep
    }
}
