//! Int8 pooling with the DSP extension.

#![expect(unsafe_code, reason = "tuned loops")]

use core::arch::asm;

use super::super::lattice::Lattice;
use super::int8::BLOCK;
use crate::kernel::requantise::Narrowing;

/// Does channels in eights. Gives how many it did.
#[inline]
pub(super) fn maxima(
    source: &[i8],
    cells: &Lattice,
    bounds: Narrowing,
    target: &mut [i8],
) -> usize {
    let channels = target.len().min(cells.room(source.len())) / 8 * 8;
    let [min, max] = [bounds.min, bounds.max].map(|bound| u32::from(bound as u8) * 0x0101_0101);
    for (eight, target) in target.as_chunks_mut::<8>().0.iter_mut().take(channels / 8).enumerate() {
        let (mut low, mut high) = (min, min);
        // SAFETY: Every cell has `channels` bytes of `source` from it on, and there is a cell.
        unsafe {
            asm!(
                "2:",
                "mov {left}, {columns}",
                "3:",
                "ldr {x}, [{cell}]",
                "ldr {y}, [{cell}, #4]",
                "add {cell}, {column_step}",
                "ssub8 {spare}, {x}, {low}",
                "sel {low}, {x}, {low}",
                "ssub8 {spare}, {y}, {high}",
                "sel {high}, {y}, {high}",
                "subs {left}, #1",
                "bne 3b",
                "add {cell}, {row_skip}",
                "subs {rows}, #1",
                "bne 2b",
                cell = inout(reg) source.as_ptr().add(8 * eight) => _,
                rows = inout(reg) cells.rows => _,
                columns = in(reg) cells.columns,
                column_step = in(reg) cells.column_step,
                row_skip = in(reg) cells.row_skip(),
                low = inout(reg) low,
                high = inout(reg) high,
                left = out(reg) _,
                x = out(reg) _,
                y = out(reg) _,
                spare = out(reg) _,
                options(nostack, readonly),
            );
        }
        *target = zerocopy::transmute!([lesser(low, max), lesser(high, max)]);
    }
    channels
}

/// The lesser of each pair of signed bytes.
#[inline(always)]
fn lesser(a: u32, b: u32) -> u32 {
    let lesser;
    // SAFETY: It touches only its operands and the flags.
    unsafe {
        asm!(
            "ssub8 {0}, {1}, {2}",
            "sel {0}, {2}, {1}",
            out(reg) lesser, in(reg) a, in(reg) b,
            options(nomem, nostack, pure),
        );
    }
    lesser
}

/// Does channels in eights, if their sums fit halfwords. Gives how many it did.
#[inline]
pub(super) fn sums(source: &[i8], cells: &Lattice, sums: &mut [i32; BLOCK]) -> usize {
    let channels =
        if cells.count() <= 256 { BLOCK.min(cells.room(source.len())) / 8 * 8 } else { 0 };
    for (eight, sums) in sums.as_chunks_mut::<8>().0.iter_mut().take(channels / 8).enumerate() {
        let [mut a, mut b, mut c, mut d] = [0_i32; 4];
        // SAFETY: Every cell has `channels` bytes of `source` from it on, and there is a cell.
        unsafe {
            let mut row = source.as_ptr().add(8 * eight);
            for _ in 0..cells.rows {
                asm!(
                    "2:",
                    "ldr {x}, [{cell}]",
                    "ldr {y}, [{cell}, #4]",
                    "add {cell}, {step}",
                    "sxtab16 {a}, {a}, {x}",
                    "sxtab16 {b}, {b}, {x}, ror #8",
                    "sxtab16 {c}, {c}, {y}",
                    "sxtab16 {d}, {d}, {y}, ror #8",
                    "subs {left}, #1",
                    "bne 2b",
                    cell = inout(reg) row => _,
                    left = inout(reg) cells.columns => _,
                    step = in(reg) cells.column_step,
                    a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
                    x = out(reg) _, y = out(reg) _,
                    options(nostack, readonly),
                );
                row = row.wrapping_add(cells.row_step);
            }
        }
        let low = |pair: i32| i32::from(pair as i16);
        *sums = [low(a), low(b), a >> 16, b >> 16, low(c), low(d), c >> 16, d >> 16];
    }
    channels
}
