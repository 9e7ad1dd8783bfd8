//! One step of an integer LSTM's cells, four at a time.

use core::mem::offset_of;

use crate::arch::portable::lstm::Gates;
use crate::format::recurrent::{CellScales, QUAD};
use crate::format::sigmoid::TABLE;

#[inline(never)]
pub(crate) fn update(
    scales: &CellScales,
    [of_input, of_hidden]: [&[Gates]; 2],
    cells: &mut [[i16; QUAD]],
    hidden: &mut [[i16; QUAD]],
) {
    let quads = of_input.len().min(of_hidden.len()).min(cells.len()).min(hidden.len());
    // SAFETY: It touches `quads` items of each slice. Positions in the table are limited as
    // unsigned numbers, to below its last entry.
    unsafe {
        helium!(
            include_str!("lstm.s"),
            gate_factor = const offset_of!(CellScales, gate_factor),
            to_cell = const offset_of!(CellScales, to_cell),
            cell_bounds = const offset_of!(CellScales, cell_bounds),
            from_cell = const offset_of!(CellScales, from_cell),
            to_hidden = const offset_of!(CellScales, to_hidden),
            zero_point = const offset_of!(CellScales, zero_point),
            hidden_bounds = const offset_of!(CellScales, hidden_bounds),
            in("r0") scales,
            inout("r1") of_input.as_ptr() => _,
            inout("r2") of_hidden.as_ptr() => _,
            inout("r3") cells.as_mut_ptr() => _,
            inout("r4") hidden.as_mut_ptr() => _,
            in("r5") TABLE.as_ptr(),
            in("r8") TABLE.as_ptr().wrapping_add(1),
            inout("r9") quads => _,
            out("r10") _, out("r11") _, out("r12") _,
        );
    }
}
