//! Turns the layers that the outputs need into a graph.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tazzina::layer::{Binary, Op};
use tazzina::net::backend::{Backend, Role};
use tazzina::tensor::{DType, Shape};

use super::blobs::Blobs;
use super::inputs;
use super::layers::{Job, Layer};
use super::types::LayerType;
use super::wiring::{Step, TopId, Wiring};
use crate::formats::Source;
use crate::formats::import::{self, Builder};
use crate::graph::{Encoding, Graph, Preprocessing, ValueId, Weights, generated_name};
use crate::{Error, Result};

pub struct Assembly<'a> {
    builder: Builder,
    blobs: Blobs<'a>,
    source: &'a Source,
    /// The folder of the prototxt.
    folder: &'a Path,
    values: HashMap<TopId, ValueId>,
}

impl<'a> Assembly<'a> {
    pub fn new(builder: Builder, blobs: Blobs<'a>, source: &'a Source, folder: &'a Path) -> Self {
        Self { builder, blobs, source, folder, values: HashMap::new() }
    }

    pub fn graph(mut self, wiring: &Wiring<'a>) -> Result<Graph> {
        let outputs = match &self.source.outputs[..] {
            [] => wiring.own_outputs(),
            names => wiring.chosen_outputs(names)?,
        };
        if outputs.is_empty() {
            refuse!("the net has no outputs"; "give a net whose last layer has a top, or choose one with --output");
        }
        let tops: Vec<_> = outputs.iter().map(|&(_, top)| top).collect();
        let steps = wiring.needed(&tops)?;
        let read = steps
            .iter()
            .flat_map(|step| step.bottoms.iter().copied())
            .chain(tops.clone())
            .collect();
        self.add_inputs(wiring, &read)?;
        for step in steps {
            if let Job::Compute(layer_type) = step.layer.job {
                self.add_layer(step, layer_type)?;
            }
        }
        for (name, top) in outputs {
            self.builder.output(name, self.values[&top], DType::F32)?;
        }
        self.builder.graph.prune();
        Ok(self.builder.graph)
    }

    /// A net that is taken whole keeps even the inputs that it does not read.
    fn add_inputs(&mut self, wiring: &Wiring<'_>, read: &HashSet<TopId>) -> Result<()> {
        let is_whole = self.source.outputs.is_empty() && !wiring.is_for_training();
        let is_feed = |step: &&Step| matches!(step.layer.job, Job::Input(_) | Job::Data);
        let feeds: Vec<_> = wiring.steps().iter().filter(is_feed).collect();
        let names: Vec<_> = feeds.iter().flat_map(|step| step.layer.tops.clone()).collect();
        import::check_input_names(self.source, &names)?;

        for &Step { layer, ref tops, .. } in feeds {
            let is_data = matches!(layer.job, Job::Data);
            for (position, top) in tops.iter().enumerate() {
                if read.contains(top) || (is_whole && !is_data) {
                    let (name, shape) =
                        (layer.tops[position], inputs::shape(layer, position, self.source)?);
                    let mut value = self.builder.input(name, shape, Encoding::FLOAT)?;
                    if is_data && position == 0 {
                        value =
                            self.transform(layer, value).map_err(|error| layer.around(error))?;
                    }
                    self.values.insert(*top, value);
                }
            }
        }
        if self.builder.graph.inputs.is_empty() {
            refuse!("the net's outputs depend on no input"; "declare one with a layer of type \"Input\"");
        }
        Ok(())
    }

    /// The first input's preprocessing is left to the compiler, whose flags can replace it.
    fn transform(&mut self, layer: &Layer<'_>, mut input: ValueId) -> Result<ValueId> {
        let graph = &mut self.builder.graph;
        let (shape, is_first) = (graph[input].shape, graph.inputs.len() == 1);
        let wants_mean = !(is_first && self.source.has_own_mean);
        let found = inputs::preprocessing(layer, &shape, self.folder, wants_mean)?;
        if is_first {
            graph.preprocessing = found;
            return Ok(input);
        }
        let Preprocessing { mean, scale } = found;
        for (op, job, tensor) in [(Binary::Sub, "mean", mean), (Binary::Mul, "scale", scale)] {
            let Some(tensor) = tensor else { continue };
            let lengths =
                (1..shape.rank()).map(|axis| tensor.shape().get(axis - 1).map_or(1, |&n| n));
            let lengths = Shape::collect(lengths)?;
            let constant = graph.constant(tensor.reshaped(lengths)?);
            input = graph.binary(&generated_name(layer.name, job), op, input, constant)?;
        }
        Ok(input)
    }

    fn add_layer(&mut self, step: &Step<'_>, layer_type: &LayerType) -> Result<()> {
        let layer = step.layer;
        let block =
            layer.block.block(layer_type.read.block).map_err(|error| layer.around(error))?;
        let kind = (layer_type.read.read)(&block).and_then(|kind| block.finish().map(|()| kind));
        let kind = kind.map_err(|error| layer.around(error))?;

        let bottoms: Vec<_> = step.bottoms.iter().map(|bottom| self.values[bottom]).collect();
        let mut nodes = Nodes {
            first: self.builder.graph.nodes.len(),
            builder: &mut self.builder,
            blobs: &self.blobs,
            makes_do: self.source.needs_no_weights && self.blobs.has_no_supply(),
            layer: step.index,
            name: [layer.name, layer.tops[0]]
                .into_iter()
                .find(|name| !name.is_empty())
                .unwrap_or("layer"),
            blobs_read: 0,
        };
        let tops =
            kind.check_counts(bottoms.len(), step.tops.len()).map_err(Error::from).and_then(|()| {
                let top = |index| kind.top(&mut nodes, &bottoms, index, step.tops.len());
                let tops = (0..step.tops.len()).map(top).collect::<Result<Vec<_>>>()?;
                self.blobs.expect_count(step.index, nodes.blobs_read).map(|()| tops)
            });
        let tops =
            tops.map_err(|error| layer.blame("name", self.with_bottoms(error, layer, &bottoms)))?;
        self.values.extend(step.tops.iter().copied().zip(tops));
        Ok(())
    }

    fn with_bottoms(&self, error: Error, layer: &Layer<'_>, bottoms: &[ValueId]) -> Error {
        let show =
            |(name, &value): (&&str, &ValueId)| format!("{name:?} ({})", self.builder[value].shape);
        let shown: Vec<_> = layer.bottoms.iter().zip(bottoms).take(8).map(show).collect();
        let read = if shown.is_empty() { "nothing".to_owned() } else { shown.join(", ") };
        error.help(format!("check this {} against what it reads: {read}", layer.type_name))
    }
}

/// Adds one layer's nodes. What depends on its blobs alone is worked out at once.
struct Nodes<'n> {
    builder: &'n mut Builder,
    blobs: &'n Blobs<'n>,
    /// Whether to make up the blobs that are missing.
    makes_do: bool,
    layer: usize,
    name: &'n str,
    /// How many nodes came before the layer's.
    first: usize,
    blobs_read: usize,
}

impl Nodes<'_> {
    /// The layer's own name goes to its first node that is more than a reshape.
    fn name_next(&mut self, op: &Op) {
        let mut made = self.builder.graph.nodes[self.first..].iter();
        self.builder.layer = match op {
            Op::Reshape(_) | Op::Permute(_) => self.name.to_owned(),
            _ if made.all(|node| matches!(node.op, Op::Reshape(_))) => self.name.to_owned(),
            _ => generated_name(self.name, op.name()),
        };
    }
}

impl Backend for Nodes<'_> {
    type Value = ValueId;
    type Error = Error;

    fn shape(&self, value: ValueId) -> Shape {
        self.builder[value].shape
    }

    fn blob(&mut self, index: usize, role: Role, shape: Shape) -> Result<ValueId> {
        self.blobs_read = self.blobs_read.max(index + 1);
        match self.blobs.get(self.layer, index, role, shape) {
            Err(_) if self.makes_do => {
                self.builder.constant(DType::F32, shape, std::iter::repeat_n(0.5, shape.elements()))
            }
            tensor => {
                let tensor = tensor?;
                self.builder.reserve(shape.elements())?;
                Ok(self.builder.graph.constant(tensor))
            }
        }
    }

    fn apply(&mut self, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        self.name_next(&op);
        self.builder.apply(op, inputs)
    }

    fn apply_weighted(
        &mut self,
        op: Op,
        input: ValueId,
        weights: ValueId,
        bias: Option<ValueId>,
    ) -> Result<ValueId> {
        let graph = &self.builder.graph;
        let output = op.output_shape(&[graph[input].shape], graph.layout)?;
        let outputs = output[if matches!(op, Op::InnerProduct(_)) { output.rank() - 1 } else { 1 }];
        let weights = Weights::Float {
            values: self.builder.floats(weights)?,
            bias: self.builder.bias(bias, outputs)?,
        };
        self.name_next(&op);
        self.builder.apply_weighted(op, input, weights)
    }
}
