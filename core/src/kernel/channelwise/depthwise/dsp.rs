//! The loops of [`Triples`](super::Triples) with the DSP extension.

#![expect(unsafe_code, reason = "tuned loops")]

use core::arch::asm;
use core::mem::offset_of;

use super::super::lattice::Lattice;
use super::triples::Group;
use super::{Channel, Grid, Walk};
use crate::kernel::Fault;

/// Widens four adjacent channels of `pixels` into their planes.
pub(super) fn gather(
    source: &[i8],
    pixels: &Lattice,
    grid: &Grid,
    cells: &mut [i16],
) -> Result<(), Fault> {
    let places = Lattice { column_step: 1, ..grid.places(pixels) };
    if pixels.room(source.len()) < 4 || places.room(cells.len()) <= 3 * grid.channel_step {
        return Err(Fault::Buffer);
    }
    // SAFETY: There is a pixel, each has four bytes of `source`, and each has a cell in four planes.
    unsafe {
        widen(source.as_ptr(), pixels, cells.as_mut_ptr(), places.row_skip(), grid.channel_step)
    };
    Ok(())
}

/// Copies pixels in pairs, to make whole words. A row's first and last may have to go alone.
///
/// r0 pixel, r1 pixels left in the row, r2 to r5 a cell of each plane, r6 to r8 values, r9 rows left,
/// r10 pixel step, r11 and r12 the skips to the next row of pixels and of cells, lr columns.
///
/// # Safety
///
/// As [`gather`] checks.
#[inline(never)]
unsafe fn widen(source: *const i8, pixels: &Lattice, cells: *mut i16, skip: usize, plane: usize) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        asm!(
            ".macro alone",
            "ldr r7, [r0]",
            "add r0, r10",
            "sxtb16 r6, r7",
            "sxtb16 r7, r7, ror #8",
            "strh r6, [r2], #2",
            "strh r7, [r3], #2",
            "lsrs r6, #16",
            "lsrs r7, #16",
            "strh r6, [r4], #2",
            "strh r7, [r5], #2",
            ".endm",
            ".macro two_planes pairs, even, odd",
            r"sxtb16 r7, \pairs",
            r"str r7, [\even], #4",
            r"sxtb16 r7, \pairs, ror #8",
            r"str r7, [\odd], #4",
            ".endm",

            "push {{r4-r11}}",
            "ldrd r9, lr, [r1]",
            "ldrd r11, r10, [r1, #8]",
            "mls r11, lr, r10, r11",
            "add r4, r2, r3, lsl #2",
            "add r5, r4, r3, lsl #1",
            "add r3, r2, r3, lsl #1",
            "2:",
            "mov r1, lr",
            "lsls r6, r2, #30",
            "bpl 3f",
            "alone",
            "subs r1, #1",
            "3:",
            "subs r1, #2",
            "bmi 5f",
            ".p2align 2",
            "4:",
            "ldr r6, [r0]",
            "ldr r7, [r0, r10]",
            "add r0, r0, r10, lsl #1",
            "pkhtb r8, r7, r6, asr #16",
            "pkhbt r6, r6, r7, lsl #16",
            "two_planes r6, r2, r3",
            "two_planes r8, r4, r5",
            "subs r1, #2",
            "bpl 4b",
            "5:",
            "lsls r1, #31",
            "beq 6f",
            "alone",
            "6:",
            "add r0, r11",
            ".irp cell, r2, r3, r4, r5",
            r"add \cell, r12",
            ".endr",
            "subs r9, #1",
            "bne 2b",
            "pop {{r4-r11}}",
            ".purgem alone",
            ".purgem two_planes",
            in("r0") source,
            in("r1") pixels,
            in("r2") cells,
            in("r3") plane,
            in("r12") skip.wrapping_mul(2),
            clobber_abi("C"),
        );
    }
}

/// What [`filter`] keeps on the stack. Distances are in bytes.
#[derive(Default)]
#[repr(C)]
struct Frame {
    // Finishing six pixels loads these six at once.
    twice_mantissa: i32,
    /// 2 to the power of 32 plus the exponent.
    shifter: i32,
    /// The last of the six outputs.
    output: usize,
    /// Says which loop makes the sums: see [`filter`], which turns it into an address.
    body: usize,
    zero_point: i32,
    pixel_step: usize,

    bias: i32,
    weights: usize,
    tap_step: usize,
    strip_bytes: usize,
    strip_skip: usize,
    filter_bytes: usize,
    rows_left: usize,
    columns: usize,
    window_skip: usize,
    output_skip: usize,

    // Starting a channel loads these six at once.
    rows: usize,
    channel: usize,
    channels_left: usize,
    plane: usize,
    plane_step: usize,
    first_output: usize,
}

const _: () = assert!(size_of::<Frame>() == 2 * 11 * 4, "eleven registers copy half of it");

/// Whether [`convolve`] can round as this channel must.
pub(super) fn can_scale(channel: &Channel) -> bool {
    channel.mantissa >= 1 << 30 && (-31..=-2).contains(&channel.exponent)
}

/// Computes a group of channels, saturated to int8.
pub(super) fn convolve(
    group: &Group<'_>,
    cells: &[i16],
    walk: &Walk,
    zero_point: i8,
    target: &mut [i8],
) -> Result<(), Fault> {
    let (Group { channels, weights, triples }, pixels) = (group, &walk.pixels);
    let (rows, columns) = (pixels.rows, pixels.columns.next_multiple_of(6));
    let windows = Lattice { rows, columns, ..walk.windows };
    let last_channel = channels.len().checked_sub(1).ok_or(Fault::Data)?;
    let room = triples.room(windows.room(cells.len()));
    if room < last_channel * walk.channel_step + 3
        || pixels.room(target.len()) < channels.len()
        || weights.len() != channels.len() * triples.count()
    {
        return Err(Fault::Buffer);
    }
    let frame = Frame {
        body: match (windows.column_step, triples.rows, triples.columns) {
            (1, 1, 3) => 0,
            (1, ..) => 1,
            (2, ..) => 2,
            _ => return Err(Fault::Parameters),
        },
        zero_point: zero_point.into(),
        pixel_step: pixels.column_step,
        weights: weights.as_ptr().expose_provenance(),
        tap_step: triples.column_step.wrapping_mul(2),
        strip_bytes: 4 * triples.columns,
        strip_skip: triples.row_skip().wrapping_mul(2),
        filter_bytes: 4 * triples.count(),
        columns: pixels.columns,
        window_skip: windows.row_skip().wrapping_mul(2),
        output_skip: Lattice { columns, ..*pixels }.row_skip(),
        rows,
        channel: channels.as_ptr().expose_provenance(),
        channels_left: channels.len(),
        plane: cells.as_ptr().expose_provenance(),
        plane_step: 2 * walk.channel_step,
        first_output: target.as_mut_ptr().expose_provenance(),
        ..Frame::default()
    };
    // SAFETY: No count is 0. Each triple of each window, up to a multiple of six, has three cells in
    // every channel's plane. Each pixel has a byte for every channel, and each channel its weights.
    unsafe { filter(&frame) };
    Ok(())
}

/// Makes the sums of six neighbouring pixels of a channel, rounds and stores them, and goes on.
///
/// The sums come from one of three loops: 0 for three triples at stride 1, which is a 3 by 3 window,
/// 1 for any window at stride 1, and 2 for any at stride 2.
///
/// r0 to r5 sums, r6 and r7 the first and last two weights of a triple, r8 and r9 pairs of cells,
/// r10 cell, r11 weight, r12 step between triples, lr pixels left in the row.
///
/// # Safety
///
/// As [`convolve`] checks.
#[inline(never)]
unsafe fn filter(frame: &Frame) {
    // SAFETY: The caller vouches for the memory, and the registers that Rust reserves are restored.
    unsafe {
        asm!(
            ".macro load_triple",
            "ldr r7, [r11], #4",
            "ldr r8, [r10]",
            "ldr r9, [r10, #4]",
            "sxtb16 r6, r7",
            "sxtb16 r7, r7, ror #8",
            ".endm",
            // A pair of cells starts the sums of its own two pixels, and ends those of the two before.
            ".macro start pair, even, odd, from_even, from_odd",
            r"smlad \even, \pair, r6, \from_even",
            r"smlatb \odd, \pair, r6, \from_odd",
            ".endm",
            ".macro end pair, even, odd",
            r"smlabt \even, \pair, r7, \even",
            r"smlad \odd, \pair, r7, \odd",
            ".endm",
            ".macro stride_1 a=r0, b=r1, c=r2, d=r3, e=r4",
            "load_triple",
            r"start r8, r0, r1, \a, \b",
            "end r9, r0, r1",
            r"start r9, r2, r3, \c, \d",
            "ldr r8, [r10, #8]",
            "ldr r9, [r10, #12]",
            "add r10, r12",
            "end r8, r2, r3",
            r"start r8, r4, r5, \e, r5",
            "end r9, r4, r5",
            ".endm",
            ".macro pass pair, ended, started",
            r"smlabt \ended, \pair, r7, \ended",
            r"smlad \started, \pair, r6, \started",
            ".endm",
            ".macro stride_2",
            "load_triple",
            "smlad r0, r8, r6, r0",
            "pass r9, r0, r1",
            "ldr r8, [r10, #8]",
            "ldr r9, [r10, #12]",
            "pass r8, r1, r2",
            "pass r9, r2, r3",
            "ldr r8, [r10, #16]",
            "ldr r9, [r10, #20]",
            "pass r8, r3, r4",
            "ldrh r8, [r10, #24]",
            "add r10, r12",
            "pass r9, r4, r5",
            "smlabt r5, r8, r7, r5",
            ".endm",
            ".macro load_filter",
            "ldr r11, [sp, #{weights}]",
            "ldr r12, [sp, #{tap_step}]",
            "ldr r5, [sp, #{bias}]",
            ".endm",
            // While this runs, lr is the end of a strip's weights.
            ".macro any_window stride",
            "load_filter",
            "ldr r6, [sp, #{strip_bytes}]",
            "ldr r7, [sp, #{filter_bytes}]",
            "add r7, r11",
            "push {{r7, r10, lr}}",
            "add lr, r11, r6",
            ".irp sum, r0, r1, r2, r3, r4",
            r"mov \sum, r5",
            ".endr",
            ".p2align 2",
            "8:",
            r"stride_\stride",
            "cmp r11, lr",
            "bne 8b",
            "ldr r6, [sp, #12 + {strip_bytes}]",
            "ldr r7, [sp]",
            "ldr r8, [sp, #12 + {strip_skip}]",
            "add lr, r6",
            "add r10, r8",
            "cmp r11, r7",
            "bne 8b",
            "pop {{r7, r10, lr}}",
            r"add r10, #12 * \stride",
            "b 3f",
            ".endm",

            // Copy the frame in two halves.
            "push {{r4-r11}}",
            "add r12, r0, #{size} / 2",
            "ldm r12, {{r1-r11}}",
            "push {{r1-r11}}",
            "ldm r0, {{r1-r11}}",
            "cmp r4, #1",
            "adr r4, 21f",
            "it lo",
            "adrlo r4, 20f",
            "it hi",
            "adrhi r4, 22f",
            "push {{r1-r11}}",
            "b 7f",

            ".p2align 2",
            "22:",
            "any_window 2",
            ".p2align 2",
            "21:",
            "any_window 1",
            ".p2align 2",
            "20:",
            "load_filter",
            "stride_1 r5, r5, r5, r5, r5",
            "stride_1",
            "stride_1",
            "sub r10, r10, r12, lsl #1",
            "sub r10, r12",
            "add r10, #12",

            // Finish from the last pixel to the first, so that a row's end can skip some.
            "3:",
            "ldm sp, {{r6-r9, r11, r12}}",
            "subs lr, #6",
            "bmi 5f",
            ".p2align 2",
            "4:",
            ".irp sum, r5, r4, r3, r2, r1, r0",
            // The doubled mantissa is 2^32 short, which adding the sum makes good.
            r"smmlar \sum, \sum, r6, \sum",
            // One less before rounding up sends negative ties away from zero.
            r"add.w \sum, \sum, \sum, asr #31",
            r"smmlar \sum, \sum, r7, r11",
            r"ssat \sum, #8, \sum",
            r"strb.w \sum, [r8]",
            "sub.w r8, r8, r12",
            ".endr",
            "mov.w r0, #12",
            "mla r8, r0, r12, r8",
            "ble 6f",
            "str r8, [sp, #{output}]",
            "mov pc, r9",
            // Skip the 24 bytes of code of each pixel that is missing.
            "5:",
            "mla r8, lr, r12, r8",
            "add lr, lr, lr, lsl #1",
            "adr r5, 4b",
            "sub r5, r5, lr, lsl #3",
            "mov pc, r5",

            // The next row.
            "6:",
            "ldr r0, [sp, #{rows_left}]",
            "ldr r1, [sp, #{window_skip}]",
            "ldr r2, [sp, #{output_skip}]",
            "ldr lr, [sp, #{columns}]",
            "add r10, r1",
            "add r8, r2",
            "subs r0, #1",
            "str r0, [sp, #{rows_left}]",
            "str r8, [sp, #{output}]",
            "it ne",
            "movne pc, r9",

            // The next channel.
            "ldr r0, [sp, #{weights}]",
            "ldr r1, [sp, #{filter_bytes}]",
            "add r0, r1",
            "str r0, [sp, #{weights}]",
            "7:",
            "add r0, sp, #{rows}",
            "ldm r0, {{r1-r6}}",
            "subs r3, #1",
            "bmi 9f",
            "str r1, [sp, #{rows_left}]",
            "ldm r2!, {{r7-r9}}",
            "ldr r12, [sp, #{pixel_step}]",
            "ldr lr, [sp, #{columns}]",
            "str r7, [sp, #{bias}]",
            "mov r10, r4",
            "add r4, r5",
            "add r12, r12, r12, lsl #2",
            "add r12, r6",
            "adds r6, #1",
            "stm r0!, {{r1-r6}}",
            "lsl r0, r8, #1",
            "add r9, #32",
            "movs r1, #1",
            "lsl r1, r1, r9",
            "stm sp, {{r0, r1, r12}}",
            "ldr r9, [sp, #{body}]",
            "mov pc, r9",
            "9:",
            "add sp, #{size}",
            "pop {{r4-r11}}",
            ".irp name, load_triple, start, end, stride_1, pass, stride_2, load_filter, any_window",
            r".purgem \name",
            ".endr",
            output = const offset_of!(Frame, output),
            body = const offset_of!(Frame, body),
            pixel_step = const offset_of!(Frame, pixel_step),
            bias = const offset_of!(Frame, bias),
            weights = const offset_of!(Frame, weights),
            tap_step = const offset_of!(Frame, tap_step),
            strip_bytes = const offset_of!(Frame, strip_bytes),
            strip_skip = const offset_of!(Frame, strip_skip),
            filter_bytes = const offset_of!(Frame, filter_bytes),
            rows_left = const offset_of!(Frame, rows_left),
            columns = const offset_of!(Frame, columns),
            window_skip = const offset_of!(Frame, window_skip),
            output_skip = const offset_of!(Frame, output_skip),
            rows = const offset_of!(Frame, rows),
            size = const size_of::<Frame>(),
            in("r0") frame,
            clobber_abi("C"),
        );
    }
}
