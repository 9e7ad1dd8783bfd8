//! A model's inputs and outputs.

use core::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::tensor::{DType, Elements, Quantisation, Shape};
use crate::wire::Reader;

/// An input or an output of a model, as its source file declares it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Port<'a> {
    /// Its name.
    pub name: &'a str,
    /// The type of its elements.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// What its integers stand for, if not themselves.
    pub quantisation: Option<Quantisation>,
    /// Where it starts in the arena.
    pub offset: usize,
}

impl<'a> Port<'a> {
    #[doc(hidden)]
    pub fn new(
        name: &'a str,
        dtype: DType,
        shape: Shape,
        quantisation: Option<Quantisation>,
        offset: usize,
    ) -> Self {
        Self { name, dtype, shape, quantisation, offset }
    }

    /// Where it lies in the arena.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset.saturating_add(self.shape.elements() * self.dtype.size())
    }
}

/// A [`Port`]'s fields, with its name left as bytes. Firmware that asks for no names then links no
/// check of UTF-8.
type Stored<'a> = (&'a [u8], DType, Shape, Option<Quantisation>, usize);

/// A checked list of ports, still as it is stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ports<'a>(Reader<'a>);

impl<'a> Ports<'a> {
    /// Reads a list whose ports are all aligned and inside the arena.
    #[inline(never)]
    pub(super) fn read(reader: &mut Reader<'a>, arena_bytes: usize) -> Option<Self> {
        let count: usize = reader.read()?;
        let start = *reader;
        for _ in 0..count {
            next_place(reader).filter(|(_, range)| range.end <= arena_bytes)?;
        }
        start.until(*reader).map(Self)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Port<'a>> + Clone {
        self.0.items().map(|(name, dtype, shape, quantisation, offset): Stored| {
            let name = str::from_utf8(name).unwrap_or_default();
            Port { name, dtype, shape, quantisation, offset }
        })
    }

    /// One of them, without its name.
    pub(super) fn nameless(self, index: usize) -> Result<Port<'a>, Error> {
        let (_, dtype, shape, quantisation, offset): Stored =
            self.0.items().nth(index).ok_or(Error::NoSuchPort { index })?;
        Ok(Port { name: "", dtype, shape, quantisation, offset })
    }

    /// The type of one, and where it lies in the arena.
    #[inline(always)]
    pub(super) fn place(self, index: usize) -> Result<(DType, Range<usize>), Error> {
        self.find(index).ok_or(Error::NoSuchPort { index })
    }

    #[inline(never)]
    fn find(mut self, index: usize) -> Option<(DType, Range<usize>)> {
        (0..index).try_for_each(|_| next_place(&mut self.0).map(drop))?;
        next_place(&mut self.0)
    }
}

/// Reads a [`Stored`] port, which must be aligned. Holding its shape would take twice the code.
#[inline(never)]
fn next_place(list: &mut Reader<'_>) -> Option<(DType, Range<usize>)> {
    let (_, dtype, Elements(elements)): (&[u8], DType, _) = list.read()?;
    let (_, offset): (Option<Quantisation>, usize) = list.read()?;
    let range = offset..offset.saturating_add(elements * dtype.size());
    offset.is_multiple_of(dtype.size()).then_some((dtype, range))
}
