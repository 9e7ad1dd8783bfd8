//! Int16 depthwise convolution, on the layout of the lanes packings.

use core::ops::Range;

use super::lanes::Groups;
use super::{Filters, Packing, QuantField, Tiling};
use crate::arch::args::{CellSteps, TileWalk};
use crate::arch::depthwise_int16::Window;
use crate::arch::lanes;
use crate::arch::strided::{Strided2d, each_lane};
use crate::format::Fault;
use crate::format::int16::{FusedScaling, QuantParams};
use crate::kernel::LayerReader;

/// Int8 weights for int16 inputs, four channels at a time. Their sums fit 32 bits.
pub struct Int16Lanes<'a> {
    groups: Groups<'a, [FusedScaling; 4], [i8; 4]>,
    quant: QuantParams,
}

impl Packing for Int16Lanes<'_> {
    type Value = i16;
    type Cell = i16;
    const CHANNELS: usize = 4;
    const PIXELS: usize = 1;
    const PLANAR: bool = false;
}

impl<'a> Filters<'a> for Int16Lanes<'a> {
    type Plan = TileWalk;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<i16>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        let groups = Groups::read(layer, tiling.outputs.div_ceil(Self::CHANNELS), tiling.taps())?;
        Ok(Self { groups, quant: layer.field(quant)?.0 })
    }

    fn padding(&self) -> u32 {
        u32::from(self.quant.input_zero_point as u16) * 0x0001_0001
    }

    fn gather(
        source: &[i16],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [i16],
    ) -> Result<(), Fault> {
        lanes::gather::<4, _>(source, pixels, grid, cells)
    }

    fn plan(&self, walk: &TileWalk) -> TileWalk {
        *walk
    }

    #[inline(never)] // Keeps the driver's state out of the registers.
    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[i16],
        walk: &TileWalk,
        target: &mut [i16],
    ) -> Result<(), Fault> {
        let (scalings, weights) = self.groups.get(channels.start / Self::CHANNELS)?;
        let (window, bounds) = (Window::new(&walk.taps), self.quant.output);
        walk.pixels.visit_with(0, &walk.windows, 0, |pixel, first| {
            let sums = window.sums(cells.get(first..)?, weights)?;
            let outputs = target.get_mut(pixel..)?.get_mut(..channels.len())?;
            each_lane::<4>(|lane| {
                if let Some(output) = outputs.get_mut(lane) {
                    *output = bounds.clamp(scalings.get(lane)?.apply(*sums.get(lane)?));
                }
                Some(())
            })
        })
    }
}
