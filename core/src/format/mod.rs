//! What an image stores: section tags, the model's records, and each kernel's parameters and
//! weight layouts. The host writes these types and the device reads them.
//!
//! Fields and variants are stored in order, so a released type never changes. A kernel that has no
//! struct here takes its [operator](crate::op) as its parameters. `docs/kernels` has the bytes.

#[macro_use]
mod fields;
pub mod chain;
pub mod classical;
pub mod narrow;

pub mod control;
pub mod depthwise;
pub mod elementwise;
mod fault;
pub mod gemm;
pub mod int16;
pub mod model;
pub mod movement;
pub mod pool;
pub mod quantised;
pub mod recurrent;
pub mod reduce;
pub mod requantise;
mod section;
pub mod sigmoid;
pub mod signal;
pub mod stream;
pub mod walk;
pub mod weights;

pub use fault::Fault;
pub(crate) use fields::Fields;
pub use section::SectionTag;
