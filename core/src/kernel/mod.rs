//! The kernels: one for each operator, element type and packing of weights.
//!
//! Firmware gives [`Model::open`](crate::Model::open) a list of these constants, and the linker
//! drops the others. Each stands for the fastest code that the compilation target can run; all
//! give the same integer results.

/// Declares a family of kernels: a constant for each, and the family's lists.
///
/// `10 POOLING_F32 = pooling::Float;` says that images name `POOLING_F32` by the number 10, and
/// that `pooling::Float::prepare(&mut Layer)` gives its [`Routine`]. A value after the type, and a
/// comma, is a second argument for `prepare`.
macro_rules! kernels {
    ($($(#[$doc:meta])* $id:literal $name:ident = $routine:ty $(, $argument:expr)?;)*) => {
        /// The constants, for `kernel` to export.
        pub(super) mod constants {
            #[allow(unused_imports, reason = "names the routines")]
            use super::*;
            $(
                $(#[$doc])*
                pub const $name: $crate::kernel::Kernel = $crate::kernel::Kernel {
                    id: $crate::kernel::KernelId($id),
                    perform: |layer, job| match &<$routine>::prepare(layer $(, $argument)?) {
                        // Borrowed, since `?` would put a second copy on the stack.
                        Ok(routine) => job.perform(routine, layer),
                        Err(fault) => Err(*fault),
                    },
                };
            )*
        }
        pub(super) const FAMILY: $crate::kernel::family::Family = $crate::kernel::family::Family {
            kernels: &[$(constants::$name),*],
            names: &[$(($id, stringify!($name))),*],
        };
    };
}

#[doc(hidden)]
pub mod channelwise;
#[doc(hidden)]
pub mod dense;
mod family;
#[doc(hidden)]
pub mod general;
#[cfg(helium)]
mod helium;
mod layer;
mod memory;
#[doc(hidden)]
pub mod requantise;
mod routine;

pub use channelwise::constants::*;
pub use dense::constants::*;
pub use family::{ALL, KernelId};
pub use general::constants::*;
pub use layer::Footprint;
pub(crate) use layer::{Inputs, Layer, Operand};
pub(crate) use memory::{Buffer, Memory, Others};
pub use routine::Fault;
pub(crate) use routine::{Job, Routine, Work};

/// The code that checks and runs one kind of layer.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    id: KernelId,
    perform: fn(&mut Layer<'_>, &mut Job<'_>) -> Result<(), Fault>,
}

impl Kernel {
    /// What images call it.
    pub const fn id(&self) -> KernelId {
        self.id
    }

    pub(crate) fn perform(&self, layer: &mut Layer<'_>, job: &mut Job<'_>) -> Result<(), Fault> {
        (self.perform)(layer, job)
    }
}
