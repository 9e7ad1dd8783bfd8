//! im2col, by bytes unless every run is aligned words.

use super::runs::{Runs, each_run};
use crate::arch::args::Im2colBlock;
use crate::tensor::Element;

impl Im2colBlock {
    /// The runs of every `nth` pixel, for elements of these `sizes` in the source and the panel.
    /// Each run moves both pointers on by `moved` elements.
    #[inline(always)]
    fn runs_of(&self, nth: usize, sizes: [usize; 2], moved: usize) -> Runs {
        let gap = |step: usize, size: usize| step.wrapping_sub(moved).wrapping_mul(size);
        let skip = |across: usize, down: usize, size: usize| {
            across.wrapping_sub(self.rows.wrapping_mul(down)).wrapping_mul(size)
        };
        let [from, to] = sizes;
        Runs {
            rows: self.pixels.div_ceil(nth),
            columns: self.rows,
            argument: self.length * from,
            gaps: [gap(self.row_step, from), gap(self.pitch, to)],
            skips: [
                skip(self.pixel_step.wrapping_mul(nth), self.row_step, from),
                skip(self.depth, self.pitch, to),
            ],
        }
    }
}

/// As the portable `copy`.
pub(crate) fn copy<T: Element>(block: &Im2colBlock, source: &[T], panel: &mut [T]) -> Option<()> {
    if !block.fits(source.len(), panel.len()) {
        return None;
    }
    // SAFETY: every run is inside both slices.
    unsafe { copy_runs(block, size_of::<T>(), source.as_ptr().cast(), panel.as_mut_ptr().cast()) };
    Some(())
}

/// # Safety
///
/// The block must fit the source and the panel, whose elements have this `size`.
#[inline(never)] // One copy serves every type.
unsafe fn copy_runs(block: &Im2colBlock, size: usize, from: *const u8, panel: *mut u8) {
    let runs = block.runs_of(1, [size; 2], 0);
    let to = panel.wrapping_add((block.patch * block.depth + block.offset) * size);
    let Runs { argument: bytes, gaps: [a, b], skips: [c, d], .. } = runs;
    // SAFETY: the caller vouches for the runs, which go by words only if all are aligned words.
    unsafe {
        if (from.addr() | to.addr() | bytes | a | b | c | d).is_multiple_of(4) {
            each_run!(
                from,
                to,
                &runs,
                "4: subs r3, #4; ldr r4, [r0, r3]; str r4, [r1, r3]; bne 4b"
            );
        } else {
            each_run!(
                from,
                to,
                &runs,
                "4: subs r3, #1; ldrb r4, [r0, r3]; strb r4, [r1, r3]; bne 4b"
            );
        }
    }
}

/// Places a block whose runs are whole quads in a [merged](crate::arch::merged) panel.
///
/// The first pixel of a pair stores whole words, and the second adds to their upper halves.
pub(crate) fn widen(block: &Im2colBlock, source: &[i8], panel: &mut [i8]) -> Option<()> {
    if !block.fits_merged(source, panel) {
        return None;
    }
    let mut runs = block.runs_of(2, [1, 4], block.length);
    for second in [0, 1] {
        let pixel = (block.patch ^ second) % 2;
        runs.rows = (block.pixels - pixel).div_ceil(2);
        if runs.rows == 0 {
            continue;
        }
        let from = source.as_ptr().wrapping_add(pixel * block.pixel_step);
        let word = (block.patch + pixel) / 2 * block.depth + block.offset;
        let to = panel.as_mut_ptr().wrapping_add(4 * word);
        // SAFETY: every run is whole quads inside the source, and each byte has a word in the panel.
        unsafe {
            if second == 0 {
                each_run!(
                    from,
                    to,
                    &runs,
                    "4: .irp input, 0, 1",
                    r"ldrb r4, [r0, #\input]",
                    r"ldrb r6, [r0, #\input + 2]",
                    "sxtb r4, r4",
                    "sxtb r6, r6",
                    "stm r1!, {{r4, r6}}",
                    ".endr",
                    "adds r0, #4",
                    "subs r3, #4",
                    "bne 4b",
                );
            } else {
                each_run!(
                    from,
                    to,
                    &runs,
                    "4: .irp word, 0, 1, 2, 3",
                    r"ldrb r4, [r0, #\word % 2 * 2 + \word / 2]",
                    r"ldrh r6, [r1, #4 * \word + 2]",
                    "sxtb r4, r4",
                    "adds r6, r4",
                    r"strh r6, [r1, #4 * \word + 2]",
                    ".endr",
                    "adds r1, #16",
                    "adds r0, #4",
                    "subs r3, #4",
                    "bne 4b",
                );
            }
        }
    }
    Some(())
}
