//! The sums of int8 pooling and Mean.

use core::arch::asm;
use core::hint::black_box;

use crate::arch::args::SUM_BLOCK;
use crate::arch::strided::Strided2d;

/// The most bytes whose sum fits a halfword.
const HALFWORD_TERMS: usize = 256;

/// `asm!` that runs some lines for each of the `cells`, of which there must be one or more.
macro_rules! each_cell {
    ($first:expr, $cells:expr, [$($line:literal),* $(,)?], $($operands:tt)*) => {
        asm!(
            "2: mov {left}, {columns}",
            "3:",
            $($line,)*
            "add {cell}, {column_step}",
            "subs {left}, #1",
            "bne 3b",
            "add {cell}, {row_skip}",
            "subs {rows}, #1",
            "bne 2b",
            cell = inout(reg) $first => _,
            rows = inout(reg) $cells.rows => _,
            columns = in(reg) $cells.columns,
            column_step = in(reg) $cells.column_step,
            row_skip = in(reg) $cells.row_skip(),
            left = out(reg) _,
            $($operands)*
            options(nostack, readonly),
        )
    };
}

/// Does `channels` in fours, as far as `source` has them. Gives how many it did.
#[inline]
pub(crate) fn sums(
    source: &[i8],
    cells: &Strided2d,
    channels: usize,
    sums: &mut [i32; SUM_BLOCK],
) -> usize {
    let fours = channels.div_ceil(4).min(cells.room(source.len()) / 4);
    let mut rest = sums.as_chunks_mut().0.iter_mut().take(fours).enumerate();
    while let Some((index, sums)) = rest.next() {
        // `black_box` leaves the cells in memory, since the loops need every register.
        let (cells, first) = (black_box(cells), source.as_ptr().wrapping_add(4 * index));
        if cfg!(dsp)
            && cells.count() <= HALFWORD_TERMS
            && let Some((_, next)) = rest.next()
        {
            // SAFETY: There is a cell, and each has these eight bytes in `source`.
            (*sums, *next) = unsafe { eight(first, cells) };
        } else {
            // SAFETY: The same, for four.
            *sums = unsafe { four(first, cells) };
        }
    }
    4 * fours
}

/// # Safety
///
/// There must be a cell, and each must have four bytes.
#[inline(always)]
unsafe fn four(first: *const i8, cells: &Strided2d) -> [i32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    // SAFETY: The caller vouches for the memory.
    unsafe {
        each_cell!(
            first,
            cells,
            [
                ".if {dsp}",
                "ldr {x}, [{cell}]",
                "sxtab {a}, {a}, {x}",
                "sxtab {b}, {b}, {x}, ror #8",
                "sxtab {c}, {c}, {x}, ror #16",
                "sxtab {d}, {d}, {x}, ror #24",
                ".else",
                "ldrsb {x}, [{cell}]",
                "add {a}, {x}",
                "ldrsb {x}, [{cell}, #1]",
                "add {b}, {x}",
                "ldrsh {x}, [{cell}, #2]",
                "add {d}, {d}, {x}, asr #8",
                "sxtb {x}, {x}",
                "add {c}, {x}",
                ".endif",
            ],
            dsp = const cfg!(dsp) as u8,
            a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
            x = out(reg) _,
        );
    }
    [a, b, c, d]
}

/// # Safety
///
/// There must be a cell, and each must have eight bytes. This takes the DSP extension.
#[inline(always)]
unsafe fn eight(first: *const i8, cells: &Strided2d) -> ([i32; 4], [i32; 4]) {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    // SAFETY: The caller vouches for the memory.
    unsafe {
        each_cell!(
            first,
            cells,
            [
                "ldr {x}, [{cell}]",
                "ldr {y}, [{cell}, #4]",
                "sxtab16 {a}, {a}, {x}",
                "sxtab16 {b}, {b}, {x}, ror #8",
                "sxtab16 {c}, {c}, {y}",
                "sxtab16 {d}, {d}, {y}, ror #8",
            ],
            a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
            x = out(reg) _, y = out(reg) _,
        );
    }
    let apart = |even: i32, odd: i32| [even << 16 >> 16, odd << 16 >> 16, even >> 16, odd >> 16];
    (apart(a, b), apart(c, d))
}
