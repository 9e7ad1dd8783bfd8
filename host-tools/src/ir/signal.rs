//! The element types of the signal operators, which unlike others change type as they go.

use tazzina::op::{Op, Signal};
use tazzina::tensor::DType;

use super::{Encoding, Graph, ValueId};
use crate::Result;

/// The types of the inputs that are not tables, and of the output. Only an FFT has a choice, which
/// its `first` input makes.
pub fn signal_types(op: Signal, first: DType) -> (&'static [DType], DType) {
    use DType::{F32, I16, I32, U32, U64};
    match op {
        Signal::MicroBands(_) | Signal::Energy { .. } => (&[I16], U32),
        Signal::MicroFeatures(_) => (&[U32; 2], F32),
        Signal::LogMel(_) => (&[I16], F32),
        Signal::Fft(_) if first == I16 => (&[I16], I16),
        Signal::Fft(_) if first == I32 => (&[I32], I32),
        Signal::Fft(_) | Signal::Magnitude => (&[F32], F32),
        Signal::Taper { .. } => (&[I16], I16),
        Signal::Headroom => (&[I16], I32),
        Signal::ShiftLeft => (&[I16, I32], I16),
        Signal::FilterBank { .. } => (&[U32], U64),
        Signal::SquareRoot => (&[U64, I32], U32),
        Signal::NoiseEstimate(_) => (&[U32; 3], U32),
        Signal::SpectralSubtraction(_) | Signal::Pcan { .. } => (&[U32; 2], U32),
        Signal::IntegerLog(_) => (&[U32], I16),
    }
}

impl Graph {
    /// Appends a signal operator, whose output has the type that goes with it.
    pub fn signal(&mut self, name: &str, op: Signal, inputs: &[ValueId]) -> Result<ValueId> {
        let output = self.add(name, Op::Signal(op), inputs)?;
        self[output].encoding = Encoding::plain(signal_types(op, self[inputs[0]].encoding.dtype).1);
        Ok(output)
    }
}
