//! Copying a rectangle of taps into the patches of some neighbouring pixels.

#[cfg(not(thumb2))]
pub(super) use portable::{copy, widen};

#[cfg(helium)]
pub(super) use super::helium::copy;
#[cfg(all(thumb2, not(helium)))]
pub(super) use super::thumb2::copy;
#[cfg(thumb2)]
pub(super) use super::thumb2::widen;

/// For each of `pixels` patches, `rows` runs of `length` elements. None of the three is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub(super) pixels: usize,
    pub(super) rows: usize,
    pub(super) length: usize,
    /// From one pixel's first run to the next one's, in the source.
    pub(super) pixel_step: usize,
    /// From one run to the next, in the source.
    pub(super) row_step: usize,
    /// The first patch.
    pub(super) patch: usize,
    /// The length of a patch.
    pub(super) depth: usize,
    /// Where the first run goes in each patch.
    pub(super) offset: usize,
    /// From one run to the next, in a patch.
    pub(super) pitch: usize,
}

impl Block {
    /// So many whole patches, which follow each other in the source too.
    pub(super) fn patches(pixels: usize, depth: usize) -> Self {
        let (length, pixel_step, row_step, pitch) = (depth, depth, depth, depth);
        Self { pixels, rows: 1, length, pixel_step, row_step, patch: 0, depth, offset: 0, pitch }
    }
}

/// Copies a block from the start of a source to a panel of patches. `None` if either is too short.
pub(super) type Place<T> = fn(&Block, &[T], &mut [T]) -> Option<()>;

#[cfg(not(thumb2))]
mod portable {
    use zerocopy::{FromBytes, IntoBytes};

    use super::Block;
    use crate::tensor::Element;

    impl Block {
        /// Visits each run, with its patch and its place there.
        #[inline(always)]
        fn runs<T>(
            &self,
            source: &[T],
            mut visit: impl FnMut(&[T], usize, usize) -> Option<()>,
        ) -> Option<()> {
            for pixel in 0..self.pixels {
                for row in 0..self.rows {
                    let run = source.get(pixel * self.pixel_step + row * self.row_step..)?;
                    visit(
                        run.get(..self.length)?,
                        self.patch + pixel,
                        self.offset + row * self.pitch,
                    )?;
                }
            }
            Some(())
        }
    }

    /// Places a block in a panel that has one patch after another.
    pub(in super::super) fn copy<T: Element>(
        block: &Block,
        source: &[T],
        panel: &mut [T],
    ) -> Option<()> {
        block.runs(source, |run, patch, offset| {
            panel
                .get_mut(patch * block.depth + offset..)?
                .get_mut(..run.len())?
                .copy_from_slice(run);
            Some(())
        })
    }

    /// Places a block whose runs are whole quads in a wide panel.
    ///
    /// There, two patches `a` and `b` are interleaved as halfwords. Each quad of depth takes
    /// `a0 a2 b0 b2 a1 a3 b1 b3`, the order in which SXTB16 unpacks bytes.
    pub(in super::super) fn widen(block: &Block, source: &[i8], panel: &mut [i8]) -> Option<()> {
        let panel = <[[[[i16; 2]; 2]; 2]]>::mut_from_bytes(panel.as_mut_bytes()).ok()?;
        block.runs(source, |run, patch, offset| {
            let quads = panel.get_mut((patch / 2 * block.depth + offset) / 4..)?;
            for ([even, odd], &[a, b, c, d]) in quads.iter_mut().zip(run.as_chunks().0) {
                *even.get_mut(patch % 2)? = [a.into(), c.into()];
                *odd.get_mut(patch % 2)? = [b.into(), d.into()];
            }
            Some(())
        })
    }
}
