//! The packing for multiplying pairs of halfwords: one channel at a time, three taps to a word.
//!
//! Each channel has a plane of 16-bit cells, so a word of cells holds two neighbouring pixels. The
//! window's columns must be undilated, and their stride 1 or 2.
//!
//! The data is a [`Channel`] for each channel, and then each channel's weights: for every three
//! columns of the window, a [`triple`] from each row.

use core::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::super::lattice::Lattice;
#[cfg(not(thumb2))]
use super::super::lattice::chunk;
use super::{Filters, Grid, Packing, Tiling, Walk};
#[cfg(not(thumb2))]
use crate::kernel::requantise::Multiplier;
use crate::kernel::requantise::Narrowing;
use crate::kernel::{Fault, Layer};

/// What turns a channel's sums into outputs.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Channel {
    /// With the input's zero point folded in.
    pub bias: i32,
    /// At least 2^30.
    pub mantissa: i32,
    pub exponent: i32,
}

/// Three neighbouring weights as they are stored. The even bytes are the first two, and the odd
/// bytes are the last two.
pub fn triple([first, second, third]: [i8; 3]) -> [i8; 4] {
    [first, second, second, third]
}

/// Int8 weights in triples.
pub struct Triples<'a> {
    channels: &'a [Channel],
    weights: &'a [[i8; 4]],
    /// How many triples a channel has.
    triples: usize,
    zero_point: i8,
    narrowing: Narrowing,
}

impl Packing for Triples<'_> {
    type Value = i8;
    type Cell = i16;
    const CHANNELS: usize = 4;
    const PIXELS: usize = 6;
    const PLANAR: bool = true;
}

impl Triples<'_> {
    /// Whether this packing can hold the layer's window.
    pub fn suits(tiling: &Tiling) -> bool {
        tiling.columns.sweep.dilation == 1 && tiling.columns.sweep.stride <= 2
    }
}

impl<'a> Filters<'a> for Triples<'a> {
    fn read(layer: &mut Layer<'a>, tiling: &Tiling) -> Result<Self, Fault> {
        if !Self::suits(tiling) {
            return Err(Fault::Parameters);
        }
        let triples = tiling.columns.sweep.size.div_ceil(3).saturating_mul(tiling.rows.sweep.size);
        Ok(Self {
            channels: layer.data(tiling.outputs)?,
            weights: layer.data(tiling.outputs.saturating_mul(triples))?,
            triples,
            zero_point: layer.parameters()?,
            narrowing: layer.parameters()?,
        })
    }

    fn padding(&self) -> i16 {
        self.zero_point.into()
    }

    fn gather(
        source: &[i8],
        pixels: &Lattice,
        grid: &Grid,
        cells: &mut [i16],
    ) -> Result<(), Fault> {
        cfg_select! {
            thumb2 => super::thumb2::gather(source, pixels, grid, cells),
            _ => pixels.visit_with(0, &grid.places(pixels), 0, |from, to| {
                for (lane, &x) in chunk::<4, _>(source, from)?.iter().enumerate() {
                    *cells.get_mut(to + lane * grid.channel_step)? = x.into();
                }
                Some(())
            }),
        }
    }

    fn convolve(
        &self,
        channels: Range<usize>,
        cells: &[i16],
        walk: &Walk,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        let weights = self.weights.get(channels.start * self.triples..channels.end * self.triples);
        let (channels, weights) = self.channels.get(channels).zip(weights).ok_or(Fault::Data)?;
        let Lattice { rows, columns, row_step, .. } = walk.taps;
        let strips = columns.div_ceil(3);
        let triples = match rows {
            1 => Lattice { rows, columns: strips, row_step, column_step: 3 },
            _ => Lattice { rows: strips, columns: rows, row_step: 3, column_step: row_step },
        };
        Group { channels, weights, triples }.convolve(cells, walk, self.narrowing, target)
    }
}

/// The filters of up to four channels.
pub(super) struct Group<'a> {
    pub(super) channels: &'a [Channel],
    pub(super) weights: &'a [[i8; 4]],
    /// The first cell of each triple of a window, in the order of the weights.
    pub(super) triples: Lattice,
}

#[cfg(not(thumb2))]
impl Group<'_> {
    #[inline(never)]
    fn convolve(
        &self,
        cells: &[i16],
        walk: &Walk,
        narrowing: Narrowing,
        target: &mut [i8],
    ) -> Result<(), Fault> {
        for (lane, &Channel { bias, mantissa, exponent }) in self.channels.iter().enumerate() {
            let weights = self.weights.get(lane * self.triples.count()..).ok_or(Fault::Data)?;
            let multiplier = Multiplier { mantissa, exponent: exponent as i8 };
            walk.pixels.visit_with(
                lane,
                &walk.windows,
                lane * walk.channel_step,
                |pixel, window| {
                    let (mut sum, mut weights) = (bias, weights.iter());
                    let add = |cell| {
                        let (&[x, y, z], &[a, b, _, c]) = (chunk(cells, cell)?, weights.next()?);
                        let product = |x: i16, w: i8| i32::from(x) * i32::from(w);
                        sum = sum.wrapping_add(product(x, a) + product(y, b) + product(z, c));
                        Some(())
                    };
                    self.triples.visit(window, add).ok()?;
                    *target.get_mut(pixel)? = narrowing.apply(multiplier.apply(sum));
                    Some(())
                },
            )?;
        }
        Ok(())
    }
}
