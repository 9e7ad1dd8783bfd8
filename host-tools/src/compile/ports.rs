//! What an image does at its edges: preprocessing, and other types for inputs and outputs.

use tazzina::op::{Function, Op};
use tazzina::tensor::{DType, Quantisation, Shape};

use super::quantise::Range;
use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::ir::{Bounds, Encoding, Graph, Node, Port, Preprocessing, ValueId, generated_name};

/// Puts the graph's preprocessing among its nodes, if it has any. The first input then takes raw
/// numbers, of `dtype` if that is given.
pub fn preprocess(graph: &mut Graph, dtype: Option<DType>) -> Result<()> {
    let Some(constants) = mean_and_scale(graph)? else { return Ok(()) };
    graph.preprocessing = Preprocessing::default();
    let (constants, port) = (constants.map(|tensor| graph.constant(tensor)), &graph.inputs[0]);
    let raw = Encoding::plain(dtype.unwrap_or(graph[port.value].encoding.dtype));
    convert_input(graph, 0, raw, &constants, "preprocess")
}

/// The graph's mean and scale, if it has either, as `f32` that broadcast over its first input.
pub fn mean_and_scale(graph: &Graph) -> Result<Option<[Tensor; 2]>> {
    let Preprocessing { mean, scale, .. } = &graph.preprocessing;
    if mean.is_none() && scale.is_none() {
        return Ok(None);
    }
    let Some(port) = graph.inputs.first() else { refuse!("the model has no input") };
    let constant = |tensor: Option<&Tensor>, neutral: f32, what: &str| {
        let tensor = tensor
            .map_or_else(|| Tensor::new(&[], &[neutral]), |tensor| tensor.cast(DType::F32))?;
        aligned(graph, port.value, tensor).at(|| format!("the {what} of input {:?}", port.name))
    };
    Ok(Some([constant(mean.as_ref(), 0.0, "mean")?, constant(scale.as_ref(), 1.0, "scale")?]))
}

/// One number, one for each channel or a whole example, in a shape that broadcasts over `input`.
fn aligned(graph: &Graph, input: ValueId, tensor: Tensor) -> Result<Tensor> {
    let (shape, count) = (graph[input].shape, tensor.shape().elements());
    if tensor.values::<f32>()?.iter().any(|x| !x.is_finite()) {
        refuse!("it has a NaN or an infinity");
    }
    let ones = Shape::collect(shape.iter().map(|_| 1))?;
    if count == 1 {
        return tensor.reshaped(ones);
    }
    if tensor.shape().broadcast(&shape).is_ok_and(|both| both == shape) {
        return Ok(tensor);
    }
    // Readers put a permute between a channel-last input and its first layer.
    let is_permuted = |node: &Node| matches!(node.op, Op::Permute(_)) && node.inputs[0] == input;
    let mut axes = [1, shape.rank().saturating_sub(1)];
    if graph.nodes.iter().any(is_permuted) {
        axes.reverse();
    }
    let channels = axes.into_iter().find(|&axis| shape.get(axis) == Some(&count));
    if let Some(axis) = channels.filter(|_| tensor.shape().contains(&count)) {
        return tensor.reshaped(ones.with_length(axis, count)?);
    }
    if let Some(centre) = centre(&tensor, &shape)? {
        return centre.reshaped(shape.with_length(0, 1)?);
    }
    let example = if count == shape.elements() { shape } else { shape.with_length(0, 1)? };
    let found = *tensor.shape();
    crate::data::fit(tensor, DType::F32, example).map_err(|_| {
        error!("its shape is {found}, and the input's is {shape}")
            .help("give one number, one for each channel, or a file with a whole example")
    })
}

/// The middle of a picture that is larger than a channel-first input. Caffe tests on that crop of
/// each picture, and of their mean.
fn centre(picture: &Tensor, input: &Shape) -> Result<Option<Tensor>> {
    let (&[planes, rows, columns] | &[1, planes, rows, columns], &[_, channels, height, width]) =
        (&**picture.shape(), &**input)
    else {
        return Ok(None);
    };
    if planes != channels || rows < height || columns < width {
        return Ok(None);
    }
    if (rows, columns) != (height, width) {
        log::info!(
            "Taking the central {height}x{width} of a {rows}x{columns} picture for preprocessing"
        );
    }
    let (top, left) = ((rows - height) / 2, (columns - width) / 2);
    let planes = picture.values::<f32>()?.chunks(rows * columns);
    let rows = planes.flat_map(|plane| plane.chunks(columns).skip(top).take(height));
    let values: Vec<_> = rows.flat_map(|row| &row[left..][..width]).copied().collect();
    Tensor::new(&[channels, height, width], &values).map(Some)
}

/// Gives an input another type. `range` is what it spans, if it is a float that was calibrated.
pub fn retype_input(
    graph: &mut Graph,
    index: usize,
    dtype: DType,
    range: Option<Range>,
) -> Result<()> {
    let input = graph.inputs[index].value;
    let own = graph[input].encoding;
    if own.dtype == dtype {
        return Ok(());
    }
    // Tokens and indices are never given a scale.
    let is_integer = own.is_integer() && own.dtype.size() > size_of::<i16>();
    let bounds = range.map(|range| Bounds::of([range.min as i128, range.max as i128]));
    if is_integer && bounds.is_some_and(|bounds| !bounds.is_within(Bounds::of_type(dtype))) {
        keep_own_type("input", &graph.inputs[index], own.dtype, dtype);
        return Ok(());
    }
    let readers: Vec<_> = graph.nodes.iter().filter(|node| node.inputs.contains(&input)).collect();
    let only_converted = own == Encoding::FLOAT
        && readers.iter().all(|node| is_bare_conversion(node))
        && graph.exits().all(|value| value != input);
    let inside = readers
        .first()
        .filter(|_| only_converted)
        .map_or(own, |node| graph[node.output()].encoding);
    let encoding =
        outside(dtype, inside, range).filter(|_| !is_integer).unwrap_or(Encoding::plain(dtype));
    if only_converted {
        graph[input].encoding = encoding;
        return Ok(());
    }
    convert_input(graph, index, encoding, &[], &format!("from_{dtype}"))
}

/// Gives an output another type. `range` is what it spans, if the model was calibrated.
pub fn retype_output(
    graph: &mut Graph,
    index: usize,
    dtype: DType,
    range: Option<Range>,
) -> Result<()> {
    let port = graph.outputs[index].clone();
    if graph[port.value].encoding.dtype == dtype {
        return Ok(());
    }
    let producer = graph.producer(port.value);
    let converted = producer.filter(|node| is_bare_conversion(node)).map(|node| node.inputs[0]);
    let last = graph.last_computation(port.value);
    let indices = last.and_then(|node| match node.op {
        Op::ArgMax(op) if !op.values => {
            Some(Bounds::of([0, graph[node.inputs[0]].shape[op.axis] as i128 - 1]))
        }
        _ => None,
    });
    // Labels, indices and counts are never given a scale.
    if let Some(bounds) = port.bounds.or(indices) {
        if bounds.is_within(Bounds::of_type(dtype)) {
            let floats = converted.filter(|&value| graph[value].encoding == Encoding::FLOAT);
            let source = floats.unwrap_or(port.value);
            graph.outputs[index].value =
                graph.convert(&port.name, source, Encoding::plain(dtype))?;
            graph.prune();
        } else {
            keep_own_type("output", &port, graph[port.value].encoding.dtype, dtype);
        }
        return Ok(());
    }
    let source = converted
        .filter(|&value| graph[value].encoding.quantisation.is_some())
        .unwrap_or(port.value);
    let inside = graph[source].encoding;

    let known = last.and_then(|node| match node.op {
        Op::Softmax(op) if !op.log => Some((0.0, 1.0)),
        Op::Unary(Function::Sigmoid) => Some((0.0, 1.0)),
        Op::Unary(Function::Tanh) => Some((-1.0, 1.0)),
        _ => None,
    });
    let range = known.map(|(min, max)| Range { min, max, is_whole: false }).or(range);
    let Some(encoding) = outside(dtype, inside, range.filter(|_| inside.quantisation.is_none()))
    else {
        refuse!(
            "the range of output {:?} is not known, so it cannot be {dtype}", port.name;
            "give --calibrate DATA, or leave --output-type out"
        );
    };
    graph.outputs[index].value = graph.convert(&port.name, source, encoding)?;
    graph.prune();
    Ok(())
}

fn keep_own_type(side: &str, port: &Port, own: DType, asked: DType) {
    log::info!(
        "The {side} {:?} stays {own}, since {asked} cannot hold all its integers",
        port.name
    );
}

/// How a port of `dtype` stands for a value that is `inside` the model, if that can be told.
///
/// Whole numbers, such as a camera's bytes, stand for themselves. Otherwise the port has the
/// model's own levels, so that nothing is rounded twice.
fn outside(dtype: DType, inside: Encoding, range: Option<Range>) -> Option<Encoding> {
    let Some((least, greatest)) = bounds(dtype) else { return Some(Encoding::plain(dtype)) };
    let quantisation = match (range, inside.quantisation.zip(bounds(inside.dtype))) {
        (Some(range), _)
            if range.is_whole && least as f32 <= range.min && range.max <= greatest as f32 =>
        {
            None
        }
        (_, Some((own, (own_least, _)))) if dtype.size() == inside.dtype.size() => {
            Some(Quantisation { zero_point: own.zero_point + least - own_least, ..own })
        }
        (Some(range), _) => Some(range.over(least, greatest)),
        (None, Some((own, _))) if dtype.size() > inside.dtype.size() => Some(own),
        (None, Some((own, (own_least, own_greatest)))) => {
            let (min, max) = (own.dequantise(own_least), own.dequantise(own_greatest));
            Some(Range { min, max, is_whole: false }.over(least, greatest))
        }
        (None, None) if inside.dtype.is_float() => return None,
        (None, None) => None,
    };
    Some(Encoding { dtype, quantisation })
}

fn bounds(dtype: DType) -> Option<(i32, i32)> {
    match dtype {
        DType::U8 => Some((u8::MIN.into(), u8::MAX.into())),
        DType::I8 => Some((i8::MIN.into(), i8::MAX.into())),
        DType::I16 => Some((i16::MIN.into(), i16::MAX.into())),
        _ => None,
    }
}

pub(super) fn is_bare_conversion(node: &Node) -> bool {
    node.op == Op::Convert && node.inputs.len() == 1
}

/// Has a new first node make the old input from one in `encoding`.
fn convert_input(
    graph: &mut Graph,
    index: usize,
    encoding: Encoding,
    constants: &[ValueId],
    job: &str,
) -> Result<()> {
    let port = graph.inputs[index].clone();
    let raw = graph.value(graph[port.value].shape, encoding);
    graph.add(&generated_name(&port.name, job), Op::Convert, &[&[raw], constants].concat())?;
    graph.last_node().outputs[0] = port.value;
    graph.nodes.rotate_right(1);
    graph.inputs[index].value = raw;
    Ok(())
}
