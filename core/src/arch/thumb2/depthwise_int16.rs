//! The sums of an int16 depthwise convolution, with the DSP extension or Helium.

use crate::arch::strided::Strided2d;

/// The cells of a window, with what the loop and its bounds check need of them.
pub(crate) struct Window {
    rows: usize,
    columns: usize,
    column_bytes: usize,
    row_skip_bytes: usize,
    /// How many cells and weights it reads. The first is `usize::MAX` if it has no taps.
    reach: [usize; 2],
}

impl Window {
    pub(crate) fn new(taps: &Strided2d) -> Self {
        let span = (usize::MAX - taps.room(usize::MAX)).saturating_add(4);
        Self {
            rows: taps.rows,
            columns: taps.columns,
            column_bytes: taps.column_step.wrapping_mul(2),
            row_skip_bytes: taps.row_skip().wrapping_mul(2),
            reach: [span, taps.rows.saturating_mul(taps.columns)],
        }
    }

    /// As the portable `sums`.
    #[inline(always)]
    pub(crate) fn sums(&self, cells: &[i16], weights: &[[i8; 4]]) -> Option<[i32; 4]> {
        let [span, taps] = self.reach;
        if cells.len() < span || weights.len() < taps {
            return None;
        }
        // SAFETY: There is a tap, and each has four cells and four weights.
        Some(unsafe { self.run(cells.as_ptr(), weights.as_ptr()) })
    }

    /// # Safety
    ///
    /// The window must have a tap, and each tap's cells and weights must be readable.
    #[cfg(not(helium))]
    #[inline(always)]
    unsafe fn run(&self, mut cell: *const i16, mut weights: *const [i8; 4]) -> [i32; 4] {
        let [mut a, mut b, mut c, mut d] = [0; 4];
        for _ in 0..self.rows {
            // SAFETY: The caller vouches for this row's addresses. Word loads need no alignment.
            unsafe {
                core::arch::asm!(
                    "2: ldr {odd}, [{weights}], #4",
                    "ldr {low}, [{cell}]",
                    "ldr {high}, [{cell}, #4]",
                    "add {cell}, {column_bytes}",
                    "sxtb16 {even}, {odd}",
                    "sxtb16 {odd}, {odd}, ror #8",
                    "smlabb {a}, {low}, {even}, {a}",
                    "smlatb {b}, {low}, {odd}, {b}",
                    "smlabt {c}, {high}, {even}, {c}",
                    "smlatt {d}, {high}, {odd}, {d}",
                    "subs {left}, #1",
                    "bne 2b",
                    cell = inout(reg) cell,
                    weights = inout(reg) weights,
                    left = inout(reg) self.columns => _,
                    column_bytes = in(reg) self.column_bytes,
                    a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
                    low = out(reg) _, high = out(reg) _, even = out(reg) _, odd = out(reg) _,
                    options(nostack, readonly),
                );
            }
            cell = cell.wrapping_byte_add(self.row_skip_bytes);
        }
        [a, b, c, d]
    }

    /// # Safety
    ///
    /// As without Helium.
    #[cfg(helium)]
    #[inline(always)]
    unsafe fn run(&self, cell: *const i16, weights: *const [i8; 4]) -> [i32; 4] {
        let (a, b, c, d);
        // SAFETY: The caller vouches for every address. Widening loads take only r0 to r7.
        unsafe {
            core::arch::asm!(
                "vmov.i32 q0, #0",
                "2: dls lr, {columns}",
                "3: vldrh.s32 q1, [r0]",
                "add r0, {column_bytes}",
                "vldrb.s32 q2, [r1], #4",
                "vmul.i32 q1, q1, q2",
                "vadd.i32 q0, q0, q1",
                "le lr, 3b",
                "add r0, {row_skip_bytes}",
                "subs r2, #1",
                "bne 2b",
                "vmov r0, r2, q0[2], q0[0]",
                "vmov r1, r3, q0[3], q0[1]",
                columns = in(reg) self.columns,
                column_bytes = in(reg) self.column_bytes,
                row_skip_bytes = in(reg) self.row_skip_bytes,
                inout("r0") cell.expose_provenance() as i32 => a, inout("r1") weights.expose_provenance() as i32 => b,
                inout("r2") self.rows as i32 => c,
                out("r3") d,
                out("lr") _, out("q0") _, out("q1") _, out("q2") _,
                options(nostack, readonly),
            );
        }
        [a, b, c, d]
    }
}
