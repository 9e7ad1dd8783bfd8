//! The tensors section as it is stored, shared by the reader here and the host's writer.
//! `docs/sections/tensors.md` specifies it.
//!
//! ```text
//! table length | table: one Record after another | padding to 8 | each tensor, padded to 8
//! ```

use serde::{Deserialize, Serialize};

use crate::image::ALIGNMENT;
use crate::tensor::{DType, Shape};

/// One tensor, without its elements. Those follow the elements of the record before.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    pub key: &'a str,
    pub dtype: DType,
    pub shape: Shape,
}

impl Record<'_> {
    /// The bytes of its elements.
    pub(super) fn bytes(&self) -> usize {
        self.shape.elements() * self.dtype.size()
    }

    /// The bytes of its elements and their padding.
    pub(super) fn padded_bytes(&self) -> usize {
        self.bytes().next_multiple_of(ALIGNMENT)
    }
}

/// The length of a value in postcard.
pub(super) fn encoded_length(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).unwrap_or(0)
}
