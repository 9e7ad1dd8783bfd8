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
        let (window, _) = layer.input_axes::<u8>()?;
        let store = if layer.inputs_left() > 0 { Some(layer.input_axes()?.0) } else { None };
        let kept = layer.parameters()?;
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
        let mut copy = |from: Buffer<u8>, to: Buffer<u8>, bytes: Range<usize>| {
            if bytes.is_empty() {
                return Ok(());
            }
            memory.copy(from.part(bytes.start, bytes.len())?, to.part(bytes.start, bytes.len())?)
        };
        let kept = first.len();
        copy(store.unwrap_or(last), first, units.start..units.end.min(kept))?;
        copy(
            last,
            store.unwrap_or(first),
            units.start.saturating_sub(kept)..units.end.saturating_sub(kept),
        )
    }
}
