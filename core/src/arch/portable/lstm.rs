//! One step of an integer LSTM's cells, from the sums of their gates.

use super::projection::saturate;
use crate::format::recurrent::{CellScales, ProductScale, QUAD};
use crate::format::sigmoid::{sigmoid, tanh};

/// The sums of the gates input, output, forget and candidate, for a quad of cells.
pub(crate) type Gates = [[i16; QUAD]; 4];

/// 2^-15.
const FORGETTING: ProductScale = ProductScale { mantissa: 1 << 30, half: 1 << 13, shift: 14 };

/// `sums` has those of the input and those of the hidden vector.
#[inline(never)]
pub(crate) fn update(
    scales: &CellScales,
    sums: [&[Gates]; 2],
    cells: &mut [[i16; QUAD]],
    hidden: &mut [[i16; QUAD]],
) {
    update_with(tanh, scales, sums, cells, hidden);
}

/// As [`update`], with any activation for the candidate.
#[inline(always)]
pub(crate) fn update_with(
    activation: impl Fn(i32) -> i32,
    scales: &CellScales,
    [of_input, of_hidden]: [&[Gates]; 2],
    cells: &mut [[i16; QUAD]],
    hidden: &mut [[i16; QUAD]],
) {
    let quads = of_input.iter().zip(of_hidden).zip(cells.iter_mut().zip(hidden));
    for (([i, o, f, g], [hi, ho, hf, hg]), (cells, hidden)) in quads {
        for (lane, (cell, hidden)) in cells.iter_mut().zip(hidden).enumerate() {
            let gate = |a, b| gate(scales, a, b, lane);
            let kept = FORGETTING.apply(sigmoid(gate(f, hf)) * i32::from(*cell));
            let added = scales.to_cell.apply(sigmoid(gate(i, hi)) * activation(gate(g, hg)));
            let state = within(kept + i32::from(saturate(added)), scales.cell_bounds);
            *cell = state as i16;
            let ProductScale { mantissa, half, shift } = scales.from_cell;
            let argument = state.wrapping_mul(mantissa).wrapping_add(half).wrapping_shr(shift);
            *hidden = to_hidden(scales, tanh(argument) * sigmoid(gate(o, ho)));
        }
    }
}

/// One lane of a gate's two sums, added.
#[inline(always)]
pub(crate) fn sum(of_input: &[i16; QUAD], of_hidden: &[i16; QUAD], lane: usize) -> i32 {
    let at = |sums: &[i16; QUAD]| sums.get(lane).copied().map_or(0, i32::from);
    saturate(at(of_input) + at(of_hidden)).into()
}

/// The same as the argument of an activation.
#[inline(always)]
pub(crate) fn gate(scales: &CellScales, a: &[i16; QUAD], b: &[i16; QUAD], lane: usize) -> i32 {
    sum(a, b, lane).wrapping_mul(scales.gate_factor)
}

#[inline(always)]
pub(crate) fn to_hidden(scales: &CellScales, product: i32) -> i16 {
    let hidden = scales.to_hidden.apply(product).wrapping_add(scales.zero_point);
    within(hidden, scales.hidden_bounds) as i16
}

#[inline(always)]
fn within(x: i32, [min, max]: [i32; 2]) -> i32 {
    x.max(min).min(max)
}
