//! Two-dimensional strided positions in a slice: the cells of a window, or the pixels of a tile.

use crate::format::Fault;

/// The positions `row * row_step + column * column_step`. Assembly reads the fields in order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Strided2d {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) row_step: usize,
    pub(crate) column_step: usize,
}

impl Strided2d {
    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.rows * self.columns
    }

    /// How many of `length` elements there are from the last position on: 0 if it is not among
    /// them, or if there are no positions.
    #[cfg(any(thumb1, thumb2))]
    #[inline(never)]
    pub(crate) fn room(&self, length: usize) -> usize {
        let along =
            |count: usize, step| crate::arithmetic::checked_product(count.checked_sub(1)?, step);
        let room = || {
            let last_row = length.checked_sub(along(self.rows, self.row_step)?)?;
            last_row.checked_sub(along(self.columns, self.column_step)?)
        };
        room().unwrap_or(0)
    }

    /// The distance from one step beyond a row to the start of the next.
    #[cfg(any(thumb1, thumb2))]
    #[inline]
    pub(crate) fn row_skip(&self) -> usize {
        self.row_step.wrapping_sub(self.columns.wrapping_mul(self.column_step))
    }

    /// Visits the positions, counted from `start`, row by row.
    #[inline(always)]
    pub(crate) fn visit(
        &self,
        start: usize,
        mut visit: impl FnMut(usize) -> Option<()>,
    ) -> Result<(), Fault> {
        self.visit_with(start, self, start, |position, _| visit(position))
    }

    /// Visits the positions, each with the one in the same row and column of `other`.
    #[inline(always)]
    pub(crate) fn visit_with(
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
pub(crate) fn chunk<const N: usize, T>(values: &[T], start: usize) -> Option<&[T; N]> {
    values.get(start..)?.first_chunk()
}

/// Calls `visit` with the lanes from 0 to `N`, which is at most 4. It is unrolled by hand, since
/// at `opt-level = "s"` a loop would keep the lanes in memory.
#[inline(always)]
pub(crate) fn each_lane<const N: usize>(mut visit: impl FnMut(usize) -> Option<()>) -> Option<()> {
    macro_rules! written_out {
        ($($lane:literal)*) => {$(
            if $lane < N {
                visit($lane)?;
            }
        )*};
    }
    written_out!(0 1 2 3);
    Some(())
}
