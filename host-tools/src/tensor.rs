//! Tensors that own their elements.

use std::ops::{Deref, DerefMut};

use tazzina::tensor::{DType, Element, Shape, TensorView};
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
        TensorView::from_bytes(self.dtype, shape, &self.bytes)?;
        Ok(Self { shape, ..self })
    }

    /// The tensor with its axes reordered.
    pub fn permuted(&self, order: &tazzina::tensor::Permutation) -> Result<Self> {
        let (shape, strides, size) =
            (order.apply(&self.shape)?, self.shape.strides(), self.dtype.size());
        let mut bytes = AlignedBytes::zeroed(self.bytes.len());
        for (mut index, element) in bytes.chunks_exact_mut(size).enumerate() {
            let mut source = 0;
            for (&length, &axis) in shape.iter().zip(order.iter()).rev() {
                source += index % length * strides[axis];
                index /= length;
            }
            element.copy_from_slice(&self.bytes[source * size..][..size]);
        }
        Ok(Self { dtype: self.dtype, shape, bytes })
    }
}

impl From<TensorView<'_>> for Tensor {
    fn from(view: TensorView<'_>) -> Self {
        Self { dtype: view.dtype(), shape: *view.shape(), bytes: view.bytes().into() }
    }
}
