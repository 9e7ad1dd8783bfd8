//! Element types, shapes, layouts and borrowed tensors: the vocabulary of everything else.

mod dtype;
mod layout;
mod quantisation;
mod shape;
mod view;

pub use dtype::{DType, Element};
pub use half::f16;
pub use layout::{Layout, Map, Permutation};
pub use quantisation::Quantisation;
pub use shape::{MAX_ELEMENTS, MAX_RANK, Shape, ShapeError};
pub use view::{TensorError, TensorView};
