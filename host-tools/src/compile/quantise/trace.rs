//! Tells what each value holds from what the calls write.
//!
//! A value need not have a call of its own: it may be a part of another, be written in parts, or be
//! written in every turn of a loop.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::compile::schedule::{BufferId, Operand};
use crate::ir::ValueId;

/// The values that lie in each buffer, with their bytes there.
pub struct Tenants(HashMap<BufferId, Vec<(ValueId, Range<usize>)>>);

impl Tenants {
    pub fn new(operands: &HashMap<ValueId, Operand>) -> Self {
        let mut tenants = HashMap::<_, Vec<_>>::new();
        for (&value, operand) in operands {
            tenants.entry(operand.buffer).or_default().push((value, operand.bytes()));
        }
        Self(tenants)
    }
}

/// What values have held in one inference, and has not been taken yet.
#[derive(Default)]
pub struct Trace {
    /// Each value's bytes from every time that it was complete.
    complete: BTreeMap<ValueId, Vec<u8>>,
    partial: HashMap<ValueId, Partial>,
}

struct Partial {
    bytes: Vec<u8>,
    /// How many have been written since it was last complete.
    fresh: usize,
}

impl Trace {
    /// Notes that `bytes` were written to a buffer from `start` on.
    pub fn record(&mut self, tenants: &Tenants, buffer: BufferId, start: usize, bytes: &[u8]) {
        for (value, own) in tenants.0.get(&buffer).into_iter().flatten() {
            let shared = own.start.max(start)..own.end.min(start + bytes.len());
            if shared.is_empty() {
                continue;
            }
            let written = &bytes[shared.start - start..shared.end - start];
            let new = || Partial { bytes: vec![0; own.len()], fresh: 0 };
            let partial = self.partial.entry(*value).or_insert_with(new);
            partial.bytes[shared.start - own.start..][..written.len()].copy_from_slice(written);
            partial.fresh += written.len();
            if partial.fresh >= own.len() {
                partial.fresh = 0;
                self.complete.entry(*value).or_default().extend(&partial.bytes);
            }
        }
    }

    /// Counts what is written in part as complete, as a list is when its loop ends early.
    pub fn finish(&mut self) {
        for (value, partial) in self.partial.drain().filter(|(_, partial)| partial.fresh > 0) {
            self.complete.entry(value).or_default().extend(partial.bytes);
        }
    }

    /// Takes what is complete. Nothing may write to those values later.
    pub fn take(&mut self) -> BTreeMap<ValueId, Vec<u8>> {
        self.complete.keys().for_each(|value| _ = self.partial.remove(value));
        std::mem::take(&mut self.complete)
    }
}
