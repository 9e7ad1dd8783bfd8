//! Int16 max pooling with Helium.

use crate::arch::strided::Strided2d;
use crate::format::int16::OutputStage;

/// Does all channels, or none if the window is empty. Gives how many it did.
#[inline(never)]
pub(crate) fn maxima(
    source: &[i16],
    cells: &Strided2d,
    bounds: OutputStage,
    target: &mut [i16],
) -> usize {
    if target.is_empty() || cells.room(source.len()) < target.len() {
        return 0;
    }
    // SAFETY: There is a cell, and each has an element of `source` for every one of `target`. Loads
    // and stores are predicated to those.
    unsafe {
        helium!(
            "vdup.16 q2, {cell}",
            "vdup.16 q3, {left}",
            "2: vctp.16 {channels}",
            "vmov q0, q2",
            "mov {cell}, {first}",
            "mov {left}, {rows}",
            "3: dls lr, {columns}",
            "4: vpstt",
            "vldrht.u16 q1, [{cell}]",
            "vmaxt.s16 q0, q0, q1",
            "add {cell}, {cell}, {column_step}, lsl #1",
            "le lr, 4b",
            "add {cell}, {cell}, {row_skip}, lsl #1",
            "subs {left}, #1",
            "bne 3b",
            "vmin.s16 q0, q0, q3",
            "vpst",
            "vstrht.16 q0, [{target}], #16",
            "adds {first}, #16",
            "subs {channels}, #8",
            "bgt 2b",
            cell = inout(reg) i32::from(bounds.min) => _,
            left = inout(reg) i32::from(bounds.max) => _,
            channels = inout(reg) target.len() => _,
            target = inout(reg) target.as_mut_ptr() => _,
            first = inout(reg) source.as_ptr() => _,
            rows = in(reg) cells.rows,
            columns = in(reg) cells.columns,
            column_step = in(reg) cells.column_step,
            row_skip = in(reg) cells.row_skip(),
        );
    }
    target.len()
}
