//! Runs a graph on the host, showing every value as real numbers.

use tazzina::model::{Finished, Progress};
use tazzina::tensor::{DType, Quantisation, Shape};

use super::calibration::Calibration;
use super::trace::{Tenants, Trace};
use crate::Result;
use crate::base::image_file::ImageFile;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::compile::emit::{Emitted, emit};
use crate::compile::passes;
use crate::compile::schedule::Operand;
use crate::ir::{Facts, Graph, Value, ValueId};
use crate::target::Tuning;

pub struct Probe {
    /// Its state is its last inputs and outputs, which sessions feed back.
    graph: Graph,
    initial: Vec<Tensor>,
    emitted: Emitted,
    tenants: Tenants,
    image: ImageFile,
}

impl Probe {
    pub fn new(graph: &Graph) -> Result<Self> {
        let mut graph = graph.clone();
        let initial = graph.expose_state()?;
        passes::legalise(&mut graph)?;
        let mut emitted = emit(graph.clone(), Tuning::Portable)?;
        let image = ImageFile::assemble(&std::mem::take(&mut emitted.sections))?;
        let tenants = Tenants::new(&emitted.operands);
        Ok(Self { graph, initial, tenants, emitted, image })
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

/// A value's elements, from each time that it was written.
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
        let Probe { graph, emitted: Emitted { schedule, operands, .. }, tenants, .. } = self.probe;
        let place = |value| {
            let start = schedule.offset(&operands[&value]);
            start..start + graph[value].bytes()
        };
        let stateful = graph.nodes.iter().filter(|node| Facts::of(&node.op).updates_state);
        let stateful: Vec<_> = stateful.map(|node| node.output()).collect();
        let mut trace = Trace::default();
        let mut show = |trace: &mut Trace| {
            trace
                .take()
                .iter()
                .for_each(|(&value, bytes)| observe(value, Elements(&graph[value], bytes)));
        };
        let mut runner = self.model.runner(&mut self.arena)?;
        for (index, (port, input)) in
            graph.inputs.iter().zip(inputs.iter().chain(&self.state)).enumerate()
        {
            runner.input_bytes(index)?.copy_from_slice(input.bytes());
            let Operand { buffer, offset, .. } = operands[&port.value];
            trace.record(tenants, buffer, offset, input.bytes());
        }
        let (layers, mut progress) = (Vec::from_iter(schedule.layers()), Progress::WithinLayer);
        while progress != Progress::Done {
            let mut finished = None;
            progress = runner.advance(usize::MAX, Some(&mut finished))?;
            let Some(Finished { layer, output, .. }) = finished else { continue };
            let buffers = layers[layer].iter().map(|call| call.output.buffer);
            let start_in = |buffer| {
                let start = output.start.checked_sub(schedule[buffer].offset)?;
                (start < schedule[buffer].size).then_some((buffer, start))
            };
            if let Some((buffer, start)) = buffers.filter_map(start_in).next() {
                trace.record(tenants, buffer, start, runner.bytes(output)?);
            }
            // A recurrent kernel writes its state to its last input.
            let call = &layers[layer][0];
            if let Some((state, _)) =
                call.inputs.last().filter(|_| stateful.contains(&call.layer.output))
            {
                let start = schedule.offset(state);
                let bytes = runner.bytes(start..start + state.bytes().len())?;
                trace.record(tenants, state.buffer, state.offset, bytes);
            }
            // A value of a loop is shown once, with all its turns.
            if schedule.loops.is_empty() {
                show(&mut trace);
            }
        }
        trace.finish();
        show(&mut trace);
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
        match encoding.dtype {
            DType::F32 => bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect(),
            DType::I8 => bytes.iter().map(|&q| affine.dequantise((q as i8).into())).collect(),
            _ => self.exactly().into_iter().map(|real| real as f32).collect(),
        }
    }

    /// As [`reals`](Self::reals), with room for large labels.
    fn exactly(&self) -> Vec<f64> {
        let Self(Value { encoding, .. }, bytes) = *self;
        let shape = Shape::new(&[bytes.len() / encoding.dtype.size()]);
        let tensor = shape.ok().and_then(|it| Tensor::from_bytes(encoding.dtype, it, bytes).ok());
        let Some(view) = tensor.as_ref().map(Tensor::view) else { return Vec::new() };
        let Quantisation { scale, zero_point } = encoding.affine();
        view.scalars().map(|x| (x.to_f64() - f64::from(zero_point)) * f64::from(scale)).collect()
    }
}
