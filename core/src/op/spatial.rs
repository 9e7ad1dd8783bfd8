//! Operators on maps of four axes.

use serde::{Deserialize, Serialize};

use super::{Pair, Rounding, Window, require};
use crate::tensor::{Layout, Map, Shape, ShapeError};

/// A bank of filters moved over a map. Padding adds nothing to the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Convolution {
    /// Output channels.
    pub outputs: usize,
    /// Into how many independent parts the input and the output channels both divide.
    pub groups: usize,
    /// The filters' size and movement.
    pub window: Window,
}

impl Convolution {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape, layout: Layout) -> Result<Shape, ShapeError> {
        self.output_map(&Map::of(input, layout)?)?.shape(layout)
    }

    #[inline]
    pub(crate) fn output_map(&self, input: &Map) -> Result<Map, ShapeError> {
        expect_groups(self.groups, [input.channels, self.outputs])?;
        windows(input, &self.window, Rounding::Down, self.outputs)
    }
}

/// A transposed convolution: input `i` times tap `k` adds to output
/// `i * stride + k * dilation - pad_before`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Deconvolution {
    /// Output channels.
    pub outputs: usize,
    /// Into how many independent parts the input and the output channels both divide.
    pub groups: usize,
    /// The filters' size and movement. Its padding is cut from the output.
    pub window: Window,
    /// Rows and columns added at the end of the output.
    pub extra: Pair,
}

impl Deconvolution {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape, layout: Layout) -> Result<Shape, ShapeError> {
        let map = Map::of(input, layout)?;
        expect_groups(self.groups, [map.channels, self.outputs])?;
        let height = self.window.rows.spread(map.height, self.extra.height)?;
        let width = self.window.columns.spread(map.width, self.extra.width)?;
        Map { height, width, channels: self.outputs, ..map }.shape(layout)
    }
}

/// What pooling makes of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Pool {
    /// The greatest input. Padding never wins, and an empty window gives the type's least value.
    Max,
    /// The sum, divided by the cells that are inside the input.
    Average,
    /// The sum, divided by the cells that are inside the input or its declared padding.
    PaddedAverage,
}

/// One value for each window of each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the types say it")]
pub struct Pooling {
    pub pool: Pool,
    pub window: Window,
    pub rounding: Rounding,
}

impl Pooling {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape, layout: Layout) -> Result<Shape, ShapeError> {
        self.output_map(&Map::of(input, layout)?)?.shape(layout)
    }

    pub(crate) fn output_map(&self, input: &Map) -> Result<Map, ShapeError> {
        let Window { rows, columns } = &self.window;
        require(rows.dilation == 1 && columns.dilation == 1, "pooling cannot be dilated")?;
        windows(input, &self.window, self.rounding, input.channels)
    }
}

/// Planes of zeros, with each value put where its mask says. A later value wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Unpooling {
    /// The size of the output's planes.
    pub size: Pair,
}

impl Unpooling {
    /// The shape of the output.
    pub fn output_shape(
        &self,
        input: &Shape,
        mask: &Shape,
        layout: Layout,
    ) -> Result<Shape, ShapeError> {
        mask.expect_equal(input)?;
        resized(input, self.size, layout)
    }
}

/// How a resized map's values come from their neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Interpolation {
    /// From the one input that [`Grid::nearest`] names.
    Nearest,
    /// From the four inputs around the position, which is held inside the map.
    Bilinear,
}

/// Where output `i` of `to` lies among `from` inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Grid {
    /// At `i * from / to`.
    Origin,
    /// At `(i + ½) * from / to - ½`.
    Centres,
    /// At `i * (from - 1) / (to - 1)`, or 0 for a single output.
    Corners,
}

impl Grid {
    /// The input that nearest-neighbour resizing copies: the position rounded down on
    /// [`Origin`](Self::Origin), otherwise to the nearest with ties up.
    pub fn nearest(self, output: u32, from: u16, to: u16) -> u32 {
        let (from, to) = (u32::from(from), u32::from(to));
        let (last_from, last_to) = (from.saturating_sub(1), to.saturating_sub(1));
        let output = output.min(last_to);
        // Halving the odd term loses nothing that the division would keep.
        let (numerator, denominator) = match self {
            Self::Origin => (output * from, to),
            Self::Centres => (output * from + from / 2, to),
            Self::Corners => (output * last_from + last_to / 2, last_to),
        };
        numerator.checked_div(denominator).unwrap_or(0).min(last_from)
    }
}

/// A map at another size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the types say it")]
pub struct Resize {
    pub size: Pair,
    pub interpolation: Interpolation,
    pub grid: Grid,
}

impl Resize {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape, layout: Layout) -> Result<Shape, ShapeError> {
        let Map { height, width, .. } = Map::of(input, layout)?;
        let longest = height.max(width).max(self.size.height).max(self.size.width);
        require(
            longest <= u16::MAX.into(),
            "a resized map can have at most 65535 rows and columns",
        )?;
        resized(input, self.size, layout)
    }
}

/// Which neighbours a local response takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum LrnRegion {
    /// `size` channels of the same pixel.
    AcrossChannels,
    /// `size` by `size` pixels of the same channel.
    WithinChannel,
}

/// `x * (bias + alpha / n * s)^-beta`, where `s` is the sum of the `n` squares in a centred
/// region that is padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[expect(missing_docs, reason = "the formula says it")]
pub struct Lrn {
    pub region: LrnRegion,
    pub size: usize,
    pub alpha: f32,
    pub beta: f32,
    pub bias: f32,
}

impl Lrn {
    /// The shape of the output.
    pub fn output_shape(&self, input: &Shape) -> Result<Shape, ShapeError> {
        require(self.size % 2 == 1, "the local size must be odd")?;
        input.expect_rank(4).map(|()| *input)
    }
}

fn expect_groups(groups: usize, channels: [usize; 2]) -> Result<(), ShapeError> {
    match channels.into_iter().find(|&channels| channels == 0 || !channels.is_multiple_of(groups)) {
        Some(channels) => Err(ShapeError::Groups { channels, groups }),
        None => Ok(()),
    }
}

/// The output map, with one pixel for each window. Fails if it is too large for a `Shape`.
#[inline(always)]
fn windows(
    map: &Map,
    window: &Window,
    rounding: Rounding,
    channels: usize,
) -> Result<Map, ShapeError> {
    let height = window.rows.outputs(map.height, rounding)?;
    let width = window.columns.outputs(map.width, rounding)?;
    let output = Map { height, width, channels, ..*map };
    output.elements()?;
    Ok(output)
}

fn resized(
    input: &Shape,
    Pair { height, width }: Pair,
    layout: Layout,
) -> Result<Shape, ShapeError> {
    require(height > 0 && width > 0, "the output's size must be at least 1")?;
    Map { height, width, ..Map::of(input, layout)? }.shape(layout)
}
