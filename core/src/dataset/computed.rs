use core::marker::PhantomData;

use zerocopy::FromBytes;

use super::{Dataset, DatasetError, Label, expect_example};
use crate::Error;
use crate::tensor::{DType, Element, Shape, TensorError};

/// Examples that a function makes when they are asked for.
#[derive(Clone, Debug)]
pub struct Computed<T, F> {
    len: usize,
    shape: Shape,
    compute: F,
    element: PhantomData<T>,
}

impl<T: Element, F: FnMut(usize, &mut [T]) -> Label> Computed<T, F> {
    /// `compute` gets an index below `len` and one example's elements to fill. It gives the label.
    pub fn new(len: usize, shape: Shape, compute: F) -> Self {
        Self { len, shape, compute, element: PhantomData }
    }
}

impl<T: Element, F: FnMut(usize, &mut [T]) -> Label> Dataset for Computed<T, F> {
    fn len(&self) -> usize {
        self.len
    }

    fn dtype(&self) -> DType {
        T::DTYPE
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read_bytes(&mut self, index: usize, example: &mut [u8]) -> Result<Label, DatasetError> {
        expect_example(self, index, example)?;
        let misaligned = TensorError::Misaligned { needed: align_of::<T>() };
        Ok((self.compute)(index, <[T]>::mut_from_bytes(example).map_err(|_| misaligned)?))
    }
}

/// A slow dataset, with up to `SLOTS` of its examples kept in RAM.
///
/// Example `i` goes in slot `i % SLOTS`, so any `SLOTS` neighbours are all kept.
#[derive(Debug)]
pub struct Cached<'m, D, const SLOTS: usize> {
    source: D,
    memory: &'m mut [u8],
    /// The index and the label of the example in each slot.
    slots: [Option<(usize, Label)>; SLOTS],
}

impl<'m, D: Dataset, const SLOTS: usize> Cached<'m, D, SLOTS> {
    /// `memory` needs `SLOTS` times the source's [`example_bytes`](Dataset::example_bytes).
    pub fn new(source: D, memory: &'m mut [u8]) -> Result<Self, DatasetError> {
        const { assert!(SLOTS > 0, "a cache needs a slot") };
        let (needed, found) = (source.example_bytes().saturating_mul(SLOTS), memory.len());
        if found < needed {
            return Err(Error::BufferTooSmall { needed, found }.into());
        }
        Ok(Self { source, memory, slots: [None; SLOTS] })
    }
}

impl<D: Dataset, const SLOTS: usize> Dataset for Cached<'_, D, SLOTS> {
    fn len(&self) -> usize {
        self.source.len()
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn shape(&self) -> Shape {
        self.source.shape()
    }

    fn read_bytes(&mut self, index: usize, example: &mut [u8]) -> Result<Label, DatasetError> {
        expect_example(self, index, example)?;
        let copies = self.memory.chunks_exact_mut(example.len().max(1));
        match self.slots.iter_mut().zip(copies).nth(index % SLOTS) {
            Some((&mut Some((held, label)), copy)) if held == index => {
                example.iter_mut().zip(copy).for_each(|(byte, kept)| *byte = *kept);
                Ok(label)
            }
            Some((slot, copy)) => {
                let label = self.source.read_bytes(index, example)?;
                copy.iter_mut().zip(example).for_each(|(kept, byte)| *kept = *byte);
                *slot = Some((index, label));
                Ok(label)
            }
            None => self.source.read_bytes(index, example),
        }
    }
}
