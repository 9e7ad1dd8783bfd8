//! Runs a graph on the host, showing every value as real numbers.

use tazzina::model::Progress;
use tazzina::tensor::{DType, Quantisation, TensorView};
use zerocopy::FromBytes;

use super::calibration::Calibration;
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::compile::emit::{Emitted, emit};
use crate::compile::passes;
use crate::ir::{Graph, Value, ValueId};
use crate::target::Tuning;

pub struct Probe {
    /// Its state is its last inputs and outputs, which sessions feed back.
    graph: Graph,
    initial: Vec<Tensor>,
    emitted: Emitted,
    image: ImageFile,
}

impl Probe {
    pub fn new(graph: &Graph) -> Result<Self> {
        let mut graph = graph.clone();
        let initial = graph.expose_state()?;
        passes::legalise(&mut graph)?;
        let mut emitted = emit(graph.clone(), Tuning::Portable)?;
        let image = ImageFile::assemble(&std::mem::take(&mut emitted.sections))?;
        Ok(Self { graph, initial, emitted, image })
    }

    /// Opens the model once, for any number of inferences.
    pub fn start(&self) -> Result<Session<'_>> {
        let model = self.image.model()?;
        let arena = AlignedBytes::arena(&model)?;
        Ok(Session { probe: self, model, arena, state: self.initial.clone(), next_run: 0 })
    }
}

pub struct Session<'p> {
    probe: &'p Probe,
    model: tazzina::Model<'p>,
    arena: AlignedBytes,
    /// What the run numbered `next_run` starts from.
    state: Vec<Tensor>,
    next_run: usize,
}

/// A value's elements, while they are in the arena.
pub struct Elements<'a>(&'a Value, &'a [u8]);

impl Session<'_> {
    /// One inference. It shows `observe` each input and each node's output, and gives the outputs.
    /// A model with state first catches up on the runs that lead to this one.
    pub fn run(
        &mut self,
        data: &Calibration,
        run: usize,
        observe: impl FnMut(ValueId, Elements<'_>),
    ) -> Result<Vec<Vec<f64>>> {
        let start = data.reset_before(run);
        if !(start + 1..=run).contains(&self.next_run) {
            (self.state, self.next_run) = (self.probe.initial.clone(), start);
        }
        for earlier in self.next_run..run {
            self.infer(&data.inputs(earlier)?, |_, _| ())?;
        }
        self.next_run = run + 1;
        self.infer(&data.inputs(run)?, observe)
    }

    fn infer(
        &mut self,
        inputs: &[Tensor],
        mut observe: impl FnMut(ValueId, Elements<'_>),
    ) -> Result<Vec<Vec<f64>>> {
        let Probe { graph, emitted: Emitted { schedule, operands, .. }, .. } = self.probe;
        let place = |value| {
            let start = schedule.offset(&operands[&value]);
            start..start + graph[value].bytes()
        };
        let mut runner = self.model.runner(&mut self.arena)?;
        for (index, (port, input)) in
            graph.inputs.iter().zip(inputs.iter().chain(&self.state)).enumerate()
        {
            runner.input_bytes(index)?.copy_from_slice(input.bytes());
            observe(port.value, Elements(&graph[port.value], input.bytes()));
        }
        let mut calls = schedule.calls.iter().peekable();
        for node in &graph.nodes {
            // A view has no call.
            if calls.next_if(|call| call.layer.output == node.output()).is_some() {
                while runner.step(usize::MAX)? == Progress::WithinLayer {}
            }
            observe(
                node.output(),
                Elements(&graph[node.output()], &runner.arena()[place(node.output())]),
            );
        }
        let outputs = graph.outputs.len() - self.state.len();
        for (index, state) in (outputs..).zip(&mut self.state) {
            *state = runner.output_tensor(index)?.into();
        }
        let output = |value| Elements(&graph[value], &runner.arena()[place(value)]).exactly();
        Ok(graph.outputs[..outputs].iter().map(|port| output(port.value)).collect())
    }
}

impl Elements<'_> {
    pub fn channels(&self) -> usize {
        self.0.channels()
    }

    pub fn reals(&self) -> Vec<f32> {
        let Self(Value { encoding, .. }, bytes) = *self;
        let affine = encoding.affine();
        match (encoding.dtype, <[f32]>::ref_from_bytes(bytes)) {
            (DType::F32, Ok(floats)) => floats.to_vec(),
            (DType::I8, _) => bytes.iter().map(|&q| affine.dequantise((q as i8).into())).collect(),
            _ => self.exactly().into_iter().map(|real| real as f32).collect(),
        }
    }

    /// As [`reals`](Self::reals), with room for large labels.
    fn exactly(&self) -> Vec<f64> {
        let Self(Value { shape, encoding, .. }, bytes) = *self;
        let view =
            TensorView::from_bytes(encoding.dtype, *shape, bytes).expect("the plan aligns it");
        let Quantisation { scale, zero_point } = encoding.affine();
        view.scalars().map(|x| (x.to_f64() - f64::from(zero_point)) * f64::from(scale)).collect()
    }
}
