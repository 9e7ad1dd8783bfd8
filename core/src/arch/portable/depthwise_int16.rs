//! The sums of an int16 depthwise convolution.

use crate::arch::strided::{Strided2d, chunk, each_lane};

/// The cells of a window.
pub(crate) struct Window(Strided2d);

impl Window {
    pub(crate) fn new(taps: &Strided2d) -> Self {
        Self(*taps)
    }

    /// Four adjacent channels' products over the window that starts `cells`.
    #[inline(never)] // Inlined, its accumulators would spill.
    pub(crate) fn sums(&self, cells: &[i16], weights: &[[i8; 4]]) -> Option<[i32; 4]> {
        let (mut sums, mut weights) = ([0_i32; 4], weights.iter());
        let visit = |cell| {
            let (inputs, weights) = (chunk::<4, _>(cells, cell)?, weights.next()?);
            each_lane::<4>(|lane| {
                let product = i32::from(*inputs.get(lane)?) * i32::from(*weights.get(lane)?);
                sums.get_mut(lane).map(|sum| *sum = sum.wrapping_add(product))
            })
        };
        self.0.visit(0, visit).ok().map(|()| sums)
    }
}
