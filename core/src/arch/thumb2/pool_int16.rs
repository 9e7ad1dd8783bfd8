//! Int16 max pooling with the DSP extension.

use crate::arch::strided::Strided2d;
use crate::format::int16::OutputStage;

/// Does the channels in fours, and gives how many it did.
#[inline]
pub(crate) fn maxima(
    source: &[i16],
    cells: &Strided2d,
    bounds: OutputStage,
    target: &mut [i16],
) -> usize {
    if cells.room(source.len()) < target.len() {
        return 0;
    }
    let [min, max] = [bounds.min, bounds.max].map(|bound| u32::from(bound as u16) * 0x0001_0001);
    let fours = target.as_chunks_mut::<4>().0;
    for (four, target) in fours.iter_mut().enumerate() {
        let (mut low, mut high) = (min, min);
        // SAFETY: There is a cell, and each has these four channels in `source`. Word loads need no
        // alignment.
        unsafe {
            core::arch::asm!(
                "2: mov {left}, {columns}",
                "3: ldr {x}, [{cell}]",
                "ldr {y}, [{cell}, #4]",
                "add {cell}, {cell}, {column_step}, lsl #1",
                "ssub16 {spare}, {x}, {low}",
                "sel {low}, {x}, {low}",
                "ssub16 {spare}, {y}, {high}",
                "sel {high}, {y}, {high}",
                "subs {left}, #1",
                "bne 3b",
                "add {cell}, {cell}, {row_skip}, lsl #1",
                "subs {rows}, #1",
                "bne 2b",
                cell = inout(reg) source.as_ptr().add(4 * four) => _,
                rows = inout(reg) cells.rows => _,
                columns = in(reg) cells.columns,
                column_step = in(reg) cells.column_step,
                row_skip = in(reg) cells.row_skip(),
                low = inout(reg) low,
                high = inout(reg) high,
                left = out(reg) _, x = out(reg) _, y = out(reg) _, spare = out(reg) _,
                options(nostack, readonly),
            );
        }
        *target = zerocopy::transmute!([lesser(low, max), lesser(high, max)]);
    }
    4 * fours.len()
}

/// The lesser of each pair of signed halfwords.
#[inline(always)]
fn lesser(a: u32, b: u32) -> u32 {
    let lesser;
    // SAFETY: It touches only its operands and the flags.
    unsafe {
        core::arch::asm!(
            "ssub16 {0}, {1}, {2}",
            "sel {0}, {2}, {1}",
            out(reg) lesser, in(reg) a, in(reg) b,
            options(nomem, nostack, pure),
        );
    }
    lesser
}
