//! The interface between a kernel and the model that runs it.
//!
//! A kernel's `prepare` reads a [`LayerReader`] and checks everything that the kernel relies on.
//! Opening a model calls it and drops the result; running calls it again and uses the result. So
//! there is one decoder, and no check that running could bypass.

use core::ops::Range;

use super::{LayerReader, Memory, Work};
use crate::format::Fault;

/// A checked layer, ready to run.
pub(crate) trait Routine {
    fn work(&self) -> Work;

    /// Does at least one unit. Calls cover all units once, in order, and the arena, scratch
    /// included, is untouched between them.
    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault>;

    /// Whether the remaining units would do nothing, so that no step need be spent on them.
    #[inline(always)]
    fn ends_early(&self, _memory: &Memory<'_>, _units_done: usize) -> bool
    where
        Self: Sized,
    {
        false
    }
}

/// What a kernel's `prepare` gives. Mostly that is its routine. A large one is made in two steps, of
/// which the second borrows the first, since the compiler would copy a part that it held.
pub(crate) trait Prepared<'a> {
    fn perform(&self, job: &mut Job<'_, '_>, layer: &mut LayerReader<'a>) -> Result<(), Fault>;
}

impl<'a, R: Routine> Prepared<'a> for R {
    #[inline(always)] // Only a kernel that can end early has code for it.
    fn perform(&self, job: &mut Job<'_, '_>, layer: &mut LayerReader<'a>) -> Result<(), Fault> {
        let outcome = job.perform_units(self, layer);
        if let Job::Run { memory, units_done, .. } = job
            && self.ends_early(memory, **units_done)
        {
            **units_done = layer.work.units;
        }
        outcome
    }
}

/// For a loop that runs only a few times. The optimiser would copy every field that it reads of
/// `value` to the stack beforehand, which takes longer than the loop gains.
#[inline(always)]
pub(crate) fn unhoisted<T>(value: &T) -> &T {
    core::hint::black_box(value)
}

/// A value where it lies. `?` on the result itself would put a second copy on the stack.
#[inline(always)]
pub(crate) fn borrowed<T>(result: &Result<T, Fault>) -> Result<&T, Fault> {
    result.as_ref().map_err(|fault| *fault)
}

/// Whether a kernel is only to check its layer, or to run it too.
pub(crate) enum Job<'j, 'm> {
    Check,
    Run { memory: &'j mut Memory<'m>, units_done: &'j mut usize, work: usize },
}

impl Job<'_, '_> {
    #[inline(always)]
    pub(super) fn perform<'a>(
        &mut self,
        prepared: &Result<impl Prepared<'a>, Fault>,
        layer: &mut LayerReader<'a>,
    ) -> Result<(), Fault> {
        borrowed(prepared)?.perform(self, layer)
    }

    #[inline(never)] // One copy serves every kernel, and no `run` shares a frame with a `prepare`.
    fn perform_units(
        &mut self,
        routine: &dyn Routine,
        layer: &mut LayerReader<'_>,
    ) -> Result<(), Fault> {
        self.perform_in_line(routine, layer)
    }

    /// For layers that may be so small that the calls would show.
    #[inline(always)]
    pub(super) fn perform_in_line(
        &mut self,
        routine: &(impl Routine + ?Sized),
        layer: &mut LayerReader<'_>,
    ) -> Result<(), Fault> {
        let work @ Work { units, per_unit } = routine.work();
        layer.finish(work)?;
        if let Self::Run { memory, units_done, work } = self
            && **units_done < units
        {
            let start = **units_done;
            // A whole inference is not worth the longest division, on a core that has none.
            let most = if *work == usize::MAX { units } else { *work / per_unit.max(1) };
            **units_done += most.max(1).min(units - start);
            return routine.run(memory, start..**units_done);
        }
        Ok(())
    }
}
