//! MatMul in int8 and int16. The host cannot pack an input, so the kernel copies a panel of the
//! right one's columns into scratch memory, and then passes every row of the left one over it.

use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use crate::arch::matmul;
use crate::format::Fault;
use crate::format::quantised::{MatMulParams, PANEL_COLUMNS, panel_words};
use crate::format::requantise::Multiplier;
use crate::kernel::slices::{copy, part, part_mut, rows};
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};
use crate::op::MatMul;
use crate::tensor::Element;

/// The rows whose sums are held on the stack.
const ROWS: usize = 8;

/// The greatest depth at which any int8 sum is within 2^30.
const SHALLOW: usize = (1 << 30) / (255 * 255);

struct Matrices<T> {
    left: Buffer<T>,
    right: Buffer<T>,
    output: Buffer<T>,
    panel: Buffer<i32>,
    batch: usize,
    height: usize,
    depth: usize,
    width: usize,
}

/// Some rows of one panel's part of the output. Each slice starts at its first element.
struct Block<'m, T> {
    rows: usize,
    columns: usize,
    left: &'m [T],
    panel: &'m [i32],
    output: &'m mut [T],
}

impl<T: Element> Matrices<T> {
    fn new(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (left, right) = (layer.input()?, layer.input()?);
        let shape = MatMul.output_shape(&left.shape, &right.shape)?;
        let (output, depth) = (layer.output(&shape)?, left.shape.length(2)?);
        left.buffer.expect_apart(output)?;
        let ([batch, height, width], panel) =
            (shape.around(1)?, layer.scratch(panel_words(depth))?);
        Ok(Self {
            left: left.buffer,
            right: right.buffer,
            output,
            panel,
            batch,
            height,
            depth,
            width,
        })
    }

    /// A unit is one row of one panel.
    fn work(&self) -> Work {
        let units = self.batch * self.width.div_ceil(PANEL_COLUMNS) * self.height;
        Work { units, per_unit: self.depth.saturating_mul(PANEL_COLUMNS) }
    }

    /// Has `pack` fill each panel from the right input's first element in it and a count of
    /// columns, and `multiply` compute each block.
    #[inline(always)]
    fn run(
        &self,
        memory: &mut Memory<'_>,
        units: Range<usize>,
        pack: impl Fn(&[T], usize, &mut [i32]) -> Option<()>,
        multiply: impl Fn(Block<'_, T>) -> Option<()>,
    ) -> Result<(), Fault> {
        let Self { height, depth, width, .. } = *self;
        let panels = width.div_ceil(PANEL_COLUMNS).max(1);
        for (panel, range) in rows(units, height) {
            let (batch, first) = (panel / panels, panel % panels * PANEL_COLUMNS);
            let columns = PANEL_COLUMNS.min(width - first);
            // A batch of 1 is repeated.
            let start = |input: Buffer<T>, size| if input.len() == size { 0 } else { batch * size };
            if range.start == 0 {
                let size = depth * width;
                let right = self.right.part(start(self.right, size) + first, size - first)?;
                let (right, panel) = memory.split(right, self.panel)?;
                pack(right, columns, panel).ok_or(Fault::Buffer)?;
            }
            let (others, output) = memory.around(self.output)?;
            let first_row = start(self.left, height * depth) + range.start * depth;
            let first_output = (batch * height + range.start) * width + first;
            let block = Block {
                rows: range.len(),
                columns,
                left: part(others.read(self.left)?, first_row, range.len() * depth)?,
                panel: others.read(self.panel)?,
                output: part_mut(output, first_output, (range.len() - 1) * width + columns)?,
            };
            multiply(block).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }
}

pub(crate) struct MatMulI8<const EVEN: bool> {
    matrices: Matrices<i8>,
    params: MatMulParams,
}

impl<const EVEN: bool> MatMulI8<EVEN> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        Ok(Self { matrices: Matrices::new(layer)?, params: layer.parameters()? })
    }

    /// The columns lose their zero point here, and the biases take off the rows'.
    #[inline(never)]
    fn pack(&self, right: &[i8], columns: usize, panel: &mut [i32]) -> Option<()> {
        let Matrices { depth, width, .. } = self.matrices;
        let [left_zero, right_zero, _] = self.params.zero_points;
        let (biases, elements) = panel.split_first_chunk_mut::<PANEL_COLUMNS>()?;
        let elements = <[i16]>::mut_from_bytes(elements.as_mut_bytes()).ok()?;
        for (column, bias) in biases.iter_mut().enumerate().take(columns) {
            let (mut sum, mut position) = (0_i32, column);
            for index in 0..depth {
                let element = i16::from(*right.get(position)?) - i16::from(right_zero);
                let (first, step) = matmul::slot(index, depth);
                *elements.get_mut(first + column * step)? = element;
                (sum, position) = (sum.wrapping_add(element.into()), position + width);
            }
            *bias = sum.wrapping_mul(-i32::from(left_zero));
        }
        Some(())
    }

    #[inline(never)]
    fn multiply(&self, block: Block<'_, i8>) -> Option<()> {
        let Matrices { depth, width, .. } = self.matrices;
        let MatMulParams { zero_points: [.., zero_point], multiplier } = self.params;
        let (mut sums, mut bytes) = ([[0; PANEL_COLUMNS]; ROWS], [[0; PANEL_COLUMNS]; ROWS]);
        let mut position = 0;
        for first in (0..block.rows).step_by(ROWS) {
            let sums = sums.get_mut(..ROWS.min(block.rows - first))?;
            matmul::sums_i8(block.left.get(first * depth..)?, depth, block.panel, sums)?;
            let (flat_sums, flat_bytes) = (sums.as_flattened(), bytes.as_flattened_mut());
            if !EVEN && multiplier.exponent < 0 && depth <= SHALLOW {
                matmul::requantise(flat_sums, multiplier, zero_point, flat_bytes);
            } else {
                for (byte, &sum) in flat_bytes.iter_mut().zip(flat_sums) {
                    let steps = multiplier.round::<EVEN>(sum).saturating_add(zero_point.into());
                    *byte = steps.clamp(-128, 127) as i8;
                }
            }
            for row in bytes.get(..sums.len())? {
                let target = block.output.get_mut(position..)?.get_mut(..block.columns)?;
                match target.first_chunk_mut() {
                    Some(whole) => *whole = *row,
                    None => copy(row, target),
                }
                position += width;
            }
        }
        Some(())
    }
}

impl<const EVEN: bool> Routine for MatMulI8<EVEN> {
    fn work(&self) -> Work {
        self.matrices.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let pack = |right: &[i8], columns, panel: &mut [i32]| self.pack(right, columns, panel);
        self.matrices.run(memory, units, pack, |block| self.multiply(block))
    }
}

/// Its panel is the columns one after another, and has no biases.
pub(crate) struct MatMulI16 {
    matrices: Matrices<i16>,
    multiplier: Multiplier,
}

impl MatMulI16 {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        Ok(Self { matrices: Matrices::new(layer)?, multiplier: layer.parameters()? })
    }
}

impl Routine for MatMulI16 {
    fn work(&self) -> Work {
        self.matrices.work()
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let (depth, width) = (self.matrices.depth.max(1), self.matrices.width.max(1));
        let pack = |right: &[i16], columns, panel: &mut [i32]| {
            let elements = <[i16]>::mut_from_bytes(panel.as_mut_bytes()).ok()?;
            for (column, target) in (0..columns).zip(elements.chunks_exact_mut(depth)) {
                for (index, element) in target.iter_mut().enumerate() {
                    *element = *right.get(index * width + column)?;
                }
            }
            Some(())
        };
        self.matrices.run(memory, units, pack, |block| {
            let elements = <[i16]>::ref_from_bytes(block.panel.as_bytes()).ok()?;
            for (row, outputs) in block.left.chunks_exact(depth).zip(block.output.chunks_mut(width))
            {
                for (pair, outputs) in outputs.get_mut(..block.columns)?.chunks_mut(2).enumerate() {
                    let sums = matmul::sums_i16(row, elements.get(2 * pair * depth..)?)?;
                    for (output, sum) in outputs.iter_mut().zip(sums) {
                        *output = self.multiplier.apply_wide(sum).clamp(-0x8000, 0x7fff) as i16;
                    }
                }
            }
            Some(())
        })
    }
}
