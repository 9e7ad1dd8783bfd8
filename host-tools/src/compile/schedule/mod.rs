//! The schedule: kernel calls over buffers.
//!
//! The graph says what is computed. The schedule says when, and where each value lies. Planning and
//! packing read only this, and [`stored`] gives it back from an image for the commands that show it.

mod build;
mod edit;
mod feed;
mod loops;
mod state;
pub mod stored;
mod views;

use std::ops::{Index, Range};

use tazzina::format::control::When;
use tazzina::kernel::KernelId;
use tazzina::tensor::{DType, Quantisation, Shape};

pub use build::build;

use super::lower::{Overlap, Roomier};
use crate::base::tensor::Tensor;
use crate::ir::ValueId;

#[derive(Clone, Default)]
pub struct Schedule {
    pub buffers: Vec<Buffer>,
    /// In running order.
    pub calls: Vec<Call>,
    /// In the order in which they begin, an outer one before those within it.
    pub loops: Vec<Loop>,
    /// The call before which an inference may end, if its outputs are not wanted.
    pub settled: Option<usize>,
    pub inputs: Vec<Endpoint>,
    pub outputs: Vec<Endpoint>,
}

/// Calls that are repeated.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Never empty.
    pub calls: Range<usize>,
    pub turns: u16,
    /// Floats that end the loop if they are 0, each tested before the call at a position. That may
    /// be the end of `calls`, but not inside an inner loop.
    pub exits: Vec<(usize, Operand)>,
    /// A buffer that it fills, one that it uses up, and how many bytes before that the first may start.
    pub overlap: Option<(BufferId, BufferId, usize)>,
}

/// A buffer's position in [`Schedule::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub usize);

#[derive(Clone, Debug)]
pub struct Buffer {
    pub region: Region,
    /// From the start of its region. Planning sets it.
    pub offset: usize,
    pub size: usize,
    pub lifetime: Lifetime,
    /// What it holds from the start, if it is a constant.
    pub contents: Option<Tensor>,
}

impl Buffer {
    pub fn working(size: usize, lifetime: Lifetime) -> Self {
        Self { region: Region::Arena, offset: 0, size, lifetime, contents: None }
    }

    pub fn constant(contents: Tensor) -> Self {
        let (region, size) = (Region::Constants, contents.bytes().len());
        Self { region, offset: 0, size, lifetime: Lifetime::Kept, contents: Some(contents) }
    }
}

/// A memory that buffers are placed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// The RAM that the application lends.
    Arena,
    /// A part of the flash image.
    Constants,
}

/// How long a buffer's bytes must last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// While one call runs.
    Call,
    /// From the call that first writes it to the last that reads it, in one turn of a loop.
    Turn,
    /// The same, and throughout each loop that uses it.
    Inference,
    /// From one inference to the next, so no other buffer ever has its bytes. In the arena, that
    /// is the model's state.
    Kept,
}

/// A tensor inside a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub buffer: BufferId,
    /// From the start of the buffer.
    pub offset: usize,
    pub dtype: DType,
    pub shape: Shape,
}

impl Operand {
    /// Its bytes, from the start of its buffer.
    pub fn bytes(&self) -> Range<usize> {
        self.offset..self.offset + self.shape.elements() * self.dtype.size()
    }
}

/// One run of a kernel.
#[derive(Clone, Debug)]
pub struct Call {
    pub kernel: KernelId,
    /// The kernel's parameter struct, encoded.
    pub parameters: Vec<u8>,
    /// Its packed weights and tables.
    pub data: Vec<u8>,
    /// Each with the shape that the kernel takes it in.
    pub inputs: Vec<(Operand, Shape)>,
    pub output: Operand,
    /// Which rows of its layer's output it computes, if not all. Its operands hold only those rows
    /// and the ones that they need.
    pub rows: Option<Range<usize>>,
    pub scratch: Option<BufferId>,
    pub overlap: Overlap,
    /// What it could do with more RAM, fastest first.
    pub roomier: Vec<Roomier>,
    pub layer: Origin,
    pub repeat: Repeat,
}

/// When a call runs, and how it differs from one time to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repeat {
    pub when: When,
    /// The bytes by which its output and then each input move. Any others stay.
    pub strides: Vec<isize>,
    /// Whether it is a further call of the layer before, and so has no note of its own.
    pub continues: bool,
}

/// The node that a call comes from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub name: String,
    pub op: &'static str,
    pub output: ValueId,
    /// Its output's type, but int8 where floats come from int8 accumulators.
    pub dtype: DType,
    pub macs: u64,
    /// Of its whole output, if each call writes only some rows.
    pub shape: Option<Shape>,
}

/// An input or output of the model.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub name: String,
    pub operand: Operand,
    pub quantisation: Option<Quantisation>,
}

impl Schedule {
    /// Where an operand starts in its region.
    pub fn offset(&self, operand: &Operand) -> usize {
        self[operand.buffer].offset + operand.offset
    }

    /// The calls of each layer.
    pub fn layers(&self) -> impl Iterator<Item = &[Call]> {
        self.calls.chunk_by(|_, next| next.repeat.continues)
    }

    /// Frees the weights and constants, once an image holds them.
    pub fn drop_data(&mut self) {
        self.calls.iter_mut().for_each(|call| call.data = Vec::new());
        self.buffers.iter_mut().for_each(|buffer| buffer.contents = None);
    }
}

impl Index<BufferId> for Schedule {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }
}
