//! Writing a prototxt and a caffemodel, in the layers of BVLC Caffe 1.0.
//!
//! A [`Draft`] takes the graph's operators, and spells each with one stock layer or several.

mod draft;
mod elementwise;
mod files;
mod integers;
mod maps;
mod movement;
mod text;

use std::collections::HashMap;
use std::path::Path;

use tazzina::net::backend::{Backend, Role};
use tazzina::net::{self, Kind, Layer};
use tazzina::op::{Binary, Cell, Function, Op};
use tazzina::tensor::{DType, Layout, Shape};

use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::import::common;
use crate::ir::{Graph, Node, Port, ValueId, Weights};
use crate::{Error, Result};
use draft::{Draft, Value};

/// Writes a channel-first graph: both files, or neither.
pub fn write(graph: &Graph, prototxt: &Path) -> Result<()> {
    let operands = graph.nodes.iter().flat_map(|node| node.inputs.iter().chain(&node.outputs));
    if operands.map(|&value| graph[value].encoding).any(|encoding| encoding.quantisation.is_some())
    {
        refuse!("this model is quantised to int8, and Caffe has only floats";
            "convert the float model that it was made from");
    }
    if let Some(state) = graph.state.first() {
        refuse!("this model keeps {:?} from one run to the next, and Caffe has no state", state.name;
            "export it with its state as inputs and outputs, and give no --state-pair");
    }
    integers::expect_same_in_floats(graph)?;
    let (mut draft, mut values) = (Draft::default(), HashMap::new());
    for port in &graph.inputs {
        values.insert(port.value, draft.input(&port.name, graph[port.value].shape)?);
    }
    for node in &graph.nodes {
        draft.label.clone_from(&node.name);
        let output = add_node(&mut draft, graph, node, &values);
        values.insert(node.output(), output.at(|| format!("layer {:?}", node.name))?);
    }
    if let Some(list) = common::list_unsupported(std::mem::take(&mut draft.refused)) {
        refuse!("in Caffe, {list}"; "end the model sooner with --output TENSOR");
    }

    for port in graph.inputs.iter().chain(&graph.outputs) {
        let dtype = graph[port.value].encoding.dtype;
        if dtype != DType::F32 {
            log::warn!(
                "{:?} is {dtype}, and becomes f32, which has 24 significant bits",
                port.name
            );
        }
    }
    let output = |port: &Port| operand(&mut draft, graph, &values, port.value);
    let outputs = graph.outputs.iter().map(output).collect::<Result<Vec<_>>>()?;
    draft.finish(graph.outputs.iter().map(|port| port.name.as_str()).zip(outputs))?;
    files::write(draft, &graph.name, prototxt)
}

fn operand(
    draft: &mut Draft,
    graph: &Graph,
    values: &HashMap<ValueId, Value>,
    id: ValueId,
) -> Result<Value> {
    match &graph[id].constant {
        Some(tensor) => Ok(draft.constant(tensor.cast(DType::F32)?)),
        None => Ok(values[&id]),
    }
}

fn add_node(
    draft: &mut Draft,
    graph: &Graph,
    node: &Node,
    values: &HashMap<ValueId, Value>,
) -> Result<Value> {
    let inputs = node.inputs.iter().map(|&input| operand(draft, graph, values, input));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let output = match &node.weights {
        Some(Weights::Float { values, bias }) => {
            let mut list =
                |numbers: &[f32]| Tensor::new(&[numbers.len()], numbers).map(|t| draft.constant(t));
            let has_bias = bias.iter().any(|&number| number != 0.0);
            let (weights, bias) = (list(values)?, has_bias.then(|| list(bias)).transpose()?);
            draft.apply_weighted(node.op, inputs[0], weights, bias)?
        }
        _ => draft.apply(node.op, &inputs)?,
    };
    draft.unary(Function::Clamp(node.clamp), output)
}

/// As [`write()`], for a net that is described in code. Its stock layers stay as they are.
pub fn write_net(name: &str, layers: &[Layer<'_>], prototxt: &Path) -> Result<()> {
    let (mut draft, mut values) = (Draft::default(), HashMap::new());
    for layer in layers {
        layer.name.clone_into(&mut draft.label);
        let bottoms: Vec<_> = layer.bottoms.iter().map(|bottom| values[bottom]).collect();
        let tops =
            add_layer(&mut draft, layer, &bottoms).at(|| format!("layer {:?}", layer.name))?;
        values.extend(layer.tops.iter().zip(tops));
    }
    draft.finish(super::net::outputs(layers).into_iter().map(|top| (top, values[&top])))?;
    files::write(draft, name, prototxt)
}

fn add_layer(draft: &mut Draft, layer: &Layer<'_>, bottoms: &[Value]) -> Result<Vec<Value>> {
    let tops = layer.tops.len();
    let kind = match layer.kind {
        Kind::ConvolutionDepthwise(mut filters) => {
            let shape = draft.shape(bottoms[0]);
            filters.num_output = shape[common::axis_among(shape.rank(), filters.axis.into())?];
            filters.group(filters.num_output).into()
        }
        // Any blob that shares its memory must change too, so each of its parts works in place.
        Kind::Relu6 if layer.tops == layer.bottoms && draft.is_unread(bottoms[0])? => {
            let mirror = net::Power::new().scale(-1.0).shift(6.0).into();
            for kind in [net::Relu::new().into(), mirror].repeat(2) {
                let top = draft.add(kind, bottoms, 1, Vec::new())?[0];
                draft.write_in_place(top, bottoms[0])?;
            }
            return Ok(bottoms.to_vec());
        }
        Kind::Pooling(net::Pooling { ceil_mode: false, .. })
        | Kind::Upsample(_)
        | Kind::Interp(_)
        | Kind::Relu6
        | Kind::Permute(_) => {
            let spell = |(index, name): (usize, &&str)| {
                let top = layer.kind.top(draft, bottoms, index, tops)?;
                draft.own_blob(top, name)
            };
            return layer.tops.iter().enumerate().map(spell).collect();
        }
        stock => stock,
    };
    let blobs = layer.blobs.iter().map(|blob| blob.iter().collect()).collect();
    let made = draft.add(kind, bottoms, tops, blobs)?;
    for (&top, name) in made.iter().zip(&layer.tops) {
        match layer.bottoms.iter().position(|bottom| bottom == name) {
            Some(bottom) => draft.write_in_place(top, bottoms[bottom])?,
            None => draft.name(top, name)?,
        }
    }
    Ok(made)
}

impl Backend for Draft {
    type Value = Value;
    type Error = Error;

    fn shape(&self, value: Value) -> Shape {
        self.shape_of(value)
    }

    fn blob(&mut self, _: usize, _: Role, _: Shape) -> Result<Value> {
        unreachable!("every layer that has blobs is a stock layer, and is added as it is")
    }

    fn apply(&mut self, op: Op, inputs: &[Value]) -> Result<Value> {
        let shapes: Vec<_> = inputs.iter().map(|&input| self.shape(input)).collect();
        let (shape, x) = (op.output_shape(&shapes, Layout::ChannelFirst)?, inputs[0]);
        let spelled = match (op, inputs) {
            (Op::Unary(function), _) => self.function(function, x)?,
            (Op::Binary(binary), &[a, b]) => self.combine(binary, a, b, shape)?,
            (Op::Convert, &[_, mean, scale]) => {
                let centred = self.binary(Binary::Sub, x, mean)?;
                Some(self.binary(Binary::Mul, centred, scale)?)
            }
            (Op::Convert, _) => Some(x),
            (Op::Select, &[_, a, b]) => Some(self.select(x, a, b)?),
            (Op::Softmax(softmax), _) => Some(self.softmax(softmax, x)?),
            (Op::MatMul(_), &[a, b]) => Some(self.matmul(a, b, shape)?),
            (Op::Reduce(reduce), _) => Some(self.reduce(reduce, x)?),
            (Op::ArgMax(search), _) => Some(self.argmax(search, x)?),
            (Op::Pooling(pooling), _) => self.pooling(pooling, x, shape, false)?,
            (Op::PoolingMask(pooling), _) => self.pooling(pooling, x, shape, true)?,
            (Op::Unpooling(unpooling), _) => {
                log::warn!(
                    "layer {:?} unpools, which needs the Upsample of SegNet's Caffe",
                    self.label
                );
                Some(self.layer(net::Upsample::new().size(Some(unpooling.size)), inputs)?)
            }
            (Op::Resize(resize), _) => Some(self.resize(resize, x)?),
            (Op::Lrn(lrn), _) => {
                let sized = net::Lrn::new().local_size(lrn.size).norm_region(lrn.region);
                Some(self.layer(sized.alpha(lrn.alpha).beta(lrn.beta).k(lrn.bias), inputs)?)
            }
            (Op::Concat(concat), _) => Some(self.concat(concat.axis, inputs)?),
            (Op::Slice(slice), _) => Some(self.slice(slice, x)?),
            (Op::Pad(pad), _) => Some(self.pad(pad, x)?),
            (Op::Gather(gather), &[_, indices]) => self.gather(gather.axis, x, indices)?,
            (Op::Permute(order), _) => Some(self.transpose(order, x)?),
            (Op::Reshape(_), _) => Some(self.view(x, shape)?),
            _ => None,
        };
        Ok(spelled.unwrap_or_else(|| {
            let name = match op {
                Op::Recurrent(recurrent) if recurrent.cell == Cell::Lstm => "LSTM",
                Op::Recurrent(recurrent) if recurrent.cell == Cell::Plain => "RNN",
                Op::Recurrent(_) => "GRU",
                _ => op.name(),
            };
            self.refuse(name, shape)
        }))
    }

    fn apply_weighted(
        &mut self,
        op: Op,
        x: Value,
        weights: Value,
        bias: Option<Value>,
    ) -> Result<Value> {
        match op {
            Op::Convolution(convolution) => self.convolution(convolution, x, weights, bias),
            Op::Deconvolution(deconvolution) => self.deconvolution(deconvolution, x, weights, bias),
            Op::InnerProduct(product) => {
                let (x, axis) = self.unflattened(x);
                let kind = net::InnerProduct::new(product.outputs).axis(axis as i32);
                self.weighted(kind.bias_term(bias.is_some()), x, weights, bias)
            }
            _ => refuse!("{} is not an operator of a model's file", op.name()),
        }
    }
}
