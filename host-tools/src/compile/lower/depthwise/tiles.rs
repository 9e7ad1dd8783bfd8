//! Chooses the tile size of a depthwise layer, which sets its scratch and its overlap.

use serde::Serialize;
use tazzina::format::depthwise::{Cut, DepthwiseParams, Strips};
use tazzina::kernel::Kernel;
use tazzina::kernel::depthwise::{Depthwise3, Packing, Tiling};
use tazzina::op::{Convolution, Pair, Window};
use tazzina::tensor::{Element, Layout, Map, Shape};

use crate::Result;
use crate::compile::lower::{Lowered, Overlap};

/// Scratch tile budget, in pixels. A map of 14 by 14 fits, and so runs in place.
const CELLS: usize = 360;

pub struct Tiler<'n> {
    pub op: &'n Convolution,
    pub input: Map,
    pub output: Map,
    pub piece_of: Option<Shape>,
}

impl Tiler<'_> {
    pub fn tiling(&self, cut: Cut) -> Tiling {
        Tiling::new(self.op, &self.input, &self.output, cut)
    }

    /// The best cut for a packing.
    pub fn cut<P: Packing>(&self) -> Cut {
        let [upright, transposed] = [false, true].map(|transposed| self.widest::<P>(transposed));
        // Turning a window changes the order of its sum, which floats would show. So for them it
        // must not depend on how many rows a call computes, which chains and streams change.
        let Window { rows, columns } = self.op.window;
        let keeps_bits = !P::Value::DTYPE.is_float() || rows.size.min(columns.size) == 1;
        // Transposed tiles do not follow the order of memory, so several would need a long lead.
        let is_cheaper =
            self.is_whole(transposed) && self.cost::<P>(transposed) < self.cost::<P>(upright);
        let is_turned = match self.piece_of.map(|whole| Map::of(&whole, Layout::ChannelLast)) {
            // All the pieces of a layer share its weights, whatever their heights.
            Some(Ok(whole)) => whole.width == 1,
            _ => self.output.width == 1 || keeps_bits && is_cheaper,
        };
        if is_turned { transposed } else { upright }
    }

    /// Tiles as wide as the cells allow, since the lead grows with their height.
    fn widest<P: Packing>(&self, transposed: bool) -> Cut {
        let cut = |height, width| Cut { transposed, tile: Pair { height, width } };
        let cells = |height, width| {
            let cells = self.tiling(cut(height, width)).cells(P::PIXELS);
            cells.map_or(usize::MAX, |cells| cells.height * cells.width)
        };
        // A wide window gets more, or copying its input would cost more than using it.
        let budget = CELLS.max(cells(2, P::PIXELS).saturating_mul(2));
        let Tiling { rows, columns, .. } = self.tiling(cut(1, 1));
        let width = largest_share(columns.outputs, P::PIXELS, |width| cells(2, width) <= budget);
        cut(largest_share(rows.outputs, 1, |height| cells(height, width) <= budget), width)
    }

    fn is_whole(&self, cut: Cut) -> bool {
        self.tiling(cut).tiles() == self.output.batch
    }

    /// Roughly the time of a channel, in multiply-accumulates.
    fn cost<P: Packing>(&self, cut: Cut) -> usize {
        const ROW: usize = 30;
        let tiling = self.tiling(cut);
        if P::PLANAR && !Depthwise3::suits(&tiling) {
            return usize::MAX;
        }
        let Tiling { rows, columns, .. } = tiling;
        let taps = rows.sweep.size.saturating_mul(3 * Strips::of(&columns.sweep).count);
        let row = columns.outputs.next_multiple_of(P::PIXELS).saturating_mul(taps);
        rows.outputs.saturating_mul(row.saturating_add(ROW))
    }

    /// The filters as the kernel reads them, which is transposed if the map is.
    pub fn oriented<T: Copy>(&self, filters: &[T], cut: Cut) -> Vec<T> {
        let (height, width) = (self.op.window.rows.size, self.op.window.columns.size);
        let source = |tap| if cut.transposed { tap % height * width + tap / height } else { tap };
        let filters = filters.chunks(height * width);
        filters.flat_map(|filter| (0..filter.len()).map(|tap| filter[source(tap)])).collect()
    }

    pub fn lower<P: Packing>(
        &self,
        kernel: Kernel,
        cut: Cut,
        quant: impl Serialize,
        data: Vec<u8>,
    ) -> Result<Lowered> {
        let tiling = self.tiling(cut);
        let Ok(cells) = tiling.cells(P::PIXELS) else {
            refuse!("its window spans too many pixels"; "use a smaller window or dilation");
        };
        let overlap = if self.is_whole(cut) && self.input == self.output {
            Overlap::InPlace
        } else if self.is_whole(cut)
            && self.input.batch == 1
            && self.input.channels == self.output.channels
        {
            Overlap::ByPixels(self.input.channels * size_of::<P::Value>())
        } else {
            let tiles = (0..tiling.tiles()).map(|index| tiling.tile(index));
            let lead =
                tiles.map(|tile| tiling.output_end(&tile).saturating_sub(tile.first_input)).max();
            Overlap::Lead(lead.unwrap_or(0) * size_of::<P::Value>())
        };
        let scratch = cells.height * cells.width * P::CHANNELS * size_of::<P::Cell>();
        let parameters = DepthwiseParams { op: *self.op, cut, quant };
        Ok(Lowered { data, scratch, overlap, ..Lowered::new(kernel, &parameters)? })
    }
}

/// The size of the fewest nearly equal parts of `total` that fit. It is `total` or a multiple of
/// `step`.
fn largest_share(total: usize, step: usize, fits: impl Fn(usize) -> bool) -> usize {
    let mut shares =
        (1..=total).map(|parts| total.div_ceil(parts).next_multiple_of(step).min(total));
    shares.find(|&share| fits(share)).unwrap_or(step.min(total))
}
