//! One node being read.

use std::ops::{Deref, DerefMut};

use super::attributes::Attributes;
use super::reader::Reader;
use super::{proto, quantised_values};
use crate::Result;
use crate::base::error::Context;
use crate::import::common::{Builder, Operator};
use crate::ir::ValueId;

/// How an operator is read.
pub enum Read {
    One(fn(&mut Step<'_, '_>) -> Result<ValueId>),
    /// It may give fewer outputs than the node lists, if the rest are not read.
    Several(fn(&mut Step<'_, '_>) -> Result<Vec<ValueId>>),
}

/// Nodes in order, each with its operator.
pub type Plan<'m> = Vec<(&'m proto::Node, &'static Operator<Read>)>;

/// Plans the nodes that some outputs need, or refuses the unsupported operators that it is given.
pub type Planner =
    for<'m> fn(&'m [proto::Node], &[&'m String], &[(String, String)]) -> Result<Plan<'m>>;

/// Adds the planned nodes of a graph or a subgraph. `planner` serves their subgraphs.
pub fn run<'m>(
    reader: &mut Reader<'m>,
    graph: &'m proto::Graph,
    steps: &Plan<'m>,
    planner: Planner,
) -> Result<()> {
    reader.declare(graph);
    for &(node, operator) in steps {
        node.label().clone_into(&mut reader.builder.layer);
        let results = Step::new(reader, node, planner).read(&operator.read);
        let defined = results.and_then(|results| reader.define(node, results));
        defined.at(|| format!("{} {:?}", operator.name, node.label()))?;
    }
    Ok(())
}

/// It derefs to the builder.
pub struct Step<'r, 'm> {
    pub reader: &'r mut Reader<'m>,
    pub node: &'m proto::Node,
    pub attributes: Attributes<'m>,
    pub planner: Planner,
    /// The inputs that have been asked for.
    taken: Vec<ValueId>,
}

impl<'r, 'm> Step<'r, 'm> {
    fn new(reader: &'r mut Reader<'m>, node: &'m proto::Node, planner: Planner) -> Self {
        Self {
            reader,
            node,
            attributes: Attributes::new(&node.attributes),
            planner,
            taken: Vec::new(),
        }
    }

    /// Adds the node's layers, and gives its outputs.
    fn read(mut self, read: &Read) -> Result<Vec<ValueId>> {
        let first_node = self.graph.nodes.len();
        let results = match read {
            Read::One(read) => read(&mut self).map(|result| vec![result]),
            Read::Several(read) => read(&mut self),
        };
        let results = results.and_then(|all| self.attributes.refuse_the_rest().map(|()| all))?;
        let Reader { builder, grids, .. } = self.reader;
        grids.pass_on(&builder.graph, &self.taken, first_node, &results);
        Ok(results)
    }

    pub fn has_input(&self, position: usize) -> bool {
        self.node.inputs.get(position).is_some_and(|name| !name.is_empty())
    }

    /// An input for an operator that only moves elements, so that it may stay quantised.
    pub fn moved(&mut self, position: usize) -> Result<ValueId> {
        if !self.has_input(position) {
            refuse!("input {position} is missing");
        }
        let value = self.reader.value(&self.node.inputs[position])?;
        self.taken.push(value);
        Ok(value)
    }

    pub fn input(&mut self, position: usize) -> Result<ValueId> {
        let value = self.moved(position)?;
        quantised_values::as_plain_integers(self, value)
    }

    pub fn optional(&mut self, position: usize) -> Result<Option<ValueId>> {
        self.has_input(position).then(|| self.input(position)).transpose()
    }

    pub fn pair(&mut self) -> Result<(ValueId, ValueId)> {
        Ok((self.input(0)?, self.input(1)?))
    }

    pub fn inputs(&mut self) -> Result<Vec<ValueId>> {
        (0..self.node.inputs.len()).map(|position| self.input(position)).collect()
    }

    /// An input that is a constant list of axes or sizes. It is empty if it is left out.
    pub fn list_input(&mut self, position: usize) -> Result<Vec<i64>> {
        self.optional(position)?.map_or(Ok(Vec::new()), |list| self.integers(list))
    }

    /// A list that is an attribute in early opsets, and an input in later ones.
    pub fn setting(&mut self, name: &'static str, position: usize) -> Result<Vec<i64>> {
        match self.attributes.integers(name)? {
            [] => self.list_input(position),
            list => Ok(list.to_vec()),
        }
    }

    /// The axis of `value` that the attribute `axis` names.
    pub fn axis_attribute(&self, value: ValueId, default: i64) -> Result<usize> {
        self.axis(value, self.attributes.integer("axis", default)?)
    }
}

impl Deref for Step<'_, '_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.reader.builder
    }
}

impl DerefMut for Step<'_, '_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.reader.builder
    }
}
