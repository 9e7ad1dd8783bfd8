//! The kept boxes, as the output holds them.

use super::boxes::{Corners, overlap};

/// One kept box with one class.
pub(super) struct Row {
    pub(super) class: f32,
    pub(super) index: f32,
    pub(super) score: f32,
    pub(super) corners: Corners,
}

pub(super) struct Rows<'m> {
    classes: &'m mut [f32],
    indices: &'m mut [f32],
    scores: &'m mut [f32],
    corners: &'m mut [Corners],
    pub(super) count: &'m mut f32,
}

impl<'m> Rows<'m> {
    pub(super) fn new(output: &'m mut [f32]) -> Option<Self> {
        let (count, mut rest) = output.split_last_mut()?;
        let rows = rest.len() / 7;
        let mut column = || rest.split_off_mut(..rows);
        let (classes, indices, scores) = (column()?, column()?, column()?);
        Some(Self { classes, indices, scores, corners: rest.as_chunks_mut().0, count })
    }

    /// Whether one of the first `used` rows overlaps `corners` by more than `limit`, and has
    /// `class` if there is one. Only every `step`th row has a box of its own.
    pub(super) fn suppress(
        &self,
        [used, step]: [usize; 2],
        class: Option<f32>,
        corners: &Corners,
        limit: f32,
    ) -> bool {
        let kept = self.classes.iter().zip(&*self.corners).take(used).step_by(step.max(1));
        kept.filter(|(own, _)| class.is_none_or(|class| own.to_bits() == class.to_bits()))
            .any(|(_, own)| overlap(own, corners) > limit)
    }

    pub(super) fn set(&mut self, place: usize, row: &Row) -> Option<()> {
        *self.classes.get_mut(place)? = row.class;
        *self.indices.get_mut(place)? = row.index;
        *self.scores.get_mut(place)? = row.score;
        *self.corners.get_mut(place)? = row.corners;
        Some(())
    }

    /// Moves those of the first `used` rows that have a higher class one further, and gives the
    /// place that is free then.
    pub(super) fn make_room(&mut self, mut used: usize, class: f32) -> Option<usize> {
        while let Some(last) = used.checked_sub(1)
            && *self.classes.get(last)? > class
        {
            let row = Row {
                class: *self.classes.get(last)?,
                index: *self.indices.get(last)?,
                score: *self.scores.get(last)?,
                corners: *self.corners.get(last)?,
            };
            self.set(used, &row)?;
            used = last;
        }
        Some(used)
    }
}
