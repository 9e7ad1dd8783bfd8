//! What a layer uses and does.

use core::ops::Range;

use crate::format::model::KernelId;

/// A layer's work, cut into the units between which inference can pause.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub(crate) units: usize,
    /// Roughly the multiply-accumulates or element moves in one.
    pub(crate) per_unit: usize,
}

/// What one layer of a model uses and does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Footprint {
    /// The kernel that runs it.
    pub kernel: KernelId,
    /// The bytes of the arena that hold its output.
    pub output: Range<usize>,
    /// The bytes of the arena that it uses on the way.
    pub scratch: Range<usize>,
    /// The bytes of its descriptor.
    pub descriptor_bytes: usize,
    /// The bytes of its weights and tables.
    pub data_bytes: usize,
    /// The parts between which [`Runner::step`](crate::Runner::step) can pause.
    pub units: usize,
    /// Roughly the multiply-accumulates or element moves in one of them.
    pub work_per_unit: usize,
}
