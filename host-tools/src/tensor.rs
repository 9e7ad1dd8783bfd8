//! Tensors that own their elements.

use std::io::{self, Read};
use std::ops::{Deref, DerefMut};

use tazzina::tensor::{DType, Element, Permutation, Shape, TensorError, TensorView};
use zerocopy::IntoBytes;

use crate::Result;

/// Tensors with their names, in the order of their file or model.
pub type NamedTensors = Vec<(String, Tensor)>;

/// Bytes that are aligned for any element type, and so for an image or an arena.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AlignedBytes {
    words: Vec<u64>,
    length: usize,
}

impl AlignedBytes {
    pub fn zeroed(length: usize) -> Self {
        Self { words: vec![0; length.div_ceil(size_of::<u64>())], length }
    }

    /// An arena for `model`. A few bytes of a file can ask for more memory than there is.
    pub fn arena(model: &tazzina::Model<'_>) -> Result<Self> {
        let (length, mut trial) = (model.arena_bytes(), Vec::<u8>::new());
        if trial.try_reserve_exact(length).is_err() {
            refuse!(
                "the model needs {length} bytes of RAM, and this computer has too little free";
                "give it a smaller input with --input-shape"
            );
        }
        drop(std::hint::black_box(trial));
        Ok(Self::zeroed(length))
    }

    /// The next `length` bytes. Memory grows as they arrive, so a false length costs nothing.
    pub fn read(reader: &mut dyn Read, length: usize) -> io::Result<Self> {
        const PIECE: usize = 1 << 18;
        let (mut words, mut piece) = (Vec::new(), Self::zeroed(length.min(PIECE)));
        for start in (0..length).step_by(PIECE) {
            if length - start < piece.length {
                piece = Self::zeroed(length - start);
            }
            reader.read_exact(&mut piece)?;
            if words.len() == words.capacity() {
                let wanted = start.max(PIECE).min(length - start);
                words.try_reserve_exact(wanted.div_ceil(size_of::<u64>()))?;
            }
            words.extend_from_slice(&piece.words);
        }
        Ok(Self { words, length })
    }
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        let mut aligned = Self::zeroed(bytes.len());
        aligned.copy_from_slice(bytes);
        aligned
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.words.as_bytes()[..self.length]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.words.as_mut_bytes()[..self.length]
    }
}

/// A tensor in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    bytes: AlignedBytes,
}

impl Tensor {
    pub fn new<T: Element>(lengths: &[usize], values: &[T]) -> Result<Self> {
        Ok(TensorView::new(lengths, values)?.into())
    }

    /// A tensor of little-endian bytes.
    pub fn from_bytes(dtype: DType, shape: Shape, bytes: &[u8]) -> Result<Self> {
        Ok(TensorView::from_bytes(dtype, shape, bytes)?.into())
    }

    /// As [`from_bytes`](Self::from_bytes), without a copy.
    pub fn from_aligned(dtype: DType, shape: Shape, bytes: AlignedBytes) -> Result<Self> {
        TensorView::from_bytes(dtype, shape, &bytes)?;
        Ok(Self { dtype, shape, bytes })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn view(&self) -> TensorView<'_> {
        TensorView::from_bytes(self.dtype, self.shape, &self.bytes)
            .expect("the constructors checked this")
    }

    /// The elements, if they are of type `T`.
    pub fn values<T: Element>(&self) -> Result<&[T]> {
        Ok(self.view().values()?)
    }

    /// The same elements in another shape.
    pub fn reshaped(self, shape: Shape) -> Result<Self> {
        Self::from_aligned(self.dtype, shape, self.bytes)
    }

    /// The tensor with its axes reordered.
    pub fn permuted(&self, order: &Permutation) -> Result<Self> {
        let mut bytes = AlignedBytes::zeroed(self.bytes.len());
        let shape = *self.view().transpose(order, &mut bytes)?.shape();
        Ok(Self { dtype: self.dtype, shape, bytes })
    }

    /// The tensor in another type, as numpy casts it. A value beyond that type's range is refused.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        self.converted(dtype, |bytes| {
            let (before, after) = (self.view(), self.view().cast(dtype, bytes)?);
            if !dtype.is_float() || after.summary().infinities == 0 {
                return Ok(());
            }
            let mut pairs = before.scalars().zip(after.scalars());
            match pairs.position(|(before, after)| after.is_infinite() && !before.is_infinite()) {
                Some(index) => Err(TensorError::OutOfRange { index, dtype }),
                None => Ok(()),
            }
        })
    }

    /// The same numbers in another type. A value that would change at all is refused.
    pub fn cast_exactly(&self, dtype: DType) -> Result<Self> {
        self.converted(dtype, |bytes| self.view().cast_exactly(dtype, bytes).map(drop))
    }

    fn converted(
        &self,
        dtype: DType,
        fill: impl FnOnce(&mut [u8]) -> Result<(), TensorError>,
    ) -> Result<Self> {
        let mut bytes = AlignedBytes::zeroed(self.shape.elements() * dtype.size());
        fill(&mut bytes).map_err(|error| match error {
            TensorError::OutOfRange { index, .. } | TensorError::Inexact { index, .. } => {
                let value = self.view().scalars().nth(index).expect("the cast came to it");
                error!("{error}: it is the {} {}", self.dtype, value.display(self.dtype))
            }
            _ => error.into(),
        })?;
        Ok(Self { dtype, shape: self.shape, bytes })
    }
}

impl From<TensorView<'_>> for Tensor {
    fn from(view: TensorView<'_>) -> Self {
        Self { dtype: view.dtype(), shape: *view.shape(), bytes: view.bytes().into() }
    }
}
