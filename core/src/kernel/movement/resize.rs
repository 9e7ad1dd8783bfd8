//! Resizing maps. The host lists where each row and column comes from.

use core::ops::Range;

use crate::format::movement::{ResizeEvenParams, WEIGHT_BITS};
use crate::format::requantise::rounding_shift;
use crate::format::{Fault, Fields};
use crate::kernel::slices::{copy, part, part_mut, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::{Grid, Interpolation, Pair, Resize};
use crate::tensor::{Element, Layout, Map};

/// A table with an entry for each row of the output, and one with an entry for each column.
struct Tables<'a, E> {
    rows: &'a [E],
    columns: &'a [E],
}

impl<'a, E: Element> Tables<'a, E> {
    fn new(layer: &mut LayerReader<'a>, size: Pair) -> Result<Self, Fault> {
        Ok(Self { rows: layer.data(size.height)?, columns: layer.data(size.width)? })
    }

    fn get(&self, row: usize, column: usize) -> Result<(E, E), Fault> {
        self.rows.get(row).copied().zip(self.columns.get(column).copied()).ok_or(Fault::Data)
    }
}

struct Maps<T> {
    input: Buffer<T>,
    output: Buffer<T>,
    from: Map,
    size: Pair,
}

impl<T: Element> Maps<T> {
    fn prepare(layer: &mut LayerReader<'_>) -> Result<(Self, Fields<(i8, ())>), Fault> {
        let (input, (size, fields)) = (layer.input()?, layer.field(ResizeEvenParams::FIELDS)?);
        // The shape depends on neither the interpolation nor the grid.
        let op = Resize { size, interpolation: Interpolation::Nearest, grid: Grid::Origin };
        let output = layer.output(&op.output_shape(&input.shape, Layout::ChannelLast)?)?;
        input.buffer.expect_apart(output)?;
        let from = Map::of(&input.shape, Layout::ChannelLast)?;
        Ok((Self { input: input.buffer, output, from, size }, fields))
    }

    fn work(&self, per_element: usize) -> Work {
        let Pair { height, width } = self.size;
        Work { units: self.from.batch * height * width, per_unit: self.from.channels * per_element }
    }

    /// Has `fill` write each pixel, given its input image, its row and its column.
    #[inline]
    fn run(
        &self,
        memory: &mut Memory<'_>,
        pixels: Range<usize>,
        fill: impl Fn(&mut [T], &[T], usize, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (input, output) = memory.split(self.input, self.output)?;
        let (channels, height) = (self.from.channels, self.size.height.max(1));
        let elements = self.from.height * self.from.width * channels;
        for (line, columns) in rows(pixels, self.size.width) {
            let (image, row) = (part(input, line / height * elements, elements)?, line % height);
            for column in columns {
                let first = (line * self.size.width + column) * channels;
                fill(part_mut(output, first, channels)?, image, row, column)?;
            }
        }
        Ok(())
    }

    /// The pixel of an input image that is nearest to this row and column.
    #[inline]
    fn pixel<'m>(&self, image: &'m [T], row: usize, column: usize) -> Result<&'m [T], Fault> {
        let Map { height, width, channels, .. } = self.from;
        part(image, (row.min(height - 1) * width + column.min(width - 1)) * channels, channels)
    }
}

pub(crate) struct Nearest<'a, T> {
    maps: Maps<T>,
    cells: Tables<'a, u16>,
}

impl<'a, T: Element> Nearest<'a, T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (maps, _) = Maps::prepare(layer)?;
        Ok(Self { cells: Tables::new(layer, maps.size)?, maps })
    }
}

impl<T: Element> Routine for Nearest<'_, T> {
    fn work(&self) -> Work {
        self.maps.work(1)
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Maps { input, output, from, size } = self.maps;
        let (input, output) = memory.split(input, output)?;
        let (channels, height, length) =
            (from.channels, size.height.max(1), size.width * from.channels);
        for (line, columns) in rows(units, size.width) {
            let (image, row) = (line / height, line % height);
            let source_row = self.cells.rows.get(row).ok_or(Fault::Data)?;
            let first = line * length + columns.start * channels;
            let (done, rest) = output.split_at_mut_checked(first).ok_or(Fault::Buffer)?;
            let target = part_mut(rest, 0, columns.len() * channels)?;
            // Enlarging repeats the row above, which is one long copy.
            if self.cells.rows.get(row.wrapping_sub(1)) == Some(source_row) {
                copy(done.get(first - length..).ok_or(Fault::Buffer)?, target);
                continue;
            }
            let start = image * from.height + usize::from(*source_row).min(from.height - 1);
            let source = part(input, start * from.width * channels, from.width * channels)?;
            let cells = self.cells.columns.get(columns).ok_or(Fault::Data)?;
            for (pixel, &cell) in target.chunks_mut(channels.max(1)).zip(cells) {
                copy(
                    part(source, usize::from(cell).min(from.width - 1) * channels, channels)?,
                    pixel,
                );
            }
        }
        Ok(())
    }
}

pub(crate) trait Blend: Element {
    type Weight: Element;

    /// Between two rows of two values. The weights are the lower row's and the right column's.
    /// If `EVEN`, a tie goes to an even distance from `zero`.
    fn blend<const EVEN: bool>(
        corners: [[Self; 2]; 2],
        down: Self::Weight,
        across: Self::Weight,
        zero: i8,
    ) -> Self;
}

impl Blend for f32 {
    type Weight = f32;

    #[inline]
    fn blend<const EVEN: bool>(
        [[a, b], [c, d]]: [[f32; 2]; 2],
        down: f32,
        across: f32,
        _: i8,
    ) -> f32 {
        let mix = |a: f32, b: f32, weight: f32| a * (1.0 - weight) + b * weight;
        mix(mix(a, b, across), mix(c, d, across), down)
    }
}

impl Blend for i8 {
    type Weight = u16;

    #[inline]
    fn blend<const EVEN: bool>(
        [[a, b], [c, d]]: [[i8; 2]; 2],
        down: u16,
        across: u16,
        zero: i8,
    ) -> i8 {
        if EVEN {
            // Each weight has 16 bits of fraction, so the sum's high word is its whole part.
            let mix = |a: i32, b: i32| (a << 16) + (b - a) * i32::from(across);
            let (top, bottom) = (mix(a.into(), b.into()), mix(c.into(), d.into()));
            let sum = (i64::from(top) << 16) + i64::from(bottom - top) * i64::from(down);
            let odd = ((sum >> 32) ^ i64::from(zero)) & 1;
            return ((sum + odd + i64::from(i32::MAX)) >> 32) as i8;
        }
        let mix = |a: i32, b: i32, weight: u16| {
            (a << WEIGHT_BITS).wrapping_add((b - a).wrapping_mul(weight.into()))
        };
        let sum = mix(mix(a.into(), b.into(), across), mix(c.into(), d.into(), across), down);
        rounding_shift(sum, 2 * WEIGHT_BITS) as i8
    }
}

impl Blend for i16 {
    type Weight = u16;

    #[inline]
    fn blend<const EVEN: bool>(
        [[a, b], [c, d]]: [[i16; 2]; 2],
        down: u16,
        across: u16,
        _: i8,
    ) -> i16 {
        let mix = |a: i16, b: i16| {
            (i32::from(a) << WEIGHT_BITS)
                .wrapping_add((i32::from(b) - i32::from(a)).wrapping_mul(across.into()))
        };
        let (top, bottom) = (mix(a, b), mix(c, d));
        let sum =
            (i64::from(top) << WEIGHT_BITS) + i64::from(bottom.wrapping_sub(top)) * i64::from(down);
        // Ties go away from zero.
        ((sum + (1 << (2 * WEIGHT_BITS - 1)) - i64::from(sum < 0)) >> (2 * WEIGHT_BITS)) as i16
    }
}

pub(crate) struct Bilinear<'a, T: Blend, const EVEN: bool = false> {
    maps: Maps<T>,
    zero_point: i8,
    weights: Tables<'a, T::Weight>,
    cells: Tables<'a, u16>,
}

impl<'a, T: Blend, const EVEN: bool> Bilinear<'a, T, EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'a>) -> Result<Self, Fault> {
        let (maps, fields) = Maps::prepare(layer)?;
        let zero_point = if EVEN { layer.field(fields)?.0 } else { 0 };
        let weights = Tables::new(layer, maps.size)?;
        Ok(Self { weights, zero_point, cells: Tables::new(layer, maps.size)?, maps })
    }
}

impl<T: Blend, const EVEN: bool> Routine for Bilinear<'_, T, EVEN> {
    fn work(&self) -> Work {
        self.maps.work(6)
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        self.maps.run(memory, units, |target, image, row, column| {
            let (down, across) = self.weights.get(row, column)?;
            let (top, left) = self.cells.get(row, column)?;
            let pixel = |below, right| {
                self.maps.pixel(image, usize::from(top) + below, usize::from(left) + right)
            };
            let corners = [pixel(0, 0)?, pixel(0, 1)?, pixel(1, 0)?, pixel(1, 1)?];
            blend_pixel::<T, EVEN>(target, corners, down, across, self.zero_point);
            Ok(())
        })
    }
}

#[inline(never)] // On its own, the loop keeps everything in registers.
fn blend_pixel<T: Blend, const EVEN: bool>(
    target: &mut [T],
    [a, b, c, d]: [&[T]; 4],
    down: T::Weight,
    across: T::Weight,
    zero_point: i8,
) {
    for ((((y, &a), &b), &c), &d) in target.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        *y = T::blend::<EVEN>([[a, b], [c, d]], down, across, zero_point);
    }
}
