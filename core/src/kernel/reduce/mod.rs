//! Kernels that combine the elements along axes. `docs/kernels/reduce.md` defines them.

pub(crate) mod arg_max;
pub(crate) mod arg_max_i8;
pub(crate) mod axes;
pub(crate) mod cumulative;
pub(crate) mod int16;
pub(crate) mod mean;
pub(crate) mod softmax;

pub use mean::adjacent_axes;
pub use softmax::reciprocal;
