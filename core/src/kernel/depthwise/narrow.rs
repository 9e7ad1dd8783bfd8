//! The packings whose weights are not plain bytes or floats: int4, asymmetric and hybrid.
//!
//! The int8 ones run on the loops of [`Lanes`] and [`Depthwise3`]. Int4 weights are unpacked for
//! them, a group of channels at a time.

use core::ops::Range;

use super::{Depthwise3, Filters, FloatLanes, Lanes, Packing, QuantField, Tiling};
use crate::arch::args::{CellSteps, LaneGroup, TileWalk};
use crate::arch::depthwise3::Plan;
use crate::arch::gemm_hybrid::Stored;
use crate::arch::strided::{Strided2d, chunk};
use crate::arch::{depthwise, depthwise3, lanes};
use crate::format::Fault;
use crate::format::depthwise::{Channel, LaneHead, Strips};
use crate::format::narrow::{HybridHead, MAX_UNPACKED};
use crate::format::requantise::QuantParams;
use crate::kernel::LayerReader;
use crate::kernel::slices::part;
use crate::op::Clamp;

/// Gives a packing the cells of another.
macro_rules! cells_as {
    ($packing:ty, $model:ty) => {
        impl Packing for $packing {
            type Value = <$model as Packing>::Value;
            type Cell = <$model as Packing>::Cell;
            const CHANNELS: usize = <$model>::CHANNELS;
            const PIXELS: usize = <$model>::PIXELS;
            const PLANAR: bool = <$model>::PLANAR;
        }
    };
}

/// The signed nibbles of `packed`, each low one first, at the start of `bytes`.
#[inline(never)]
fn unpack<'b>(packed: &[i8], bytes: &'b mut [i8; MAX_UNPACKED]) -> Result<&'b [i8], Fault> {
    let pairs = bytes.as_chunks_mut().0.get_mut(..packed.len()).ok_or(Fault::Data)?;
    pairs.iter_mut().zip(packed).for_each(|(pair, &byte)| *pair = [byte << 4 >> 4, byte >> 4]);
    Ok(pairs.as_flattened())
}

/// The data of [`Lanes`], with its weights as nibbles.
pub(crate) struct Int4Lanes<'a> {
    heads: &'a [LaneHead],
    weights: &'a [i8],
    group_bytes: usize,
    quant: QuantParams,
}

cells_as!(Int4Lanes<'_>, Lanes<'static>);

impl<'a> Filters<'a> for Int4Lanes<'a> {
    type Plan = TileWalk;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<i8>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        if tiling.taps() > MAX_UNPACKED / Self::CHANNELS {
            return Err(Fault::Parameters);
        }
        let groups = tiling.outputs.div_ceil(Self::CHANNELS);
        let group_bytes = tiling.taps() * Self::CHANNELS / 2;
        Ok(Self {
            heads: layer.data(groups)?,
            weights: layer.data(groups.saturating_mul(group_bytes))?,
            group_bytes,
            quant: layer.field(quant)?.0,
        })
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
        let (index, mut bytes) = (channels.start / Self::CHANNELS, [0; MAX_UNPACKED]);
        let packed = part(self.weights, index * self.group_bytes, self.group_bytes)?;
        let group = LaneGroup {
            head: self.heads.get(index).ok_or(Fault::Data)?,
            weights: unpack(packed, &mut bytes)?.as_chunks().0,
            channels: channels.len(),
        };
        depthwise::convolve::<false>(&group, cells, walk, self.quant.output, target)
    }
}

/// The data of [`Depthwise3`], with its weights as nibbles if `INT4`.
///
/// Otherwise each weight has nine bits, and is the sum of two bytes. The window is then a single
/// strip, which the loop visits twice.
pub(crate) struct NarrowTriples<'a, const INT4: bool> {
    channels: &'a [Channel],
    weights: &'a [i8],
    strips: Strips,
    channel_bytes: usize,
    quant: QuantParams,
}

cells_as!(NarrowTriples<'_, false>, Depthwise3<'static>);
cells_as!(NarrowTriples<'_, true>, Depthwise3<'static>);

impl<'a, const INT4: bool> Filters<'a> for NarrowTriples<'a, INT4>
where
    Self: Packing<Value = i8, Cell = i16>,
{
    type Plan = Plan;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<i8>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        let own = Strips::of(&tiling.columns.sweep);
        let strips = if INT4 { own } else { Strips { count: 2, step: 0 } };
        let weights = strips.count.saturating_mul(tiling.rows.sweep.size).saturating_mul(4);
        let fits = match INT4 {
            true => tiling.outputs == tiling.inputs && weights <= MAX_UNPACKED / Self::CHANNELS,
            false => own.count == 1,
        };
        if !fits || !Depthwise3::suits(tiling) {
            return Err(Fault::Parameters);
        }
        let channel_bytes = if INT4 { weights / 2 } else { weights };
        Ok(Self {
            channels: layer.data(tiling.outputs)?,
            weights: layer.data(tiling.outputs.saturating_mul(channel_bytes))?,
            strips,
            channel_bytes,
            quant: layer.field(quant)?.0,
        })
    }

    fn padding(&self) -> u32 {
        u32::from(self.quant.input_zero_point as u16) * 0x0001_0001
    }

    fn gather(
        source: &[i8],
        pixels: &Strided2d,
        grid: &CellSteps,
        cells: &mut [i16],
    ) -> Result<(), Fault> {
        depthwise3::gather(source, pixels, grid, cells)
    }

    fn plan(&self, walk: &TileWalk) -> Plan {
        let (Strided2d { rows, row_step, .. }, Strips { count, step }) = (walk.taps, self.strips);
        let taps = Strided2d { rows: count, columns: rows, row_step: step, column_step: row_step };
        Plan::new(TileWalk { taps, ..*walk }, self.quant.output)
    }

    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[i16],
        plan: &Plan,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let (length, mut bytes) = (self.channel_bytes, [0; MAX_UNPACKED]);
        let stored = part(self.weights, channels.start * length, channels.len() * length)?;
        let weights = if INT4 { unpack(stored, &mut bytes)? } else { stored };
        let channels = self.channels.get(channels).ok_or(Fault::Data)?;
        plan.convolve::<false>(channels, weights.as_chunks().0, cells, target)
    }
}

/// Float channels with a byte for each weight. The data is a head for each group of four, and then
/// each group's weights, tap by tap.
pub(crate) struct HybridLanes<'a> {
    heads: &'a [HybridHead],
    weights: &'a [[u8; 4]],
    clamp: Clamp,
}

cells_as!(HybridLanes<'_>, FloatLanes<'static>);

impl<'a> Filters<'a> for HybridLanes<'a> {
    type Plan = TileWalk;

    fn read(
        layer: &mut LayerReader<'a>,
        quant: QuantField<f32>,
        tiling: &Tiling,
    ) -> Result<Self, Fault> {
        let groups = tiling.outputs.div_ceil(Self::CHANNELS);
        Ok(Self {
            heads: layer.data(groups)?,
            weights: layer.data(groups.saturating_mul(tiling.taps()))?,
            clamp: layer.field(quant)?.0,
        })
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
        let (group, taps) = (channels.start / Self::CHANNELS, walk.taps.count());
        let head = self.heads.get(group).ok_or(Fault::Data)?;
        let weights = part(self.weights, group * taps, taps)?;
        walk.pixels.visit_with(0, &walk.windows, 0, |pixel, window| {
            let (mut sums, mut weights) = ([0.0; 4], weights.iter());
            let add = |cell| {
                let ([a, b, c, d], &[p, q, r, s]) = (sums, chunk(cells, cell)?);
                let [w, x, y, z] = weights.next()?.steps(head.zero_points);
                sums = [a + w * p, b + x * q, c + y * r, d + z * s];
                Some(())
            };
            walk.taps.visit(window, add).ok()?;
            let outputs = target.get_mut(pixel..)?.get_mut(..channels.len())?;
            for (output, real) in outputs.iter_mut().zip(head.finish(&sums)) {
                *output = self.clamp.apply(real);
            }
            Some(())
        })
    }
}
