//! LSTM, GRU and plain RNN over sequences, and SVDF.

mod all_states;
mod float;
mod float_cells;
mod integer;
mod integer_cells;
mod matrix;
mod sequences;
mod svdf;

pub(super) use all_states::AllStates;
pub(super) use float::FloatRnn;
pub(super) use integer::Integers;
pub(super) use svdf::{FloatFilters, IntegerFilters, SvdfStep};

use super::{Buffer, LayerReader};
use crate::format::Fault;

/// The layer's next input, without its shape.
#[inline(never)]
fn buffer<T>(layer: &mut LayerReader<'_>) -> Result<Buffer<T>, Fault> {
    Ok(layer.input()?.buffer)
}

/// The layer's next input, which it writes the next state to.
fn next_state<T>(layer: &mut LayerReader<'_>) -> Result<Buffer<T>, Fault> {
    let state = buffer(layer)?;
    // Only a buffer of the arena overlaps itself.
    if state.overlaps(state) { Ok(state) } else { Err(Fault::Buffer) }
}

fn expect_length<T>(buffer: Buffer<T>, lengths: [usize; 2]) -> Result<(), Fault> {
    let [rows, columns] = lengths;
    if rows.checked_mul(columns) == Some(buffer.len()) { Ok(()) } else { Err(Fault::Shape) }
}
