//! Copying a tensor into another type, or another order of axes.

use super::{DType, MAX_RANK, Permutation, Scalar, Shape, TensorError, TensorView};

impl TensorView<'_> {
    /// Writes the tensor as `dtype` at the start of `buffer`, and returns that copy.
    ///
    /// As in numpy, floats round to the nearest, ties to even, and overflow to infinity; on
    /// becoming integers they lose their fraction. A value beyond the range of an integer type is
    /// an error, where numpy would wrap it.
    ///
    /// ```
    /// use tazzina::tensor::{DType, TensorView};
    ///
    /// let (tensor, mut buffer) = (TensorView::new(&[2], &[-1.7f32, 2.5])?, [0; 2]);
    /// assert_eq!(tensor.cast(DType::I8, &mut buffer)?.values::<i8>()?, [-1, 2]);
    /// assert!(tensor.cast(DType::U8, &mut buffer).is_err());
    /// # Ok::<(), tazzina::tensor::TensorError>(())
    /// ```
    pub fn cast<'b>(
        &self,
        dtype: DType,
        buffer: &'b mut [u8],
    ) -> Result<TensorView<'b>, TensorError> {
        self.convert(dtype, buffer, false)
    }

    /// As [`cast`](Self::cast), but a value that would change at all is an error.
    pub fn cast_exactly<'b>(
        &self,
        dtype: DType,
        buffer: &'b mut [u8],
    ) -> Result<TensorView<'b>, TensorError> {
        self.convert(dtype, buffer, true)
    }

    fn convert<'b>(
        &self,
        dtype: DType,
        buffer: &'b mut [u8],
        exactly: bool,
    ) -> Result<TensorView<'b>, TensorError> {
        let bytes = room(buffer, dtype, self.shape())?;
        if dtype == self.dtype() {
            // Copying keeps the bits of each NaN.
            bytes.copy_from_slice(self.bytes());
            return TensorView::from_bytes(dtype, *self.shape(), bytes);
        }
        let pairs = self.scalars().zip(bytes.chunks_exact_mut(dtype.size()));
        for (index, (value, element)) in pairs.enumerate() {
            let cast = value.cast(dtype).ok_or(TensorError::OutOfRange { index, dtype })?;
            if exactly && !Scalar::is_same_number(value, cast) {
                return Err(TensorError::Inexact { index, dtype });
            }
            cast.write(dtype, element);
        }
        TensorView::from_bytes(dtype, *self.shape(), bytes)
    }

    /// Writes the tensor with its axes reordered at the start of `buffer`, and returns that copy.
    ///
    /// ```
    /// use tazzina::tensor::{Layout, TensorView};
    ///
    /// let (pixels, mut buffer) = (TensorView::new(&[1, 1, 2, 3], b"rgbRGB")?, [0; 6]);
    /// let order = Layout::ChannelLast.permutation_to(Layout::ChannelFirst, 4)?;
    /// assert_eq!(*order, [0, 3, 1, 2]);
    /// assert_eq!(pixels.transpose(&order, &mut buffer)?.bytes(), b"rRgGbB");
    /// # Ok::<(), tazzina::tensor::TensorError>(())
    /// ```
    pub fn transpose<'b>(
        &self,
        order: &Permutation,
        buffer: &'b mut [u8],
    ) -> Result<TensorView<'b>, TensorError> {
        let (shape, size) = (order.apply(self.shape())?, self.dtype().size());
        let bytes = room(buffer, self.dtype(), &shape)?;
        let strides = self.shape().strides();
        let (mut position, mut source) = ([0; MAX_RANK], 0);
        for element in bytes.chunks_exact_mut(size) {
            if let Some(found) = self.bytes().get(source..source + size) {
                element.copy_from_slice(found);
            }
            // Counts as an odometer does, the last axis fastest.
            for ((at, &length), &axis) in position.iter_mut().zip(&*shape).zip(&**order).rev() {
                let stride = strides.get(axis).map_or(0, |stride| stride * size);
                if *at + 1 < length {
                    (*at, source) = (*at + 1, source + stride);
                    break;
                }
                (*at, source) = (0, source - *at * stride);
            }
        }
        TensorView::from_bytes(self.dtype(), shape, bytes)
    }
}

fn room<'b>(
    buffer: &'b mut [u8],
    dtype: DType,
    shape: &Shape,
) -> Result<&'b mut [u8], TensorError> {
    let (expected, found) = (shape.elements() * dtype.size(), buffer.len());
    buffer.get_mut(..expected).ok_or(TensorError::Bytes { expected, found })
}
