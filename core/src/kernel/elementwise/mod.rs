//! Kernels in which each output depends on the inputs at the same position: activations,
//! conversions and broadcast binary operators. `docs/kernels/elementwise.md` defines them.

pub(crate) mod add;
pub(crate) mod binary;
pub(crate) mod broadcast;
pub(crate) mod convert;
mod cycle;
pub(crate) mod int16;
pub(crate) mod numbers;
pub(crate) mod sine;
pub(crate) mod table;
pub(crate) mod unary;

pub use binary::combine_integers;
pub use unary::{evaluate, is_common};
