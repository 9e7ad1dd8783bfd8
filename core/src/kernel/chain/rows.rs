//! Rows that come from outside a model, and rows that one turn of a chain leaves for the next.

use core::ops::Range;

use crate::format::Fault;
use crate::kernel::{Buffer, LayerReader, Memory, Routine, Work};

/// Bytes that the application fills once the call is done. They are zeros if it does not.
pub(crate) struct Feed(Buffer<u8>);

impl Feed {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let bytes = layer.parameters()?;
        layer.output_of(bytes).map(Self)
    }
}

impl Routine for Feed {
    fn work(&self) -> Work {
        Work { units: self.0.len(), per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        memory.write(self.0.part(units.start, units.len())?).map(|bytes| bytes.fill(0))
    }
}

/// Makes the last bytes of a window of rows its first bytes in the next turn.
///
/// It has no output, since some of those rows may not have been written yet.
pub(crate) struct Carry {
    first: Buffer<u8>,
    last: Buffer<u8>,
    /// Where they wait, so that the window's memory is free meanwhile. Without it, they slide.
    store: Option<Buffer<u8>>,
}

impl Carry {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let window: Buffer<u8> = layer.input()?.buffer;
        let store = (layer.inputs_left() > 0).then(|| layer.input()).transpose()?;
        let (store, kept) = (store.map(|it| it.buffer), layer.parameters()?);
        let first = window.part(0, kept)?;
        let store = store.map(|store| store.part(0, kept)).transpose()?;
        Ok(Self { first, last: window.part(window.len() - kept, kept)?, store })
    }
}

impl Routine for Carry {
    fn work(&self) -> Work {
        Work { units: self.first.len() * if self.store.is_some() { 2 } else { 1 }, per_unit: 1 }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        let Self { first, last, store } = *self;
        let copies = [(store.unwrap_or(last), first), (last, store.unwrap_or(first))];
        for (origin, (from, to)) in [0, first.len()].into_iter().zip(copies) {
            let [start, end] = [units.start, units.end].map(|it| it.saturating_sub(origin));
            if let count @ 1.. = end.min(first.len()).saturating_sub(start) {
                memory.copy(from.part(start, count)?, to.part(start, count)?)?;
            }
        }
        Ok(())
    }
}
