//! The kernels: one for each operator, element type and packing of weights.
//!
//! Firmware gives [`Model::open`](crate::Model::open) a list of these constants, and the linker
//! drops the others. Each stands for the fastest code that the compilation target can run; all
//! give the same integer results.

#[macro_use]
mod declare;

mod chain;
mod classical;
pub(crate) mod control;
mod convolved;
#[doc(hidden)]
pub mod depthwise;
#[doc(hidden)]
pub mod detection;
#[doc(hidden)]
pub mod elementwise;
mod footprint;
#[doc(hidden)]
pub mod gemm;
mod memory;
mod movement;
mod names;
#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod quantised;
mod reader;
mod recurrent;
#[doc(hidden)]
pub mod reduce;
mod routine;
mod signal;
mod slices;
mod table;

pub use footprint::Footprint;
pub(crate) use footprint::Work;
pub(crate) use memory::{Buffer, MAX_BANKS, Memory, Others};
pub(crate) use names::HIGHEST;
pub(crate) use reader::{Axes, Inputs, LayerReader, Operand};
pub(crate) use routine::{Job, Prepared, Routine, borrowed, unhoisted};
pub use table::*;

#[doc(inline)]
pub use crate::format::{Fault, model::KernelId};

/// The code that checks and runs one kind of layer.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    id: KernelId,
    code: Code,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Code {
    Layer(Perform),
    /// Listed like a kernel, so that the linker drops it where no model needs it.
    Control(control::Steer),
}

pub(crate) type Perform = fn(&mut LayerReader<'_>, &mut Job<'_, '_>) -> Result<(), Fault>;

impl Kernel {
    /// What images call it.
    pub const fn id(&self) -> KernelId {
        self.id
    }

    pub(crate) fn code(&self) -> Code {
        self.code
    }
}
