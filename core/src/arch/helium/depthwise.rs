//! Int8 depthwise convolution on the lanes packing.

use core::mem::offset_of;

use crate::arch::args::{CellSteps, LaneGroup, TileWalk};
use crate::arch::strided::Strided2d;
use crate::format::Fault;
use crate::format::depthwise::LaneHead;
use crate::format::requantise::{Multiplier, OutputStage};

/// Copies eight adjacent channels of `pixels` to their cells.
#[inline(never)]
pub(crate) fn gather(
    source: &[i8],
    pixels: &Strided2d,
    grid: &CellSteps,
    cells: &mut [i8],
) -> Result<(), Fault> {
    let places = Strided2d { column_step: 8, ..grid.places(pixels) };
    if pixels.room(source.len()) < 8 || places.room(cells.len()) < 8 {
        return Err(Fault::Buffer);
    }
    // SAFETY: There is a pixel, and each has eight bytes of `source` and eight cells.
    unsafe {
        helium!(
            "2:",
            "dls lr, {columns}",
            "3:",
            "vldrb.u16 q0, [r0]",
            "add r0, {step}",
            "vstrb.16 q0, [r1], #8",
            "le lr, 3b",
            "add r0, {source_skip}",
            "add r1, {cell_skip}",
            "subs {rows}, #1",
            "bne 2b",
            rows = inout(reg) pixels.rows => _,
            columns = in(reg) pixels.columns,
            step = in(reg) pixels.column_step,
            source_skip = in(reg) pixels.row_skip(),
            cell_skip = in(reg) places.row_skip(),
            inout("r0") source.as_ptr() => _,
            inout("r1") cells.as_mut_ptr() => _,
        );
    }
    Ok(())
}

/// What [`filter`] reads as it goes.
#[repr(C)]
struct Frame {
    /// For the even channels and then the odd, their biases, left shifts, mantissas and negated
    /// right shifts, or tie bits in place of those. The assembly fills these in.
    vectors: [[i32; 4]; 8],
    /// The output's least and greatest values, eight times each.
    bounds: [[i16; 8]; 2],
    weights: *const [i8; 8],
    tap_rows: usize,
    tap_columns: usize,
    tap_step: usize,
    tap_skip: usize,
    window_step: usize,
    pixel_step: usize,
    zero_point: i32,
    rows: usize,
    columns: usize,
    window_skip: usize,
    pixel_skip: usize,
}

pub(crate) fn convolve<const EVEN: bool>(
    group: &LaneGroup<'_>,
    cells: &[i8],
    walk: &TileWalk,
    output_stage: OutputStage,
    target: &mut [i8],
) -> Result<(), Fault> {
    let TileWalk { pixels, taps, .. } = walk;
    let (rows, columns) = (pixels.rows, pixels.columns.next_multiple_of(2));
    let windows = Strided2d { rows, columns, ..walk.windows };
    if taps.room(windows.room(cells.len())) < 8
        || pixels.room(target.len()) < group.channels.max(1)
        || group.weights.len() != taps.count()
    {
        return Err(Fault::Buffer);
    }
    let mut frame = Frame {
        vectors: Default::default(),
        bounds: [[output_stage.min.into(); 8], [output_stage.max.into(); 8]],
        weights: group.weights.as_ptr(),
        tap_rows: taps.rows,
        tap_columns: taps.columns,
        tap_step: taps.column_step,
        tap_skip: taps.row_skip(),
        window_step: windows.column_step,
        pixel_step: pixels.column_step,
        zero_point: output_stage.zero_point.into(),
        rows,
        columns: pixels.columns,
        window_skip: windows.row_skip(),
        pixel_skip: pixels.row_skip(),
    };
    let mut exponents = group.head.exponents.iter().take(group.channels);
    let is_usual = !EVEN
        && (taps.rows, taps.columns, taps.column_step, windows.column_step) == (3, 3, 8, 8)
        && exponents.all(|exponent| (-LONGEST_SHIFT..0).contains(exponent));
    let filter = if is_usual { filter_3_by_3 } else { filter::<EVEN> };
    // SAFETY: No count is 0. Each tap of each window, up to an even number, has eight cells and
    // eight weights. Each pixel has a byte for every channel.
    unsafe { filter(&mut frame, group.head, cells.as_ptr(), target.as_mut_ptr(), group.channels) };
    Ok(())
}

/// Multiplying by one more than a power of two rounds ties away from zero. That is exact for every
/// byte up to this shift.
const LONGEST_SHIFT: i8 = 11;

/// As [`filter`], for a window of 3 by 3 that moves by one column, and shifts up to
/// [`LONGEST_SHIFT`].
///
/// # Safety
///
/// As [`convolve`] checks.
#[inline(never)]
unsafe fn filter_3_by_3(
    frame: &mut Frame,
    head: &LaneHead,
    cells: *const i8,
    target: *mut i8,
    channels: usize,
) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        helium!(
            include_str!("depthwise_3_by_3.s"),
            bounds = const offset_of!(Frame, bounds),
            weights = const offset_of!(Frame, weights),
            tap_skip = const offset_of!(Frame, tap_skip),
            pixel_step = const offset_of!(Frame, pixel_step),
            rows = const offset_of!(Frame, rows),
            columns = const offset_of!(Frame, columns),
            window_skip = const offset_of!(Frame, window_skip),
            in("r0") frame,
            inout("r1") head => _,
            inout("r2") cells => _,
            inout("r3") target => _,
            inout("r12") channels => _,
        );
    }
}

/// Computes two neighbouring pixels at a time. The predicate masks the channels that are missing.
///
/// q0 and q1 the first pixel's sums of even and odd channels, q2 and q3 the second's, q4 weights, q5
/// and q6 cells and products. r0 frame, r1 weight, r2 and r3 each pixel's cell, r4 output, r5 pixels
/// left in the row, r6 window, r7 rows of taps left, r8 to r11 `tap_columns` to `window_step`,
/// r12 the number 1, or -1 to round to even.
///
/// # Safety
///
/// As [`convolve`] checks.
#[inline(never)]
unsafe fn filter<const EVEN: bool>(
    frame: &mut Frame,
    head: &LaneHead,
    cells: *const i8,
    target: *mut i8,
    channels: usize,
) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        helium!(
            include_str!("round_even.s"),
            ".macro pixel cell, offset, even, odd",
            r"vldrb.s16 q5, [\cell, #\offset]",
            "vmullb.s16 q6, q5, q4",
            r"vadd.i32 \even, \even, q6",
            "vmullt.s16 q6, q5, q4",
            r"vadd.i32 \odd, \odd, q6",
            ".endm",
            ".macro tap offset",
            "vldrb.s16 q4, [r1], #8",
            r"pixel r2, \offset, q0, q1",
            r"pixel r3, \offset, q2, q3",
            ".endm",
            ".macro scale parity, first, second",
            r"vldrw.u32 q4, [r0, #32 + 16 * \parity]",
            r"vldrw.u32 q5, [r0, #64 + 16 * \parity]",
            r"vldrw.u32 q6, [r0, #96 + 16 * \parity]",
            r".irp sum, \first, \second",
            ".if {even}",
            r"round_even \sum, q4, q5, q6, q7, r12, {bits}",
            ".else",
            r"vshl.s32 \sum, \sum, q4",
            r"vqrdmulh.s32 \sum, \sum, q5",
            // One less before a right shift rounds up sends negative ties away from zero.
            r"vand q7, \sum, q6",
            r"vqdmlah.s32 \sum, q7, r12",
            r"vrshl.s32 \sum, \sum, q6",
            ".endif",
            ".endr",
            ".endm",
            ".macro store even, odd",
            r"vqmovnb.s32 \even, \even",
            r"vqmovnt.s32 \even, \odd",
            r"vqadd.s16 \even, \even, r3",
            r"vmax.s16 \even, \even, q4",
            r"vmin.s16 \even, \even, q5",
            "vpst",
            r"vstrbt.16 \even, [r4]",
            "add r4, r2",
            "subs r5, #1",
            ".endm",

            "push {{r4-r11}}",
            "vctp.16 r12",
            "mov r6, r2",
            "mov r4, r3",
            ".irp offset, 0, 64",
            "vld20.32 {{q0, q1}}, [r1]",
            "vld21.32 {{q0, q1}}, [r1]!",
            r"vstrw.32 q0, [r0, #\offset]",
            r"vstrw.32 q1, [r0, #\offset + 16]",
            ".endr",
            "vldrb.s16 q0, [r1]",
            "vmov.i32 q3, #{even} * {bits}",
            ".irp half, b, t",
            r"vmovl\half\().s16 q1, q0",
            ".if {even}",
            "vadd.i32 q2, q1, q3",
            "vldrw.u32 q1, [r0, #64]",
            "tie_bits q1, q1, {bits}",
            ".else",
            "vmax.s32 q2, q1, q3",
            "vmin.s32 q1, q1, q3",
            ".endif",
            "vstrw.32 q1, [r0, #96]",
            "vstrw.32 q2, [r0, #32]",
            "adds r0, #16",
            ".endr",
            "subs r0, #32",
            "ldrd r8, r9, [r0, #{tap_columns}]",
            "ldrd r10, r11, [r0, #{tap_skip}]",
            "mov r12, #1 - 2 * {even}",

            "2:",
            "ldr r5, [r0, #{columns}]",
            "3:",
            "vldrw.u32 q0, [r0]",
            "vldrw.u32 q1, [r0, #16]",
            "vmov q2, q0",
            "vmov q3, q1",
            "ldrd r1, r7, [r0, #{weights}]",
            "mov r2, r6",
            "add r3, r6, r11",
            "add r6, r3, r11",
            "cmp r8, #3",
            "it eq",
            "cmpeq r9, #8",
            "beq 6f",
            // Any window.
            "4:",
            "dls lr, r8",
            "5:",
            "tap 0",
            "add r2, r9",
            "add r3, r9",
            "le lr, 5b",
            "add r2, r10",
            "add r3, r10",
            "subs r7, #1",
            "bne 4b",
            "b 8f",
            // Rows of three adjacent taps.
            "6:",
            "dls lr, r7",
            "add r7, r10, #24",
            "7:",
            "tap 0",
            "tap 8",
            "tap 16",
            "add r2, r7",
            "add r3, r7",
            "le lr, 7b",

            "8:",
            "scale 0, q0, q2",
            "scale 1, q1, q3",
            "vldrh.u16 q4, [r0, #{bounds}]",
            "vldrh.u16 q5, [r0, #{bounds} + 16]",
            "ldrd r2, r3, [r0, #{pixel_step}]",
            "store q0, q1",
            "beq 9f",
            "store q2, q3",
            "bne 3b",
            "9:",
            "ldrd r2, r3, [r0, #{window_skip}]",
            "ldr r7, [r0, #{rows}]",
            "add r6, r2",
            "add r4, r3",
            "subs r7, #1",
            "str r7, [r0, #{rows}]",
            "bne 2b",
            "pop {{r4-r11}}",
            ".irp name, pixel, tap, scale, store, tie_bits, round_even",
            r".purgem \name",
            ".endr",
            even = const EVEN as u8,
            bits = const Multiplier::EVEN_BITS,
            bounds = const offset_of!(Frame, bounds),
            weights = const offset_of!(Frame, weights),
            tap_columns = const offset_of!(Frame, tap_columns),
            tap_skip = const offset_of!(Frame, tap_skip),
            pixel_step = const offset_of!(Frame, pixel_step),
            rows = const offset_of!(Frame, rows),
            columns = const offset_of!(Frame, columns),
            window_skip = const offset_of!(Frame, window_skip),
            in("r0") frame,
            inout("r1") head => _,
            inout("r2") cells => _,
            inout("r3") target => _,
            inout("r12") channels => _,
        );
    }
}
