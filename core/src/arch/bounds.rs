//! Checks that the assembly of more than one kind of core relies on.

use super::args::Windows;
use crate::arithmetic;

/// Where the last of `count` things that are `step` apart starts. `None` if there are none.
#[inline(always)]
pub(super) fn last(count: usize, step: usize) -> Option<usize> {
    arithmetic::checked_product(count.checked_sub(1)?, step)
}

#[cfg(not(dsp))]
impl super::args::Im2colBlock {
    /// Whether it is not empty, and in bounds of a source and a panel of these lengths.
    #[inline(never)]
    pub(crate) fn fits(&self, source: usize, patches: usize) -> bool {
        let fits = || {
            let read =
                last(self.pixels, self.pixel_step)?.checked_add(last(self.rows, self.row_step)?)?;
            let written = last(self.rows, self.pitch)?.checked_add(self.offset)?;
            let used =
                arithmetic::checked_product(self.patch.checked_add(self.pixels)?, self.depth)?;
            Some(
                self.length > 0
                    && read <= source.checked_sub(self.length)?
                    && written <= self.depth.checked_sub(self.length)?
                    && used <= patches,
            )
        };
        fits() == Some(true)
    }
}

#[cfg(dsp)]
impl super::args::DirectTaps {
    /// Whether there is a tap and a group, and all are in bounds of so many inputs and weights.
    #[inline(always)]
    pub(crate) fn fit(&self, groups: usize, inputs: usize, weights: usize) -> bool {
        let fit = || {
            let last_row = last(self.inputs.rows, self.width)?;
            let used = last(groups, self.filter)?.checked_add(last_row)?;
            Some(self.inputs.columns <= weights.checked_sub(used)?)
        };
        self.inputs.room(inputs) / 4 >= groups && fit() == Some(true)
    }
}

impl Windows {
    /// Whether there is a cell, and at least so many `channels`, and all are in bounds of a source
    /// and a target of these lengths.
    #[inline(always)]
    pub(crate) fn fit(&self, channels: usize, source: usize, target: usize) -> bool {
        let before_last = last(self.count, self.step).unwrap_or(usize::MAX);
        self.channels >= channels
            && self.cells.room(source.saturating_sub(before_last)) >= self.channels
            && arithmetic::saturating_product(self.count, self.channels) <= target
    }
}
