//! The rules that hold between any two passes.

use std::collections::HashSet;

use tazzina::op::{Clamp, Op};

use super::{Encoding, Facts, Graph, Int8Rule, Node, ValueId, Weights};
use crate::Result;
use crate::base::error::Context;

impl Graph {
    /// Checks the graph that `pass` has left, in tests and debug builds.
    pub fn verify_after(&self, pass: &str) -> Result<()> {
        if cfg!(any(test, debug_assertions)) {
            let verified = self.verify().help("this is a fault in tazzina; please report it");
            verified.at(|| format!("after the pass {pass}"))?;
        }
        Ok(())
    }

    /// Fails unless each value is written once before it is read, and each node suits its operator.
    pub fn verify(&self) -> Result<()> {
        let mut written: HashSet<_> = self.entries().collect();
        for node in &self.nodes {
            self.verify_node(node, &mut written).at(|| format!("layer {:?}", node.name))?;
        }
        self.verify_loops()?;
        for state in &self.state {
            if !self.is_ready(state.after, &written) {
                refuse!("nothing writes the state {:?}", state.name);
            }
            self.verify_state(state).at(|| format!("the state {:?}", state.name))?;
        }
        match self.outputs.iter().find(|port| !self.is_ready(port.value, &written)) {
            Some(port) => refuse!("nothing writes the output {:?}", port.name),
            None => Ok(()),
        }
    }

    fn is_ready(&self, value: ValueId, written: &HashSet<ValueId>) -> bool {
        written.contains(&value) || self[value].constant.is_some()
    }

    fn verify_node(&self, node: &Node, written: &mut HashSet<ValueId>) -> Result<()> {
        if let Some(index) = node.inputs.iter().position(|&input| !self.is_ready(input, written)) {
            refuse!("input {index} is read before it is written");
        }
        for &input in &node.inputs {
            let value = &self[input];
            let declared = (value.encoding.dtype, value.shape);
            if value.constant.as_ref().is_some_and(|it| (it.dtype(), *it.shape()) != declared) {
                refuse!("a constant is not {} {}", declared.0, declared.1);
            }
        }
        let facts = Facts::of(&node.op);
        if node.outputs.len() != facts.outputs {
            refuse!("it has {} outputs, not {}", node.outputs.len(), facts.outputs);
        }
        let shapes: Vec<_> = node.inputs.iter().map(|&input| self[input].shape).collect();
        let shape = node.op.output_shape(&shapes, self.layout)?;
        for (index, &output) in node.outputs.iter().enumerate() {
            let shape = if facts.updates_state && index == 1 { shapes[1] } else { shape };
            if self[output].shape != shape {
                refuse!("its output is {}, and its operator gives {shape}", self[output].shape);
            }
            if self[output].constant.is_some() || !written.insert(output) {
                refuse!("its output is written twice");
            }
        }
        if node.clamp != Clamp::NONE && !facts.takes_clamp {
            refuse!("{} takes no activation", node.op.name());
        }
        if let Some(weights) = &node.weights {
            weights.check(&node.op, &shapes[0], self.layout)?;
        }
        self.verify_encodings(node)
    }

    /// Kernels cannot see encodings, so a graph that broke these rules would give wrong numbers.
    /// Lowering checks them in every build.
    pub fn verify_encodings(&self, node: &Node) -> Result<()> {
        let (first, output) = (self[node.inputs[0]].encoding, self[node.output()].encoding);
        let rule = Int8Rule::of(&node.op).in_type(output.dtype);
        let is_int8 = first.quantisation.is_some();
        if node.weights.as_ref().is_some_and(|it| matches!(it, Weights::Float { .. }) == is_int8) {
            refuse!("its weights do not have its input's type");
        }
        // A signal operator has types of its own, which its lowering checks.
        if matches!(node.op, Op::Signal(_)) {
            return Ok(());
        }
        // The table of a classical model is words.
        if matches!(node.op, Op::Classical(_)) && [first, output] == [Encoding::FLOAT; 2] {
            return Ok(());
        }
        // Lowering chooses a kernel by the types of all the inputs.
        if Facts::of(&node.op).updates_state {
            if self[node.outputs[1]].encoding != self[node.inputs[1]].encoding
                || first.dtype != output.dtype
            {
                refuse!("its outputs do not have the types of its input and its state");
            }
            return Ok(());
        }
        // A reshape may be there to give the same integers another meaning.
        if matches!(node.op, Op::Convert | Op::Reshape(_) | Op::Loop(..))
            || self.dequantises(node)
            || self.widens_softmax(node)
        {
            return Ok(());
        }
        if node.indices().iter().any(|&indices| self[indices].encoding != Encoding::FLOAT) {
            refuse!("its indices are not floats");
        }
        for (index, &operand) in node.operands().iter().enumerate() {
            let own = self[operand].encoding;
            if own.dtype != output.dtype {
                refuse!("input {index} is {}, and its output is {}", own.dtype, output.dtype);
            }
            if rule == Int8Rule::Shared && own.affine() != output.affine() {
                refuse!("input {index} does not have its output's scale and zero point");
            }
        }
        match (rule, node.op) {
            (Int8Rule::Never, op) if is_int8 => refuse!("{} has no int8 kernel", op.name()),
            // A table can give a function any scale, and the kernel of softmax cannot.
            (Int8Rule::Fixed(fixed), Op::Softmax(_)) if is_int8 && output.affine() != fixed => {
                let (steps, zero_point) = (1.0 / fixed.scale, fixed.zero_point);
                refuse!("its output must have scale 1/{steps} and zero point {zero_point}")
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use tazzina::op::{Binary, Function};
    use tazzina::tensor::{DType, Shape};

    use super::*;

    /// `y = x + tanh(x)`.
    fn sound() -> Graph {
        let mut graph = Graph::new("net");
        let x = graph.input("x", Shape::new(&[1, 4]).unwrap(), Encoding::FLOAT);
        let tanh = graph.add("tanh", Op::Unary(Function::Tanh), &[x]).unwrap();
        let sum = graph.add("sum", Op::Binary(Binary::Add), &[x, tanh]).unwrap();
        graph.output("y", sum);
        graph
    }

    #[test]
    fn a_broken_graph_is_refused_with_the_pass_and_the_layer() {
        fn tanh(graph: &mut Graph) -> &mut crate::ir::Value {
            let output = graph.nodes[0].output();
            &mut graph[output]
        }
        type Damage = fn(&mut Graph);
        let damages: [(Damage, &str); 6] = [
            (|graph| graph.nodes.swap(0, 1), "\"sum\": input 1 is read before"),
            (|graph| _ = graph.nodes.pop(), "nothing writes the output \"y\""),
            (|graph| graph.nodes.push(graph.nodes[0].clone()), "written twice"),
            (|graph| graph.nodes[0].clamp = Clamp::RELU, "Tanh takes no activation"),
            (|graph| tanh(graph).shape = Shape::SCALAR, "its operator gives 1x4"),
            (|graph| tanh(graph).encoding.dtype = DType::I64, "input 0 is f32"),
        ];
        sound().verify().unwrap();
        for (damage, words) in damages {
            let mut graph = sound();
            damage(&mut graph);
            let message = graph.verify_after("careless").unwrap_err().to_string();
            assert!(message.starts_with("after the pass careless: "), "{message}");
            assert!(message.contains(words), "{message}");
        }
    }
}
