//! The candidates that are still to be looked at, best first.

use crate::tensor::Element;

/// An element type of scores.
pub(crate) trait Score: Element {
    /// An integer that is in the same order. NaN is the least.
    fn key(self) -> i32;
    fn to_f32(self) -> f32;
}

impl Score for f32 {
    #[inline]
    fn key(self) -> i32 {
        let size = self.abs().to_bits() as i32;
        match size {
            0x7f80_0001.. => i32::MIN,
            _ if self.is_sign_negative() => -size,
            _ => size,
        }
    }

    fn to_f32(self) -> f32 {
        self
    }
}

impl Score for i8 {
    #[inline]
    fn key(self) -> i32 {
        self.into()
    }

    fn to_f32(self) -> f32 {
        self.into()
    }
}

/// A class in the high half, and a box in the low half.
#[derive(Clone, Copy)]
pub(super) struct Candidate(pub(super) u32);

impl Candidate {
    pub(super) fn new(class: usize, index: usize) -> Self {
        Self((class << 16 | index) as u32)
    }

    pub(super) fn class(self) -> usize {
        (self.0 >> 16) as usize
    }

    /// The number of its box.
    pub(super) fn index(self) -> usize {
        (self.0 & 0xffff) as usize
    }
}

/// The scores, and the order in which they are taken.
pub(super) struct Scores<'m, T> {
    pub(super) values: &'m [T],
    pub(super) classes: usize,
    pub(super) background: Option<u16>,
    /// Whether of two equal scores that of the lower class comes first, before boxes are compared.
    pub(super) class_breaks_ties: bool,
}

impl<T: Score> Scores<'_, T> {
    pub(super) fn of(&self, candidate: Candidate) -> T {
        let position = candidate.index() * self.classes + candidate.class();
        self.values.get(position).copied().unwrap_or_default()
    }

    /// The best class of a box, or the next best `after` one.
    pub(super) fn best(&self, index: usize, after: Option<Candidate>) -> Option<Candidate> {
        let row = self.values.get(index * self.classes..)?.get(..self.classes)?;
        let (ceiling, last) = after.map_or((i32::MAX, 0), |it| (self.of(it).key(), it.class()));
        let background = self.background.map_or(usize::MAX, usize::from);
        let (mut greatest, mut best) = (i32::MIN, None);
        for (class, score) in row.iter().enumerate() {
            let key = score.key();
            let is_left = key < ceiling || (key == ceiling && class > last);
            if key > greatest && is_left && class != background {
                (greatest, best) = (key, Some(class));
            }
        }
        best.map(|class| Candidate::new(class, index))
    }

    #[inline(never)]
    fn precedes(&self, a: u32, b: u32) -> bool {
        let mask = if self.class_breaks_ties { u32::MAX } else { 0xffff };
        (self.of(Candidate(a)).key(), b & mask) > (self.of(Candidate(b)).key(), a & mask)
    }

    /// Puts `new` into a binary heap whose last place is free.
    pub(super) fn push(&self, heap: &mut [u32], new: Candidate) -> Option<()> {
        let mut place = heap.len().checked_sub(1)?;
        while let Some(parent) = place.checked_sub(1).map(|before| before / 2)
            && self.precedes(new.0, *heap.get(parent)?)
        {
            *heap.get_mut(place)? = *heap.get(parent)?;
            place = parent;
        }
        heap.get_mut(place).map(|free| *free = new.0)
    }

    /// Puts `new` into a binary heap in place of its first, unless the heap is empty.
    pub(super) fn replace_first(&self, heap: &mut [u32], new: Candidate) {
        let mut place = 0;
        while let Some(&left) = heap.get(2 * place + 1) {
            let (child, better) = match heap.get(2 * place + 2) {
                Some(&right) if self.precedes(right, left) => (2 * place + 2, right),
                _ => (2 * place + 1, left),
            };
            let Some(free) = heap.get_mut(place).filter(|_| self.precedes(better, new.0)) else {
                break;
            };
            (*free, place) = (better, child);
        }
        if let Some(free) = heap.get_mut(place) {
            *free = new.0;
        }
    }
}
