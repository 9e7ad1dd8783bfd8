//! Lowers the signal operators. Their constant tables become the layer's data.

mod tables;

use tazzina::format::signal::PCAN_GAINS;
use tazzina::kernel::{self, Kernel};
use tazzina::op::{Fft, Framing, Signal};
use tazzina::tensor::{DType, Element};

use super::Lowered;
use super::lowered::in_place;
use crate::Result;
use crate::ir::{Encoding, Graph, Node, signal_types};
use tables::Tables;

pub fn lower(graph: &Graph, node: &Node, op: Signal) -> Result<Lowered> {
    let layer = Layer { graph, node };
    let (computed, output) = signal_types(op, graph[node.inputs[0]].encoding.dtype);
    let mut operands = node.inputs.iter().zip(computed).chain([(&node.outputs[0], &output)]);
    if operands.any(|(&value, &dtype)| graph[value].encoding != Encoding::plain(dtype)) {
        refuse!("{} takes {computed:?} and gives {output}", op.name());
    }
    let width = graph[node.inputs[0]].channels();
    let mut data = Tables::default();
    let mut scratch_words = 0;
    let lowered = match op {
        Signal::MicroBands(framing) => {
            layer.front_end::<i16, u16>(&framing, &mut data)?;
            scratch_words = framing.fft / 2 + 1 + framing.bands;
            Lowered::new(kernel::MICRO_BANDS, &framing)
        }
        Signal::MicroFeatures(op) => {
            data.push(layer.table::<i16>(2, PCAN_GAINS)?);
            data.log_corrections();
            Lowered::new(kernel::MICRO_FEATURES, &op)
        }
        Signal::LogMel(op) => {
            let (Framing { fft, bands, .. }, coefficients) = (op.framing, op.coefficients);
            layer.front_end::<f32, f32>(&op.framing, &mut data)?;
            if let Some(coefficients) = coefficients {
                data.push(layer.table::<f32>(3, coefficients * bands)?);
            }
            scratch_words = fft + 2 + bands + coefficients.unwrap_or(0);
            Lowered::new(kernel::LOG_MEL, &op)
        }
        Signal::Fft(op) => match output {
            DType::I16 => transform::<i16>(kernel::FFT_I16, op, &mut data),
            DType::I32 => transform::<i32>(kernel::FFT_I32, op, &mut data),
            _ => transform::<f32>(kernel::FFT_F32, op, &mut data),
        },
        Signal::Taper { shift } => {
            data.push(layer.table::<i16>(1, width)?);
            Lowered::new(kernel::TAPER_I16, &shift)
        }
        Signal::Headroom => bare(kernel::HEADROOM_I16),
        Signal::ShiftLeft => bare(kernel::SHIFT_LEFT_I16),
        Signal::Energy { start, end } => Lowered::new(kernel::ENERGY_I16, &(start, end)),
        Signal::Magnitude => bare(kernel::MAGNITUDE_F32),
        Signal::FilterBank { bands } => {
            data.filters(layer.table::<u16>(1, bands * width)?, width)?;
            Lowered::new(kernel::FILTER_BANK_U32, &bands)
        }
        Signal::SquareRoot => bare(kernel::SQUARE_ROOT_U64),
        // The estimate of one frame may replace the last one, but not the frame.
        Signal::NoiseEstimate(op) if layer.has_one_row() && layer.is_input_read_later() => {
            in_place(kernel::NOISE_ESTIMATE_U32, &op)
        }
        Signal::NoiseEstimate(op) => Lowered::new(kernel::NOISE_ESTIMATE_U32, &op),
        Signal::SpectralSubtraction(op) => Lowered::new(kernel::SPECTRAL_SUBTRACTION_U32, &op),
        Signal::Pcan { shift } => {
            data.push(layer.table::<i16>(2, PCAN_GAINS)?);
            Lowered::new(kernel::PCAN_U32, &shift)
        }
        Signal::IntegerLog(op) => {
            data.log_corrections();
            Lowered::new(kernel::LOG_U32, &op)
        }
    }?;
    let shapes = node.inputs.iter().take(computed.len()).map(|&input| graph[input].shape);
    Ok(Lowered {
        input_shapes: Some(shapes.collect()),
        data: data.into_bytes(),
        scratch: scratch_words * size_of::<u32>(),
        ..lowered
    })
}

fn bare(kernel: Kernel) -> Result<Lowered> {
    Lowered::new(kernel, &())
}

fn transform<T: tables::Fraction>(kernel: Kernel, op: Fft, data: &mut Tables) -> Result<Lowered> {
    data.fft::<T>(op)?;
    Lowered::new(kernel, &op)
}

struct Layer<'g> {
    graph: &'g Graph,
    node: &'g Node,
}

impl Layer<'_> {
    fn has_one_row(&self) -> bool {
        let input = &self.graph[self.node.inputs[0]];
        input.shape.elements() == input.channels()
    }

    fn is_input_read_later(&self) -> bool {
        let later = self.graph.nodes.iter().skip_while(|node| node.name != self.node.name).skip(1);
        later.flat_map(|node| &node.inputs).any(|input| *input == self.node.inputs[0])
    }

    /// An input that is a constant of this many elements.
    fn table<T: Element>(&self, input: usize, elements: usize) -> Result<&[T]> {
        let value = self.node.inputs.get(input).map(|&value| &self.graph[value]);
        match value.and_then(|value| value.constant.as_ref()) {
            Some(table) if table.shape().elements() == elements => table.values(),
            _ => refuse!("its input {input} must be a constant of {elements} elements"),
        }
    }

    fn front_end<T: tables::Fraction, W: Element>(
        &self,
        framing: &Framing,
        data: &mut Tables,
    ) -> Result<()> {
        let bins = framing.fft / 2 + 1;
        data.fft::<T>(Fft { length: framing.fft, inverse: false })?;
        data.push(self.table::<T>(1, framing.frame)?);
        data.filters(self.table::<W>(2, framing.bands * bins)?, bins)
    }
}
