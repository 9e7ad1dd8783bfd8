//! The kernels of [`Quantised`](crate::op::Quantised) operators. `docs/kernels/quantised.md`
//! defines them.

mod fixed_point;
pub(crate) mod lanes;
pub(crate) mod pairs;
pub(crate) mod root;

pub use fixed_point::rsqrt;
