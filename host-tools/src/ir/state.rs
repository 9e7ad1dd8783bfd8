//! Values that a model keeps from one inference to the next.

use tazzina::tensor::{DType, Shape};

use super::{Encoding, Graph, ValueId};
use crate::Result;
use crate::base::tensor::Tensor;

/// One kept tensor. `before` and `after` have one shape and one encoding.
#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    /// What the last inference left. It is read like an input.
    pub before: ValueId,
    /// What this inference leaves. It is kept like an output, and may be any value.
    pub after: ValueId,
    /// Its stored elements after a reset, unless each stands for zero.
    pub initial: Option<Tensor>,
}

impl Graph {
    /// Adds state that starts at zero, and gives its `before`. It never changes until
    /// [`update`](Self::update) says how.
    pub fn add_state(&mut self, name: &str, shape: Shape, encoding: Encoding) -> ValueId {
        let before = self.value(shape, encoding);
        self.state.push(State { name: name.to_owned(), before, after: before, initial: None });
        before
    }

    /// Makes `after` what `before` holds in the next inference.
    pub fn update(&mut self, before: ValueId, after: ValueId) -> &mut State {
        let state = self.state.iter_mut().find(|state| state.before == before);
        let state = state.expect("`add_state` gave it");
        state.after = after;
        state
    }

    /// A state's stored elements after a reset.
    pub fn initial(&self, state: &State) -> Result<Tensor> {
        if let Some(initial) = &state.initial {
            return Ok(initial.clone());
        }
        let value = &self[state.before];
        let zeros = vec![value.encoding.affine().zero_point; value.shape.elements()];
        Tensor::new(&value.shape, &zeros)?.cast(value.encoding.dtype)
    }

    /// The values that are there when an inference starts: the inputs, then the state.
    pub fn entries(&self) -> impl Iterator<Item = ValueId> {
        let inputs = self.inputs.iter().map(|port| port.value);
        inputs.chain(self.state.iter().map(|state| state.before))
    }

    /// The values that outlast an inference: the outputs, then the state.
    pub fn exits(&self) -> impl Iterator<Item = ValueId> {
        let outputs = self.outputs.iter().map(|port| port.value);
        outputs.chain(self.state.iter().map(|state| state.after))
    }

    /// As [`exits`](Self::exits), for a pass that replaces values.
    pub fn exits_mut(&mut self) -> impl Iterator<Item = &mut ValueId> {
        let outputs = self.outputs.iter_mut().map(|port| &mut port.value);
        outputs.chain(self.state.iter_mut().map(|state| &mut state.after))
    }

    /// Turns the state into last inputs and last outputs, for the caller to feed back, and gives
    /// their first contents.
    pub fn expose_state(&mut self) -> Result<Vec<Tensor>> {
        let initial = self.state.iter().map(|state| self.initial(state)).collect();
        for State { name, before, after, .. } in std::mem::take(&mut self.state) {
            self.inputs.push(self.port(&name, before));
            self.output(&name, after);
        }
        initial
    }

    pub(super) fn verify_state(&self, state: &State) -> Result<()> {
        let (before, after) = (&self[state.before], &self[state.after]);
        if (before.shape, before.encoding) != (after.shape, after.encoding) {
            refuse!("its new value has another shape or encoding than its old one");
        }
        let declared: (DType, Shape) = (before.encoding.dtype, before.shape);
        if state.initial.as_ref().is_some_and(|it| (it.dtype(), *it.shape()) != declared) {
            refuse!("its initial contents are not {} {}", declared.0, declared.1);
        }
        Ok(())
    }
}
