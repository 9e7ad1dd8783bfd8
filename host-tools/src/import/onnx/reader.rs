//! The graph so far, and the value that each tensor's name stands for.

use std::collections::HashMap;
use std::path::Path;

use tazzina::tensor::{DType, Shape};

use super::int8::{self, Grids};
use super::tensors::Store;
use super::{proto, quantised_values};
use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::Tensor;
use crate::import::common::Builder;
use crate::ir::{Encoding, Graph, ValueId};

pub struct Reader<'m> {
    pub builder: Builder,
    pub store: Store<'m>,
    pub grids: Grids,
    pub opset: i64,
    /// Each operator that has no reader, in any subgraph, with its node.
    pub unsupported: Vec<(String, String)>,
    values: HashMap<&'m str, ValueId>,
    /// Each is loaded when it is first read.
    stored: HashMap<&'m str, &'m proto::Tensor>,
    /// How many nodes and outputs read each tensor.
    readers: HashMap<&'m str, usize>,
}

impl<'m> Reader<'m> {
    pub fn new(
        builder: Builder,
        path: &'m Path,
        graph: &'m proto::Graph,
        opset: i64,
        outputs: &[&'m String],
    ) -> Self {
        let mut readers = HashMap::new();
        for name in graph.nodes.iter().flat_map(|node| &node.inputs).chain(outputs.iter().copied())
        {
            *readers.entry(name.as_str()).or_default() += 1;
        }
        let (values, stored, grids, unsupported) = Default::default();
        Self {
            builder,
            store: Store::new(path),
            grids,
            opset,
            unsupported,
            values,
            stored,
            readers,
        }
    }

    pub fn input(&mut self, name: &'m str, dtype: DType, shape: Shape) -> Result<()> {
        let value = self.builder.input(name, shape, Encoding::plain(dtype))?;
        match self.values.insert(name, value) {
            Some(_) => refuse!("another input has the same name"),
            None => Ok(()),
        }
    }

    /// Gives a name to a constant.
    pub fn constant(&mut self, name: &'m str, tensor: Tensor) -> Result<()> {
        self.builder.reserve(tensor.shape().elements())?;
        self.values.insert(name, self.builder.graph.constant(tensor));
        Ok(())
    }

    /// Makes the initialisers of a graph or a subgraph known by name.
    pub fn declare(&mut self, graph: &'m proto::Graph) {
        self.stored.extend(graph.initialisers.iter().map(|tensor| (&*tensor.name, tensor)));
    }

    /// Calls `read` with a subgraph's inputs defined. Its names hide those outside it meanwhile.
    pub fn within<T>(
        &mut self,
        graph: &'m proto::Graph,
        inputs: &[ValueId],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let ports: Vec<_> = graph.given_inputs().map(|port| port.name.as_str()).collect();
        if ports.len() != inputs.len() {
            refuse!("its subgraph takes {} inputs, not {}", ports.len(), inputs.len());
        }
        let stored = graph.initialisers.iter().map(|tensor| &tensor.name);
        let own = stored.chain(graph.nodes.iter().flat_map(|node| &node.outputs));
        let hide = |name| (name, self.values.remove(name), self.stored.remove(name));
        let hidden: Vec<_> =
            own.map(String::as_str).chain(ports.iter().copied()).map(hide).collect();
        self.values.extend(ports.into_iter().zip(inputs.iter().copied()));
        let result = read(self);
        for (name, value, stored) in hidden.into_iter().rev() {
            self.values.remove(name);
            self.stored.remove(name);
            self.values.extend(value.map(|value| (name, value)));
            self.stored.extend(stored.map(|stored| (name, stored)));
        }
        result
    }

    /// Gives a node's results the names of its outputs.
    pub fn define(&mut self, node: &'m proto::Node, results: Vec<ValueId>) -> Result<()> {
        let mut missing = node.outputs.iter().skip(results.len());
        if let Some(name) = missing.find(|name| !name.is_empty() && self.readers(name) > 0) {
            refuse!("its output {name:?} is not supported");
        }
        self.values.extend(node.outputs.iter().map(String::as_str).zip(results));
        Ok(())
    }

    pub fn value(&mut self, name: &'m str) -> Result<ValueId> {
        if let Some(&value) = self.values.get(name) {
            return Ok(value);
        }
        let Some(stored) = self.stored.get(name) else {
            refuse!("nothing computes {name:?} before it is needed";
                "check the model with onnx.checker.check_model");
        };
        let value = self.store.load(&mut self.builder, stored).at(|| format!("tensor {name:?}"))?;
        self.values.insert(name, value);
        Ok(value)
    }

    pub fn readers(&self, name: &str) -> usize {
        self.readers.get(name).copied().unwrap_or(0)
    }

    pub fn output(&mut self, name: &'m str) -> Result<()> {
        name.clone_into(&mut self.builder.layer);
        let value = self.value(name)?;
        let dtype = self.builder.dtype(value);
        let value = quantised_values::in_own_type(&mut self.builder, value)?;
        self.builder.output(name, value, dtype)
    }

    pub fn finish(self) -> Result<Graph> {
        let mut graph = self.builder.graph;
        int8::fuse(&mut graph, self.grids)?;
        Ok(graph)
    }
}
