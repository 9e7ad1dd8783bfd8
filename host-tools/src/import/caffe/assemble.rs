//! Turns the layers that the outputs need into a graph.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use tazzina::net::Kind;
use tazzina::op::Binary;
use tazzina::tensor::{DType, Shape};

use super::blobs::Blobs;
use super::block::Block;
use super::inputs;
use super::layers::{Job, PrototxtLayer};
use super::nodes::{Computation, Nodes};
use super::sharing::TopId;
use super::state::Phase;
use super::types::LayerType;
use super::wiring::{Step, Wiring};
use crate::base::tensor::Tensor;
use crate::import::Source;
use crate::import::common::{self, Builder};
use crate::ir::{Encoding, Graph, Preprocessing, ValueId, generated_name};
use crate::{Error, Result};

/// The most weights that are made up for a net that comes without any.
const MAX_MADE_UP: usize = 1 << 25;

pub struct Assembly<'a> {
    builder: Builder,
    blobs: Blobs<'a>,
    source: &'a Source,
    /// The folder of the prototxt.
    folder: &'a Path,
    values: HashMap<TopId, ValueId>,
    /// How many weights have been made up.
    made_up: usize,
}

impl<'a> Assembly<'a> {
    pub fn new(builder: Builder, blobs: Blobs<'a>, source: &'a Source, folder: &'a Path) -> Self {
        Self { builder, blobs, source, folder, values: HashMap::new(), made_up: 0 }
    }

    pub fn graph(mut self, wiring: &Wiring<'a>) -> Result<Graph> {
        let outputs = match &self.source.outputs[..] {
            [] => wiring.own_outputs()?,
            names => wiring.chosen_outputs(names)?,
        };
        let tops: Vec<_> = outputs.iter().flat_map(|(_, it)| [it.top, it.contents]).collect();
        let steps = wiring.needed(&tops)?;
        let read = steps
            .iter()
            .flat_map(|step| step.sources.iter().copied())
            .chain(tops.clone())
            .collect();
        self.add_inputs(wiring, &read)?;
        for step in steps {
            if let Job::Compute(layer_type) = step.layer.job {
                self.add_layer(step, layer_type)?;
            }
        }
        for (name, reading) in outputs {
            name.clone_into(&mut self.builder.layer);
            let value = reading.value(&mut self.builder, &self.values)?;
            self.builder.output(name, value, DType::F32)?;
        }
        self.builder.output_detection_counts(DType::F32)?;
        Ok(self.builder.graph)
    }

    /// A net that is taken whole keeps even the inputs that it does not read.
    fn add_inputs(&mut self, wiring: &Wiring<'_>, read: &HashSet<TopId>) -> Result<()> {
        let is_whole = self.source.outputs.is_empty() && !wiring.is_for_training();
        let is_feed = |step: &&Step| matches!(step.layer.job, Job::Input(_) | Job::Data);
        let feeds: Vec<_> = wiring.steps().iter().filter(is_feed).collect();
        let names: Vec<_> = feeds.iter().flat_map(|step| step.layer.tops.clone()).collect();
        common::check_input_names(self.source, &names)?;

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
        Ok(())
    }

    /// The first input's preprocessing is left to the compiler, whose flags can replace it.
    fn transform(&mut self, layer: &PrototxtLayer<'_>, mut input: ValueId) -> Result<ValueId> {
        let graph = &mut self.builder.graph;
        let (shape, is_first) = (graph[input].shape, graph.inputs.len() == 1);
        let wants_mean = !(is_first && self.source.has_own_mean);
        let found = inputs::preprocessing(layer, &shape, self.folder, wants_mean)?;
        if is_first {
            graph.preprocessing = found;
            return Ok(input);
        }
        let Preprocessing { mean, scale, .. } = found;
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
        let mut computation =
            layer_type.read.computation(&block).map_err(|error| layer.around(error))?;
        if layer.phase == Phase::Train {
            as_in_training(&mut computation, &block).map_err(|error| layer.blame("type", error))?;
        }

        let name = if layer.name.is_empty() { layer.tops[0] } else { layer.name };
        let kind = if let Computation::Kind(kind) = &computation { Some(kind) } else { None };
        let bottoms = (step.access)
            .operands(&mut self.builder, &self.values, (name, layer.type_name, kind))
            .map_err(|error| layer.blame("top", error))?;
        let mut blobs_read = 0;
        let makes_do = self.source.needs_no_weights && self.blobs.has_no_supply();
        let mut blob = |builder: &mut Builder, index: usize, role, shape: Shape| {
            blobs_read = blobs_read.max(index + 1);
            let blob = match self.blobs.get(step.index, index, role, shape) {
                Err(_) if makes_do => make_up(builder, shape, &mut self.made_up)?,
                found => found?,
            };
            builder.reserve(shape.elements()).map(|()| blob)
        };
        let tops = Nodes::new(&mut self.builder, name, &mut blob)
            .add(&computation, &bottoms, step.tops.len())
            .and_then(|tops| self.blobs.expect_count(step.index, blobs_read).map(|()| tops))
            .map_err(|error| layer.blame("name", self.with_bottoms(error, layer, &bottoms)))?;
        self.values.extend(step.tops.iter().copied().zip(tops));
        Ok(())
    }

    fn with_bottoms(&self, error: Error, layer: &PrototxtLayer<'_>, bottoms: &[ValueId]) -> Error {
        let show =
            |(name, &value): (&&str, &ValueId)| format!("{name:?} ({})", self.builder[value].shape);
        let shown: Vec<_> = layer.bottoms.iter().zip(bottoms).take(8).map(show).collect();
        let read = if shown.is_empty() { "nothing".to_owned() } else { shown.join(", ") };
        error.help(format!("check this {} against what it reads: {read}", layer.type_name))
    }
}

/// Two types of layer compute something else in the TRAIN phase.
fn as_in_training(computation: &mut Computation<'_>, parameters: &Block<'_>) -> Result<()> {
    match computation {
        Computation::Kind(Kind::Dropout(dropout)) if dropout.dropout_ratio != 0.0 => refuse!(
            "in the TRAIN phase a Dropout gives random results";
            "remove `phase: TRAIN` from the layer, or from the net's `state`"
        ),
        Computation::Kind(Kind::BatchNorm(norm)) if !parameters.has("use_global_stats") => {
            norm.use_global_stats = false;
        }
        _ => {}
    }
    Ok(())
}

/// A stand-in for a blob, where only shapes are wanted.
fn make_up(builder: &mut Builder, shape: Shape, total: &mut usize) -> Result<Tensor> {
    *total = total.saturating_add(shape.elements());
    if *total > MAX_MADE_UP {
        refuse!("the net has more than {MAX_MADE_UP} parameters, the limit for one without weights";
            "give them with --weights, or end the net sooner with --output");
    }
    builder.allow_for(shape.elements());
    Tensor::new(&shape, &vec![0.5f32; shape.elements()])
}
