//! TFLite Micro's `Signal*` operators, and TFLite's own FFT.

pub mod buffers;
pub mod fourier;
pub mod front_end;

use tazzina::op::{Op, Signal};
use tazzina::tensor::{DType, Shape};

use super::step::Step;
use crate::Result;
use crate::ir::{Encoding, ValueId};

/// What the operators usually become, for the table of operators.
pub mod typical {
    use tazzina::op::{Fft, IntegerLog, Op, Signal, Smoothing, Subtraction};

    pub const ENERGY: Op = Op::Signal(Signal::Energy { start: 0, end: 0 });
    pub const FFT: Op = Op::Signal(Signal::Fft(Fft { length: 2, inverse: false }));
    pub const FILTER_BANK: Op = Op::Signal(Signal::FilterBank { bands: 1 });
    pub const HEADROOM: Op = Op::Signal(Signal::Headroom);
    pub const INTEGER_LOG: Op =
        Op::Signal(Signal::IntegerLog(IntegerLog { input_shift: 0, scale: 1 }));
    pub const INVERSE_FFT: Op = Op::Signal(Signal::Fft(Fft { length: 2, inverse: true }));
    pub const MAGNITUDE: Op = Op::Signal(Signal::Magnitude);
    pub const NOISE_ESTIMATE: Op = Op::Signal(Signal::NoiseEstimate(Smoothing {
        weights: [[0; 2]; 2],
        input_shift: 0,
        bits: 0,
        clamps: false,
    }));
    pub const PCAN: Op = Op::Signal(Signal::Pcan { shift: 0 });
    pub const SHIFT_LEFT: Op = Op::Signal(Signal::ShiftLeft);
    pub const SQUARE_ROOT: Op = Op::Signal(Signal::SquareRoot);
    pub const SUBTRACTION: Op = Op::Signal(Signal::SpectralSubtraction(Subtraction {
        remaining: 0,
        input_shift: 0,
        bits: 0,
    }));
    pub const TAPER: Op = Op::Signal(Signal::Taper { shift: 0 });
}

impl Step<'_> {
    /// An input that has one of these types, held in that type and not as floats.
    fn input_of(&mut self, position: usize, types: &[DType]) -> Result<ValueId> {
        let value = self.input(position)?;
        let wanted = Encoding::plain(self.dtype(value));
        if !types.contains(&wanted.dtype) || self[value].encoding.quantisation.is_some() {
            let types: Vec<_> = types.iter().map(DType::to_string).collect();
            refuse!(
                "input {position} must be {} with no scale, and is {}",
                types.join(" or "),
                wanted.dtype
            );
        }
        let conversion = self.graph.producer(value).filter(|node| node.op == Op::Convert);
        match conversion.map(|node| &node.inputs[..]) {
            Some(&[source]) if self[source].encoding == wanted => Ok(source),
            _ => self.convert(value, wanted),
        }
    }

    /// The length of a value's last axis, and that axis.
    fn last_axis(&self, value: ValueId) -> Result<(usize, usize)> {
        self.axis(value, -1).map(|axis| (self[value].shape[axis], axis))
    }

    fn signal(&mut self, op: Signal, inputs: &[ValueId]) -> Result<ValueId> {
        let layer = self.layer.clone();
        self.graph.signal(&layer, op, inputs)
    }

    /// Adds state that the operator keeps for itself, and gives it in its own encoding.
    fn kept(
        &mut self,
        name: &str,
        shape: Shape,
        encoding: Encoding,
        initial: Option<ValueId>,
    ) -> Result<ValueId> {
        if self.reading.depth > 0 {
            refuse!("it keeps state, so it cannot be inside a loop or a branch");
        }
        Ok(self.state(name, shape, encoding, initial)?.0)
    }

    /// An option that is a whole number from `least` to `most`.
    fn setting(&self, key: &str, least: usize, most: usize) -> Result<usize> {
        let number = self.custom_options()?.required(key)?;
        if number.fract() != 0.0 || !(least as f64..=most as f64).contains(&number) {
            refuse!("its option {key} is {number}, and must be from {least} to {most}");
        }
        Ok(number as usize)
    }

    fn length_setting(&self, key: &str, least: usize) -> Result<usize> {
        self.setting(key, least, 1 << 20)
    }

    fn shift_setting(&self, key: &str) -> Result<u8> {
        self.setting(key, 0, 31).map(|bits| bits as u8)
    }

    fn word_setting(&self, key: &str) -> Result<u32> {
        self.setting(key, 0, u32::MAX as usize).map(|word| word as u32)
    }
}
