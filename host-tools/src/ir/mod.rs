//! The one graph that every reader produces and every pass rewrites.
//!
//! - Nodes are in running order. Each has one output or more, and a value is written once.
//! - Operators compute on `f32`, on quantised `i8` or `i16`, or on plain `i64`, and move elements
//!   of any type. Truth values are floats, and so are a gather's indices.
//! - Nodes are pure. What a model remembers is its [`State`].
//! - Readers give spatial operators channel-first maps of four axes, between permutes where their
//!   format is channel-last. The compiler's layout pass cancels those.

mod adapt;
mod bounds;
mod int16;
mod int8;
mod loops;
mod node;
mod operator;
mod prune;
mod query;
mod rounding;
mod signal;
mod state;
mod value;
mod verify;
mod weights;

pub use bounds::Bounds;
pub use node::Node;
pub use operator::{Axes, Facts, Int8Rule, Rows, with_axes_moved, with_row_window};
pub use rounding::Rounding;
pub use signal::signal_types;
pub use state::State;
pub use value::{Encoding, Value};
pub use weights::{Stored, Weights};

use std::ops::{Index, IndexMut};

use tazzina::op::{Clamp, Op};
use tazzina::tensor::{Layout, Shape};

use crate::Result;
use crate::base::names::UniqueNames;
use crate::base::tensor::Tensor;

const MAX_NODES: usize = 1 << 17;

/// A value of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(usize);

/// A named input or output of the model.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub value: ValueId,
    /// What it can be, if the model gives it an integer type: labels, indices or counts.
    pub bounds: Option<Bounds>,
}

/// `(x - mean) * scale` on the first input. Each is one number, one a channel, or a whole example.
#[derive(Clone, Debug, Default)]
pub struct Preprocessing {
    pub mean: Option<Tensor>,
    pub scale: Option<Tensor>,
    /// Whether the model's file says that it was trained on OpenCV's pictures.
    pub is_bgr: bool,
}

/// What lowering must know of a few rows of a layer. All its pieces share one packing of its weights.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The shape of the whole layer's output.
    pub whole: Shape,
    /// What it may take to gather several pixels at once, unless the fewest need more.
    pub scratch_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub name: String,
    /// How spatial operators read their maps.
    pub layout: Layout,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub state: Vec<State>,
    pub nodes: Vec<Node>,
    /// What the model's own file asks for. It is not among the nodes yet.
    pub preprocessing: Preprocessing,
    pub stored: Stored,
    /// The names of its classes, if its labels are text.
    pub classes: Vec<String>,
    /// Whether its int8 inner products run as convolutions, to save code.
    pub has_slight_products: bool,
    /// If its only node is a few rows of a layer.
    pub piece: Option<Piece>,
    values: Vec<Value>,
    names: UniqueNames,
}

impl Graph {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            layout: Layout::ChannelFirst,
            inputs: Vec::new(),
            outputs: Vec::new(),
            state: Vec::new(),
            nodes: Vec::new(),
            preprocessing: Preprocessing::default(),
            stored: Stored::default(),
            classes: Vec::new(),
            has_slight_products: false,
            piece: None,
            values: Vec::new(),
            names: UniqueNames::default(),
        }
    }

    /// An empty graph for a piece of a layer.
    pub fn piece(piece: Piece) -> Self {
        Self { layout: Layout::ChannelLast, piece: Some(piece), ..Self::new("piece") }
    }

    /// A value that nothing writes yet.
    pub fn value(&mut self, shape: Shape, encoding: Encoding) -> ValueId {
        self.adopt(Value { shape, encoding, constant: None, rows: None })
    }

    /// The same, like one of another graph.
    pub fn adopt(&mut self, value: Value) -> ValueId {
        self.values.push(value);
        ValueId(self.values.len() - 1)
    }

    pub fn input(&mut self, name: &str, shape: Shape, encoding: Encoding) -> ValueId {
        let value = self.value(shape, encoding);
        self.inputs.push(self.port(name, value));
        value
    }

    pub fn output(&mut self, name: &str, value: ValueId) {
        self.outputs.push(self.port(name, value));
    }

    fn port(&self, name: &str, value: ValueId) -> Port {
        let encoding = self[value].encoding;
        let bounds = encoding.is_integer().then(|| Bounds::of_type(encoding.dtype));
        Port { name: name.to_owned(), value, bounds }
    }

    /// A constant whose elements stand for themselves, until its encoding is changed.
    pub fn constant(&mut self, tensor: Tensor) -> ValueId {
        let value = self.value(*tensor.shape(), Encoding::plain(tensor.dtype()));
        self[value].constant = Some(tensor);
        value
    }

    /// Appends a node, and gives its first output. Outputs have the first input's encoding, until
    /// that is changed. A name that is taken gets a number.
    pub fn add(&mut self, name: &str, op: Op, inputs: &[ValueId]) -> Result<ValueId> {
        let shapes: Vec<_> = inputs.iter().map(|&input| self[input].shape).collect();
        let shape = op.output_shape(&shapes, self.layout)?;
        if shapes.iter().chain([&shape]).any(|shape| shape.elements() == 0) {
            refuse!("a layer's inputs and output cannot be empty");
        }
        if self.nodes.len() >= MAX_NODES {
            refuse!("the model has more than the limit of {MAX_NODES} layers");
        }
        let encoding = self[inputs[0]].encoding;
        let outputs: Vec<_> =
            (0..Facts::of(&op).outputs).map(|_| self.value(shape, encoding)).collect();
        if Facts::of(&op).updates_state {
            (self[outputs[1]].shape, self[outputs[1]].encoding) =
                (shapes[1], self[inputs[1]].encoding);
        }
        let name = self.names.unique(name);
        self.nodes.push(Node {
            name,
            op,
            inputs: inputs.to_vec(),
            outputs,
            weights: None,
            clamp: Clamp::NONE,
            rounding: Rounding::default(),
        });
        Ok(self.last_node().output())
    }

    /// As [`add`](Self::add), for an operator with weights.
    pub fn add_weighted(
        &mut self,
        name: &str,
        op: Op,
        input: ValueId,
        weights: Weights,
    ) -> Result<ValueId> {
        let output = self.add(name, op, &[input])?;
        weights.check(&op, &self[input].shape, self.layout)?;
        self.last_node().weights = Some(weights);
        Ok(output)
    }

    /// The node that was added last.
    pub fn last_node(&mut self) -> &mut Node {
        self.nodes.last_mut().expect("a node was added")
    }
}

/// The snake_case name of a node that does `job` for `layer`.
pub fn generated_name(layer: &str, job: &str) -> String {
    let words = layer.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.chain([job]).collect::<Vec<_>>().join("_").to_ascii_lowercase()
}

impl Index<ValueId> for Graph {
    type Output = Value;

    fn index(&self, id: ValueId) -> &Value {
        &self.values[id.0]
    }
}

impl IndexMut<ValueId> for Graph {
    fn index_mut(&mut self, id: ValueId) -> &mut Value {
        &mut self.values[id.0]
    }
}
