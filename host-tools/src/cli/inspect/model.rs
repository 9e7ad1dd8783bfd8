//! What `inspect` says of a model's file, and of the model in an image.

use serde::Serialize;
use tazzina::op::Op;
use tazzina::tensor::{DType, Layout, Shape};

use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::progress::count;
use crate::cli::output;
use crate::compile::schedule::stored::{self, StoredCall};
use crate::compile::{self, layout};
use crate::ir::{Graph, Node};

#[derive(Serialize)]
pub struct Report {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    layers: Vec<LayerRow>,
    macs: u64,
    arena_bytes: usize,
    state_bytes: usize,
    kernels: Vec<String>,
}

#[derive(Serialize)]
struct Port {
    name: String,
    #[serde(serialize_with = "super::by_name")]
    dtype: DType,
    shape: Shape,
    scale: Option<f32>,
    zero_point: Option<i32>,
}

#[derive(Serialize)]
struct LayerRow {
    name: String,
    op: String,
    #[serde(serialize_with = "super::by_name")]
    dtype: DType,
    shape: Shape,
    macs: u64,
    ram_bytes: usize,
    #[serde(flatten)]
    weights: Weights,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Weights {
    Declared { parameters: usize },
    Packed { kernel: String, descriptor_bytes: usize, data_bytes: usize },
}

impl Report {
    /// The layers as the file has them, and the totals of an image built with no further flags.
    pub fn of(graph: Graph) -> Result<Self> {
        let image = compile::compile(graph.clone(), &compile::Options::default())?.image()?;
        // The layout that needs fewer permutes is the one that the model's author knows.
        let (first, last) = (
            layout::assign(graph.clone(), Layout::ChannelFirst)?,
            layout::assign(graph, Layout::ChannelLast)?,
        );
        let permutes = |graph: &Graph| {
            graph.nodes.iter().filter(|node| matches!(node.op, Op::Permute(_))).count()
        };
        let graph = if permutes(&last) < permutes(&first) { last } else { first };
        let layers = graph.nodes.iter().filter(|node| !matches!(node.op, Op::Reshape(_)));
        let layers: Vec<_> = layers.map(|node| LayerRow::declared(&graph, node)).collect();
        Ok(Self {
            macs: layers.iter().map(|layer| layer.macs).sum(),
            layers,
            ..Self::packed(&image)?
        })
    }

    /// The layers as they run.
    pub fn packed(image: &ImageFile) -> Result<Self> {
        let model = image.model()?;
        let layer = |StoredCall { note, footprint }| LayerRow {
            name: note.name,
            op: note.op,
            dtype: note.dtype,
            shape: note.shape,
            macs: note.macs,
            ram_bytes: note.ram,
            weights: Weights::Packed {
                kernel: footprint.kernel.to_string(),
                descriptor_bytes: footprint.descriptor_bytes,
                data_bytes: footprint.data_bytes,
            },
        };
        let layers: Vec<_> = stored::calls(&image.image()).into_iter().map(layer).collect();
        Ok(Self {
            inputs: model.inputs().map(Port::of).collect(),
            outputs: model.outputs().map(Port::of).collect(),
            macs: layers.iter().fold(0, |sum, layer| layer.macs.saturating_add(sum)),
            layers,
            arena_bytes: model.arena_bytes(),
            state_bytes: model.state_bytes(),
            kernels: stored::kernels(&model).iter().map(ToString::to_string).collect(),
        })
    }

    pub fn print(&self) {
        let inputs = self.inputs.iter().map(|port| port.cells("input"));
        let ports = inputs.chain(self.outputs.iter().map(|port| port.cells("output")));
        output::table(&["", "name", "type", "shape", "stands for"], ports);
        say!("");
        let is_packed =
            matches!(self.layers.first(), Some(LayerRow { weights: Weights::Packed { .. }, .. }));
        let size = if is_packed { ">flash" } else { ">parameters" };
        let sizes = self.layers.iter().map(|layer| layer.weights.size()).sum();
        let total = ["total", "", "", ""].map(str::to_owned).into_iter();
        let total = total.chain(numbers(sizes, self.macs, self.arena_bytes)).collect();
        output::table(
            &["layer", "operator", "type", "shape", size, ">MACs", ">RAM"],
            self.layers.iter().map(LayerRow::cells).chain([total]),
        );
        say!("\nkernels  {}", self.kernels.join(", "));
        if self.state_bytes > 0 {
            say!("state    {} bytes of that RAM are kept between runs", count(self.state_bytes));
        }
    }
}

impl Port {
    fn of(port: tazzina::model::Port<'_>) -> Self {
        let (scale, zero_point) = port.quantisation.map(|q| (q.scale, q.zero_point)).unzip();
        Self { name: port.name.to_owned(), dtype: port.dtype, shape: port.shape, scale, zero_point }
    }

    fn cells(&self, role: &str) -> Vec<String> {
        let meaning = match self.scale.zip(self.zero_point) {
            Some((scale, zero_point)) => format!("scale {scale}, zero point {zero_point}"),
            None => "itself".to_owned(),
        };
        vec![
            role.to_owned(),
            self.name.clone(),
            self.dtype.to_string(),
            self.shape.to_string(),
            meaning,
        ]
    }
}

impl LayerRow {
    fn declared(graph: &Graph, node: &Node) -> Self {
        let output = &graph[node.output()];
        let constants = node.inputs.iter().filter_map(|&input| graph[input].constant.as_ref());
        let weights = node.weights.iter().map(|weights| weights.parameters());
        Self {
            name: node.name.clone(),
            op: node.op.name().to_owned(),
            dtype: output.encoding.dtype,
            shape: output.shape,
            macs: graph.macs(node),
            ram_bytes: graph.variable_inputs(node).map(|input| graph[input].bytes()).sum::<usize>()
                + output.bytes(),
            weights: Weights::Declared {
                parameters: weights.chain(constants.map(|tensor| tensor.shape().elements())).sum(),
            },
        }
    }

    fn cells(&self) -> Vec<String> {
        let words =
            [self.name.clone(), self.op.clone(), self.dtype.to_string(), self.shape.to_string()];
        words.into_iter().chain(numbers(self.weights.size(), self.macs, self.ram_bytes)).collect()
    }
}

impl Weights {
    fn size(&self) -> usize {
        match *self {
            Self::Declared { parameters } => parameters,
            Self::Packed { descriptor_bytes, data_bytes, .. } => descriptor_bytes + data_bytes,
        }
    }
}

fn numbers(size: usize, macs: u64, ram: usize) -> [String; 3] {
    [count(size), indicatif::HumanCount(macs), count(ram)].map(|number| number.to_string())
}
