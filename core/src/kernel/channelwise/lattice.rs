//! Regular patterns of positions in a slice: the cells of a window, or the pixels of a tile.

use crate::kernel::Fault;

/// The positions `row * row_step + column * column_step`. Assembly reads the fields in order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Lattice {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_step: usize,
    pub(super) column_step: usize,
}

impl Lattice {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.rows * self.columns
    }

    /// The last position, or `usize::MAX` if there is none or it is too far for any slice.
    #[inline]
    fn last(&self) -> usize {
        let along = |count: usize, step| count.checked_sub(1)?.checked_mul(step);
        let last =
            || along(self.rows, self.row_step)?.checked_add(along(self.columns, self.column_step)?);
        last().unwrap_or(usize::MAX)
    }

    /// How many of `length` elements there are from the last position on. Fails if none.
    pub(super) fn room(&self, length: usize) -> Result<usize, Fault> {
        length.checked_sub(self.last()).filter(|&room| room > 0).ok_or(Fault::Buffer)
    }

    /// Visits the positions, counted from `start`, row by row.
    #[inline(always)]
    pub(super) fn visit(
        &self,
        start: usize,
        mut visit: impl FnMut(usize) -> Option<()>,
    ) -> Result<(), Fault> {
        self.visit_with(start, self, start, |position, _| visit(position))
    }

    /// Visits the positions, each with the one in the same row and column of `other`.
    #[inline(always)]
    pub(super) fn visit_with(
        &self,
        start: usize,
        other: &Self,
        other_start: usize,
        mut visit: impl FnMut(usize, usize) -> Option<()>,
    ) -> Result<(), Fault> {
        let (&ours, &other) = (self, other);
        let mut row = (start, other_start);
        for _ in 0..ours.rows {
            let mut at = row;
            for _ in 0..ours.columns {
                visit(at.0, at.1).ok_or(Fault::Buffer)?;
                at = (at.0.wrapping_add(ours.column_step), at.1.wrapping_add(other.column_step));
            }
            row = (row.0.wrapping_add(ours.row_step), row.1.wrapping_add(other.row_step));
        }
        Ok(())
    }
}

/// The `N` values from `start` on.
#[inline(always)]
pub(super) fn chunk<const N: usize, T>(values: &[T], start: usize) -> Option<&[T; N]> {
    values.get(start..)?.first_chunk()
}
