//! The depthwise3 packing, for SMLAD: one channel at a time, three taps to a word.
//!
//! Each channel has a plane of 16-bit cells, so a word of cells holds two neighbouring pixels. The
//! window must move by 1 or 2 columns.
//!
//! The data is a [`Channel`] for each channel, and then each channel's weights: for each of the
//! window's [`Strips`], the three taps `a b c` of each row as the bytes `a b b c`.

use core::ops::Range;

use super::{Filters, Packing, QuantField, Tiling};
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::depthwise3::{Plan, gather};
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::depthwise::{Channel, Strips};
use crate::format::requantise::QuantParams;
use crate::kernel::LayerReader;

/// Int8 weights in triples.
pub struct Depthwise3<'a, const EVEN: bool = false> {
    channels: &'a [Channel],
    weights: &'a [[i8; 4]],
    strips: Strips,
    /// How many a channel has.
    triples: usize,
    quant: QuantParams,
}

impl<const EVEN: bool> Packing for Depthwise3<'_, EVEN> {
    type Value = i8;
    type Cell = i16;
    const CHANNELS: usize = 4;
    const PIXELS: usize = 6;
    const PLANAR: bool = true;
}

impl Depthwise3<'_> {
    /// Whether this packing can hold the layer's window.
    pub fn suits(tiling: &Tiling) -> bool {
        tiling.columns.sweep.stride <= 2
    }
}

impl<'a, const EVEN: bool> Filters<'a> for Depthwise3<'a, EVEN> {
    type Plan = Plan;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<Self::Value>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        if !Depthwise3::suits(tiling) {
            return Err(Fault::Parameters);
        }
        let strips = Strips::of(&tiling.columns.sweep);
        let triples = strips.count.saturating_mul(tiling.rows.sweep.size);
        Ok(Self {
            channels: layer.data(tiling.outputs)?,
            weights: layer.data(tiling.outputs.saturating_mul(triples))?,
            strips,
            triples,
            quant: layer.quant::<i8, _>(quant)?.0,
        })
    }

    fn padding(&self) -> u32 {
        u32::from(self.quant.input_zero_point as u16) * 0x0001_0001
    }

    #[inline(always)]
    fn gather(
        source: &[i8],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [i16],
    ) -> Result<(), Fault> {
        gather(source, pixels, grid, cells)
    }

    #[inline(always)]
    fn plan(&self, walk: &TileWalk) -> Plan {
        let (Strided2d { rows, row_step, .. }, Strips { count, step }) = (walk.taps, self.strips);
        // The first cell of each triple, in the order of the weights.
        let taps = match rows {
            1 => Strided2d { rows, columns: count, row_step, column_step: step },
            _ => Strided2d { rows: count, columns: rows, row_step: step, column_step: row_step },
        };
        Plan::new(TileWalk { taps, ..*walk }, self.quant.output)
    }

    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[i16],
        plan: &Plan,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let weights = self.weights.get(channels.start * self.triples..channels.end * self.triples);
        let (channels, weights) = self.channels.get(channels).zip(weights).ok_or(Fault::Data)?;
        plan.convolve::<EVEN>(channels, weights, cells, target)
    }
}
