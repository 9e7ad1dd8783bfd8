//! What a model's layers use, read back from its calls.

use super::{Bookmark, Model};
use crate::kernel::control::Steered;
use crate::kernel::{Footprint, Job, KernelId};

/// One call of a checked model.
struct Checked {
    layer: usize,
    footprint: Footprint,
    is_steered: bool,
}

impl Model<'_> {
    /// What each layer uses and does, in running order. One that is made of several calls has its
    /// first call's kernel and buffers, and the sum of their costs.
    pub fn footprints(&self) -> impl Iterator<Item = Footprint> {
        let mut calls = self.calls().peekable();
        core::iter::from_fn(move || {
            let Checked { layer, mut footprint, .. } = calls.next()?;
            while let Some(next) = calls.next_if(|next| next.layer == layer) {
                footprint.include(&next.footprint);
            }
            Some(footprint)
        })
    }

    /// The kernels that it needs, some of them more than once.
    pub fn kernels(&self) -> impl Iterator<Item = KernelId> {
        let is_steered = self.partition().is_some() || self.calls().any(|call| call.is_steered);
        self.calls()
            .map(|call| call.footprint.kernel)
            .chain(is_steered.then_some(KernelId::CONTROL))
    }

    fn calls(&self) -> impl Iterator<Item = Checked> {
        let mut at = Bookmark::default();
        // Shared data is stored in the order of first use, and counts for the first user.
        let mut shared_end = 0;
        core::iter::from_fn(move || {
            loop {
                let start = at.cursor;
                let (mut reader, mut steered) = (self.reader(), None);
                // Past the last call, there is no record to read.
                let call = self.next_call(&mut at, &mut reader, None, &mut steered);
                let Some(perform) = call.ok()? else { continue };
                perform(&mut reader, &mut Job::Check).ok()?;
                let mut footprint = Footprint {
                    kernel: reader.kernel,
                    output: reader.output,
                    scratch: reader.scratch,
                    descriptor_bytes: at.cursor.record - start.record,
                    data_bytes: at.cursor.data - start.data,
                    units: reader.work.units,
                    work_per_unit: reader.work.per_unit,
                };
                if let Some(Steered { data, times }) = &steered {
                    footprint.units = footprint.units.saturating_mul(*times as usize);
                    footprint.data_bytes = if data.end > shared_end { data.len() } else { 0 };
                    shared_end = shared_end.max(data.end);
                }
                return Some(Checked {
                    layer: at.cursor.layer - 1,
                    footprint,
                    is_steered: steered.is_some(),
                });
            }
        })
    }
}

impl Footprint {
    fn include(&mut self, other: &Self) {
        let work = |it: &Self| it.units.saturating_mul(it.work_per_unit);
        let work = work(self).saturating_add(work(other));
        self.descriptor_bytes += other.descriptor_bytes;
        self.data_bytes += other.data_bytes;
        self.units = self.units.saturating_add(other.units);
        self.work_per_unit = work.div_ceil(self.units.max(1));
    }
}
