//! Reading postcard values one after another, straight from flash.

mod decode;

use serde::Deserialize;

/// A position in a run of postcard values. Every method gives `None` for malformed bytes, and
/// the position is then lost.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes not yet read.
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub(crate) fn read<T: Deserialize<'a>>(&mut self) -> Option<T> {
        T::deserialize(self).ok()
    }

    /// Fills `numbers` with unsigned varints of up to 32 bits. A layer is decoded on every run, and
    /// one call for several fields takes half the time of one for each.
    #[inline(never)]
    pub(crate) fn fill(&mut self, numbers: &mut [usize]) -> Option<()> {
        let mut bytes = self.0.iter();
        for number in numbers {
            let mut byte = *bytes.next()?;
            let (mut value, mut shift) = (u32::from(byte), 0);
            while byte >= 0x80 {
                (byte, shift) = (*bytes.next()?, shift + 7);
                if shift == 28 && byte > 0x0F {
                    return None;
                }
                // The 1 clears the flag of the byte before.
                value ^= u32::from(byte ^ 1) << shift;
            }
            *number = value as usize;
        }
        self.0 = bytes.as_slice();
        Some(())
    }

    #[inline(always)]
    pub(crate) fn numbers<const N: usize>(&mut self) -> Option<[usize; N]> {
        let mut numbers = [0; N];
        self.fill(&mut numbers).map(|()| numbers)
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    /// Checks a sequence of `T` and gives the bytes of its items, for [`items`](Self::items).
    pub(crate) fn list<T: Deserialize<'a>>(&mut self) -> Option<&'a [u8]> {
        let count: usize = self.read()?;
        let start = self.0;
        for _ in 0..count {
            self.read::<T>()?;
        }
        start.get(..start.len() - self.0.len())
    }

    /// Every `T` up to the end.
    pub(crate) fn items<T: Deserialize<'a>>(
        mut self,
    ) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        core::iter::from_fn(move || self.read())
    }
}
