//! Safe access to buffers that may share the arena.
//!
//! A layer's output may overwrite input that it has finished with. So a kernel holds [`Buffer`]s,
//! which are only positions, and borrows the parts that it needs for a moment from [`Memory`].

use core::marker::PhantomData;
use core::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use crate::arch;
use crate::format::Fault;
use crate::format::control::MAX_REGIONS;
use crate::format::model::Place;
use crate::tensor::Element;

/// The most slices that make up an arena: its regions and its state.
pub(crate) const MAX_BANKS: usize = MAX_REGIONS + 1;

/// Marks the start of a buffer among the constants. No arena reaches so far.
const CONSTANT: usize = 1 << (usize::BITS - 1);

/// A run of `T` that is aligned and lies inside the arena or the constants.
#[derive(Debug)]
pub(crate) struct Buffer<T> {
    /// In bytes, and perhaps with [`CONSTANT`].
    start: usize,
    count: usize,
    element: PhantomData<T>,
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Buffer<T> {}

impl<T> Buffer<T> {
    #[inline(always)]
    pub(crate) fn new(place: Place, count: usize, limit: usize) -> Result<Self, Fault> {
        let room = limit.checked_sub(place.offset()).ok_or(Fault::Buffer)? / size_of::<T>();
        if count <= room && place.offset().is_multiple_of(align_of::<T>()) {
            Ok(Self { start: place.0.rotate_right(1), count, element: PhantomData })
        } else {
            Err(Fault::Buffer)
        }
    }

    /// How many elements it has.
    pub(crate) fn len(self) -> usize {
        self.count
    }

    /// Where its bytes are, in the arena or the constants.
    pub(crate) fn bytes(self) -> Range<usize> {
        Self { start: self.start & !CONSTANT, ..self }.in_arena()
    }

    /// Where its bytes are in the arena. Those of a constant are beyond it.
    #[inline(always)]
    fn in_arena(self) -> Range<usize> {
        self.start..self.start + self.count * size_of::<T>()
    }

    /// The `count` elements from `start` on.
    #[inline]
    pub(crate) fn part(self, start: usize, count: usize) -> Result<Self, Fault> {
        if start > self.count || count > self.count - start {
            return Err(Fault::Buffer);
        }
        Ok(Self { start: self.start + start * size_of::<T>(), count, ..self })
    }

    /// Whether the two share a byte of the arena.
    pub(crate) fn overlaps<U>(self, other: Buffer<U>) -> bool {
        let (ours, theirs) = (self.in_arena(), other.in_arena());
        ours.start.max(theirs.start) < ours.end.min(theirs.end).min(CONSTANT)
    }

    /// Fails if the two share a byte of the arena.
    pub(crate) fn expect_apart<U>(self, other: Buffer<U>) -> Result<(), Fault> {
        if self.overlaps(other) { Err(Fault::Overlap) } else { Ok(()) }
    }
}

/// The arena and the constants of a running model.
#[derive(Debug)]
pub(crate) struct Memory<'m> {
    /// Offsets into the arena run through these in turn. Mostly the first is all of it.
    banks: [&'m mut [u8]; MAX_BANKS],
    constants: &'m [u8],
}

impl<'m> Memory<'m> {
    pub(crate) fn new(banks: [&'m mut [u8]; MAX_BANKS], constants: &'m [u8]) -> Self {
        Self { banks, constants }
    }

    pub(crate) fn first_bank(&self) -> &[u8] {
        self.banks[0]
    }

    /// Some bytes of the arena, if they lie in one bank.
    #[inline(never)]
    pub(crate) fn bytes(&self, mut range: Range<usize>) -> Option<&[u8]> {
        for bank in &self.banks {
            if range.end <= bank.len() {
                return bank.get(range);
            }
            range = from(range, bank.len());
        }
        None
    }

    /// The same, to write.
    #[inline(never)]
    pub(crate) fn bytes_mut(&mut self, mut range: Range<usize>) -> Option<&mut [u8]> {
        for bank in &mut self.banks {
            if range.end <= bank.len() {
                return bank.get_mut(range);
            }
            range = from(range, bank.len());
        }
        None
    }

    #[inline]
    pub(crate) fn read<T: Element>(&self, buffer: Buffer<T>) -> Result<&[T], Fault> {
        let range = buffer.bytes();
        view(if buffer.start >= CONSTANT { self.constants.get(range) } else { self.bytes(range) })
    }

    #[inline]
    pub(crate) fn write<T: Element>(&mut self, buffer: Buffer<T>) -> Result<&mut [T], Fault> {
        view_mut(self.bytes_mut(buffer.in_arena()))
    }

    /// One buffer to read and one to write, which must not overlap.
    #[inline]
    pub(crate) fn split<S: Element, T: Element>(
        &mut self,
        source: Buffer<S>,
        target: Buffer<T>,
    ) -> Result<(&[S], &mut [T]), Fault> {
        let (source, target) =
            self.pair(source.in_arena(), target.in_arena()).ok_or(Fault::Overlap)?;
        Ok((view(Some(source))?, view_mut(Some(target))?))
    }

    /// The same without a call, for the loops that need it for every few hundred cycles of work.
    #[inline(always)]
    pub(crate) fn split_in_line<S: Element, T: Element>(
        &mut self,
        source: Buffer<S>,
        target: Buffer<T>,
    ) -> Option<(&[S], &mut [T])> {
        let (from, to) = (source.in_arena(), target.in_arena());
        let (source, target) = if from.end.max(to.end) <= self.banks[0].len() {
            apart(self.banks[0], from, to)?
        } else {
            self.pair(from, to)?
        };
        view(Some(source)).ok().zip(view_mut(Some(target)).ok())
    }

    /// Some bytes to read and some to write, wherever they lie.
    #[inline(never)]
    fn pair(
        &mut self,
        mut source: Range<usize>,
        mut target: Range<usize>,
    ) -> Option<(&[u8], &mut [u8])> {
        let mut found = (self.constants.get(from(source.clone(), CONSTANT)), None);
        for bank in &mut self.banks {
            let length = bank.len();
            match (
                source.end <= length && found.0.is_none(),
                target.end <= length && found.1.is_none(),
            ) {
                (true, true) => return apart(bank, source, target),
                (true, false) => found.0 = bank.get(source.clone()),
                (false, true) => found.1 = bank.get_mut(target.clone()),
                (false, false) => {}
            }
            (source, target) = (from(source, length), from(target, length));
        }
        found.0.zip(found.1)
    }

    /// One buffer to write, and all other memory to read.
    #[inline]
    pub(crate) fn around<T: Element>(
        &mut self,
        target: Buffer<T>,
    ) -> Result<(Others<'_>, &mut [T]), Fault> {
        let (others, target) = self.around_bytes(target.in_arena());
        Ok((others, view_mut(target)?))
    }

    #[inline(never)]
    fn around_bytes(&mut self, hole: Range<usize>) -> (Others<'_>, Option<&mut [u8]>) {
        let mut others = Others { pieces: Default::default(), constants: self.constants };
        let [above, pieces @ ..] = &mut others.pieces;
        let (mut start, mut target) = (0, None);
        for (bank, piece) in self.banks.iter_mut().zip(pieces) {
            let (mut below, within) = (&mut **bank, from(hole.clone(), start));
            let next = start + below.len();
            if target.is_none() && within.start <= within.end && within.end <= below.len() {
                *above = (hole.end, below.split_off_mut(within.end..).map_or(&[], |it| it));
                target = below.split_off_mut(within.start..);
            }
            (*piece, start) = ((start, &*below), next);
        }
        (others, target)
    }

    /// Copies `source` to `target`, which is as long and may overlap it.
    pub(crate) fn copy<T: Element>(
        &mut self,
        source: Buffer<T>,
        target: Buffer<T>,
    ) -> Result<(), Fault> {
        if source.count != target.count {
            return Err(Fault::Buffer);
        }
        if source.overlaps(target) {
            let (from, to) = (source.bytes(), target.bytes());
            let start = from.start.min(to.start);
            let both = self.bytes_mut(start..from.end.max(to.end)).ok_or(Fault::Buffer)?;
            both.copy_within(from.start - start..from.end - start, to.start - start);
        } else {
            let (source, target) = self.split_in_line(source, target).ok_or(Fault::Overlap)?;
            arch::copy(source.as_bytes(), target.as_mut_bytes());
        }
        Ok(())
    }
}

/// All memory but the one buffer that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Others<'m> {
    /// Parts of the arena, each with its offset.
    pieces: [(usize, &'m [u8]); MAX_BANKS + 1],
    constants: &'m [u8],
}

impl<'m> Others<'m> {
    #[inline]
    pub(crate) fn read<T: Element>(&self, buffer: Buffer<T>) -> Result<&'m [T], Fault> {
        let range = buffer.bytes();
        view(if buffer.start >= CONSTANT { self.constants.get(range) } else { self.bytes(range) })
    }

    #[inline(never)]
    fn bytes(&self, range: Range<usize>) -> Option<&'m [u8]> {
        self.pieces.iter().find_map(|&(start, piece)| piece.get(from(range.clone(), start)))
    }
}

/// Two parts of one bank, unless they overlap.
#[inline(always)]
fn apart(
    bank: &mut [u8],
    source: Range<usize>,
    target: Range<usize>,
) -> Option<(&[u8], &mut [u8])> {
    if target.end <= source.start {
        let (low, high) = bank.get_mut(..source.end)?.split_at_mut_checked(source.start)?;
        Some((high, low.get_mut(target)?))
    } else {
        let (low, high) = bank.get_mut(..target.end)?.split_at_mut_checked(target.start)?;
        Some((low.get(source)?, high))
    }
}

/// `range`, counted from `origin`. What lies before that wraps round, so no slice has it.
#[inline]
fn from(range: Range<usize>, origin: usize) -> Range<usize> {
    range.start.wrapping_sub(origin)..range.end.wrapping_sub(origin)
}

#[inline]
fn view<T: Element>(bytes: Option<&[u8]>) -> Result<&[T], Fault> {
    <[T]>::ref_from_bytes(bytes.ok_or(Fault::Overlap)?).map_err(|_| Fault::Buffer)
}

#[inline]
fn view_mut<T: Element>(bytes: Option<&mut [u8]>) -> Result<&mut [T], Fault> {
    <[T]>::mut_from_bytes(bytes.ok_or(Fault::Buffer)?).map_err(|_| Fault::Buffer)
}
