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
