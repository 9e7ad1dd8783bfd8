//! Element types, shapes, layouts and borrowed tensors: the vocabulary of everything else.

mod convert;
mod dtype;
mod layout;
mod quantisation;
mod scalar;
mod shape;
mod summary;
mod view;

pub use dtype::{DType, Element};
pub use half::f16;
pub use layout::{Layout, Map, Permutation};
pub use quantisation::Quantisation;
pub use scalar::Scalar;
pub(crate) use shape::Elements;
pub use shape::{MAX_ELEMENTS, MAX_RANK, Shape, ShapeError};
pub use summary::Summary;
pub use view::{TensorError, TensorView};
