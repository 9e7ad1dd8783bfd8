//! The messages and fields of `onnx.proto` that inference needs. Decoding skips the others.

use std::collections::HashSet;

use prost::Message;
use prost::bytes::Bytes;

use crate::import::protobuf::{FLAT, Nesting};

pub static MODEL: Nesting =
    Nesting(&[(7, &GRAPH), (25, &Nesting(&[(7, &NODE), (11, &ATTRIBUTE)]))]);
static GRAPH: Nesting = Nesting(&[(1, &NODE), (5, &FLAT), (11, &PORT), (12, &PORT)]);
static NODE: Nesting = Nesting(&[(5, &ATTRIBUTE)]);
static ATTRIBUTE: Nesting = Nesting(&[(5, &FLAT), (6, &GRAPH)]);
static PORT: Nesting = Nesting(&[(2, &Nesting(&[(1, &Nesting(&[(2, &FLAT)]))]))]);

#[derive(Clone, Message)]
pub struct Model {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
    #[prost(message, repeated, tag = "25")]
    pub functions: Vec<Function>,
}

#[derive(Clone, Message)]
pub struct Opset {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub initialisers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Port>,
}

impl Graph {
    /// Its inputs, without the weights that older exporters list among them.
    pub fn given_inputs(&self) -> impl Iterator<Item = &Port> {
        let stored: HashSet<_> = self.initialisers.iter().map(|tensor| &tensor.name).collect();
        self.inputs.iter().filter(move |port| !stored.contains(&port.name))
    }
}

/// An operator that the model defines by other operators.
#[derive(Clone, Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "4")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub outputs: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "10")]
    pub domain: String,
    #[prost(message, repeated, tag = "11")]
    pub defaults: Vec<Attribute>,
    #[prost(string, tag = "13")]
    pub overload: String,
}

/// An empty name stands for an input or output that is left out.
#[derive(Clone, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
    #[prost(string, tag = "8")]
    pub overload: String,
}

impl Node {
    /// Its operator, after its domain unless that is a standard one.
    pub fn full_operator(&self) -> String {
        match &*self.domain {
            "" | "ai.onnx" | "ai.onnx.ml" => self.operator.clone(),
            domain => format!("{domain}.{}", self.operator),
        }
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|attribute| attribute.graph.as_deref())
    }

    pub fn subgraphs_mut(&mut self) -> impl Iterator<Item = &mut Graph> {
        self.attributes.iter_mut().filter_map(|attribute| attribute.graph.as_deref_mut())
    }

    /// Its own name, or else its first output's.
    pub fn label(&self) -> &str {
        let mut names = [&self.name].into_iter().chain(&self.outputs);
        names.find(|name| !name.is_empty()).unwrap_or(&self.operator)
    }
}

#[derive(Clone, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub integer: i64,
    #[prost(bytes = "vec", tag = "4")]
    pub text: Vec<u8>,
    #[prost(message, optional, boxed, tag = "5")]
    pub tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub graph: Option<Box<Graph>>,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub integers: Vec<i64>,
    #[prost(bytes = "vec", repeated, tag = "9")]
    pub texts: Vec<Vec<u8>>,
    /// Which of the fields holds the value: a [`Kind`].
    #[prost(int32, tag = "20")]
    pub kind: i32,
    /// Inside a function, the attribute of the call whose value this one takes.
    #[prost(string, tag = "21")]
    pub reference: String,
}

impl Attribute {
    pub fn of_integer(name: &str, integer: i64) -> Self {
        Self { name: name.to_owned(), integer, kind: Kind::Integer as i32, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Float = 1,
    Integer = 2,
    Text = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Integers = 7,
    Texts = 8,
}

/// Its elements are in `raw`, in another file, or in the one list that suits their type.
#[derive(Clone, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub lengths: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub dtype: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub narrow_integers: Vec<i32>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub texts: Vec<Vec<u8>>,
    #[prost(int64, repeated, tag = "7")]
    pub integers: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub raw: Bytes,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub unsigned_integers: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub external: Vec<Entry>,
    #[prost(bool, tag = "14")]
    pub is_external: bool,
}

#[derive(Clone, Message)]
pub struct Entry {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

/// An input or output of a graph.
#[derive(Clone, Message)]
pub struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub kind: Option<Type>,
}

impl Port {
    pub fn tensor(&self) -> Option<&TensorType> {
        self.kind.as_ref()?.tensor.as_ref()
    }

    pub fn axes(&self) -> Option<&[Axis]> {
        Some(&self.tensor()?.shape.as_ref()?.axes)
    }
}

#[derive(Clone, Message)]
pub struct Type {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorType>,
}

#[derive(Clone, Message)]
pub struct TensorType {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<Shape>,
}

#[derive(Clone, Message)]
pub struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub axes: Vec<Axis>,
}

/// It has a length, a name for a length that is left open, or neither.
#[derive(Clone, Message)]
pub struct Axis {
    #[prost(int64, tag = "1")]
    pub length: i64,
    #[prost(string, tag = "2")]
    pub name: String,
}
