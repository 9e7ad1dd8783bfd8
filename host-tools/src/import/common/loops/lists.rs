//! Finds the reads and writes whose positions advance evenly from turn to turn. They become edges of
//! the loop, where any other computed position takes a gather.

use tazzina::op::{Edge, TurnRows};

use crate::Result;
use crate::import::common::open_loops::Update;
use crate::import::common::{Builder, count};
use crate::ir::ValueId;

impl Builder {
    /// The `count` rows from `start` on, if that advances evenly and they are all among `length`.
    pub(super) fn turn_rows(
        &mut self,
        start: ValueId,
        count: usize,
        length: usize,
    ) -> Option<TurnRows> {
        let starts = self.integers_by_turn(start)?.concat();
        let step = starts.get(1).map_or(Some(1), |second| second.checked_sub(starts[0]))?;
        let is_even = starts.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(step));
        let (start, step) = (starts[0].try_into().ok()?, step.try_into().ok()?);
        let rows = TurnRows { first_turn: 0, turns: starts.len(), start, step, count };
        (is_even && rows.fit(length)).then_some(rows)
    }

    /// `count` positions of an axis from `start` on, if the innermost loop can step through them.
    pub(in crate::import::common) fn read_by_turn(
        &mut self,
        value: ValueId,
        axis: usize,
        start: ValueId,
        count: usize,
    ) -> Result<Option<ValueId>> {
        let shape = self[value].shape;
        let is_one = self[start].shape.elements() == 1;
        let length = shape.length(axis)?;
        let rows = is_one.then(|| self.turn_rows(start, count, length)).flatten();
        let Some((rows, own)) = rows.zip(self.loops.open.last().map(|open| open.own)) else {
            return Ok(None);
        };
        let by_row = self.move_axis(value, axis, 0)?;
        let by_row = self.held_within(by_row, self.bounds(by_row))?;
        let read = self.edge(own, Edge::Read(rows), &[by_row])?;
        self.move_axis(read, 0, axis).map(Some)
    }

    /// Prepares a slice whose `starts` and `ends` are lists with an entry for each of `axes`. Where
    /// an entry moves from turn to turn, this takes its window, and leaves constants that keep all
    /// of that.
    pub fn follow_moving_slice(
        &mut self,
        mut value: ValueId,
        [starts, ends]: [ValueId; 2],
        axes: impl IntoIterator<Item = usize>,
    ) -> Result<(ValueId, [Vec<i64>; 2])> {
        let is_fixed = self.is_constant(starts) && self.is_constant(ends);
        let moving =
            (!is_fixed).then(|| self.integers_by_turn(starts).zip(self.integers_by_turn(ends)));
        let Some((all_starts, all_ends)) = moving.flatten() else {
            return Ok((value, [self.integers(starts)?, self.integers(ends)?]));
        };
        let (mut firsts, mut lasts) = (all_starts[0].clone(), all_ends[0].clone());
        let mut axes = axes.into_iter();
        for (entry, (first, last)) in firsts.iter_mut().zip(&mut lasts).enumerate() {
            let axis = axes.next();
            let mut ranges = all_starts.iter().zip(&all_ends).map(|(a, b)| (a[entry], b[entry]));
            if ranges.clone().all(|range| range == (*first, *last)) {
                continue;
            }
            let Some(axis) = axis else {
                refuse!("this form of slice cannot move from turn to turn")
            };
            let (width, length) = (last.saturating_sub(*first), self[value].shape.length(axis)?);
            let is_alike = |(start, end): (i64, i64)| {
                (0..end).contains(&start) && end <= length as i64 && end - start == width
            };
            if !ranges.all(is_alike) {
                refuse!("its length changes from turn to turn"; "slice a fixed length, and mask it");
            }
            let start = self.part(starts, 0, entry, 1)?;
            value = self.computed_part(value, axis, start, count(width)?)?;
            (*first, *last) = (0, width);
        }
        Ok((value, [firsts, lasts]))
    }

    /// An integer that is a constant, or at least the same in every turn.
    pub fn steady_integer(&mut self, value: ValueId) -> Result<i64> {
        let all = self.integers_by_turn(value).unwrap_or_default().concat();
        match all.first().filter(|&first| all.iter().all(|other| other == first)) {
            Some(&only) => Ok(only),
            None => Ok(self.number(value)? as i64),
        }
    }

    /// Notes that `updated` is `list` with whole rows replaced, in case a loop carries it.
    pub(in crate::import::common) fn note_update(&mut self, updated: ValueId, update: Update) {
        if self[update.list].shape[1..] == self[update.item].shape[1..] {
            self.loops.updates.insert(updated, update);
        }
    }
}
