//! Operators with weights or windows. A sequence is read as a map of one row.

use tazzina::layer::{
    Binary, Convolution, Deconvolution, Op, Pair, Pool, Pooling, Rounding, Sweep, Window,
};
use tazzina::tensor::{Layout, Map};

use super::step::Step;
use crate::Result;
use crate::formats::import::{Formula, count, shape_of};
use crate::graph::{ValueId, Weights};

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Listed,
    Valid,
    /// Enough to keep the size, with the larger half after or before.
    SameUpper,
    SameLower,
}

/// A node's input as a map, and how the node's window moves over it.
struct Geometry {
    input: ValueId,
    map: Map,
    /// Rows and columns, or columns alone.
    axes: usize,
    padding: Padding,
    /// With the listed pads.
    sweeps: [Sweep; 2],
}

/// A sequence or a map, or a bank of filters for either, with four axes.
pub fn as_map(step: &mut Step<'_, '_>, value: ValueId) -> Result<ValueId> {
    match step[value].shape.rank() {
        3 => step.unsqueeze(value, &[2]),
        4 => Ok(value),
        _ => refuse!(
            "only one or two axes after the channels are supported, and its input is {}",
            step[value].shape
        ),
    }
}

/// The numbers for rows and columns in a list, which for a sequence has only the latter.
fn pair(name: &str, list: &[i64], axes: usize, default: usize) -> Result<[usize; 2]> {
    match *list {
        [] => Ok([default; 2]),
        [columns] if axes == 1 => Ok([default, count(columns)?]),
        [rows, columns] if axes == 2 => Ok([count(rows)?, count(columns)?]),
        _ => refuse!("its {name} must suit {axes} axes, and {list:?} does not"),
    }
}

impl Geometry {
    /// The window's size is that of the `filters`, if there are any.
    fn new(step: &mut Step<'_, '_>, source: ValueId, filters: Option<ValueId>) -> Result<Self> {
        let input = as_map(step, source)?;
        let (axes, attributes) = (step[source].shape.rank() - 2, &step.attributes);
        let listed = |name| pair(name, attributes.integers(name)?, axes, 1);
        let (mut sizes, strides) = (listed("kernel_shape")?, listed("strides")?);
        if let Some(filters) = filters {
            sizes.copy_from_slice(&step[filters].shape[2..]);
        }
        let (dilations, pads) = (listed("dilations")?, attributes.integers("pads")?);
        let (before, after) = pads.split_at(pads.len() / 2);
        let (before, after) = (pair("pads", before, axes, 0)?, pair("pads", after, axes, 0)?);
        let sweeps = [0, 1].map(|axis| Sweep {
            size: sizes[axis],
            stride: strides[axis],
            dilation: dilations[axis],
            pad_before: before[axis],
            pad_after: after[axis],
        });
        let paddings = [
            ("NOTSET", Padding::Listed),
            ("", Padding::Listed),
            ("VALID", Padding::Valid),
            ("SAME_UPPER", Padding::SameUpper),
            ("SAME_LOWER", Padding::SameLower),
        ];
        let padding = attributes.choice("auto_pad", &paddings)?;
        let map = Map::of(&step[input].shape, Layout::ChannelFirst)?;
        Ok(Self { input, map, axes, padding, sweeps })
    }

    fn window(&self) -> Window {
        let padded = |sweep: Sweep, input| {
            let same = sweep.padded_same(input);
            match self.padding {
                Padding::Listed => sweep,
                Padding::Valid => Sweep { pad_before: 0, pad_after: 0, ..sweep },
                Padding::SameUpper => same,
                Padding::SameLower => {
                    Sweep { pad_before: same.pad_after, pad_after: same.pad_before, ..sweep }
                }
            }
        };
        let [rows, columns] = self.sweeps;
        Window { rows: padded(rows, self.map.height), columns: padded(columns, self.map.width) }
    }

    /// A deconvolution's sweep and extra length on an axis. Its `output` may be given, or be 0.
    fn spread(&self, axis: usize, extra: usize, output: usize) -> Result<(Sweep, usize)> {
        let (sweep, input) = (self.sweeps[axis], [self.map.height, self.map.width][axis]);
        let bare = Sweep { pad_before: 0, pad_after: 0, ..sweep };
        let full = bare.spread(input, extra)?;
        let output = match (output, self.padding) {
            (0, Padding::Listed) => return Ok((sweep, extra)),
            (0, Padding::Valid) => full,
            (0, _) => input * sweep.stride,
            _ => output,
        };
        let cut = full.saturating_sub(output);
        let pad_before = if self.padding == Padding::SameUpper { cut / 2 } else { cut.div_ceil(2) };
        let cropped = Sweep { pad_before, pad_after: cut - pad_before, ..sweep };
        Ok((cropped, extra + output.saturating_sub(full)))
    }

    /// The layer's output, with as many axes as the node's input.
    fn result(&self, step: &mut Step<'_, '_>, output: ValueId) -> Result<ValueId> {
        if self.axes == 1 { step.squeeze(output, &[2]) } else { Ok(output) }
    }
}

fn filtering(step: &mut Step<'_, '_>) -> Result<(Geometry, ValueId, usize)> {
    let (input, filters) = step.pair()?;
    step[filters].shape.expect_rank(step[input].shape.rank())?;
    let filters = as_map(step, filters)?;
    let groups = shape_of(&[step.attributes.integer("group", 1)?])?[0];
    Ok((Geometry::new(step, input, Some(filters))?, filters, groups))
}

fn weights(step: &mut Step<'_, '_>, rows: ValueId, outputs: usize) -> Result<Weights> {
    let bias = step.optional(2)?;
    Ok(Weights::Float { values: step.floats(rows)?, bias: step.bias(bias, outputs)? })
}

pub fn convolution(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (geometry, filters, groups) = filtering(step)?;
    let (outputs, rows) = (step[filters].shape[0], step.transpose(filters, &[0, 2, 3, 1])?);
    let op = Op::Convolution(Convolution { outputs, groups, window: geometry.window() });
    let weights = weights(step, rows, outputs)?;
    let output = step.apply_weighted(op, geometry.input, weights)?;
    geometry.result(step, output)
}

pub fn deconvolution(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (geometry, filters, groups) = filtering(step)?;
    let extra = step.attributes.integers("output_padding")?;
    let extra = pair("output_padding", extra, geometry.axes, 0)?;
    // Some exporters include the batch and the channels.
    let size = step.attributes.integers("output_shape")?;
    let size = &size[size.len().saturating_sub(geometry.axes)..];
    let size = pair("output_shape", size, geometry.axes, 0)?;
    let (rows, height) = geometry.spread(0, extra[0], size[0])?;
    let (columns, width) = geometry.spread(1, extra[1], size[1])?;
    let (window, extra) = (Window { rows, columns }, Pair { height, width });

    let stored = step[filters].shape;
    let (outputs, inputs) = (stored[1] * groups, stored[0] / groups.max(1));
    let parts = [groups, inputs, stored[1], window.taps()];
    let rows = step.rearrange(filters, &parts, &[0, 2, 3, 1], &[stored.elements()])?;
    let op = Op::Deconvolution(Deconvolution { outputs, groups, window, extra });
    let weights = weights(step, rows, outputs)?;
    let output = step.apply_weighted(op, geometry.input, weights)?;
    geometry.result(step, output)
}

fn pooling(step: &mut Step<'_, '_>, input: ValueId, pool: Pool) -> Result<ValueId> {
    let geometry = Geometry::new(step, input, None)?;
    let rounds_up = step.attributes.flag("ceil_mode", false)?;
    let rounding = if rounds_up { Rounding::UpInside } else { Rounding::Down };
    let op = Op::Pooling(Pooling { pool, window: geometry.window(), rounding });
    let output = step.apply(op, &[geometry.input])?;
    geometry.result(step, output)
}

pub fn max_pool(step: &mut Step<'_, '_>) -> Result<ValueId> {
    step.moved(0).and_then(|input| pooling(step, input, Pool::Max))
}

pub fn average_pool(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (input, counts_pads) = (step.input(0)?, step.attributes.flag("count_include_pad", false)?);
    pooling(step, input, if counts_pads { Pool::PaddedAverage } else { Pool::Average })
}

pub fn gemm(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (mut a, mut b) = step.pair()?;
    if step.attributes.flag("transA", false)? && step[a].shape.rank() > 1 {
        a = step.transpose_matrices(a)?;
    }
    if step.attributes.flag("transB", false)? {
        b = step.transpose_matrices(b)?;
    }
    let (alpha, beta) = (step.attributes.float("alpha", 1.0)?, step.attributes.float("beta", 1.0)?);
    let product = step.matmul(a, b)?;
    let product = step.formula(Formula::Line(alpha, 0.0), product)?;
    let Some(c) = step.optional(2)?.filter(|_| beta != 0.0) else { return Ok(product) };
    let c = step.formula(Formula::Line(beta, 0.0), c)?;
    add_bias(step, product, c)
}

/// `product + bias`, as part of the layer that has just made `product` if it can be.
pub fn add_bias(step: &mut Step<'_, '_>, product: ValueId, bias: ValueId) -> Result<ValueId> {
    let (shape, rank) = (step[bias].shape, step[product].shape.rank());
    if let Ok(values) = step.floats(bias)
        && shape.last() == Some(&values.len())
        && shape.rank() <= rank
        && let Some(node) = step.graph.nodes.last_mut().filter(|node| node.output == product)
        && let Some(Weights::Float { bias, .. }) = &mut node.weights
        && bias.len() == values.len()
    {
        *bias = values;
        return Ok(product);
    }
    step.binary(Binary::Add, product, bias)
}
