//! Adds the nodes through which values enter and leave a loop.

use tazzina::format::control::MAX_DEPTH;
use tazzina::op::{Edge, Loop, Op};

use crate::Result;
use crate::import::common::Builder;
use crate::import::common::open_loops::{Counters, Open};
use crate::ir::{Bounds, Encoding, ValueId, generated_name};

impl Builder {
    /// Starts a loop inside those that are open.
    pub(super) fn open_loop(&mut self, turns: usize) -> Loop {
        self.loops.started += 1;
        let outer = self.loops.open.last().map(|open| open.own.id);
        let own = Loop { id: self.loops.started, outer, turns };
        let (first_node, counters) = (self.graph.nodes.len(), Counters::default());
        self.loops.open.push(Open { own, first_node, counters });
        own
    }

    /// Whether a loop or a branch is being read.
    pub fn is_in_loop(&self) -> bool {
        !self.loops.open.is_empty()
    }

    /// Whether the runtime has room for one more loop inside those that are open.
    pub(super) fn can_nest(&self) -> bool {
        self.loops.open.len() < MAX_DEPTH
    }

    /// An edge whose output has the type and the encoding of its first input.
    pub(super) fn edge(&mut self, own: Loop, edge: Edge, inputs: &[ValueId]) -> Result<ValueId> {
        let name = generated_name(&self.layer, edge.name().trim_start_matches("Loop"));
        let output = self.graph.add(&name, Op::Loop(own, edge), inputs)?;
        Ok(self.declare(output, self.dtype(inputs[0]), self.bounds(inputs[0])))
    }

    /// `value` in an encoding that holds all of its type's numbers within `bounds`.
    pub(super) fn held_within(&mut self, value: ValueId, bounds: Bounds) -> Result<ValueId> {
        let encoding = match self[value].encoding {
            own if own.quantisation.is_some() => own,
            _ if self.is_integer(value) && !bounds.is_within(Bounds::EXACT_IN_F32) => {
                Encoding::plain(self.dtype(value))
            }
            _ => Encoding::FLOAT,
        };
        self.held_as(value, encoding)
    }

    /// `value` in another encoding, and still of its own type.
    pub(super) fn held_as(&mut self, value: ValueId, encoding: Encoding) -> Result<ValueId> {
        let held = self.convert(value, encoding)?;
        Ok(self.declare(held, self.dtype(value), self.bounds(value)))
    }

    /// A variable at the start of each turn. If it is an integer, it stays within `bounds`.
    pub(super) fn carry(&mut self, own: Loop, initial: ValueId, bounds: Bounds) -> Result<ValueId> {
        let held = self.held_within(initial, bounds)?;
        let carried = self.edge(own, Edge::Carry, &[held])?;
        Ok(self.declare(carried, self.dtype(initial), bounds))
    }

    /// Gives a variable its next value, and gives its last.
    pub(super) fn hand_on(
        &mut self,
        own: Loop,
        carried: ValueId,
        next: ValueId,
    ) -> Result<ValueId> {
        let next = self.held_as(next, self[carried].encoding)?;
        let last = self.edge(own, Edge::Next, &[next, carried])?;
        Ok(self.declare(last, self.dtype(carried), self.bounds(carried)))
    }

    /// Ends the loop unless a condition of one element holds.
    pub(super) fn guard(&mut self, own: Loop, condition: ValueId) -> Result<()> {
        let flag = self.reshape(condition, &[])?;
        let flag = self.held_as(flag, Encoding::FLOAT)?;
        self.edge(own, Edge::Guard, &[flag]).map(drop)
    }
}
