//! Kernels that move elements or resample maps. `docs/kernels/movement.md` defines them.

pub(crate) mod blocks;
pub(crate) mod concat;
pub(crate) mod copy;
pub(crate) mod resize;
