//! The loop that all convolutions share: im2col for a batch of pixels, then GEMM.

use core::hint::black_box;

use super::geometry::{Geometry, Patches};
use super::packing::Packing;
use crate::arch::args::{GemmArgs, Im2col, Im2colBlock};
use crate::arch::im2col;
use crate::format::requantise::Number;
use crate::format::weights::Size;
use crate::format::{Fault, Fields};
use crate::kernel::{Buffer, LayerReader, Memory, unhoisted};
use crate::tensor::MAX_ELEMENTS;

/// The parts of a convolution's scratch memory, in order and in elements.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// A batch of patches, as the packing reads them.
    panel: usize,
    /// The same before they are widened, where taps are not whole quads.
    staging: usize,
    /// One row of a window, filled with the padding value.
    padding: usize,
}

impl Scratch {
    /// For `batch` pixels at a time. `None` if that is none, or too many.
    pub fn new<T: Number>(
        packing: &Packing<T>,
        geometry: &Geometry,
        padded: bool,
        batch: usize,
    ) -> Option<Self> {
        let row = geometry.columns.size.checked_mul(geometry.group_channels)?;
        let depth = packing.size(1, row.checked_mul(geometry.rows.size)?)?.depth;
        let patches = depth.checked_mul(batch).filter(|size| (1..=MAX_ELEMENTS).contains(size))?;
        let (panel, staging) = match packing.widen {
            None => (patches, 0),
            Some(_) => (
                2 * depth * batch.next_multiple_of(2),
                if geometry.group_channels.is_multiple_of(4) { 0 } else { patches },
            ),
        };
        Some(Self { panel, staging, padding: if padded { row } else { 0 } })
    }

    pub fn elements(&self) -> usize {
        self.panel + self.staging + self.padding
    }
}

/// A convolution's geometry and its packed weights.
pub(crate) struct Filters<'a> {
    pub(super) geometry: &'a Geometry,
    /// Of one group's filters.
    pub(super) size: Size,
    pub(super) words: &'a [u32],
}

/// Pixels that are gathered at once. They go `step` apart, from element `at` of `output` on.
pub(crate) struct Batch<T> {
    pub(super) first: usize,
    /// At least one.
    pub(super) pixels: usize,
    pub(super) output: Buffer<T>,
    pub(super) at: usize,
    pub(super) step: usize,
}

/// The parameters from `quant` and `batch` on, which every convolution has.
pub(super) type ConvFields<T, Rest> = Fields<(<T as Number>::Quant, (usize, Rest))>;

/// What a convolution of any kind needs, apart from its filters and its output.
pub(crate) struct Convolver<T: Number> {
    pub(super) packing: &'static Packing<T>,
    pub(super) quant: T::Quant,
    pub(super) groups: usize,
    /// The most pixels that are gathered at once.
    pub(super) batch: usize,
    input: Buffer<T>,
    scratch: Buffer<T>,
    parts: Scratch,
}

impl<T: Number> Convolver<T> {
    /// Reads `quant` and `batch`, and takes scratch for windows up to the size of `largest`.
    #[inline(always)]
    pub(super) fn new<Rest>(
        layer: &mut LayerReader<'_>,
        fields: ConvFields<T, Rest>,
        packing: &'static Packing<T>,
        input: Buffer<T>,
        largest: &Geometry,
        padded: bool,
    ) -> Result<(Self, Fields<Rest>), Fault> {
        let (quant, fields) = layer.quant::<T, _>(fields)?;
        let (batch, fields) = layer.field(fields)?;
        let parts = Scratch::new(packing, largest, padded, batch).ok_or(Fault::Parameters)?;
        let scratch = layer.scratch(parts.elements())?;
        let groups = largest.channels / largest.group_channels.max(1);
        Ok((Self { packing, quant, groups, batch, input, scratch, parts }, fields))
    }

    /// The size of one group's filters, and the words that all groups' take.
    pub(super) fn measure(
        &self,
        geometry: &Geometry,
        outputs: usize,
    ) -> Result<(Size, usize), Fault> {
        let depth = geometry.rows.size * geometry.columns.size * geometry.group_channels;
        let size = self.packing.size(outputs / self.groups.max(1), depth).ok_or(Fault::Data)?;
        Ok((size, self.packing.words(size).checked_mul(self.groups).ok_or(Fault::Data)?))
    }

    /// Roughly the multiply-accumulates in a batch.
    pub(super) fn work(&self, size: Size) -> usize {
        (size.channels * size.depth).saturating_mul(self.groups).saturating_mul(self.batch)
    }

    /// Readies the scratch memory, before the layer's first batch.
    pub(super) fn start(&self, memory: &mut Memory<'_>) -> Result<(), Fault> {
        let Scratch { panel, staging, padding } = self.parts;
        for element in memory.write(self.scratch.part(panel + staging, padding)?)? {
            // `black_box` keeps the loop from becoming a call that would link `memset`.
            *element = black_box(T::padding(self.quant));
        }
        Ok(())
    }

    /// Computes every channel of a batch.
    ///
    /// A group's inputs are all read before its outputs are written, so the two may overlap.
    #[inline(always)]
    pub(super) fn convolve(
        &self,
        memory: &mut Memory<'_>,
        filters: &Filters<'_>,
        batch: &Batch<T>,
    ) -> Result<(), Fault> {
        for group in 0..self.groups {
            unhoisted(self).im2col(memory, filters, batch, group).ok_or(Fault::Buffer)?;
            self.gemm(memory, filters, batch, group).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }

    /// Writes a group's channels of a batch, whose patches are in the panel.
    #[inline(never)] // Keeps its locals off the stack while the patches are gathered.
    fn gemm(
        &self,
        memory: &mut Memory<'_>,
        filters: &Filters<'_>,
        batch: &Batch<T>,
        group: usize,
    ) -> Option<()> {
        let first = if group == 0 { 0 } else { group * self.packing.words(filters.size) };
        let span = (batch.pixels - 1) * batch.step + filters.size.channels;
        let output = batch.output.part(batch.at + group * filters.size.channels, span).ok()?;
        let (patches, output) = memory.split_in_line(self.scratch, output)?;
        let (&Filters { size, words, .. }, &Batch { pixels, step, .. }) =
            (filters, unhoisted(batch));
        let args = GemmArgs {
            filters: words.get(first..)?,
            size,
            quant: self.quant,
            patches,
            pixels,
            step,
        };
        (self.packing.gemm)(&args, output)
    }

    /// Fills the panel with a group's patches.
    #[inline(never)] // Keeps its locals off the stack while the packing multiplies.
    fn im2col(
        &self,
        memory: &mut Memory<'_>,
        filters: &Filters<'_>,
        batch: &Batch<T>,
        group: usize,
    ) -> Option<()> {
        let (input, scratch) = memory.split_in_line(self.input, self.scratch)?;
        let input = input.get(group * filters.geometry.group_channels..)?;
        let (buffers, padding) =
            scratch.split_at_mut_checked(self.parts.panel + self.parts.staging)?;
        let (start, place) = match self.packing.widen {
            Some(widen) if self.parts.staging == 0 => (0, widen),
            Some(_) => (self.parts.panel, im2col::copy as Im2col<T>),
            None => (0, im2col::copy as Im2col<T>),
        };
        let pitch = filters.geometry.columns.size * filters.geometry.group_channels;
        let block = Im2colBlock { pitch, ..Im2colBlock::patches(0, filters.size.depth) };
        let target = buffers.get_mut(start..)?;
        filters.geometry.gather(
            batch.first,
            batch.pixels,
            &mut Patches { input, padding, place, target, block },
        )?;
        if self.parts.staging == 0 {
            return Some(());
        }
        let (panel, staging) = buffers.split_at_mut_checked(self.parts.panel)?;
        self.packing.widen?(&Im2colBlock::patches(batch.pixels, filters.size.depth), staging, panel)
    }
}
