//! One step of an integer LSTM's cells, with the DSP extension.

use core::mem::offset_of;

use crate::arch::portable::lstm::Gates;
use crate::format::recurrent::{CellScales, QUAD};
use crate::format::sigmoid::TABLE;

#[inline(never)] // The compiler cannot tell how long the loop is, so no branch may have to span it.
pub(crate) fn update(
    scales: &CellScales,
    [of_input, of_hidden]: [&[Gates]; 2],
    cells: &mut [[i16; QUAD]],
    hidden: &mut [[i16; QUAD]],
) {
    let quads = of_input.len().min(of_hidden.len()).min(cells.len()).min(hidden.len());
    if quads == 0 {
        return;
    }
    // SAFETY: it touches `quads` items of each slice. It reads two entries of the table from an
    // index that is saturated to 255, with a load that needs no alignment. r6 and r7 are put back.
    unsafe {
        core::arch::asm!(
            include_str!("lstm.s"),
            to_cell = const offset_of!(CellScales, to_cell),
            cell_bounds = const offset_of!(CellScales, cell_bounds),
            from_cell = const offset_of!(CellScales, from_cell),
            to_hidden = const offset_of!(CellScales, to_hidden),
            zero_point = const offset_of!(CellScales, zero_point),
            hidden_bounds = const offset_of!(CellScales, hidden_bounds),
            inout("r0") of_hidden.as_ptr() => _,
            inout("r1") cells.as_mut_ptr() => _,
            in("r4") scales,
            inout("r5") of_input.as_ptr() => _,
            inout("r8") hidden.as_mut_ptr() => _,
            in("r9") TABLE.as_ptr(),
            // The entries are read as signed, so each lacks 2^16. These add that, and the rounding.
            in("r10") (1 << 25) + (1 << 9),
            in("r11") (1 << 24) - (1 << 23) + (1 << 7),
            in("r12") scales.gate_factor,
            inout("lr") quads * QUAD => _,
            out("r2") _, out("r3") _,
        );
    }
}
