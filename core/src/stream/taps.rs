//! The table that resizes one axis of a picture. Cropping, padding and the filter are all in it.

use crate::format::Fault;

/// The source pixels of one result: `first`, and as many as there are weights.
#[derive(Clone, Copy)]
pub(super) struct Taps<'a> {
    pub(super) first: usize,
    weights: &'a [[u8; 2]],
}

impl<'a> Taps<'a> {
    /// Takes the entry off the front of `table`.
    #[inline(always)]
    pub(super) fn take(table: &mut &'a [u8]) -> Option<Self> {
        let (&[a, b, c, d], rest) = table.split_first_chunk()?;
        let (weights, rest) = rest.split_at_checked(2 * usize::from(u16::from_le_bytes([c, d])))?;
        *table = rest;
        Some(Self { first: u16::from_le_bytes([a, b]).into(), weights: weights.as_chunks().0 })
    }

    pub(super) fn len(self) -> usize {
        self.weights.len()
    }

    /// The length of its entry.
    pub(super) fn bytes(self) -> usize {
        size_of::<u16>() * (2 + self.len())
    }

    #[inline]
    pub(super) fn weights(self) -> impl Iterator<Item = u32> {
        self.weights.iter().map(|&bytes| u16::from_le_bytes(bytes).into())
    }
}

/// How many entries a table has, if each has a tap and all are below `limit`.
pub(super) fn count(mut table: &[u8], limit: usize) -> Result<usize, Fault> {
    let mut entries = 0;
    while entries == 0 || !table.is_empty() {
        let is_inside = |taps: &Taps| taps.len() > 0 && taps.first + taps.len() <= limit;
        Taps::take(&mut table).filter(is_inside).ok_or(Fault::Data)?;
        entries += 1;
    }
    Ok(entries)
}
