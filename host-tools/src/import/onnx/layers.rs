//! Operators with weights.

use tazzina::op::{Binary, Convolution, Deconvolution, Op, Pair};

use super::step::Step;
use super::windows::{self, Axis, on_map};
use crate::Result;
use crate::import::common::{Formula, shape_of};
use crate::ir::{ValueId, Weights};

/// How the filters move, and into how many groups the channels fall.
fn filtering(step: &Step<'_, '_>, input: ValueId, filters: ValueId) -> Result<(Vec<Axis>, usize)> {
    let axes = windows::axes(&step.attributes, step[input].shape, Some(step[filters].shape))?;
    Ok((axes, shape_of(&[step.attributes.integer("group", 1)?])?[0]))
}

/// Applies a layer whose weights are the constant `rows`.
fn filter(
    step: &mut Step<'_, '_>,
    op: Op,
    input: ValueId,
    rows: ValueId,
    bias: Option<ValueId>,
    outputs: usize,
) -> Result<ValueId> {
    let weights = Weights::Float { values: step.filters(rows)?, bias: step.bias(bias, outputs)? };
    on_map(step, input, |step, map| step.apply_weighted(op, map, weights))
}

pub fn convolution(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let ((input, filters), bias) = (step.pair()?, step.optional(2)?);
    convolve(step, input, filters, bias)
}

pub fn convolve(
    step: &mut Step<'_, '_>,
    input: ValueId,
    filters: ValueId,
    bias: Option<ValueId>,
) -> Result<ValueId> {
    let (axes, groups) = filtering(step, input, filters)?;
    let window = windows::window(&axes.iter().map(Axis::sweep).collect::<Vec<_>>())?;
    let stored = step[filters].shape;
    let (outputs, inputs) = (stored[0], stored[1]);
    let parts = [outputs, inputs, window.taps()];
    let rows = step.rearrange(filters, &parts, &[0, 2, 1], &[stored.elements()])?;
    filter(
        step,
        Op::Convolution(Convolution { outputs, groups, window }),
        input,
        rows,
        bias,
        outputs,
    )
}

pub fn deconvolution(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let ((input, filters), bias) = (step.pair()?, step.optional(2)?);
    let (axes, groups) = filtering(step, input, filters)?;
    let extra = step.attributes.integers("output_padding")?;
    let extra = windows::numbers("output_padding", extra, axes.len(), 0)?;
    // Some exporters include the batch and the channels.
    let size = step.attributes.integers("output_shape")?;
    let size = &size[size.len().saturating_sub(axes.len())..];
    let size = windows::numbers("output_shape", size, axes.len(), 0)?;
    let spreads = (0..axes.len()).map(|axis| axes[axis].spread(extra[axis], size[axis]));
    let (sweeps, mut extra): (Vec<_>, Vec<_>) = spreads.collect::<Result<_>>()?;
    let window = windows::window(&sweeps)?;
    let extra = Pair { width: extra.pop().unwrap_or(0), height: extra.pop().unwrap_or(0) };

    let stored = step[filters].shape;
    let (outputs, inputs) = (stored[1] * groups, stored[0] / groups.max(1));
    let parts = [groups, inputs, stored[1], window.taps()];
    let rows = step.rearrange(filters, &parts, &[0, 2, 3, 1], &[stored.elements()])?;
    filter(
        step,
        Op::Deconvolution(Deconvolution { outputs, groups, window, extra }),
        input,
        rows,
        bias,
        outputs,
    )
}

pub fn gemm(step: &mut Step<'_, '_>) -> Result<ValueId> {
    let (mut a, b) = step.pair()?;
    if step.attributes.flag("transA", false)? && step[a].shape.rank() > 1 {
        a = step.transpose_matrices(a)?;
    }
    let (alpha, beta) = (step.attributes.float("alpha", 1.0)?, step.attributes.float("beta", 1.0)?);
    let product = match step.attributes.flag("transB", false)? {
        true => step.matmul_transposed(a, b)?,
        false => step.matmul(a, b)?,
    };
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
        && let Some(node) = step.graph.nodes.last_mut().filter(|node| node.output() == product)
        && let Some(Weights::Float { bias, .. }) = &mut node.weights
        && bias.len() == values.len()
    {
        *bias = values;
        return Ok(product);
    }
    step.binary(Binary::Add, product, bias)
}
