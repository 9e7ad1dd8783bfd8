//! Reading postcard values one after another, straight from flash.

mod decode;

use core::slice;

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

    /// The next few unsigned numbers, in less time and code than one by one.
    #[inline(always)]
    pub(crate) fn numbers<const N: usize>(&mut self) -> Option<[usize; N]> {
        let mut numbers = [0; N];
        self.fill(&mut numbers).map(|()| numbers)
    }

    /// The same, to where they are wanted.
    #[inline(never)]
    pub(crate) fn fill(&mut self, numbers: &mut [usize]) -> Option<()> {
        let mut varints = self.varints();
        for number in numbers {
            *number = varints.read()?;
        }
        *self = varints.rest();
        Some(())
    }

    /// Goes on through a run of varints. [`Varints::rest`] is where that ends.
    #[inline(always)]
    pub(crate) fn varints(self) -> Varints<'a> {
        Varints(self.0.iter())
    }

    #[inline(never)]
    fn varint(&mut self) -> Option<usize> {
        self.numbers().map(|[number]| number)
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, bytes: usize) -> Option<&'a [u8]> {
        self.0.split_off(..bytes)
    }

    /// Only the bytes before a `later` position.
    pub(crate) fn until(self, later: Self) -> Option<Self> {
        self.0.get(..self.0.len().checked_sub(later.0.len())?).map(Self)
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

/// Reads unsigned varints of up to 32 bits, in line. A layer is decoded on every run, and a call for
/// each field would take three times as long.
#[derive(Clone)]
pub(crate) struct Varints<'a>(slice::Iter<'a, u8>);

impl<'a> Varints<'a> {
    #[inline(always)]
    pub(crate) fn read(&mut self) -> Option<usize> {
        let mut value = u32::from(*self.0.next()?);
        // The flag of the last byte so far, which says that another follows.
        let mut flag = 0x80;
        while value & flag != 0 {
            // The next byte starts in the flag's place, so 1 less clears it.
            let more = u32::from(*self.0.next()?);
            if flag == 1 << 28 && more > 0x0F {
                return None;
            }
            value = value.wrapping_add(more.wrapping_sub(1).wrapping_mul(flag));
            flag <<= 7;
        }
        Some(value as usize)
    }

    /// A number that must be below 128, and so is a byte. A larger one reads as 128 or more.
    #[inline(always)]
    pub(crate) fn byte(&mut self) -> Option<usize> {
        self.0.next().map(|&byte| byte.into())
    }

    #[inline(always)]
    pub(crate) fn rest(self) -> Reader<'a> {
        Reader(self.0.as_slice())
    }
}
