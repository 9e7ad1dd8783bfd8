//! numpy's ways to move elements. An axis of type `i64` may count from the end.

use tazzina::op::{Binary, Concat, Gather, Op, Pad, Slice};
use tazzina::tensor::{DType, Permutation, Shape};

use super::{Builder, count};
use crate::Result;
use crate::ir::ValueId;

/// What padding is filled with.
#[derive(Clone, Copy)]
pub enum Border {
    /// A constant of one element.
    Constant(ValueId),
    /// The outermost element.
    Edge,
    /// A mirror image, about the outermost element.
    Reflect,
    /// A mirror image, that element included.
    Symmetric,
    /// The other end.
    Wrap,
}

/// The axis that a number names among `rank`.
pub fn axis_among(rank: usize, axis: i64) -> Result<usize> {
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    let index = usize::try_from(index).ok().filter(|&index| index < rank);
    index.ok_or_else(|| error!("there is no axis {axis} among {rank}"))
}

impl Builder {
    pub fn axis(&self, value: ValueId, axis: i64) -> Result<usize> {
        axis_among(self[value].shape.rank(), axis)
    }

    pub fn axes(&self, value: ValueId, axes: &[i64]) -> Result<Vec<usize>> {
        axes.iter().map(|&axis| self.axis(value, axis)).collect()
    }

    /// As [`axes`](Self::axes), where none mean all.
    pub fn axes_or_all(&self, value: ValueId, axes: &[i64]) -> Result<Vec<usize>> {
        match axes {
            [] => Ok((0..self[value].shape.rank()).collect()),
            _ => self.axes(value, axes),
        }
    }

    /// A matrix with the axes before `axis` as its rows.
    pub fn flatten(&mut self, value: ValueId, axis: usize) -> Result<ValueId> {
        let shape = self[value].shape;
        self.reshape(value, &[shape[..axis].iter().product(), shape[axis..].iter().product()])
    }

    pub fn reshape(&mut self, value: ValueId, lengths: &[usize]) -> Result<ValueId> {
        let shape = Shape::new(lengths)?;
        if self[value].shape == shape {
            Ok(value)
        } else {
            self.apply(Op::Reshape(shape), &[value])
        }
    }

    /// As [`reshape`](Self::reshape), where a length of -1 takes up what is left.
    pub fn reshape_open(&mut self, value: ValueId, lengths: &[i64]) -> Result<ValueId> {
        let fixed: Vec<_> = lengths.iter().copied().filter(|&length| length != -1).collect();
        let rest = self[value].shape.elements() / super::shape_of(&fixed)?.elements().max(1);
        let closed = |&length| if length == -1 { Ok(rest) } else { count(length) };
        self.reshape(value, &lengths.iter().map(closed).collect::<Result<Vec<_>>>()?)
    }

    pub fn transpose(&mut self, value: ValueId, order: &[usize]) -> Result<ValueId> {
        let order = Permutation::new(order)?;
        if order == Permutation::identity(&self[value].shape) {
            return Ok(value);
        }
        self.apply(Op::Permute(order), &[value])
    }

    /// `value` with one axis taken out, and put in at another place.
    pub fn move_axis(&mut self, value: ValueId, from: usize, to: usize) -> Result<ValueId> {
        let shape = self[value].shape;
        shape.length(from.max(to))?;
        let mut order: Vec<_> = (0..shape.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(value, &order)
    }

    /// `value` with its last two axes exchanged.
    pub fn transpose_matrices(&mut self, value: ValueId) -> Result<ValueId> {
        let mut order: Vec<_> = (0..self[value].shape.rank()).collect();
        order.swap(self.axis(value, -2)?, self.axis(value, -1)?);
        self.transpose(value, &order)
    }

    /// `value` without these axes of length 1.
    pub fn squeeze(&mut self, value: ValueId, axes: &[usize]) -> Result<ValueId> {
        let lengths = self[value].shape.iter().enumerate();
        let kept: Vec<_> =
            lengths.filter(|(axis, _)| !axes.contains(axis)).map(|(_, &n)| n).collect();
        self.reshape(value, &kept)
    }

    /// As [`squeeze`](Self::squeeze), where no axes mean all of length 1.
    pub fn squeeze_or_all(&mut self, value: ValueId, axes: &[i64]) -> Result<ValueId> {
        let shape = self[value].shape;
        let axes = match axes {
            [] => (0..shape.rank()).filter(|&axis| shape[axis] == 1).collect(),
            _ => self.axes(value, axes)?,
        };
        self.squeeze(value, &axes)
    }

    /// `value` with axes of length 1 at these places of the result.
    pub fn unsqueeze(&mut self, value: ValueId, axes: &[i64]) -> Result<ValueId> {
        let shape = self[value].shape;
        let rank = Shape::collect(shape.iter().copied().chain(axes.iter().map(|_| 1)))?.rank();
        let axes = axes.iter().map(|&axis| axis_among(rank, axis)).collect::<Result<Vec<_>>>()?;
        let mut old = shape.iter().copied();
        let length = |axis| if axes.contains(&axis) { Some(1) } else { old.next() };
        let lengths: Option<Vec<_>> = (0..rank).map(length).collect();
        self.reshape(value, &lengths.ok_or_else(|| error!("an axis is named twice"))?)
    }

    /// `value` with at least `rank` axes, the new ones in front.
    pub fn raise_rank(&mut self, value: ValueId, rank: usize) -> Result<ValueId> {
        let missing = rank.saturating_sub(self[value].shape.rank());
        self.unsqueeze(value, &(0..missing as i64).collect::<Vec<_>>())
    }

    pub fn slice(&mut self, value: ValueId, slice: Slice) -> Result<ValueId> {
        let shape = self[value].shape;
        if slice.count == 0 {
            return self.constant(self.dtype(value), shape.with_length(slice.axis, 0)?, []);
        }
        if (slice.start, slice.step, slice.count) == (0, 1, shape.length(slice.axis)?) {
            return Ok(value);
        }
        self.apply(Op::Slice(slice), &[value])
    }

    /// `count` neighbouring positions of an axis.
    pub fn part(
        &mut self,
        value: ValueId,
        axis: usize,
        start: usize,
        count: usize,
    ) -> Result<ValueId> {
        self.slice(value, Slice { axis, start, step: 1, count })
    }

    /// Python's `[start:end:step]` on an axis.
    pub fn stride(
        &mut self,
        value: ValueId,
        axis: usize,
        [start, end, step]: [i64; 3],
    ) -> Result<ValueId> {
        if step == 0 {
            refuse!("a slice's step cannot be 0");
        }
        let length = self[value].shape.length(axis)? as i64;
        let (step, backwards) = (step.clamp(-length - 1, length + 1), i64::from(step < 0));
        let [start, end] = [start, end].map(|at| {
            (if at < 0 { at + length } else { at }).clamp(-backwards, length - backwards)
        });
        let count = ((end - start + step - step.signum()) / step).max(0) as usize;
        self.slice(value, Slice { axis, start: start.max(0) as usize, step: step as isize, count })
    }

    pub fn reverse(&mut self, value: ValueId, axis: usize) -> Result<ValueId> {
        self.stride(value, axis, [-1, i64::MIN, -1])
    }

    /// Consecutive parts of an axis, which have these lengths.
    pub fn split(
        &mut self,
        value: ValueId,
        axis: usize,
        lengths: &[usize],
    ) -> Result<Vec<ValueId>> {
        let whole = self[value].shape.length(axis)?;
        if lengths.iter().try_fold(0, |sum: usize, &length| sum.checked_add(length)) != Some(whole)
        {
            refuse!("parts of {lengths:?} do not make up an axis of {whole}");
        }
        let mut end = 0;
        let mut next = |length| {
            end += length;
            self.part(value, axis, end - length, length)
        };
        lengths.iter().map(|&length| next(length)).collect()
    }

    pub fn concat(&mut self, values: &[ValueId], axis: i64) -> Result<ValueId> {
        let Some(&first) = values.first() else { refuse!("there is nothing to join") };
        let filled: Vec<_> =
            values.iter().copied().filter(|&value| self[value].shape.elements() > 0).collect();
        match filled[..] {
            [] => Ok(first),
            [only] => Ok(only),
            _ => self.apply(Op::Concat(Concat { axis: self.axis(filled[0], axis)? }), &filled),
        }
    }

    /// The values along a new axis.
    pub fn stack(&mut self, values: &[ValueId], axis: i64) -> Result<ValueId> {
        let raised = values
            .iter()
            .map(|&value| self.unsqueeze(value, &[axis]))
            .collect::<Result<Vec<_>>>()?;
        self.concat(&raised, axis)
    }

    /// numpy's `take`: the indices' axes replace `axis`.
    pub fn gather(&mut self, value: ValueId, axis: usize, indices: ValueId) -> Result<ValueId> {
        let (shape, places) = (self[value].shape, self[indices].shape);
        let length = shape.length(axis)?;
        let chosen = if self.is_constant(indices) && places.elements() == 1 {
            let index = self.number(indices)? as i64;
            let start = axis_among(length, index)
                .map_err(|_| error!("index {index} is outside an axis of {length}"))?;
            self.part(value, axis, start, 1)?
        } else if let Some(row) = self.read_by_turn(value, axis, indices, 1)? {
            row
        } else {
            let indices = self.reshape(indices, &[places.elements()])?;
            self.apply(Op::Gather(Gather { axis }), &[value, indices])?
        };
        self.reshape(chosen, &[&shape[..axis], &places, &shape[axis + 1..]].concat())
    }

    /// An axis of `count` positions, each a copy of the one that `source` names.
    pub fn resample(
        &mut self,
        value: ValueId,
        axis: usize,
        count: usize,
        source: impl Fn(usize) -> usize,
    ) -> Result<ValueId> {
        if count == self[value].shape.length(axis)? && (0..count).all(|at| source(at) == at) {
            return Ok(value);
        }
        let indices = self.list((0..count).map(source))?;
        self.gather(value, axis, indices)
    }

    /// Lengthens an axis at both ends. A negative amount shortens it.
    pub fn pad(
        &mut self,
        value: ValueId,
        axis: usize,
        amounts: [i64; 2],
        border: Border,
    ) -> Result<ValueId> {
        let [cut, cut_end] = amounts.map(|amount| amount.min(0).unsigned_abs() as usize);
        let (whole, all_cut) = (self[value].shape.length(axis)?, cut.saturating_add(cut_end));
        // A cut that passes the far end goes on into the padding there.
        let (length, excess) = (whole.saturating_sub(all_cut), all_cut.saturating_sub(whole));
        let value = self.part(value, axis, cut, length)?;
        let [before, after] = amounts.map(|amount| (amount.max(0) as usize).saturating_sub(excess));
        if (before, after) == (0, 0) {
            return Ok(value);
        }
        let padding = |value| Pad { axis, before, after, value };
        let count = padding(0.0).output_shape(&self[value].shape)?[axis];
        let last = length.max(1) as i64 - 1;
        let mirrored = |at: i64, sum: i64, period: i64| {
            let at = at.rem_euclid(period.max(1));
            if at > last { sum - at } else { at }
        };
        let source = |at: i64| match border {
            Border::Reflect => mirrored(at, 2 * last, 2 * last),
            Border::Symmetric => mirrored(at, 2 * last + 1, 2 * last + 2),
            Border::Wrap => at.rem_euclid(last + 1),
            _ => at.clamp(0, last),
        };
        match border {
            // Pad's own value is a constant float, which could not hold every integer.
            Border::Constant(filling) if self.is_integer(value) || !self.is_constant(filling) => {
                let (shape, mut filling) = (self[value].shape, self.reshape(filling, &[])?);
                if self.is_integer(value) {
                    filling = self.retyped(filling, self.dtype(value))?;
                }
                let mut border = |length| self.expand(filling, &shape.with_length(axis, length)?);
                let parts = [border(before)?, value, border(after)?];
                self.concat(&parts, axis as i64)
            }
            Border::Constant(filling) => {
                self.apply(Op::Pad(padding(self.number(filling)? as f32)), &[value])
            }
            _ => self.resample(value, axis, count, |at| source(at as i64 - before as i64) as usize),
        }
    }

    /// `value` broadcast against a shape.
    pub fn expand(&mut self, value: ValueId, lengths: &[usize]) -> Result<ValueId> {
        let mut value = self.raise_rank(value, lengths.len())?;
        let own = self[value].shape;
        let ones = std::iter::repeat_n(1, own.rank() - lengths.len());
        let shape = own.broadcast(&Shape::collect(ones.chain(lengths.iter().copied()))?)?;
        for axis in (0..own.rank()).rev().filter(|&axis| own[axis] != shape[axis]) {
            value = self.slice(value, Slice { axis, start: 0, step: 0, count: shape[axis] })?;
        }
        Ok(value)
    }

    /// `value` repeated so many times along each axis.
    pub fn tile(&mut self, mut value: ValueId, repeats: &Shape) -> Result<ValueId> {
        repeats.expect_rank(self[value].shape.rank())?;
        for (axis, &times) in repeats.iter().enumerate().filter(|&(_, &times)| times != 1) {
            let shape = self[value].shape;
            let [outer, length, inner] = shape.around(axis)?;
            let rows = self.reshape(value, &[outer, 1, length * inner])?;
            let rows = self.expand(rows, &[times, 1])?;
            value = self.reshape(rows, &shape.with_length(axis, length * times)?)?;
        }
        Ok(value)
    }

    /// `value` split into `parts`, which are put in `order` and joined into `result`.
    pub fn rearrange(
        &mut self,
        value: ValueId,
        parts: &[usize],
        order: &[usize],
        result: &[usize],
    ) -> Result<ValueId> {
        let split = self.reshape(value, parts)?;
        let moved = self.transpose(split, order)?;
        self.reshape(moved, result)
    }

    /// Python's `range`, for constants of any type.
    pub fn range(&mut self, [start, end, step]: [ValueId; 3]) -> Result<ValueId> {
        let [first, last, stride] = [self.number(start)?, self.number(end)?, self.number(step)?];
        let span = match self.is_integer(start) {
            true => (self.bounds(end).least - self.bounds(start).least) as f64,
            false => last - first,
        };
        let count = (span / stride).ceil() as usize;
        let working = if self.is_integer(start) { self.dtype(start) } else { DType::F64 };
        let positions =
            self.constant(working, Shape::new(&[count])?, (0..count).map(|i| i as f64))?;
        let offsets = self.binary(Binary::Mul, positions, step)?;
        let numbers = self.binary(Binary::Add, offsets, start)?;
        let numbers = self.reshape(numbers, &[count])?;
        self.retyped(numbers, self.dtype(start))
    }
}
