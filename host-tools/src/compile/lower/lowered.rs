//! A lowered layer, and the common ways to make one.

use serde::Serialize;
use tazzina::kernel::{EVEN_TWINS, Kernel, KernelId};
use tazzina::tensor::Shape;
use zerocopy::{Immutable, IntoBytes};

use crate::Result;
use crate::ir::Rounding;

/// How a layer's output may share memory with an input that nothing else needs any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Not at all.
    Never,
    /// It may be exactly where an input with as many elements starts, if it is no larger.
    InPlace,
    /// It may start any whole number of pixels, of this many bytes, from the first input.
    ByPixels(usize),
    /// It may start this many bytes or more before the first input starts: the kernel works
    /// forwards, and its writing never catches up with its reading.
    Lead(usize),
}

/// A layer that lacks only its places in the arena.
#[derive(Debug)]
pub struct Lowered {
    pub kernel: KernelId,
    /// The shapes in which the kernel takes its node's first inputs, if not all in their own.
    pub input_shapes: Option<Vec<Shape>>,
    /// What the kernel reads with `LayerReader::parameters`.
    pub parameters: Vec<u8>,
    /// What it reads with `LayerReader::data`.
    pub data: Vec<u8>,
    /// The bytes that it takes with `LayerReader::scratch`. They never overlap its inputs or output.
    pub scratch: usize,
    pub overlap: Overlap,
    /// Faster ways to call the same kernel on the same data, which take more RAM. Fastest first.
    pub roomier: Vec<Roomier>,
}

/// What replaces the same fields of a [`Lowered`].
#[derive(Clone, Debug)]
pub struct Roomier {
    pub parameters: Vec<u8>,
    pub scratch: usize,
    pub overlap: Overlap,
}

impl Lowered {
    /// A layer without data, scratch or overlap.
    pub fn new(kernel: Kernel, parameters: &impl Serialize) -> Result<Self> {
        Self::with_id(kernel.id(), parameters)
    }

    pub(super) fn with_id(kernel: KernelId, parameters: &impl Serialize) -> Result<Self> {
        let parameters = postcard::to_stdvec(parameters)?;
        Ok(Self {
            kernel,
            input_shapes: None,
            parameters,
            data: Vec::new(),
            scratch: 0,
            overlap: Overlap::Never,
            roomier: Vec::new(),
        })
    }
}

/// `kernel`, or its twin for a node that rounds to even.
pub fn rounded(kernel: Kernel, rounding: Rounding) -> Kernel {
    let twins = EVEN_TWINS.iter().find(|[base, _]| base.id() == kernel.id());
    let &[double, even] = twins.expect("a kernel that rounds has a twin");
    rounding.choose(double, even)
}

/// The call that has so many bytes filled from outside the model.
pub fn feed(bytes: usize) -> Result<Lowered> {
    Ok(Lowered { input_shapes: Some(Vec::new()), ..Lowered::new(tazzina::kernel::FEED, &bytes)? })
}

pub fn in_place(kernel: Kernel, parameters: &impl Serialize) -> Result<Lowered> {
    Ok(Lowered { overlap: Overlap::InPlace, ..Lowered::new(kernel, parameters)? })
}

/// An elementwise layer with data.
pub fn in_place_with<T: IntoBytes + Immutable>(
    kernel: Kernel,
    parameters: &impl Serialize,
    data: &[T],
) -> Result<Lowered> {
    Ok(Lowered { data: data.as_bytes().to_vec(), ..in_place(kernel, parameters)? })
}

pub fn with_scratch(kernel: Kernel, parameters: &impl Serialize, words: usize) -> Result<Lowered> {
    Ok(Lowered { scratch: words * size_of::<u32>(), ..Lowered::new(kernel, parameters)? })
}
