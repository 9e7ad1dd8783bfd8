//! Frames store a variant's index, so variants are only ever added, at the end.

use serde::{Deserialize, Serialize};

use super::{Update, Verify};
use crate::Model;
use crate::kernel::{Kernel, KernelId};
use crate::model::Port;
use crate::stream::Answer;
use crate::tensor::{DType, Shape};

/// From the host. A request that repeats the last sequence number is answered but not done again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Starts a conversation. Answered by [`Reply::Hello`].
    Hello,
    /// Sets part of an input.
    WriteInput { input: usize, offset: usize, bytes: &'a [u8] },
    /// Runs one inference, on any state that the last `Run` left.
    Run,
    /// Gets a chunk of an output.
    ReadOutput { output: usize, offset: usize },
    /// Runs one inference until a page is full of [`LayerTrace`]s, from layer `first` on.
    Trace { first: usize },
    /// Gets a page of `Option<usize>`: the classes predicted for examples in the device's image.
    Classify { split: usize, first: usize, count: usize },
    /// Opens the image afresh and times one inference. Answered by [`Reply::Measured`].
    Measure,
    /// Works on the slots.
    Update(#[serde(borrow)] Update<'a>),
    /// Sets elements of a float input to these whole numbers.
    WriteFloats { input: usize, first: usize, whole: &'a [u8] },
    /// Gets a page with a [`DeviceStatus`](super::DeviceStatus).
    Status,
    /// Gets a page of [`PortType`]s, from number `first` on. It is empty after the last.
    Interface { first: usize },
    /// Verifies an image without storing it.
    Verify(#[serde(borrow)] Verify<'a>),
    /// Resets the model's state, as `Trace`, `Classify` and `Measure` do too.
    Reset,
    /// Gives the image's stream these bytes, after a reset if they are its first. Gets a page with
    /// a [`Pushed`].
    Push { is_first: bool, bytes: &'a [u8] },
}

/// From the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply<'a> {
    Hello(#[serde(borrow)] Hello<'a>),
    Done,
    Data(&'a [u8]),
    Measured(Measurement),
    /// The request failed, for the reason in this UTF-8 text.
    Refused(&'a [u8]),
    /// The device has had no `Hello` since its reset, so earlier requests may be undone.
    Restarted,
    /// At any time: the device is at work, and heard something.
    Busy,
    /// At any time: one defmt frame.
    Log(&'a [u8]),
    /// At any time: the firmware cannot go on.
    Stopped(#[serde(borrow)] Stop<'a>),
}

/// What a device is and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello<'a> {
    /// First in every version.
    pub protocol: u8,
    /// Names the firmware's ELF in the cache of the tool that built it.
    pub build: u64,
    pub board: &'a str,
    pub core: &'a str,
    /// The ticks in a second: the core's clock.
    pub clock_hz: u32,
    pub kernels: KernelSet,
    pub image_room: usize,
    pub arena_room: usize,
    /// The checksum of the image that it holds, if that is whole.
    pub image: Option<u32>,
}

/// Some kernels: bit `n % 8` of byte `n / 8` stands for number `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelSet([u8; 32]);

const _: () = assert!(
    crate::kernel::HIGHEST < 8 * size_of::<KernelSet>(),
    "the link cannot name this kernel"
);

impl KernelSet {
    pub fn of(kernels: &[Kernel]) -> Self {
        let mut bits = [0; 32];
        for KernelId(number) in kernels.iter().map(Kernel::id) {
            if let Some(byte) = bits.get_mut(usize::from(number / 8)) {
                *byte |= 1 << (number % 8);
            }
        }
        Self(bits)
    }

    pub fn contains(&self, KernelId(number): KernelId) -> bool {
        self.0.get(usize::from(number / 8)).is_some_and(|byte| byte >> (number % 8) & 1 == 1)
    }
}

/// The type and shape of a model's input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortType {
    pub is_output: bool,
    pub dtype: DType,
    pub shape: Shape,
}

impl PortType {
    /// The model's inputs, and then its outputs.
    pub fn all(model: &Model<'_>) -> impl Iterator<Item = Self> {
        let of =
            |is_output| move |port: Port| Self { is_output, dtype: port.dtype, shape: port.shape };
        model.inputs().map(of(false)).chain(model.outputs().map(of(true)))
    }
}

/// How far a stream got. It stops at an answer, whose outputs can then be read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pushed {
    pub taken: usize,
    pub answer: Option<Answer>,
}

/// What one layer cost and gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerTrace {
    pub ticks: u64,
    /// The CRC-32 of its output.
    pub checksum: u32,
}

/// What opening an image and one inference cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub opening_ticks: u64,
    pub inference_ticks: u64,
    pub stack_bytes: usize,
}

/// Why the firmware stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop<'a> {
    /// A hard fault, at this instruction and with this return address.
    Fault { pc: u32, lr: u32 },
    /// A panic, with this UTF-8 text.
    Panic(&'a [u8]),
    /// A guard byte changed, at this offset from the start of the arena.
    Guard { offset: i32 },
}
