//! Checks that the assembly of more than one kind of core relies on.

use super::args::Im2colBlock;
use crate::arithmetic;

/// Where the last of `count` things that are `step` apart starts. `None` if there are none.
#[inline(always)]
pub(super) fn last(count: usize, step: usize) -> Option<usize> {
    arithmetic::checked_product(count.checked_sub(1)?, step)
}

impl Im2colBlock {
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
