//! One layer's nodes in a graph. What depends on its blobs alone is worked out at once.

use tazzina::net::Kind;
use tazzina::net::backend::{Backend, Role};
use tazzina::op::Op;
use tazzina::tensor::Shape;

use crate::base::tensor::Tensor;
use crate::import::common::Builder;
use crate::ir::{ValueId, Weights, generated_name};
use crate::{Error, Result};

/// What a layer computes.
pub enum Computation<'b> {
    Kind(Kind<'b>),
    Recipe(Recipe),
}

/// Makes a layer's one top from its bottoms.
pub type Recipe = Box<dyn Fn(&mut Nodes<'_>, &[ValueId]) -> Result<ValueId>>;

/// Gives the layer's blob of this number, in this shape.
type BlobSource<'n> = &'n mut dyn FnMut(&mut Builder, usize, Role, Shape) -> Result<Tensor>;

pub struct Nodes<'n> {
    builder: &'n mut Builder,
    name: &'n str,
    blob: BlobSource<'n>,
    /// How many nodes came before the layer's.
    first: usize,
}

impl<'n> Nodes<'n> {
    pub fn new(builder: &'n mut Builder, name: &'n str, blob: BlobSource<'n>) -> Self {
        Self { first: builder.graph.nodes.len(), builder, name, blob }
    }

    /// Adds the layer, and gives its tops.
    pub fn add(
        mut self,
        computation: &Computation<'_>,
        bottoms: &[ValueId],
        tops: usize,
    ) -> Result<Vec<ValueId>> {
        match computation {
            Computation::Kind(kind) => {
                kind.check_counts(bottoms.len(), tops)?;
                (0..tops).map(|index| kind.top(&mut self, bottoms, index, tops)).collect()
            }
            Computation::Recipe(_) if tops != 1 => refuse!("expected 1 top, found {tops}"),
            Computation::Recipe(recipe) => Ok(vec![recipe(&mut self, bottoms)?]),
        }
    }

    /// The builder itself, whose new nodes are named after the layer.
    pub fn builder(&mut self) -> &mut Builder {
        self.name.clone_into(&mut self.builder.layer);
        self.builder
    }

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
        let tensor = (self.blob)(self.builder, index, role, shape)?;
        Ok(self.builder.graph.constant(tensor))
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
        let output = op.output_shape(&[self.shape(input)], self.builder.graph.layout)?;
        let outputs = output[if matches!(op, Op::InnerProduct(_)) { output.rank() - 1 } else { 1 }];
        let weights = Weights::Float {
            values: self.builder.filters(weights)?,
            bias: self.builder.bias(bias, outputs)?,
        };
        self.name_next(&op);
        self.builder.apply_weighted(op, input, weights)
    }
}
