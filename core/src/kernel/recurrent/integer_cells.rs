//! The equations of the cells in integers, from the sums of their gates.

use crate::arch::lstm;
use crate::arch::portable_lstm::{Gates, gate, sum, to_hidden, update_with};
use crate::format::recurrent::{CellScales, QUAD};
use crate::format::sigmoid::{sigmoid, tanh};
use crate::op::{Activation, Cell, Recurrent};

pub(super) type Quad = [i16; QUAD];

/// Advances some quads of cells. `sums` has each quad's gates, for the input and for the hidden
/// vector.
pub(super) fn advance(
    op: &Recurrent,
    scales: &CellScales,
    [of_input, of_hidden]: [&[Quad]; 2],
    cells: &mut [Quad],
    hidden: &mut [Quad],
) {
    match op.cell {
        Cell::Lstm => {
            let sums = [of_input.as_chunks().0, of_hidden.as_chunks().0];
            match op.activation {
                Activation::Tanh => lstm::update(scales, sums, cells, hidden),
                _ => lstm_with_sigmoid(scales, sums, cells, hidden),
            }
        }
        Cell::Gru { linear_before_reset } => {
            let sums = of_input.as_chunks().0.iter().zip(of_hidden.as_chunks().0);
            for ((of_input, of_hidden), (cells, hidden)) in sums.zip(cells.iter_mut().zip(hidden)) {
                gru(scales, linear_before_reset, [of_input, of_hidden], cells, hidden);
            }
        }
        Cell::Plain => {
            for ((of_input, of_hidden), hidden) in of_input.iter().zip(of_hidden).zip(hidden) {
                for (lane, hidden) in hidden.iter_mut().enumerate() {
                    let result = match op.activation {
                        Activation::Tanh => tanh(gate(scales, of_input, of_hidden, lane)),
                        Activation::Sigmoid => {
                            shared_sigmoid(gate(scales, of_input, of_hidden, lane))
                        }
                        Activation::Clamp(_) => sum(of_input, of_hidden, lane),
                    };
                    *hidden = to_hidden(scales, result << 15);
                }
            }
        }
    }
}

#[inline(never)]
fn lstm_with_sigmoid(
    scales: &CellScales,
    sums: [&[Gates]; 2],
    cells: &mut [Quad],
    hidden: &mut [Quad],
) {
    update_with(shared_sigmoid, scales, sums, cells, hidden);
}

/// The cell state is the hidden vector in Q0.15, since eight bits would lose its small changes.
#[inline(never)]
fn gru(
    scales: &CellScales,
    linear_before_reset: bool,
    [[z, r, n], [hz, hr, hn]]: [&[Quad; 3]; 2],
    cells: &mut Quad,
    hidden: &mut Quad,
) {
    let lanes = cells.iter_mut().zip(hidden).zip(n.iter().zip(hn));
    for (lane, ((cell, hidden), (&of_input, &of_hidden))) in lanes.enumerate() {
        let remembered = match linear_before_reset {
            true => share(sigmoid(gate(scales, r, hr, lane)), of_hidden.into()),
            false => of_hidden.into(),
        };
        let candidate = tanh((i32::from(of_input) + remembered).wrapping_mul(scales.gate_factor));
        let kept = share(sigmoid(gate(scales, z, hz, lane)), i32::from(*cell) - candidate);
        *cell = (candidate + kept) as i16;
        *hidden = to_hidden(scales, i32::from(*cell) << 15);
    }
}

/// Multiplies a quad of the hidden vector by its reset gate.
pub(super) fn reset(scales: &CellScales, [of_input, of_hidden]: &[Quad; 2], hidden: &mut Quad) {
    let zero = i32::from(scales.zero_point as i16);
    for (lane, x) in hidden.iter_mut().enumerate() {
        let gate = shared_sigmoid(gate(scales, of_input, of_hidden, lane));
        *x = (zero + share(gate, i32::from(*x) - zero)) as i16;
    }
}

/// `x`, of 17 bits, times a gate in Q0.15.
#[inline(always)]
fn share(gate: i32, x: i32) -> i32 {
    (gate * x + (1 << 14)) >> 15
}

/// One copy serves the rarer cells.
#[inline(never)]
fn shared_sigmoid(x: i32) -> i32 {
    sigmoid(x)
}
