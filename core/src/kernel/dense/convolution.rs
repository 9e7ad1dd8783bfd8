//! Convolution. A unit of its work is a batch of pixels.

use core::ops::Range;

use super::convolver::{Convolver, Filters};
use super::geometry::Geometry;
use super::packing::{Number, Packing};
use crate::kernel::{Buffer, Fault, Layer, Memory, Routine, Work};
use crate::layer::Convolution;
use crate::tensor::{Layout, Map, Shape};

pub(super) struct Convolving<'a, T: Number> {
    convolver: Convolver<T>,
    filters: Filters<'a>,
    output: Buffer<T>,
}

/// Takes a convolution's input, parameters, scratch and filters. Gives its output's shape too.
#[inline(always)]
pub(super) fn open<'a, T: Number>(
    layer: &mut Layer<'a>,
    packing: &'static Packing<T>,
) -> Result<(Convolver<T>, Filters<'a>, Shape), Fault> {
    let input = layer.input()?;
    let op: Convolution = layer.parameters()?;
    let shape = op.output_shape(&input.shape, Layout::ChannelLast)?;
    let map = |shape| Map::of(shape, Layout::ChannelLast);
    let geometry = Geometry::new(&op.window, op.groups, &map(&input.shape)?, &map(&shape)?);
    let convolver = Convolver::new(layer, packing, input.buffer, &geometry, geometry.is_padded())?;
    let (size, words) = convolver.measure(&geometry, op.outputs)?;
    Ok((convolver, Filters { geometry, size, words: layer.data(words)? }, shape))
}

impl<'a, T: Number> Convolving<'a, T> {
    #[inline(never)] // One copy serves every packing.
    pub(super) fn prepare(
        layer: &mut Layer<'a>,
        packing: &'static Packing<T>,
    ) -> Result<Self, Fault> {
        let (convolver, filters, shape) = open(layer, packing)?;
        Ok(Self { convolver, filters, output: layer.output(&shape)? })
    }

    fn channels(&self) -> usize {
        (self.filters.size.channels * self.convolver.groups).max(1)
    }
}

impl<T: Number> Routine for Convolving<'_, T> {
    fn work(&self) -> Work {
        let units = (self.output.len() / self.channels()).div_ceil(self.convolver.batch.max(1));
        Work { units, per_unit: self.convolver.work(self.filters.size) }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (batch, channels) = (self.convolver.batch, self.channels());
        let all = self.output.len() / channels;
        if units.start == 0 {
            self.convolver.start(memory)?;
        }
        for unit in units {
            let pixels = unit * batch..all.min((unit + 1) * batch);
            let output = (self.output, pixels.start * channels);
            self.convolver.convolve(memory, &self.filters, pixels, output, channels)?;
        }
        Ok(())
    }
}
