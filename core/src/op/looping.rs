//! Loops, as the operators through which values enter and leave them.
//!
//! Any other operator runs in the innermost loop that one of its inputs lies in. No kernel runs
//! these: the compiler turns them into control records and copies.

use super::{exactly, require};
use crate::tensor::{Shape, ShapeError};

/// A loop of a graph. A branch is a loop of one turn, with a [guard](Edge::Guard).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Loop {
    /// Unique in its graph, and greater than that of any loop round it.
    pub id: usize,
    /// The loop that it lies in.
    pub outer: Option<usize>,
    /// How often it runs, unless a guard ends it sooner.
    pub turns: usize,
}

/// How a value crosses the boundary of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Edge {
    /// Its input, as a value of the loop. So what reads it runs only if the loop does.
    Enter,
    /// This turn's rows of its input.
    Read(TurnRows),
    /// Its input in the first turn, and then what its `Next` was given in the turn before.
    Carry,
    /// Ends the loop if its input, a float, is 0. Nothing reads its output.
    Guard,
    /// Two inputs: a value for the next turn, and the output of the `Carry` that takes it. After the
    /// loop, this gives the last one.
    Next,
    /// After the loop, `length` rows, into which some turns have written the first input. If some
    /// may stay unwritten, a second input is the `Carry` that has what they held before.
    #[expect(missing_docs, reason = "the summary says it")]
    Write { rows: TurnRows, length: usize },
}

/// Turn `first_turn + i` has the `count` positions of axis 0 from `start + i * step` on, for each
/// `i` below `turns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formula says it")]
pub struct TurnRows {
    pub first_turn: usize,
    pub turns: usize,
    pub start: usize,
    pub step: isize,
    pub count: usize,
}

impl TurnRows {
    /// Whether the rows of every turn are among `length`.
    pub fn fit(&self, length: usize) -> bool {
        let reach = (self.turns as isize - 1).checked_mul(self.step);
        let last = reach.and_then(|reach| self.start.checked_add_signed(reach));
        last.is_some_and(|last| last.max(self.start).saturating_add(self.count) <= length)
    }
}

impl Edge {
    /// The shape of the output.
    pub fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, ShapeError> {
        const INSIDE: &str = "the rows of each turn must be inside their tensor";
        match (*self, inputs) {
            (Self::Enter | Self::Carry, _) => exactly(inputs).map(|&[input]| input),
            (Self::Read(rows), _) => {
                let [input] = exactly(inputs)?;
                require(rows.fit(input.length(0)?), INSIDE)?;
                input.with_length(0, rows.count)
            }
            (Self::Guard, _) => {
                exactly(inputs).and_then(|&[flag]| flag.expect_rank(0).map(|()| flag))
            }
            (Self::Next, _) => {
                exactly(inputs).and_then(|&[next, now]| next.expect_equal(&now).map(|()| now))
            }
            (Self::Write { rows, length }, [item] | [item, _]) => {
                require(rows.fit(length) && item.length(0)? == rows.count, INSIDE)?;
                let output = item.with_length(0, length)?;
                inputs.get(1).map_or(Ok(()), |before| before.expect_equal(&output)).map(|()| output)
            }
            (Self::Write { .. }, _) => Err(ShapeError::Inputs { expected: 1, found: inputs.len() }),
        }
    }

    /// Whether its output lies outside the loop.
    pub fn is_exit(&self) -> bool {
        matches!(self, Self::Next | Self::Write { .. })
    }

    /// Its name, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Enter => "LoopEnter",
            Self::Read(_) => "LoopRead",
            Self::Carry => "LoopCarry",
            Self::Guard => "LoopGuard",
            Self::Next => "LoopNext",
            Self::Write { .. } => "LoopWrite",
        }
    }
}
