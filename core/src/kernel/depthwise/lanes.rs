//! The packings that keep a group's channels side by side, in the cells and in the weights.
//!
//! The data is a head for each group, and then each group's weights, tap by tap.

use core::ops::Range;

use zerocopy::{FromBytes, Immutable};

use super::{Filters, Packing, QuantField, Tiling};
use crate::arch::args::{CellSteps, LaneGroup, TileWalk};
use crate::arch::strided::Strided2d;
use crate::arch::{depthwise, lanes};
use crate::format::Fault;
use crate::format::depthwise::LaneHead;
use crate::format::requantise::QuantParams;
use crate::kernel::LayerReader;
use crate::op::Clamp;

/// The biases of a group of float channels.
type FloatHead = [f32; 4];

/// The heads and weights of all groups.
pub(super) struct Groups<'a, H, W> {
    heads: &'a [H],
    weights: &'a [W],
    taps: usize,
}

impl<'a, H: FromBytes + Immutable, W: FromBytes + Immutable> Groups<'a, H, W> {
    pub(super) fn read(
        layer: &mut LayerReader<'a>,
        groups: usize,
        taps: usize,
    ) -> Result<Self, Fault> {
        Ok(Self {
            heads: layer.data(groups)?,
            weights: layer.data(groups.saturating_mul(taps))?,
            taps,
        })
    }

    pub(super) fn get(&self, group: usize) -> Result<(&'a H, &'a [W]), Fault> {
        let weights = self.weights.get(group * self.taps..(group + 1) * self.taps);
        self.heads.get(group).zip(weights).ok_or(Fault::Data)
    }
}

/// Int8 weights for any window, eight channels at a time.
pub struct Lanes<'a, const EVEN: bool = false> {
    groups: Groups<'a, LaneHead, [i8; 8]>,
    quant: QuantParams,
}

impl<const EVEN: bool> Packing for Lanes<'_, EVEN> {
    type Value = i8;
    type Cell = i8;
    const CHANNELS: usize = 8;
    const PIXELS: usize = 2;
    const PLANAR: bool = false;
}

impl<'a, const EVEN: bool> Filters<'a> for Lanes<'a, EVEN> {
    type Plan = TileWalk;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<Self::Value>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        let groups = Groups::read(layer, tiling.outputs.div_ceil(Self::CHANNELS), tiling.taps())?;
        Ok(Self { groups, quant: layer.quant::<i8, _>(quant)?.0 })
    }

    fn padding(&self) -> u32 {
        u32::from(self.quant.input_zero_point as u8) * 0x0101_0101
    }

    fn gather(
        source: &[i8],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [i8],
    ) -> Result<(), Fault> {
        depthwise::gather(source, pixels, grid, cells)
    }

    fn plan(&self, walk: &TileWalk) -> TileWalk {
        *walk
    }

    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[i8],
        walk: &TileWalk,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let (head, weights) = self.groups.get(channels.start / Self::CHANNELS)?;
        let group = LaneGroup { head, weights, channels: channels.len() };
        depthwise::convolve::<EVEN>(&group, cells, walk, self.quant.output, target)
    }
}

/// Float weights, four channels at a time.
pub struct FloatLanes<'a> {
    groups: Groups<'a, FloatHead, [f32; 4]>,
    clamp: Clamp,
}

impl Packing for FloatLanes<'_> {
    type Value = f32;
    type Cell = f32;
    const CHANNELS: usize = 4;
    const PIXELS: usize = 1;
    const PLANAR: bool = false;
}

impl<'a> Filters<'a> for FloatLanes<'a> {
    type Plan = TileWalk;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<Self::Value>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        let groups = Groups::read(layer, tiling.outputs.div_ceil(Self::CHANNELS), tiling.taps())?;
        Ok(Self { groups, clamp: layer.field(quant)?.0 })
    }

    fn padding(&self) -> u32 {
        0
    }

    fn gather(
        source: &[f32],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [f32],
    ) -> Result<(), Fault> {
        lanes::gather::<4, _>(source, pixels, grid, cells)
    }

    fn plan(&self, walk: &TileWalk) -> TileWalk {
        *walk
    }

    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[f32],
        walk: &TileWalk,
        target: &mut [f32],
    ) -> Result<(), Fault> {
        let (&biases, weights) = self.groups.get(channels.start / Self::CHANNELS)?;
        walk.pixels.visit_with(0, &walk.windows, 0, |pixel, window| {
            let (cells, weights) = (cells.get(window..)?, weights.iter());
            let multiply_add = |sum, x, w| sum + x * w;
            let sums = lanes::filter(biases, cells, &walk.taps, weights, multiply_add)?;
            let outputs = target.get_mut(pixel..)?.get_mut(..channels.len())?;
            outputs
                .iter_mut()
                .zip(&sums)
                .for_each(|(output, &sum)| *output = self.clamp.apply(sum));
            Some(())
        })
    }
}
