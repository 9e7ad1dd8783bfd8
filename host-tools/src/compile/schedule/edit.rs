//! Changes to a finished schedule that keep its loops whole.

use std::ops::Range;

use super::{Buffer, BufferId, Call, Lifetime, Operand, Region, Schedule};

impl Call {
    /// Its output and then its inputs, which is the order of its strides.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.output].into_iter().chain(self.inputs.iter().map(|(input, _)| input))
    }
}

impl Schedule {
    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() - 1)
    }

    /// Puts a call before the one at `position`, which is outside any loop or begins one.
    pub fn insert(&mut self, position: usize, call: Call) {
        self.calls.insert(position, call);
        self.shift_loops(position, 1);
    }

    /// Takes out a call that is in no loop.
    pub fn remove(&mut self, position: usize) -> Call {
        self.shift_loops(position, -1);
        self.calls.remove(position)
    }

    /// Puts other calls in the place of some that are in no loop.
    pub fn replace(&mut self, positions: Range<usize>, calls: Vec<Call>) {
        self.shift_loops(positions.end, calls.len() as isize - positions.len() as isize);
        self.calls.splice(positions, calls);
    }

    fn shift_loops(&mut self, from: usize, by: isize) {
        for later in self.loops.iter_mut().filter(|it| it.calls.start >= from) {
            let tests = later.exits.iter_mut().map(|(position, _)| position);
            for position in tests.chain([&mut later.calls.start, &mut later.calls.end]) {
                *position = position.saturating_add_signed(by);
            }
        }
    }

    pub fn is_in_loop(&self, position: usize) -> bool {
        self.loops.iter().any(|it| it.calls.contains(&position))
    }

    /// The calls from the first that uses a buffer to the last, with the whole of their loops and
    /// layers. It is `0..0` if none does.
    pub fn span_of(&self, buffer: BufferId) -> Range<usize> {
        let uses = |call: &Call| call.operands().any(|operand| operand.buffer == buffer);
        let is_used = |calls: &Range<usize>| self.calls[calls.clone()].iter().any(uses);
        let layers = self.layers().scan(0, |end, calls| {
            *end += calls.len();
            Some(*end - calls.len()..*end)
        });
        let loops = self.loops.iter().filter(|it| {
            is_used(&it.calls) || it.exits.iter().any(|(_, flag)| flag.buffer == buffer)
        });
        let spans = layers.filter(is_used).chain(loops.map(|it| it.calls.clone()));
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// Whether an operand is the whole of a working buffer, and none of the model's inputs or outputs.
    pub fn is_movable(&self, operand: &Operand) -> bool {
        let (buffer, mut ends) = (&self[operand.buffer], self.inputs.iter().chain(&self.outputs));
        (buffer.region, buffer.lifetime) == (Region::Arena, Lifetime::Inference)
            && operand.bytes() == (0..buffer.size)
            && ends.all(|end| end.operand.buffer != operand.buffer)
    }

    /// Every operand of its calls, loops, inputs and outputs.
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let calls = self.calls.iter_mut().flat_map(|Call { inputs, output, .. }| {
            inputs.iter_mut().map(|(input, _)| input).chain([output])
        });
        let flags = self.loops.iter_mut().flat_map(|it| &mut it.exits).map(|(_, flag)| flag);
        let ends = self.inputs.iter_mut().chain(&mut self.outputs).map(|end| &mut end.operand);
        calls.chain(flags).chain(ends)
    }
}
