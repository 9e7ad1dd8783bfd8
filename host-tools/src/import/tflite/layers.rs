//! Operators with weights or windows. TFLite's maps and filters have their channels last.

use tazzina::op::{
    Binary, Clamp, Convolution, Deconvolution, Function, Grid, InnerProduct, Interpolation, Lrn,
    LrnRegion, Op, Pair, Pool, Pooling, Resize, Rounding, Sweep, Window,
};
use tazzina::tensor::{DType, Layout, Map};

use super::fields::{
    arithmetic, batch_mat_mul, conv_2d, depthwise_conv_2d, fully_connected,
    local_response_normalization, pool_2d, resize_bilinear, resize_nearest_neighbor,
    transpose_conv, window,
};
use super::flatbuffer::Field;
use super::int16::choose_rounding;
use super::step::Step;
use crate::Result;
use crate::import::common::{Formula, count, shape_of};
use crate::ir::{Facts, ValueId, Weights};

/// Applies `layer` to an input with its channels first.
fn on_map(
    step: &mut Step<'_>,
    position: usize,
    layer: impl FnOnce(&mut Step<'_>, ValueId, Map) -> Result<ValueId>,
) -> Result<ValueId> {
    let input = step.input(position)?;
    let map = Map::of(&step[input].shape, Layout::ChannelLast)?;
    let input = step.transpose(input, &[0, 3, 1, 2])?;
    let output = layer(step, input, map)?;
    step.transpose(output, &[0, 2, 3, 1])
}

/// Applies the fused activation that `field` names to the output of the last node.
pub fn activate(step: &mut Step<'_>, value: ValueId, field: Field) -> Result<ValueId> {
    let clamp = match step.options.number::<u8>(field)? {
        0 => return Ok(value),
        1 => Clamp::RELU,
        2 => Clamp { min: -1.0, max: 1.0 },
        3 => Clamp::RELU6,
        other => refuse!("the fused activation {other} is not supported"),
    };
    match step.graph.nodes.last_mut() {
        Some(node) if node.output() == value && Facts::of(&node.op).takes_clamp => {
            node.clamp = clamp
        }
        _ => return step.unary(Function::Clamp(clamp), value),
    }
    Ok(value)
}

/// `dilation` has the fields for the height and the width, if the operator has any.
fn window(step: &Step<'_>, size: Pair, dilation: Option<[Field; 2]>, map: Map) -> Result<Window> {
    let sweep = |size, input, stride, dilation: Option<Field>| -> Result<Sweep> {
        let stride = count(step.option(stride)?)?;
        let dilation = dilation.map_or(Ok(1), |field| step.options.number_or(field, 1_i32))?;
        let valid = Sweep { dilation: count(dilation)?, ..Sweep::new(size, stride, 0) };
        let is_valid = step.options.flag(window::PADDING)?;
        Ok(if is_valid { valid } else { valid.padded_same(input) })
    };
    Ok(Window {
        rows: sweep(size.height, map.height, window::STRIDE_H, dilation.map(|[height, _]| height))?,
        columns: sweep(size.width, map.width, window::STRIDE_W, dilation.map(|[_, width]| width))?,
    })
}

/// The weights in input 1, whose outputs lie along `axis`, in the precision of `input`.
fn weights(step: &mut Step<'_>, input: ValueId, axis: usize, bias: usize) -> Result<Weights> {
    let filter = step.declared(1)?;
    let outputs = filter.shape.length(axis)?;
    let mut order: Vec<_> = (0..filter.shape.rank()).collect();
    order.swap(0, axis);
    if step[input].encoding.quantisation.is_none() {
        let values = step.real(1)?;
        let values = step.transpose(values, &order)?;
        let bias = step.has_input(bias).then(|| step.real(bias)).transpose()?;
        return Ok(Weights::Float {
            values: step.filters(values)?,
            bias: step.bias(bias, outputs)?,
        });
    }
    if filter.dtype == DType::U8 && step[input].encoding.dtype == DType::I8 {
        return uint8_weights(step, &order, bias);
    }
    let is_symmetric = filter.zero_points.iter().all(|&zero| zero == 0)
        && filter.scales.iter().all(|&scale| scale >= 0.0 && scale.is_finite());
    if filter.dtype != DType::I8
        || !is_symmetric
        || (filter.scales.len() > 1 && filter.quantised_axis != axis)
    {
        refuse!("quantised weights must be symmetric int8, with one scale or one for each output";
            "convert the model with tf.lite.OpsSet.TFLITE_BUILTINS_INT8, or leave it float");
    }
    let values = step.stored(1)?;
    let values = step.transpose(values, &order)?;
    let values = step.tensor(values)?.shared()?;
    step.reserve(outputs)?;
    let bias = if step.has_input(bias) { step.list_input(bias)? } else { vec![0; outputs] };
    Ok(Weights::Int8 { values, scales: filter.scales, bias })
}

/// The filters' shape, whose batch is a convolution's outputs.
fn filters(step: &Step<'_>) -> Result<(Map, Pair)> {
    let map = Map::of(&step.declared(1)?.shape, Layout::ChannelLast)?;
    Ok((map, Pair { height: map.height, width: map.width }))
}

pub fn convolution(step: &mut Step<'_>) -> Result<ValueId> {
    use conv_2d::*;
    convolve(step, 0, [DILATION_H_FACTOR, DILATION_W_FACTOR], FUSED_ACTIVATION_FUNCTION)
}

pub fn depthwise_convolution(step: &mut Step<'_>) -> Result<ValueId> {
    use depthwise_conv_2d::*;
    convolve(step, 3, [DILATION_H_FACTOR, DILATION_W_FACTOR], FUSED_ACTIVATION_FUNCTION)
}

/// The filters have their outputs along `axis`: 0, or 3 in a depthwise convolution.
fn convolve(
    step: &mut Step<'_>,
    axis: usize,
    dilation: [Field; 2],
    activation: Field,
) -> Result<ValueId> {
    on_map(step, 0, |step, input, map| {
        let (filters, size) = filters(step)?;
        let (outputs, groups) = match axis {
            0 => (filters.batch, map.channels / filters.channels.max(1)),
            _ => (filters.channels, map.channels),
        };
        let op = Convolution { outputs, groups, window: window(step, size, Some(dilation), map)? };
        let weights = weights(step, input, axis, 2)?;
        let output = step.apply_weighted(Op::Convolution(op), input, weights)?;
        choose_rounding(step, 2, (axis == 0).then_some(conv_2d::QUANTIZED_BIAS_TYPE))?;
        activate(step, output, activation)
    })
}

pub fn transposed_convolution(step: &mut Step<'_>) -> Result<ValueId> {
    on_map(step, 2, |step, input, map| {
        let (filters, size) = filters(step)?;
        // TFLite Micro never reads the sizes, so a model for it may leave them to an input.
        let target = match step.is_computed(0) {
            true => step.declared_output()?.shape,
            false => shape_of(&step.list_input(0)?)?,
        };
        let target = Map::of(&target, Layout::ChannelLast)?;
        // Only the padding in front is that of the convolution back: the end is cut or lengthened to fit.
        let fit = |sweep: Sweep, input, output: usize| -> Result<_> {
            let reach = Sweep { pad_after: 0, ..sweep }.spread(input, 0)?;
            Ok((
                Sweep { pad_after: reach.saturating_sub(output), ..sweep },
                output.saturating_sub(reach),
            ))
        };
        let back = window(step, size, None, target)?;
        let (rows, height) = fit(back.rows, map.height, target.height)?;
        let (columns, width) = fit(back.columns, map.width, target.width)?;
        let (window, extra) = (Window { rows, columns }, Pair { height, width });
        let op = Deconvolution { outputs: filters.batch, groups: 1, window, extra };
        let weights = weights(step, input, 0, 3)?;
        let output = step.apply_weighted(Op::Deconvolution(op), input, weights)?;
        choose_rounding(step, 3, Some(transpose_conv::QUANTIZED_BIAS_TYPE))?;
        activate(step, output, transpose_conv::FUSED_ACTIVATION_FUNCTION)
    })
}

pub fn fully_connected(step: &mut Step<'_>) -> Result<ValueId> {
    if step.options.flag(fully_connected::WEIGHTS_FORMAT)? {
        refuse!("shuffled weights are not supported");
    }
    let matrix = step.declared(1)?.shape;
    matrix.expect_rank(2)?;
    let mut input = step.input(0)?;
    if !step.options.flag(fully_connected::KEEP_NUM_DIMS)? {
        input = step.reshape_open(input, &[-1, matrix[1] as i64])?;
    }
    if step.is_computed(1) {
        let product = with_computed_weights(step, input)?;
        return activate(step, product, fully_connected::FUSED_ACTIVATION_FUNCTION);
    }
    let weights = weights(step, input, 0, 2)?;
    let op = Op::InnerProduct(InnerProduct { outputs: matrix[0] });
    let output = step.apply_weighted(op, input, weights)?;
    choose_rounding(step, 2, Some(fully_connected::QUANTIZED_BIAS_TYPE))?;
    activate(step, output, fully_connected::FUSED_ACTIVATION_FUNCTION)
}

/// The converter writes the product of any two matrices as a FULLY_CONNECTED.
fn with_computed_weights(step: &mut Step<'_>, input: ValueId) -> Result<ValueId> {
    let columns = step.input(1).and_then(|rows| step.transpose_matrices(rows))?;
    let product = step.matmul(input, columns)?;
    if !step.has_input(2) {
        return Ok(product);
    }
    step.input(2).and_then(|bias| step.binary(Binary::Add, product, bias))
}

pub fn batch_matmul(step: &mut Step<'_>) -> Result<ValueId> {
    let mut operand = |position, adjoint| {
        let value = step.input(position)?;
        if step.options.flag(adjoint)? { step.transpose_matrices(value) } else { Ok(value) }
    };
    let (a, b) = (operand(0, batch_mat_mul::ADJ_X)?, operand(1, batch_mat_mul::ADJ_Y)?);
    step.matmul(a, b)
}

fn pooled(step: &mut Step<'_>, pool: Pool, input: ValueId, map: Map) -> Result<ValueId> {
    let size = Pair {
        height: count(step.option(pool_2d::FILTER_HEIGHT)?)?,
        width: count(step.option(pool_2d::FILTER_WIDTH)?)?,
    };
    let op = Pooling { pool, window: window(step, size, None, map)?, rounding: Rounding::Down };
    step.apply(Op::Pooling(op), &[input])
}

pub fn pool(step: &mut Step<'_>, pool: Pool) -> Result<ValueId> {
    on_map(step, 0, |step, input, map| {
        let output = pooled(step, pool, input, map)?;
        activate(step, output, pool_2d::FUSED_ACTIVATION_FUNCTION)
    })
}

/// The root of each window's mean square.
pub fn l2_pool(step: &mut Step<'_>) -> Result<ValueId> {
    on_map(step, 0, |step, input, map| {
        let squares = step.formula(Formula::Power(2.0), input)?;
        let means = pooled(step, Pool::Average, squares, map)?;
        let roots = step.formula(Formula::Power(0.5), means)?;
        activate(step, roots, pool_2d::FUSED_ACTIVATION_FUNCTION)
    })
}

pub fn local_response(step: &mut Step<'_>) -> Result<ValueId> {
    use local_response_normalization::{ALPHA, BETA, BIAS, RADIUS};
    on_map(step, 0, |step, input, _| {
        let (size, options) = (2 * count(step.option(RADIUS)?)? + 1, step.options);
        let (bias, beta) = (options.number(BIAS)?, options.number(BETA)?);
        let alpha = options.number::<f32>(ALPHA)? * size as f32;
        step.apply(
            Op::Lrn(Lrn { region: LrnRegion::AcrossChannels, size, alpha, beta, bias }),
            &[input],
        )
    })
}

fn new_size(step: &mut Step<'_>) -> Result<Pair> {
    match *shape_of(&step.list_input(1)?)? {
        [height, width] => Ok(Pair { height, width }),
        _ => refuse!("expected a new height and width"),
    }
}

pub fn resize_bilinear(step: &mut Step<'_>) -> Result<ValueId> {
    on_map(step, 0, |step, input, _| {
        let corners = step.options.flag(resize_bilinear::ALIGN_CORNERS)?;
        let grid = match (corners, step.options.flag(resize_bilinear::HALF_PIXEL_CENTERS)?) {
            (false, false) => Grid::Origin,
            (false, true) => Grid::Centres,
            (true, false) => Grid::Corners,
            (true, true) => refuse!("align_corners and half_pixel_centers exclude each other"),
        };
        let op = Resize { size: new_size(step)?, interpolation: Interpolation::Bilinear, grid };
        step.apply(Op::Resize(op), &[input])
    })
}

pub fn resize_nearest(step: &mut Step<'_>) -> Result<ValueId> {
    on_map(step, 0, |step, input, map| {
        let corners = step.options.flag(resize_nearest_neighbor::ALIGN_CORNERS)?;
        let centres = step.options.flag(resize_nearest_neighbor::HALF_PIXEL_CENTERS)?;
        let size = new_size(step)?;
        let (from, to) = (step[input].shape, [map.batch, map.channels, size.height, size.width]);
        // TFLite works this out in f32, which can fall just short of a whole position.
        step.resize_nearest(input, &to, |axis, position| {
            if axis < 2 {
                return position;
            }
            let ends = usize::from(corners && to[axis] > 1);
            let scale = (from[axis] - ends) as f32 / (to[axis] - ends) as f32;
            let source = (position as f32 + if centres { 0.5 } else { 0.0 }) * scale;
            ((if corners { source.round() } else { source }) as usize).min(from[axis] - 1)
        })
    })
}

/// A binary operator with a fused activation.
pub fn activated(step: &mut Step<'_>, op: Binary) -> Result<ValueId> {
    let (a, b) = step.pair()?;
    let output = step.binary(op, a, b)?;
    activate(step, output, arithmetic::FUSED_ACTIVATION_FUNCTION)
}

/// The uint8 weights in input 1, with their axes in `order`.
fn uint8_weights(step: &mut Step<'_>, order: &[usize], bias: usize) -> Result<Weights> {
    let Some(quantisation) = step.declared(1)?.encoding()?.quantisation else {
        refuse!("its weights have no scale")
    };
    let rows = step.stored(1).and_then(|values| step.transpose(values, order))?;
    let outputs = step[rows].shape[0];
    step.reserve(outputs)?;
    let bias = if step.has_input(bias) { step.list_input(bias)? } else { vec![0; outputs] };
    Ok(Weights::Uint8 { values: step.tensor(rows)?.shared()?, quantisation, bias })
}
