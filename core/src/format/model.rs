//! The model section as it is stored, shared by the reader here and the host's writer.
//!
//! ```text
//! Head | input Ports | output Ports | padding to 8 | constants | each layer's data, in order
//! ```

use serde::{Deserialize, Serialize};

use crate::tensor::Shape;
use crate::wire::Reader;

/// The largest arena. An offset into one plus a tensor's bytes still fits 32 bits.
pub const MAX_ARENA_BYTES: usize = 1 << 30;

/// Each layer's data is a whole number of words of this many bytes.
pub const WORD: usize = 4;

/// The start of the section.
#[derive(Debug, Serialize, Deserialize)]
pub struct Head<'a> {
    pub arena_bytes: usize,
    /// The length of the constants that layers take as inputs: a multiple of 8.
    pub constant_bytes: usize,
    /// One [`Record`] after another.
    pub layers: &'a [u8],
}

/// The parts of the section that its calls are read from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Program<'a> {
    pub(crate) records: &'a [u8],
    /// The constants, and then each layer's own data.
    pub(crate) data: &'a [u8],
    pub(crate) constant_bytes: usize,
}

impl<'a> Program<'a> {
    pub(crate) fn constants(&self) -> &'a [u8] {
        self.data.get(..self.constant_bytes).unwrap_or_default()
    }

    /// The layers' own data, from this offset on.
    pub(crate) fn own_data(&self, offset: usize) -> Option<&'a [u8]> {
        self.data.get(self.constant_bytes + offset..)
    }

    /// The record at this offset, and the offset of the next.
    #[inline(always)]
    pub(crate) fn record_at(&self, offset: usize) -> Option<(Record<'a>, usize)> {
        let mut records = Reader::new(self.records.get(offset..)?);
        Some((Record::read(&mut records)?, self.records.len() - records.rest().len()))
    }
}

/// One layer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    pub kernel: KernelId,
    /// A [`Wiring`], that many [`Input`]s, then the kernel's own parameters.
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// As deserialising does, but faster.
    #[inline(always)]
    fn read(records: &mut Reader<'a>) -> Option<Self> {
        let [kernel, length] = match *records.rest() {
            [kernel @ ..0x80, length @ ..0x80, ref rest @ ..] => {
                *records = Reader::new(rest);
                [kernel.into(), length.into()]
            }
            _ => records.numbers()?,
        };
        Some(Self { kernel: KernelId(kernel.try_into().ok()?), body: records.take(length)? })
    }
}

/// Where a layer writes, and how much it reads. The lengths of its output and scratch follow from
/// its inputs and parameters.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wiring {
    pub output: usize,
    pub scratch: usize,
    pub data_words: usize,
    pub inputs: usize,
}

impl Wiring {
    /// As deserialising does, but faster.
    #[inline(always)]
    pub(crate) fn read(body: &mut Reader<'_>) -> Option<Self> {
        let [output, scratch, data_words, inputs] = body.numbers()?;
        Some(Self { output, scratch, data_words, inputs })
    }
}

/// One input of a layer. The kernel knows its type.
#[derive(Debug, Serialize, Deserialize)]
pub struct Input {
    pub place: Place,
    pub shape: Shape,
}

/// A byte offset into the arena or the constants, with which of them in its lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place(pub(crate) usize);

impl Place {
    pub const fn arena(offset: usize) -> Self {
        Self(offset << 1)
    }

    pub const fn constant(offset: usize) -> Self {
        Self(offset << 1 | 1)
    }

    pub const fn is_constant(self) -> bool {
        self.0 & 1 == 1
    }

    pub const fn offset(self) -> usize {
        self.0 >> 1
    }

    /// The place `repeat` strides further on, if each is a multiple of `alignment`.
    pub(crate) fn moved(self, stride: isize, repeat: u16, alignment: usize) -> Option<Self> {
        let distance = stride.checked_mul(2 * repeat as isize)?;
        let is_aligned = stride.cast_unsigned() & (alignment - 1) == 0;
        self.0.checked_add_signed(distance).filter(|_| is_aligned).map(Self)
    }
}

/// The number by which an image names an operator, an element type and a packing of weights.
/// It is displayed as the name of the kernel's constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct KernelId(pub u16);

impl KernelId {
    /// Marks a [control record](super::control).
    pub(crate) const CONTROL: Self = Self(50);
}
