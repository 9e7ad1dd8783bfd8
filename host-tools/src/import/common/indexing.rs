//! Indexing with computed positions, and running sums. All indexing is some gather.

use tazzina::op::{Binary, Clamp, CumSum, Function, Op};
use tazzina::tensor::DType;

use super::open_loops::Update;
use super::{Builder, Comparison};
use crate::Result;
use crate::ir::{Bounds, ValueId};

impl Builder {
    /// The row-major positions in `lengths` that a tensor of indices for each axis names.
    pub fn positions(&mut self, lengths: &[usize], indices: &[ValueId]) -> Result<ValueId> {
        let zero = self.integer(0)?;
        let mut position = zero;
        for (&length, &index) in lengths.iter().zip(indices) {
            let length = self.integer(length as i64)?;
            let is_from_end = self.compare(Comparison::Less, index, zero)?;
            let start = self.broadcast(Op::Select, &[is_from_end, length, zero])?;
            let outer = self.binary(Binary::Mul, position, length)?;
            position = self.combine(Binary::Add, &[outer, start, index])?;
        }
        Ok(position)
    }

    /// `data` with the axes that `indices` choose from made one, and the positions on that axis.
    pub fn rows_and_positions(
        &mut self,
        data: ValueId,
        indices: ValueId,
    ) -> Result<(ValueId, ValueId)> {
        let (shape, last) = (self[data].shape, self.axis(indices, -1)?);
        let Some((outer, inner)) = shape.split_at_checked(self[indices].shape[last]) else {
            refuse!("its indices name more axes than {shape} has");
        };
        let rows = self.reshape(data, &[&[outer.iter().product()], inner].concat())?;
        let columns = self.split(indices, last, &vec![1; outer.len()])?;
        let positions = self.positions(outer, &columns)?;
        Ok((rows, self.squeeze(positions, &[last])?))
    }

    /// As [`gather`](Self::gather), where both tensors start with the same `shared` axes, and each
    /// position of those has indices of its own.
    pub fn gather_batched(
        &mut self,
        data: ValueId,
        axis: usize,
        indices: ValueId,
        shared: usize,
    ) -> Result<ValueId> {
        let (shape, places) = (self[data].shape, self[indices].shape);
        if shared > axis || places.get(..shared) != shape.get(..shared) {
            refuse!("its data, {shape}, and its indices, {places}, do not share {shared} axes");
        }
        let batch = shape[..shared].iter().product::<usize>().max(1);
        if batch == 1 {
            let own = self.reshape(indices, &places[shared..])?;
            return self.gather(data, axis, own);
        }
        let [outer, length, inner] = shape.around(axis)?;
        let parts = [batch, outer / batch, length, inner];
        let rows =
            self.rearrange(data, &parts, &[1, 0, 2, 3], &[outer / batch, batch * length, inner])?;
        let items = self.list(0..batch).and_then(|items| self.unsqueeze(items, &[1]))?;
        let indices = self.flatten(indices, shared)?;
        let positions = self.positions(&[batch, length], &[items, indices])?;
        let chosen = self.gather(rows, 1, positions)?;
        let chosen = self.transpose(chosen, &[1, 0, 2, 3])?;
        self.reshape(chosen, &[&shape[..axis], &places[shared..], &shape[axis + 1..]].concat())
    }

    /// `count` neighbouring positions of an axis. A `start` from which they do not fit is moved.
    pub fn computed_part(
        &mut self,
        value: ValueId,
        axis: usize,
        start: ValueId,
        count: usize,
    ) -> Result<ValueId> {
        if count == self[value].shape.length(axis)? {
            return Ok(value);
        }
        if let Some(rows) = self.read_by_turn(value, axis, start, count)? {
            return Ok(rows);
        }
        let (start, steps) = (self.held_start(value, axis, start, count)?, self.list(0..count)?);
        let positions = self.binary(Binary::Add, start, steps)?;
        self.gather(value, axis, positions)
    }

    /// `whole` with `update` written into it from `starts` on, which are moved until it fits.
    pub fn overwrite(
        &mut self,
        whole: ValueId,
        update: ValueId,
        starts: ValueId,
    ) -> Result<ValueId> {
        let (shape, part) = (self[whole].shape, self[update].shape);
        part.expect_rank(shape.rank())?;
        let Some(axis) = (0..shape.rank()).find(|&axis| part[axis] != shape[axis]) else {
            return Ok(update);
        };
        let (length, count, start) = (shape[axis], part[axis], self.part(starts, 0, axis, 1)?);
        let noted = Update { list: whole, item: update, start };
        let band = self.computed_part(whole, axis, start, count)?;
        let band = self.overwrite(band, update, starts)?;
        let both = self.concat(&[whole, band], axis as i64)?;

        let (start, own) = (self.held_start(whole, axis, start, count)?, self.list(0..length)?);
        let own = self.retyped(own, DType::F32)?;
        let offsets = self.binary(Binary::Sub, own, start)?;
        let held =
            self.unary(Function::Clamp(Clamp { min: 0.0, max: count as f32 - 1.0 }), offsets)?;
        let is_inside = self.binary(Binary::Equal, offsets, held)?;
        let moved = self.formula(super::Formula::Line(1.0, length as f32), offsets)?;
        let sources = self.broadcast(Op::Select, &[is_inside, moved, own])?;
        let updated = self.gather(both, axis, sources)?;
        self.note_update(updated, noted);
        Ok(updated)
    }

    /// `start` as a float, held where `count` positions from it are inside an axis.
    fn held_start(
        &mut self,
        value: ValueId,
        axis: usize,
        start: ValueId,
        count: usize,
    ) -> Result<ValueId> {
        let length = self[value].shape.length(axis)?;
        let Some(last) = length.checked_sub(count) else {
            refuse!("{count} positions do not fit an axis of {length}");
        };
        let start = self.retyped(start, DType::F32)?;
        self.unary(Function::Clamp(Clamp { min: 0.0, max: last as f32 }), start)
    }

    pub fn running_sum(&mut self, x: ValueId, op: CumSum) -> Result<ValueId> {
        if !self.is_integer(x) {
            return self.apply(Op::CumSum(op), &[x]);
        }
        let length = self[x].shape.length(op.axis)?;
        let bounds = self.bounds(x).combined(Binary::Mul, Bounds::of([0, length as i128]));
        let dtype = self.dtype(x);
        if !bounds.is_within(Bounds::EXACT_IN_F32) || !bounds.is_within(Bounds::of_type(dtype)) {
            refuse!("running sums of {dtype} are supported only where they cannot pass 2^24, as a mask's";
                "cast the input to float");
        }
        let sums = self.apply_in_floats(Op::CumSum(op), &[x])?;
        Ok(self.declare(sums, dtype, bounds))
    }
}
