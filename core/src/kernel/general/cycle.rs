//! Constants that repeat over a tensor: one for all, one a channel, or one an element.

use serde::{Deserialize, Serialize};
use zerocopy::{FromBytes, Immutable};

use super::rows;
use crate::kernel::{Fault, Layer};

/// Element `i` takes entry `i / run % entries`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    pub entries: usize,
    pub run: usize,
}

/// A [`Repeat`] with its entries, of which there is at least one.
pub(super) struct Cycle<'a, E> {
    entries: &'a [E],
    run: usize,
}

impl<'a, E: FromBytes + Immutable> Cycle<'a, E> {
    /// Takes the entries from the layer's data.
    pub(super) fn new(repeat: Repeat, layer: &mut Layer<'a>) -> Result<Self, Fault> {
        if repeat.entries == 0 || repeat.run == 0 {
            return Err(Fault::Parameters);
        }
        let run = if repeat.entries == 1 { usize::MAX } else { repeat.run };
        Ok(Self { entries: layer.data(repeat.entries)?, run })
    }

    /// Changes `values`, the elements from number `start` on, each with its entry.
    #[inline]
    pub(super) fn apply<V: Copy>(&self, start: usize, values: &mut [V], f: impl Fn(V, &E) -> V) {
        let skipped = (start / self.run.max(1)).checked_rem(self.entries.len()).unwrap_or(0);
        let mut entries = self.entries.get(skipped..).unwrap_or_default().iter();
        let mut next_entry = || {
            entries.next().or_else(|| {
                entries = self.entries.iter();
                entries.next()
            })
        };
        if self.run == 1 {
            for value in values {
                let Some(entry) = next_entry() else { return };
                *value = f(*value, entry);
            }
            return;
        }
        let mut rest = values;
        for (_, columns) in rows(start..start + rest.len(), self.run) {
            let run = rest.split_off_mut(..columns.len());
            let (Some(run), Some(entry)) = (run, next_entry()) else { return };
            run.iter_mut().for_each(|value| *value = f(*value, entry));
        }
    }
}
