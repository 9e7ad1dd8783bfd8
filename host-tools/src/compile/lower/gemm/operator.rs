//! What each operator adds to its packed filters: parameters, scratch memory and overlap.

use serde::Serialize;
use tazzina::format::gemm::{ConvParams, DeconvParams, InnerProductParams};
use tazzina::format::requantise::Number;
use tazzina::kernel::gemm::{Geometry, Kind, PAIR_PIXELS, Packing, Phase, Scratch};
use tazzina::op::{Convolution, Deconvolution, InnerProduct, Op, Sweep, Window};
use tazzina::tensor::{DType, Layout, Map, Shape};

use super::{Packed, Piece};
use crate::Result;
use crate::compile::lower::{Lowered, Overlap, Roomier};
use crate::ir::{Graph, Node, Weights};
use crate::target::Tuning;

/// The multiply-accumulates that a unit of work should have, to amortise its fixed cost.
const UNIT_WORK: usize = 32_768;

/// The scratch memory that a batch may take, unless its least size needs more.
pub const SCRATCH_BYTES: usize = 2_560;

/// Where RAM is to spare, a convolution's batch may have so many quarters of that work and scratch.
const ROOMIER_QUARTERS: [usize; 4] = [8, 7, 6, 5];

/// What a batch should reach, and what it may take.
#[derive(Clone, Copy)]
struct Aim {
    work: usize,
    scratch_bytes: usize,
}

pub enum Operator {
    Convolution { op: Convolution, from: Map, to: Map },
    Deconvolution { op: Deconvolution, from: Map, to: Map },
    InnerProduct { rows: usize, inputs: usize, outputs: usize, slice: usize },
}

impl Operator {
    pub fn of(graph: &Graph, node: &Node, weights: &Weights, tuning: Tuning) -> Result<Self> {
        let (input, output) = (&graph[node.inputs[0]].shape, &graph[node.output()].shape);
        let map = |shape| Map::of(shape, Layout::ChannelLast);
        let (inputs, outputs) = (weights.depth(), weights.rows());
        let (rows, slice) = (input.elements() / inputs, slice_channels(inputs, outputs, tuning));
        Ok(match node.op {
            _ if graph.is_slight_product(node) => {
                let op = Convolution { outputs, groups: 1, window: Window::square(Sweep::POINT) };
                let from = Map { batch: 1, height: 1, width: rows, channels: inputs };
                Self::Convolution { op, from, to: Map { channels: outputs, ..from } }
            }
            _ if graph.is_inner_product(node) => {
                Self::InnerProduct { rows, inputs, outputs, slice }
            }
            Op::Convolution(op) => Self::flattened(op, map(input)?, map(output)?),
            Op::Deconvolution(op) => {
                Self::Deconvolution { op, from: map(input)?, to: map(output)? }
            }
            _ => refuse!("{} takes no weights", node.op.name()),
        })
    }

    /// A convolution on one row where its window allows, since im2col then copies fewer blocks.
    fn flattened(mut op: Convolution, from: Map, to: Map) -> Self {
        let is_point = |sweep| Sweep { dilation: 1, ..sweep } == Sweep::POINT;
        let Window { rows, columns } = op.window;
        if !is_point(columns) || !(is_point(rows) || from.width == 1) {
            return Self::Convolution { op, from, to };
        }
        op.window = Window { rows: Sweep::POINT, columns: rows };
        let [from, to] = [from, to].map(|it| Map { height: 1, width: it.height * it.width, ..it });
        Self::Convolution { op, from, to }
    }

    /// The operator whose channels are the parts of outputs that are `width` inputs wide.
    pub fn with_outputs_of(mut self, width: usize) -> Self {
        let counts = match &mut self {
            Self::Convolution { op, to, .. } => [&mut op.outputs, &mut to.channels],
            Self::Deconvolution { op, to, .. } => [&mut op.outputs, &mut to.channels],
            Self::InnerProduct { outputs, slice, .. } => [outputs, slice],
        };
        counts.into_iter().for_each(|count| *count *= width);
        self
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Convolution { .. } => Kind::Conv,
            Self::Deconvolution { .. } => Kind::Deconv,
            Self::InnerProduct { .. } => Kind::InnerProduct,
        }
    }

    /// The matrices that the kernel reads, in order.
    pub fn pieces(&self) -> Vec<Piece> {
        match *self {
            Self::Convolution { op, from, to } => {
                groups(op.groups, from, to, (0..op.window.taps()).map(Some).collect())
            }
            Self::Deconvolution { op, from, to } => {
                let downs = phase_taps(op.window.rows, from.height, to.height);
                let acrosses = phase_taps(op.window.columns, from.width, to.width);
                let phases =
                    downs.iter().flat_map(|down| acrosses.iter().map(move |across| (down, across)));
                let pieces = phases.flat_map(|(down, across)| {
                    let tap = |row: Option<usize>, column: Option<usize>| {
                        Some(row? * op.window.columns.size + column?)
                    };
                    let taps = down
                        .iter()
                        .flat_map(|&row| across.iter().map(move |&column| tap(row, column)));
                    groups(op.groups, from, to, taps.collect())
                });
                pieces.collect()
            }
            Self::InnerProduct { inputs, outputs, slice, .. } => {
                let piece = |first: usize| Piece {
                    filters: first..outputs.min(first + slice),
                    taps: vec![Some(0)],
                    tap_length: inputs,
                };
                (0..outputs).step_by(slice).map(piece).collect()
            }
        }
    }

    pub fn lower<T: Number<Quant: Serialize>>(
        &self,
        packed: Packed<T>,
        scratch_bytes: usize,
    ) -> Result<Lowered> {
        let Packed { form, quant, data } = packed;
        let packing = form.packing(self.kind());
        let Some(kernel) = form.kernel(self.kind()) else { refuse!("no kernel has that packing") };
        let aim = Aim { work: UNIT_WORK, scratch_bytes };
        let (lowered, scratch, lead) = match *self {
            Self::Convolution { op, from, to } => {
                let geometry = Geometry::new(&op.window, op.groups, &from, &to);
                let pixels = to.batch * to.height * to.width;
                let way = |quarters: usize| -> Result<_> {
                    let [work, scratch_bytes] =
                        [UNIT_WORK, scratch_bytes].map(|it| it * quarters / 4);
                    let aim = Aim { work, scratch_bytes };
                    let (batch, scratch) =
                        batch(packing, &geometry, geometry.is_padded(), to, pixels, aim)?;
                    Ok(Roomier {
                        parameters: postcard::to_stdvec(&ConvParams { op, quant, batch })?,
                        scratch: scratch * size_of::<T>(),
                        overlap: Overlap::Lead(lead(&geometry, to, batch) * size_of::<T>()),
                    })
                };
                let Roomier { parameters, scratch, overlap } = way(4)?;
                let ways = ROOMIER_QUARTERS.into_iter().filter_map(|quarters| way(quarters).ok());
                let roomier = ways.filter(|it| it.scratch > scratch).collect();
                let input_shapes = Some(vec![from.shape(Layout::ChannelLast)?]);
                return Ok(Lowered {
                    kernel,
                    input_shapes,
                    parameters,
                    data,
                    scratch,
                    overlap,
                    roomier,
                });
            }
            Self::Deconvolution { mut op, from, to } => {
                op.window =
                    Window { rows: phased(op.window.rows), columns: phased(op.window.columns) };
                let pixels = to.width.div_ceil(op.window.columns.stride);
                let (batch, scratch) =
                    batch(packing, &Phase::largest(&op, &from), true, to, pixels, aim)?;
                (Lowered::with_id(kernel, &DeconvParams { op, quant, batch })?, scratch, None)
            }
            Self::InnerProduct { rows, inputs, outputs, slice } => {
                let op = InnerProduct { outputs };
                let mut lowered =
                    Lowered::with_id(kernel, &InnerProductParams { op, quant, slice })?;
                // A convolution's one window spans several axes, and each takes time to decode.
                let lengths = [rows, inputs];
                lowered.input_shapes = Some(vec![Shape::new(&lengths[usize::from(rows == 1)..])?]);
                let depth = packing.size(slice, inputs).ok_or_else(too_large)?.depth;
                // A row that needs padding is copied, and can then be overwritten at once.
                let (scratch, spent) = if depth > inputs { (depth, inputs) } else { (0, 0) };
                let growth = (rows - 1) * outputs.saturating_sub(inputs);
                (lowered, scratch, Some((growth + outputs).saturating_sub(spent)))
            }
        };
        let overlap = lead.map_or(Overlap::Never, |lead| Overlap::Lead(lead * size_of::<T>()));
        Ok(Lowered { data, scratch: scratch * size_of::<T>(), overlap, ..lowered })
    }
}

fn too_large() -> crate::Error {
    error!("its filters are too large")
}

/// A piece with these taps for each group.
fn groups(count: usize, from: Map, to: Map, taps: Vec<Option<usize>>) -> Vec<Piece> {
    let (tap_length, filters) = (from.channels / count, to.channels / count);
    let piece = |group| Piece {
        filters: group * filters..(group + 1) * filters,
        taps: taps.clone(),
        tap_length,
    };
    (0..count).map(piece).collect()
}

/// A deconvolution's sweep as its kernel takes it: with a stride, dilation becomes taps of zeros.
fn phased(sweep: Sweep) -> Sweep {
    if sweep.stride > 1 { Sweep { size: sweep.extent(), dilation: 1, ..sweep } } else { sweep }
}

/// For each phase along one axis, which of the deconvolution's taps its convolution has.
fn phase_taps(sweep: Sweep, inputs: usize, outputs: usize) -> Vec<Vec<Option<usize>>> {
    let stored = phased(sweep);
    let spacing = sweep.dilation / stored.dilation;
    let taps = |phase: Phase| {
        let taps = (0..phase.axis.size).rev().map(|index| phase.last_tap + index * sweep.stride);
        taps.map(|tap| (tap < stored.size && tap % spacing == 0).then_some(tap / spacing)).collect()
    };
    Phase::all(&stored, inputs, outputs).map(taps).collect()
}

/// The channels in a slice of an inner product: whole pairs of tiles, if there is more than one.
fn slice_channels(inputs: usize, outputs: usize, tuning: Tuning) -> usize {
    // Helium does this much more in the same time.
    let work = if tuning == Tuning::Helium { 4 * UNIT_WORK } else { UNIT_WORK };
    (work / inputs).max(1).next_multiple_of(8).min(outputs)
}

/// How many of a run of `pixels` to gather at once, and the scratch elements that this takes.
fn batch<T: Number>(
    packing: &Packing<T>,
    geometry: &Geometry,
    padded: bool,
    to: Map,
    pixels: usize,
    Aim { work, scratch_bytes }: Aim,
) -> Result<(usize, usize)> {
    let tile = match T::DTYPE {
        DType::I8 => 2,
        DType::I16 => PAIR_PIXELS,
        _ => 4,
    };
    let scratch = |batch| Scratch::new(packing, geometry, padded, batch).map(|all| all.elements());
    let depth = geometry.rows.size * geometry.columns.size * geometry.group_channels;
    let enough = work.div_ceil(depth * to.channels).min(pixels).div_ceil(tile);
    let fits = |&tiles: &usize| {
        scratch(tiles * tile).is_some_and(|all| all * size_of::<T>() <= scratch_bytes)
    };
    let most = (1..=enough).take_while(fits).last().unwrap_or(1) * tile;
    // As few batches as that allows, but evenly filled.
    let batch = pixels.div_ceil(pixels.div_ceil(most)).next_multiple_of(tile).min(pixels);
    Ok((batch, scratch(batch).ok_or_else(too_large)?))
}

/// The first input element that `pixel`, or any after it, reads.
fn first_needed(geometry: &Geometry, pixel: usize) -> usize {
    let Geometry { rows, columns, channels, .. } = geometry;
    let start = |pixel: usize| {
        let (line, column) = (pixel / columns.outputs, pixel % columns.outputs);
        let row = rows.origin(line % rows.outputs).clamp(0, rows.inputs as isize) as usize;
        let column = columns.origin(column).clamp(0, columns.inputs as isize) as usize;
        ((line / rows.outputs * rows.inputs + row) * columns.inputs + column) * channels
    };
    start(pixel).min(start(pixel.next_multiple_of(columns.outputs)))
}

/// How many elements before its input a convolution's output must start.
fn lead(geometry: &Geometry, to: Map, batch: usize) -> usize {
    let pixels = to.batch * to.height * to.width;
    let lead = |first: usize| {
        let end = pixels.min(first + batch);
        // Later groups read the batch's inputs after the first has written.
        let unread = if geometry.group_channels < geometry.channels { first } else { end };
        (end * to.channels).saturating_sub(first_needed(geometry, unread))
            * usize::from(unread < pixels)
    };
    (0..pixels).step_by(batch).map(lead).max().unwrap_or(0)
}
