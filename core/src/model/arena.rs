//! A model's working memory, given as several buffers: one for each RAM region, and one for state.

use super::{Bookmark, Model, Runner};
use crate::Error;
use crate::format::control::{Control, Partition, When};
use crate::format::model::Record;
use crate::image::expect_aligned;
use crate::kernel::{KernelId, MAX_BANKS};
use crate::wire::Reader;

impl Model<'_> {
    /// The bytes at the end of the arena that it keeps from one inference to the next.
    pub fn state_bytes(&self) -> usize {
        self.partition().unwrap_or_default().state_bytes
    }

    /// After how many inferences its sliding buffers are back where they began. It is 0 without state.
    #[doc(hidden)]
    pub fn period(&self) -> usize {
        let records = Reader::new(self.program.records).items::<Record>();
        let periods = records.filter(|it| it.kernel == KernelId::CONTROL).map(|record| {
            match Reader::new(record.body).read() {
                Some(Control::Call(When::Inferences { period, .. })) => period.into(),
                Some(Control::Finish) => 1,
                _ => 0,
            }
        });
        periods.max().unwrap_or(0)
    }

    /// The bytes that it needs of each RAM region that it was built for, fastest first. They add up
    /// to [`arena_bytes`](Self::arena_bytes), so the last includes the state.
    pub fn region_bytes(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let boundaries = self.partition().unwrap_or_default().boundaries.into_iter();
        let ends = boundaries.filter(|&start| start > 0).chain([self.arena_bytes]);
        ends.scan(0, |start, end| Some(end - core::mem::replace(start, end)))
    }

    /// As [`runner`](Self::runner), with a buffer for each of its [regions](Self::region_bytes).
    pub fn runner_in<'r>(
        &'r self,
        regions: impl IntoIterator<Item = &'r mut [u8]>,
    ) -> Result<Runner<'r>, Error> {
        Ok(Runner::new(self, self.banks(regions, self.arena_bytes)?, true))
    }

    /// A runner whose state lies apart, so that other models can use `regions` between its
    /// inferences. The last region needs [`state_bytes`](Self::state_bytes) fewer.
    ///
    /// It goes on from the state that an earlier runner of this model left in `state`. A buffer of
    /// zeros is a fresh state; one with any other bytes needs a [`reset`](Runner::reset).
    pub fn runner_with_state<'r>(
        &'r self,
        regions: impl IntoIterator<Item = &'r mut [u8]>,
        state: &'r mut [u8],
    ) -> Result<Runner<'r>, Error> {
        let mut banks = self.banks(regions, self.arena_bytes - self.state_bytes())?;
        banks[MAX_BANKS - 1] = trimmed(state, self.state_bytes())?;
        Ok(Runner::new(self, banks, false))
    }

    /// A runner over [`trimmed`] buffers that make up the arena, the state last. It goes on from
    /// `bookmark`.
    #[doc(hidden)]
    pub fn runner_at<'r>(
        &'r self,
        banks: [&'r mut [u8]; MAX_BANKS],
        bookmark: Bookmark,
    ) -> Runner<'r> {
        let mut runner = Runner::new(self, banks, false);
        runner.resume(bookmark);
        runner
    }

    /// Cuts the first `bytes` of the arena from `regions`. The last buffer holds all that is left.
    fn banks<'r>(
        &self,
        regions: impl IntoIterator<Item = &'r mut [u8]>,
        mut bytes: usize,
    ) -> Result<[&'r mut [u8]; MAX_BANKS], Error> {
        let (mut banks, mut regions) = (<[&mut [u8]; MAX_BANKS]>::default(), regions.into_iter());
        let mut next = regions.next();
        for (bank, length) in banks.iter_mut().zip(self.region_bytes()) {
            let Some(region) = core::mem::replace(&mut next, regions.next()) else { break };
            *bank = trimmed(region, if next.is_some() { length.min(bytes) } else { bytes })?;
            bytes -= bank.len();
        }
        if bytes == 0 { Ok(banks) } else { Err(Error::ArenaTooSmall { needed: bytes, found: 0 }) }
    }

    /// What the first record says of the arena, if anything. Opening has checked it.
    pub(super) fn partition(&self) -> Option<Partition> {
        let Record { kernel, body } = Reader::new(self.program.records).read()?;
        match Reader::new(body).read().filter(|_| kernel == KernelId::CONTROL)? {
            Control::Start(partition) => Some(partition),
            _ => None,
        }
    }
}

/// The first `needed` bytes of a buffer that is aligned and has as many.
#[doc(hidden)]
pub fn trimmed(buffer: &mut [u8], needed: usize) -> Result<&mut [u8], Error> {
    let short = Error::ArenaTooSmall { needed, found: buffer.len() };
    let buffer = buffer.get_mut(..needed).ok_or(short)?;
    if needed > 0 {
        expect_aligned(buffer)?;
    }
    Ok(buffer)
}
